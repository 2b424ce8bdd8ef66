//! The browser's cookies, as the contract's `State` holds them.

use proto::v1::state;
use serde_json::{Value, json};

use super::Browser;
use crate::Error;
use crate::cdp::SessionId;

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
    }
}

fn parameter(cookie: &state::Cookie) -> Value {
    let partition =
        |site| json!({ "topLevelSite": site, "hasCrossSiteAncestor": cookie.has_cross_site_ancestor.unwrap_or(true) });
    let mut parameter = json!({
        "name": cookie.name(), "value": cookie.value(), "domain": cookie.domain,
        "path": if cookie.path.is_empty() { "/" } else { &cookie.path },
        "httpOnly": cookie.http_only(), "secure": cookie.secure(), "sameSite": cookie.same_site,
        "expires": cookie.expires.filter(|time| *time >= 0.), "partitionKey": cookie.partition_key.as_ref().map(partition),
    });
    if let Some(fields) = parameter.as_object_mut() {
        fields.retain(|_, value| !value.is_null());
    }
    parameter
}
