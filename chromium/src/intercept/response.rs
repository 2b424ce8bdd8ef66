//! Applies `modify` rules to a response that the server has sent.
//!
//! `Fetch.continueResponse` swaps only the text of a head. The type, the security policies and a redirect's
//! target were parsed before (`InnerContinueRequest` in `devtools_url_loader_interceptor.cc`). To change
//! those, the body is read here and the whole response is given anew.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use futures::future::{BoxFuture, FutureExt, Shared};
use proto::model::Header;
use proto::v1::mock::Failure;
use serde::Deserialize;
use tokio::sync::oneshot;
use traffic::headers::{is_among, redirect_target, without_framing};

use super::cookies::{Jar, Snapshot};
use super::paused_request::{BodyError, PausedRequest};
use super::request::Paused;
use super::{Answer, ResponseEdit, State};
use crate::browser::Browser;
use crate::capture::headers::{mime_type, url_as_sent};
use crate::capture::protocol::HeaderMap;
use crate::cdp;

/// What the network service parses for a document or a worker (`parsed_headers.mojom`).
const POLICY_HEADERS: [&str; 14] = [
    "accept-ch",
    "allow-csp-from",
    "content-language",
    "content-security-policy*",
    "critical-ch",
    "cross-origin-embedder-policy*",
    "cross-origin-opener-policy*",
    "document-isolation-policy*",
    "integrity-policy*",
    "link",
    "origin-agent-cluster",
    "reporting-endpoints",
    "supports-loading-mode",
    "x-frame-options",
];
/// The page gets nothing of a response that is given anew until its body has ended.
const BODY_TIMEOUT: Duration = Duration::from_secs(30);
/// A body that is replaced is read only for the record, which must not hold the page up for long.
const REPLACED_BODY_TIMEOUT: Duration = Duration::from_secs(1);
/// The network service's view of a head comes with the response or never, as when the cache answered.
const WIRE_HEAD_TIMEOUT: Duration = Duration::from_secs(1);

/// What `Network.responseReceivedExtraInfo` shows, and a paused response does not.
#[derive(Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct WireHead {
    pub request_id: String,
    headers: HeaderMap,
    #[serde(rename = "resourceIPAddressSpace")]
    address_space: String,
}

/// What is gathered for a response while its request is on the way.
pub(super) struct Awaited {
    pub edit: Box<dyn ResponseEdit>,
    pub wire_head: Shared<oneshot::Receiver<WireHead>>,
    pub jar: Jar,
    /// Present if the server's cookies are to be taken back.
    pub cookies_before: Option<Shared<BoxFuture<'static, Result<Snapshot, cdp::Error>>>>,
}

#[derive(Debug, thiserror::Error)]
enum Error {
    #[error("its body did not end within 30 s")]
    Endless,
    #[error(transparent)]
    Body(#[from] BodyError),
    #[error("its cookies could not be changed: {0}")]
    Cookies(#[from] cdp::Error),
}

/// How a changed response reaches the page.
enum Delivery {
    Head { status: u32, headers: Vec<Header> },
    Whole(Answer),
}

pub(super) struct ResponseChange {
    pub browser: Browser,
    pub state: Arc<State>,
    pub paused: Paused,
    pub awaited: Awaited,
}

impl ResponseChange {
    pub(super) async fn run(self) {
        let request = PausedRequest::new(self.browser.cdp(), &self.paused);
        match self.change(&request).await {
            Ok(Delivery::Head { status, headers }) => request.pass_response_as(status, &headers),
            Ok(Delivery::Whole(answer)) => {
                self.allow_local_network().await;
                request.answer(answer);
            }
            Err(error) => {
                // The browser refuses to read the body of a request that its page has given up.
                if !matches!(error, Error::Body(BodyError::Browser(_))) {
                    let origin = self.paused.origin();
                    tracing::warn!(origin, "a response that a rule changes has failed, since {error}");
                }
                request.answer(Answer::Fail(Failure::Failed));
            }
        }
    }

    async fn change(&self, request: &PausedRequest) -> Result<Delivery, Error> {
        let old_status = self.paused.response_status_code.unwrap_or_default();
        let mut old_headers = self.paused.response_headers();
        old_headers.retain(|header| !header.is("set-cookie"));
        let old = Answer::Respond {
            status: old_status,
            headers: old_headers.clone(),
            body: Bytes::new(),
        };
        let (changed, has_new_body) = self.awaited.edit.apply(old, &self.paused);
        let Answer::Respond { status, headers, body } = changed else {
            return Ok(Delivery::Whole(changed));
        };
        let (cookies, headers): (Vec<_>, Vec<_>) = headers.into_iter().partition(|header| header.is("set-cookie"));
        self.change_cookies(&cookies).await?;

        let old_target = redirect_target(old_status, &old_headers);
        let new_target = redirect_target(status, &headers);
        let whole = |body| {
            Delivery::Whole(Answer::Respond {
                status,
                headers: without_framing(&headers),
                body,
            })
        };
        if old_target.is_some() && old_target != new_target {
            self.note_replaced(None);
            return Ok(whole(body));
        }
        if old_target.is_none() && (has_new_body || new_target.is_some()) {
            let server_body = tokio::time::timeout(REPLACED_BODY_TIMEOUT, request.take_body()).await;
            self.note_replaced(server_body.ok().and_then(Result::ok));
            return Ok(whole(body));
        }
        if old_target.is_none() && changes_what_was_parsed(&self.paused.resource_type, &old_headers, &headers) {
            let body = tokio::time::timeout(BODY_TIMEOUT, request.take_body())
                .await
                .map_err(|_| Error::Endless)??;
            self.note_replaced(Some(body.clone()));
            return Ok(whole(body));
        }
        Ok(Delivery::Head { status, headers })
    }

    async fn change_cookies(&self, added: &[Header]) -> Result<(), cdp::Error> {
        let Awaited {
            jar, cookies_before, ..
        } = &self.awaited;
        if let Some(before) = cookies_before.clone() {
            let url = url::Url::parse(self.paused.url()).ok();
            let host = url.as_ref().and_then(url::Url::host_str).unwrap_or_default();
            jar.take_back(&before.await?, host, self.server_cookie_names(), &self.state.taken_back)
                .await?;
        }
        for header in added {
            // A rule's values are held with one character for each byte of their UTF-8.
            let bytes: Vec<u8> = header.value.chars().map(|byte| byte as u8).collect();
            // A browser ignores a cookie that is not for this host, and goes on with the response.
            if let Err(refusal) = jar.set(self.paused.url(), &String::from_utf8_lossy(&bytes), None).await {
                tracing::warn!(origin = self.paused.origin(), %refusal, "the browser did not take a rule's cookie");
            }
        }
        Ok(())
    }

    async fn server_cookie_names(&self) -> Vec<String> {
        let head = tokio::time::timeout(WIRE_HEAD_TIMEOUT, self.awaited.wire_head.clone()).await;
        let headers = head.ok().and_then(Result::ok).unwrap_or_default().headers.0;
        let name = |header: &Header| {
            let pair = header.value.split(';').next().unwrap_or_default();
            pair.split_once('=').map_or("", |(name, _)| name.trim()).to_owned()
        };
        headers
            .iter()
            .filter(|header| header.is("set-cookie"))
            .map(name)
            .collect()
    }

    async fn allow_local_network(&self) {
        let head = self
            .awaited
            .wire_head
            .clone()
            .now_or_never()
            .and_then(Result::ok)
            .unwrap_or_default();
        let has_local_server = matches!(head.address_space.as_str(), "Loopback" | "Local" | "Private");
        if let Some(granting) = self
            .state
            .local_grants
            .grant(self.browser.cdp(), self.paused.url(), has_local_server)
        {
            granting.await;
        }
    }

    /// From here on the page's copies are not the server's, so capture must not take them for that.
    fn note_replaced(&self, server_body: Option<Bytes>) {
        let url = url_as_sent(self.paused.url().to_owned());
        self.browser
            .rule_outcomes()
            .note_replaced(&self.paused.network_id, &url, server_body);
    }
}

fn changes_what_was_parsed(resource_type: &str, old: &[Header], new: &[Header]) -> bool {
    let differ = |names: &[&str]| {
        let named = |headers: &[Header]| -> Vec<String> {
            let headers = headers.iter().filter(|header| is_among(&header.name, names));
            let mut lines: Vec<_> = headers
                .map(|one| format!("{}: {}", one.name.to_lowercase(), one.value))
                .collect();
            lines.sort();
            lines
        };
        named(old) != named(new)
    };
    match resource_type {
        // These bodies may never end. Scripts read their headers as text, but XHR decodes by the parsed charset.
        "XHR" | "Fetch" => mime_type(old) != "text/event-stream" && charset(old) != charset(new),
        "EventSource" | "Ping" | "Preflight" | "Media" => false,
        "Document" if is_download(new) => differ(&["content-type"]) && !is_download(old),
        // A worker's script has one of the last two types.
        "Document" | "Script" | "Other" => differ(&["content-type"]) || differ(&POLICY_HEADERS),
        _ => differ(&["content-type"]),
    }
}

fn charset(headers: &[Header]) -> String {
    let content_type = Header::find(headers, "content-type")
        .unwrap_or_default()
        .to_ascii_lowercase();
    let named = content_type
        .split(';')
        .find_map(|parameter| parameter.trim().strip_prefix("charset="));
    named.unwrap_or("utf-8").trim_matches('"').to_owned()
}

/// No policy applies to a download, and it may be too large to be held.
fn is_download(headers: &[Header]) -> bool {
    let disposition = Header::find(headers, "content-disposition").unwrap_or_default();
    let mime_type = mime_type(headers);
    let is_shown = ["json", "xml", "javascript", "pdf"]
        .iter()
        .any(|ending| mime_type.ends_with(ending));
    is_among(disposition, &["attachment*"]) || mime_type.starts_with("application/") && !is_shown
}
