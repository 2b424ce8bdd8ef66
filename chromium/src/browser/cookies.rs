//! The browser's cookies, as the contract's `State` holds them.

use std::collections::HashSet;
use std::time::{SystemTime, UNIX_EPOCH};

use proto::v1::state;
use serde_json::{Value, json};

use super::Browser;
use crate::Error;
use crate::cdp::{self, Cdp, SessionId};

/// How the browser turns a cookie down. It gives no reason, and reports only the first kind.
#[derive(Clone, Copy, Debug)]
pub enum CookieRefusal {
    Invalid,
    Dropped,
    /// It was pushed out by the others.
    Evicted,
}

/// A browser context of its own, which goes when this is dropped.
struct TrialJar<'a> {
    cdp: &'a Cdp,
    context_id: Value,
}

impl TrialJar<'_> {
    /// Gives what an empty jar keeps of these cookies. The commands are sent at once, and carried out in order.
    fn kept_of(&self, cookies: Vec<Value>) -> impl Future<Output = Result<Vec<String>, cdp::Error>> + use<> {
        let browser = SessionId::browser();
        let jar = json!({ "browserContextId": self.context_id });
        let filled = json!({ "browserContextId": self.context_id, "cookies": cookies });
        let cleared = self.cdp.run(&browser, "Storage.clearCookies", jar.clone());
        let set = self.cdp.run(&browser, "Storage.setCookies", filled);
        let kept = self.cdp.call::<Value>(&browser, "Storage.getCookies", jar);
        async move {
            cleared.await?;
            set.await?;
            let identity =
                |cookie: &Value| json!(["name", "domain", "path", "partitionKey"].map(|key| &cookie[key])).to_string();
            Ok(kept.await?["cookies"]
                .as_array()
                .into_iter()
                .flatten()
                .map(identity)
                .collect())
        }
    }
}

impl Drop for TrialJar<'_> {
    fn drop(&mut self) {
        let context = json!({ "browserContextId": self.context_id });
        self.cdp
            .send(&SessionId::browser(), "Target.disposeBrowserContext", context);
    }
}

impl Browser {
    pub async fn cookies(&self) -> Result<Vec<state::Cookie>, Error> {
        let jar = self.ask_jar("Storage.getCookies", json!({})).await?;
        Ok(jar["cookies"].as_array().into_iter().flatten().map(cookie).collect())
    }

    pub async fn set_cookies(&self, cookies: &[state::Cookie]) -> Result<(), Error> {
        let cookies: Vec<Value> = cookies.iter().map(parameter).collect();
        self.ask_jar("Storage.setCookies", json!({ "cookies": cookies }))
            .await
            .map(drop)
    }

    /// Finds the first cookie that the browser would not keep, without touching the session's own.
    pub async fn try_cookies(&self, cookies: &[state::Cookie]) -> Result<Option<(usize, CookieRefusal)>, Error> {
        // To set a cookie that has expired, or is about to, is to delete it.
        let soon = SystemTime::now()
            .duration_since(UNIX_EPOCH)
            .unwrap_or_default()
            .as_secs_f64()
            + 60.0;
        let lasts = |cookie: &state::Cookie| cookie.expires.is_none_or(|time| !(0.0..soon).contains(&time));
        if cookies.is_empty() {
            return Ok(None);
        }
        let mut created = self
            .ask_jar("Target.createBrowserContext", json!({ "disposeOnDetach": true }))
            .await?;
        let jar = TrialJar {
            cdp: self.cdp(),
            context_id: created["browserContextId"].take(),
        };
        let together = jar.kept_of(cookies.iter().map(parameter).collect()).await;
        let together = HashSet::<String>::from_iter(together.unwrap_or_default());
        if together.len() == cookies.len() {
            return Ok(None);
        }
        let alone: Vec<_> = cookies
            .iter()
            .map(|cookie| jar.kept_of(vec![parameter(cookie)]))
            .collect();
        let mut evicted = None;
        for (index, kept) in alone.into_iter().enumerate() {
            let kept = match kept.await {
                Err(cdp::Error::Refused(_)) => return Ok(Some((index, CookieRefusal::Invalid))),
                kept => kept?,
            };
            match kept.first() {
                _ if !lasts(&cookies[index]) => {}
                None => return Ok(Some((index, CookieRefusal::Dropped))),
                Some(identity) if !together.contains(identity) => evicted = evicted.or(Some(index)),
                Some(_) => {}
            }
        }
        Ok(evicted.map(|index| (index, CookieRefusal::Evicted)))
    }

    pub async fn clear_cookies(&self) -> Result<(), Error> {
        self.ask_jar("Storage.clearCookies", json!({})).await.map(drop)
    }

    async fn ask_jar(&self, method: &str, params: Value) -> Result<Value, Error> {
        Ok(self.cdp().call(&SessionId::browser(), method, params).await?)
    }
}

fn text(value: &Value) -> Option<String> {
    value.as_str().map(str::to_owned)
}

fn cookie(cookie: &Value) -> state::Cookie {
    state::Cookie {
        name: text(&cookie["name"]),
        value: text(&cookie["value"]),
        domain: text(&cookie["domain"]).unwrap_or_default(),
        path: text(&cookie["path"]).unwrap_or_default(),
        expires: cookie["expires"].as_f64(),
        http_only: cookie["httpOnly"].as_bool(),
        secure: cookie["secure"].as_bool(),
        same_site: text(&cookie["sameSite"]),
        partition_key: text(&cookie["partitionKey"]["topLevelSite"]),
        has_cross_site_ancestor: cookie["partitionKey"]["hasCrossSiteAncestor"].as_bool(),
        url: None,
    }
}

fn parameter(cookie: &state::Cookie) -> Value {
    let partition =
        |site| json!({ "topLevelSite": site, "hasCrossSiteAncestor": cookie.has_cross_site_ancestor.unwrap_or(true) });
    let mut parameter = json!({
        "name": cookie.name(), "value": cookie.value(), "domain": cookie.domain,
        "path": cookie.path,
        "httpOnly": cookie.http_only(), "secure": cookie.secure(), "sameSite": cookie.same_site,
        "expires": cookie.expires.filter(|time| *time >= 0.), "partitionKey": cookie.partition_key.as_ref().map(partition),
    });
    if let Some(fields) = parameter.as_object_mut() {
        fields.retain(|_, value| !value.is_null());
    }
    parameter
}
