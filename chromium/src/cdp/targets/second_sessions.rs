//! Each target's second session, on which no domain is enabled, for settings that must not affect the first.

use std::time::Duration;

use serde_json::json;
use util::sync::Lock;

use super::target::SecondSession;
use super::{Target, TargetKind, Targets};
use crate::cdp::SessionId;

/// A tunnel's page can crash too, and must not keep new targets paused.
const TUNNEL_TIMEOUT: Duration = Duration::from_secs(3);

pub(super) type SecondSetup = Box<dyn Fn(&SessionId) + Send + Sync>;

/// Where second sessions are opened.
#[derive(Clone, Default)]
pub(super) enum Route {
    #[default]
    Direct,
    /// The network service has crashed, and no tunnel is open yet.
    Nowhere,
    Tunnel(SessionId),
}

impl Targets {
    /// Like `on_each`, for second sessions. It is repeated after any session of the target
    /// detaches, since that resets the target's settings in the network service.
    pub(crate) fn on_each_second_session(&self, setup: impl Fn(&SessionId) + Send + Sync + 'static) {
        self.0.second_setup.get_or_init(|| Box::new(setup));
    }

    /// Gives every target a second session on a new connection. Until then they have none.
    pub(crate) fn renew_second_sessions(&self) {
        for target in self.all() {
            *target.second_session.locked() = None;
        }
        *self.0.route.locked() = Route::Nowhere;
        let targets = self.clone();
        crate::task::spawn(async move {
            let Ok(tunnel) = targets.0.cdp.open_tunnel().await else {
                return;
            };
            *targets.0.route.locked() = Route::Tunnel(tunnel);
            for target in targets.all().iter().filter(|target| target.kind != TargetKind::Tab) {
                targets.open_second_session(target).await;
            }
        });
    }

    pub(super) async fn open_second_session(&self, target: &Target) {
        let route = self.0.route.locked().clone();
        match route {
            Route::Direct => {
                // A session on a page that is not opened through its tab turns prerendering off.
                let tab = target.enclosing(TargetKind::Tab);
                let owner = tab.map_or_else(SessionId::browser, |tab| tab.session.clone());
                self.open_through(owner, target).await;
            }
            Route::Nowhere => {}
            Route::Tunnel(tunnel) => {
                let opened = async {
                    self.open_through(tunnel.clone(), target).await;
                    // Without a reply to wait for, the target's resumption would overtake the set-up.
                    self.0.cdp.run(&tunnel, "Browser.getVersion", json!({})).await
                };
                drop(tokio::time::timeout(TUNNEL_TIMEOUT, opened).await);
            }
        }
    }

    async fn open_through(&self, owner: SessionId, target: &Target) {
        if let Ok(id) = self.0.cdp.attach(&owner, &target.id).await {
            *target.second_session.locked() = Some(SecondSession { id, owner });
            self.set_up_second_session(target);
        }
    }

    pub(super) fn set_up_second_session(&self, target: &Target) {
        if let Some(setup) = self.0.second_setup.get()
            && let Some(second) = target.second_session()
        {
            setup(&second);
        }
    }

    pub(super) fn close_second_session(&self, target: &Target) {
        if let Some(second) = &*target.second_session.locked() {
            self.0.cdp.detach(&second.owner, &second.id);
        }
    }
}
