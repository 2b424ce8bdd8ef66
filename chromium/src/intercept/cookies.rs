//! Makes edits of `Set-Cookie` take effect in the browser's cookie jar.
//!
//! The network service stores a response's cookies before the response is paused, and then hides the
//! header. So the server's cookies are taken back afterwards, and a rule's are put in directly.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use cookie::Cookie;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::{Value, json};

use crate::cdp::{self, Cdp, SessionId};

/// How long a cookie that was taken back is remembered, for the requests that were in flight meanwhile.
const REMEMBERED_FOR: Duration = Duration::from_secs(600);
/// Any time in the past deletes a cookie. The browser reads 0 as no time at all
/// (content/browser/devtools/protocol/network_handler.cc).
const LONG_AGO: f64 = 1.0;

/// The cookies that the browser had at one moment, as the protocol describes them.
#[derive(Clone)]
pub(super) struct Snapshot {
    cookies: HashMap<Key, Value>,
    asked_at: Instant,
}

/// What makes two cookies the same one: name, domain, path and partition.
type Key = [String; 4];

/// One browser context's cookies, reached through any of its targets.
#[derive(Clone)]
pub(super) struct Jar {
    pub cdp: Cdp,
    pub session: SessionId,
}

/// A snapshot may hold a cookie of another response that had not been taken back yet. This tells
/// what was there before that one.
#[derive(Default)]
pub(super) struct TakenBack(tokio::sync::Mutex<Vec<Undone>>);

struct Undone {
    cookie: Value,
    original: Option<Value>,
    at: Instant,
}

impl Jar {
    pub(super) async fn snapshot(&self) -> Result<Snapshot, cdp::Error> {
        #[derive(Deserialize)]
        struct Reply {
            cookies: Vec<Value>,
        }
        let asked_at = Instant::now();
        let Reply { cookies } = self.cdp.call(&self.session, "Storage.getCookies", json!({})).await?;
        Ok(Snapshot {
            cookies: cookies.into_iter().map(|cookie| (key(&cookie), cookie)).collect(),
            asked_at,
        })
    }

    /// Stores a cookie as if a response from `url` had this `Set-Cookie` value.
    pub(super) async fn set(
        &self,
        url: &str,
        set_cookie: &str,
        partition_key: Option<&Value>,
    ) -> Result<(), cdp::Error> {
        let Ok(cookie) = Cookie::parse(set_cookie) else {
            return Ok(());
        };
        let mut param = json!({
            "url": url,
            "name": cookie.name(),
            "value": cookie.value(),
            "httpOnly": cookie.http_only() == Some(true),
            "secure": cookie.secure() == Some(true),
            "path": cookie.path().filter(|path| path.starts_with('/')).unwrap_or(&default_path(url)),
        });
        if let Some(key) = partition_key {
            param["partitionKey"] = key.clone();
        }
        if let Some(domain) = cookie.domain() {
            param["domain"] = format!(".{domain}").into();
        }
        if let Some(same_site) = cookie.same_site() {
            param["sameSite"] = same_site.to_string().into();
        }
        let by_age = cookie
            .max_age()
            .map(|age| cookie::time::OffsetDateTime::now_utc().saturating_add(age));
        if let Some(end) = by_age.or(cookie.expires_datetime()) {
            param["expires"] = (end.unix_timestamp() as f64).max(LONG_AGO).into();
        }
        self.store(vec![param]).await
    }

    /// Undoes what a response from `host` did to the jar since `before`. `names` gives the names of that
    /// response's cookies, and is awaited only if something has changed.
    pub(super) async fn take_back(
        &self,
        before: &Snapshot,
        host: &str,
        names: impl Future<Output = Vec<String>>,
        taken_back: &TakenBack,
    ) -> Result<(), cdp::Error> {
        let mut undone = taken_back.0.lock().await;
        undone.retain(|undone| undone.at.elapsed() < REMEMBERED_FOR);
        let original = |key: &Key| {
            let cookie = before.cookies.get(key)?;
            let was_undone = undone
                .iter()
                .find(|undone| undone.at >= before.asked_at && undone.cookie == *cookie);
            was_undone
                .map_or(Some(cookie), |undone| undone.original.as_ref())
                .cloned()
        };
        let after = self.snapshot().await?;
        let mut changed: HashMap<&Key, Option<Value>> = HashMap::new();
        for key in before
            .cookies
            .keys()
            .chain(after.cookies.keys())
            .filter(|key| is_for_host(&key[1], host))
        {
            let original = original(key);
            if original.as_ref() != after.cookies.get(key) {
                changed.insert(key, original);
            }
        }
        if changed.is_empty() {
            return Ok(());
        }
        let names = names.await;
        changed.retain(|key, _| names.contains(&key[0]));
        let restored = changed
            .iter()
            .filter_map(|(key, original)| original.clone().or_else(|| after.cookies.get(*key).map(expired)));
        self.store(restored.collect()).await?;
        for (key, original) in changed {
            if let Some(cookie) = after.cookies.get(key) {
                undone.push(Undone {
                    cookie: cookie.clone(),
                    original,
                    at: Instant::now(),
                });
            }
        }
        Ok(())
    }

    async fn store(&self, cookies: Vec<Value>) -> Result<(), cdp::Error> {
        let params = json!({ "cookies": cookies });
        self.cdp
            .call::<IgnoredAny>(&self.session, "Storage.setCookies", params)
            .await
            .map(drop)
    }
}

fn key(cookie: &Value) -> Key {
    let text = |field: &str| cookie[field].as_str().unwrap_or_default().to_owned();
    [
        text("name"),
        text("domain"),
        text("path"),
        cookie["partitionKey"].to_string(),
    ]
}

fn expired(cookie: &Value) -> Value {
    let mut cookie = cookie.clone();
    cookie["expires"] = LONG_AGO.into();
    cookie
}

/// A domain with a leading dot also covers the hosts below it.
fn is_for_host(domain: &str, host: &str) -> bool {
    domain.trim_start_matches('.') == host || domain.starts_with('.') && host.ends_with(domain)
}

/// The folder of the URL's path, as RFC 6265 has it in section 5.1.4.
fn default_path(url: &str) -> String {
    let url = url::Url::parse(url).ok();
    let folder = url
        .as_ref()
        .and_then(|url| url.path().rsplit_once('/'))
        .map_or("", |(folder, _)| folder);
    if folder.is_empty() { "/".into() } else { folder.into() }
}
