//! Lets a local page that a rule has answered reach local servers, as the real page can.
//!
//! Chromium judges a page by the address that it came from. An answer from a rule has none, so the
//! page counts as public, and needs the user's permission for each request to a local address.

use std::collections::HashMap;
use std::sync::Mutex;

use futures::future::{BoxFuture, FutureExt, Shared, join_all};
use serde::de::IgnoredAny;
use serde_json::json;
use url::{Host, Url};
use util::sync::Lock;

use crate::cdp::{Cdp, SessionId};

/// The last is the name of both in older browsers. A browser refuses the names that it does not know.
const PERMISSIONS: [&str; 3] = ["loopback-network", "local-network", "local-network-access"];

pub(super) type Granting = Shared<BoxFuture<'static, ()>>;

/// The permissions that have been granted, by origin. The browser withdraws them when the connection closes
/// (content/browser/devtools/protocol/browser_handler.cc).
#[derive(Default)]
pub(super) struct LocalGrants(Mutex<HashMap<String, Granting>>);

impl LocalGrants {
    /// Returns what must be awaited before a rule answers `url`, if anything. `has_local_server` is true if a
    /// response to it came from a local address, whatever its host's name.
    pub(super) fn grant(&self, cdp: &Cdp, url: &str, has_local_server: bool) -> Option<Granting> {
        let url = Url::parse(url)
            .ok()
            .filter(|url| has_local_server || has_local_host(url))?;
        let origin = url.origin().ascii_serialization();
        let mut grants = self.0.locked();
        let granting = grants
            .entry(origin.clone())
            .or_insert_with(|| ask(cdp, origin, is_secure(&url)));
        granting.peek().is_none().then(|| granting.clone())
    }
}

fn ask(cdp: &Cdp, origin: String, is_secure: bool) -> Granting {
    let replies = PERMISSIONS.map(|name| {
        let params = json!({ "origin": origin, "permission": { "name": name }, "setting": "granted" });
        cdp.call::<IgnoredAny>(&SessionId::browser(), "Browser.setPermission", params)
    });
    let granting = async move {
        join_all(replies).await;
        if !is_secure {
            tracing::warn!(
                origin,
                "the browser may keep this page from local servers, its own too, since a rule answered for it; \
                 open it over https or as localhost, or use --relay"
            );
        }
    };
    granting.boxed().shared()
}

/// The browser gives these permissions to secure origins only.
fn is_secure(url: &Url) -> bool {
    url.scheme() == "https" || is_loopback(url)
}

fn is_loopback(url: &Url) -> bool {
    match url.host() {
        Some(Host::Domain(name)) => name == "localhost" || name.ends_with(".localhost"),
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        None => false,
    }
}

fn has_local_host(url: &Url) -> bool {
    match url.host() {
        _ if is_loopback(url) => true,
        Some(Host::Domain(name)) => name.ends_with(".local"),
        Some(Host::Ipv4(address)) => address.is_private() || address.is_link_local(),
        Some(Host::Ipv6(address)) => address.is_unique_local() || address.is_unicast_link_local(),
        None => false,
    }
}
