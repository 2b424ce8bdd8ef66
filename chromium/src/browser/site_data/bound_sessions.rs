//! Device-bound sessions: logins whose cookies a server renews only for a key that never leaves the machine.

use std::time::Duration;

use proto::v1::state::DeviceBoundSession;
use serde::Deserialize;
use serde_json::json;
use tokio::sync::mpsc::UnboundedReceiver;

use crate::browser::Browser;
use crate::cdp::{Cdp, Event, SessionId};

const ADDED: &str = "Network.deviceBoundSessionsAdded";
/// The browser process answers by itself, within moments.
const TIMEOUT: Duration = Duration::from_secs(5);

#[derive(Deserialize)]
struct Added {
    sessions: Vec<Reported>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Reported {
    key: Key,
    cookie_cravings: Vec<Craving>,
}

#[derive(Deserialize)]
struct Key {
    site: String,
    id: String,
}

#[derive(Deserialize)]
struct Craving {
    name: String,
}

impl Browser {
    /// The browser lists them only to a page, so this is `None` while there is no page.
    pub async fn device_bound_sessions(&self) -> Option<Vec<DeviceBoundSession>> {
        let page = self.targets().pages().into_iter().find(|page| !page.has_crashed())?;
        let mut events = self.cdp().listen(&[ADDED]);
        Some(list(self.cdp(), &page.session, &mut events).await)
    }
}

/// A browser that lacks the feature, or has it turned off, sends no event. So this waits not for the event, but for
/// the answer to a later question to the network service.
pub(super) async fn list(
    cdp: &Cdp,
    session: &SessionId,
    events: &mut UnboundedReceiver<Event>,
) -> Vec<DeviceBoundSession> {
    let enable = |enable: bool| {
        cdp.run(
            session,
            "Network.enableDeviceBoundSessions",
            json!({ "enable": enable }),
        )
    };
    let ask = async {
        enable(true).await?;
        cdp.run(&SessionId::browser(), "Storage.getCookies", json!({})).await
    };
    drop(tokio::time::timeout(TIMEOUT, ask).await);
    drop(enable(false));
    while let Ok(event) = events.try_recv() {
        if event.method == ADDED
            && let Ok(added) = event.params.parse::<Added>()
        {
            return added.sessions.into_iter().map(describe).collect();
        }
    }
    Vec::new()
}

fn describe(session: Reported) -> DeviceBoundSession {
    DeviceBoundSession {
        site: session.key.site,
        id: session.key.id,
        cookie_names: session.cookie_cravings.into_iter().map(|cookie| cookie.name).collect(),
    }
}
