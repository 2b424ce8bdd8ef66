use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use engine::{BrowserConfig, BrowserSource, CheckedState, Config, LaunchOptions, NetLogMode, Recording};
use storage::Purpose;
use tonic::{Request, Status};

use super::error::status;
use super::time_limit::time_limit;
use super::v1::create_session_request::Browser;
use super::v1::{self};
use super::{Grant, Reason, Reply, Services, emulation, reply};

const TOKEN_LIFETIME: Duration = Duration::from_secs(15 * 60);
const LONGEST_TOKEN_LIFETIME: Duration = Duration::from_secs(24 * 3600);

#[tonic::async_trait]
impl v1::session_service_server::SessionService for Services {
    async fn create_session(&self, request: Request<v1::CreateSessionRequest>) -> Reply<v1::Session> {
        let timeout = time_limit(&request, None);
        let request = request.into_inner();
        let url = (!request.url.is_empty())
            .then(|| engine::parse_url(&request.url))
            .transpose()
            .map_err(status)?;
        let lifetime = duration(request.lifetime, "lifetime")?;
        let state = request
            .state
            .as_ref()
            .map(CheckedState::new)
            .transpose()
            .map_err(status)?;
        let capture = (!request.capture_stopped).then(|| request.capture.unwrap_or_default());
        let relay = match &request.browser {
            Some(Browser::Launch(launch)) => engine::start_relay(launch).map_err(status)?,
            _ => None,
        };
        let browser = match request
            .browser
            .unwrap_or_else(|| Browser::Launch(v1::Launch::default()))
        {
            Browser::Launch(launch) => BrowserSource::Launch(self.launch_options(launch)?),
            Browser::Attach(v1::Attach { endpoint }) => BrowserSource::Attach { endpoint },
        };
        let label = match &browser {
            _ if !request.label.is_empty() => request.label,
            BrowserSource::Attach { .. } if url.is_none() => "an attached browser".into(),
            _ => request.url,
        };
        let v1::Conduct {
            forbid_evaluation,
            mut allow_schemes,
            accept_dialogs,
            prompt_text,
            console,
            refuse_unknown_logins,
        } = request.conduct.unwrap_or_default();
        allow_schemes.extend(url.iter().map(|url| url.scheme().to_owned()));
        let browser = BrowserConfig {
            conduct: engine::Conduct {
                forbid_evaluation,
                allow_schemes,
                accept_dialogs,
                prompt_text,
                refuse_unknown_logins,
            },
            browser,
            label,
            data_dir: self.registry.data_dir().to_owned(),
            policy: None,
            relay,
            emulation: emulation::checked(request.emulation.unwrap_or_default())?,
        };
        let session = self
            .registry
            .start(
                Config {
                    browser,
                    capture,
                    console,
                    state,
                    http_logins: request.http_logins,
                },
                url,
                timeout,
                lifetime,
            )
            .await
            .map_err(status)?;
        reply(Recording::from(session).describe())
    }

    async fn list_sessions(&self, request: Request<v1::ListSessionsRequest>) -> Reply<v1::ListSessionsResponse> {
        let grant = Grant::of(&request)?;
        let page = self.registry.list(request.get_ref(), grant.only_session()).await;
        let mut page = page.map_err(status)?;
        for session in &mut page.sessions {
            hide_from_readers(grant, session);
        }
        reply(page)
    }

    async fn get_session(&self, request: Request<v1::GetSessionRequest>) -> Reply<v1::Session> {
        let recording = self.recording(&request, &request.get_ref().session_id).await?;
        let mut session = recording.describe();
        hide_from_readers(Grant::of(&request)?, &mut session);
        session.usage = Some(self.registry.usage(recording).await.map_err(status)?);
        reply(session)
    }

    async fn stop_session(&self, request: Request<v1::StopSessionRequest>) -> Reply<v1::Session> {
        let recording = self.recording(&request, &request.get_ref().session_id).await?;
        let stopped = self.registry.stop(&recording, request.get_ref().now).await;
        reply(stopped.map_err(status)?)
    }

    async fn delete_session(&self, request: Request<v1::DeleteSessionRequest>) -> Reply<()> {
        match request.get_ref().session_id.as_str() {
            "" => Err(Reason::BadArgument.with("session_id is required")),
            id => reply(self.registry.delete(id).await.map_err(status)?),
        }
    }

    async fn set_http_logins(&self, request: Request<v1::SetHttpLoginsRequest>) -> Reply<()> {
        let v1::SetHttpLoginsRequest { session_id, logins } = request.get_ref();
        let session = self.running(&request, session_id).await?;
        reply(session.set_http_logins(logins).await.map_err(status)?)
    }

    async fn issue_token(&self, request: Request<v1::IssueTokenRequest>) -> Reply<v1::Token> {
        let tokens = self
            .tokens
            .as_ref()
            .ok_or_else(|| Reason::NoDaemon.with("tokens are for a daemon: start `wiremirror serve`"))?;
        let lifetime = duration(request.get_ref().lifetime, "lifetime")?.unwrap_or(TOKEN_LIFETIME);
        if lifetime > LONGEST_TOKEN_LIFETIME {
            return Err(Reason::BadArgument.with("a token's lifetime is 24 hours at most"));
        }
        let recording = self
            .find_session(&request, Purpose::Manage, &request.get_ref().session_id)
            .await?;
        let session_id = recording.id();
        let expires = SystemTime::now() + lifetime;
        reply(v1::Token {
            token: tokens.issue(&session_id, expires),
            session_id,
            expire_time: Some(expires.into()),
        })
    }
}

impl Services {
    fn launch_options(&self, launch: v1::Launch) -> Result<LaunchOptions, Status> {
        let is_path = Path::new(&launch.profile).is_absolute();
        if self.is_exposed && (is_path || !launch.executable.is_empty() || !launch.args.is_empty()) {
            return Err(Reason::LocalOnly.with(
                "a daemon that listens beyond loopback takes no executable, no profile path and no browser flags",
            ));
        }
        let profile = match launch.profile.as_str() {
            "" => None,
            path if is_path => Some(PathBuf::from(path)),
            name if name.chars().all(|c| c.is_alphanumeric() || "-_".contains(c)) => {
                Some(self.registry.data_dir().join("profiles").join(name))
            }
            _ => {
                return Err(
                    Reason::BadArgument.with("profile must be an absolute path, or a name of letters, digits, - and _")
                );
            }
        };
        Ok(LaunchOptions {
            netlog: match launch.netlog() {
                v1::launch::NetLog::Off => NetLogMode::Off,
                v1::launch::NetLog::Headers => NetLogMode::Headers,
                v1::launch::NetLog::Bytes => NetLogMode::Bytes,
            },
            executable: (!launch.executable.is_empty()).then(|| launch.executable.into()),
            headed: launch.headed,
            profile,
            debugging_port: launch.cdp_endpoint,
            flags: Vec::from_iter(
                launch
                    .ignore_certificate_errors
                    .then(|| "--ignore-certificate-errors".into()),
            ),
            extra_flags: launch.args,
        })
    }
}

/// Whoever knows the endpoint can drive the browser.
fn hide_from_readers(grant: &Grant, session: &mut v1::Session) {
    if *grant != Grant::Owner {
        session.cdp_endpoint.clear();
    }
}

pub(super) fn duration(duration: Option<prost_types::Duration>, field: &str) -> Result<Option<Duration>, Status> {
    let positive =
        |duration: prost_types::Duration| Duration::try_from(duration).ok().filter(|duration| !duration.is_zero());
    duration
        .map(|duration| positive(duration).ok_or_else(|| Reason::BadArgument.with(format!("{field} must be positive"))))
        .transpose()
}
