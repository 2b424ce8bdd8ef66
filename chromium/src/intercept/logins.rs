//! Answers HTTP login challenges. The browser reports one only for a request that it has paused before
//! (`InterceptionJob::OnAuthRequest` in content/browser/devtools/devtools_url_loader_interceptor.cc).

use std::collections::BTreeMap;

use proto::model::Notice;
use proto::model::notice::Kind;
use serde::Deserialize;
use serde_json::{Value, json};
use util::recent::RecentMap;

/// The browser does not say when a paused request has ended, so those that got a login are forgotten by age.
const GENERATION: usize = 4096;

/// It has no `Debug`, so that no password can reach a log.
#[derive(Clone)]
pub struct HttpLogin {
    pub username: String,
    pub password: String,
}

/// The keys are origins, written as in `https://example.com:8443`.
pub type HttpLogins = BTreeMap<String, HttpLogin>;

pub(super) struct Logins {
    pub by_origin: HttpLogins,
    /// Whether every request is paused, so that no challenge is missed.
    pauses_all: bool,
    /// Whether a challenge without a login is left to a person or another client.
    is_watched: bool,
    /// Whether only the requests for documents are paused. The browser copies a script's whole upload into the event
    /// for a paused request, and dies of one that has some hundred megabytes.
    pub spares_uploads: bool,
    /// The ids of the paused requests that have been given a login.
    tried: RecentMap<String, ()>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct AuthRequired {
    pub request_id: String,
    #[serde(default)]
    pub frame_id: String,
    auth_challenge: Challenge,
}

#[derive(Deserialize)]
struct Challenge {
    #[serde(default)]
    source: Source,
    origin: String,
    scheme: String,
    realm: String,
}

#[derive(Default, Deserialize)]
enum Source {
    #[default]
    Server,
    Proxy,
}

pub(super) enum Response {
    Give(HttpLogin),
    LeaveToBrowser,
    /// The page gets the server's 401.
    Refuse(Refusal),
}

#[derive(Clone, Copy)]
pub(super) enum Refusal {
    NoLogin,
    WrongLogin,
}

impl Logins {
    pub(super) fn new(pauses_all: bool, is_watched: bool) -> Self {
        Self {
            by_origin: HttpLogins::new(),
            pauses_all,
            is_watched,
            spares_uploads: false,
            tried: RecentMap::new(GENERATION),
        }
    }

    /// The patterns for `Fetch.enable`.
    pub(super) fn patterns(&self) -> Vec<Value> {
        let urls = if self.pauses_all {
            vec!["*".to_owned()]
        } else {
            self.by_origin.keys().map(|origin| format!("{origin}/*")).collect()
        };
        let pattern = |url| {
            if self.spares_uploads {
                return json!({ "urlPattern": url, "resourceType": "Document" });
            }
            json!({ "urlPattern": url })
        };
        urls.into_iter().map(pattern).collect()
    }

    /// A request gets its login once. The browser would ask again for ever if the server keeps refusing it.
    pub(super) fn respond(&mut self, asked: &AuthRequired) -> Response {
        let challenge = &asked.auth_challenge;
        let login = match challenge.source {
            Source::Server => self.by_origin.get(&challenge.origin),
            Source::Proxy => None,
        };
        let Some(login) = login else {
            if self.is_watched && !self.pauses_all {
                return Response::LeaveToBrowser;
            }
            return Response::Refuse(Refusal::NoLogin);
        };
        if self.tried.remove(&asked.request_id).is_some() {
            return Response::Refuse(Refusal::WrongLogin);
        }
        self.tried.insert(asked.request_id.clone(), ());
        Response::Give(login.clone())
    }
}

impl Response {
    /// The parameters of `Fetch.continueWithAuth`.
    pub(super) fn params(&self, asked: &AuthRequired) -> Value {
        let response = match self {
            Self::Give(HttpLogin { username, password }) => {
                json!({ "response": "ProvideCredentials", "username": username, "password": password })
            }
            Self::LeaveToBrowser => json!({ "response": "Default" }),
            Self::Refuse(_) => json!({ "response": "CancelAuth" }),
        };
        json!({ "requestId": asked.request_id, "authChallengeResponse": response })
    }
}

impl Refusal {
    pub(super) fn notice(self, asked: &AuthRequired, page_id: String) -> Notice {
        let challenge = &asked.auth_challenge;
        let realm: String = challenge.realm.chars().take(200).collect();
        let text = match self {
            Self::NoLogin => format!("the session has no HTTP login for {realm:?}"),
            Self::WrongLogin => format!("the session's HTTP login was refused for {realm:?}"),
        };
        Notice {
            kind: Kind::Login.into(),
            time: Some(std::time::SystemTime::now().into()),
            page_id,
            text,
            level: challenge.scheme.clone(),
            url: challenge.origin.clone(),
        }
    }
}
