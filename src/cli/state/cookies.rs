//! Cookies as Playwright, Puppeteer, Selenium, browser extensions and curl write them.

use anyhow::{Context, bail, ensure};
use proto::v1::state::Cookie;
use serde_json::Value;

pub(super) fn from_json(list: &Value) -> anyhow::Result<Vec<Cookie>> {
    let list = list.as_array().context("the cookies are not a list")?;
    let mut cookies = Vec::new();
    for (index, fields) in list.iter().enumerate() {
        let name = fields["name"].as_str().unwrap_or_default();
        let domain = fields["domain"].as_str().unwrap_or_default();
        cookies.push(json_cookie(fields).with_context(|| format!("cookies[{index}] ({name:?} for {domain:?})"))?);
    }
    Ok(cookies)
}

fn json_cookie(fields: &Value) -> anyhow::Result<Cookie> {
    let text = |key: &str| field(fields, key, "text", |value| value.as_str().map(str::to_owned));
    let flag = |key: &str| field(fields, key, "true or false", Value::as_bool);
    let time = |key: &str| field(fields, key, "a number of seconds", Value::as_f64);
    let mut cookie = Cookie {
        name: Some(text("name")?.context("it has no name")?),
        value: Some(text("value")?.context("it has no value")?),
        domain: text("domain")?.unwrap_or_default(),
        path: text("path")?.unwrap_or_default(),
        url: text("url")?,
        expires: time("expires")?.or(time("expirationDate")?).or(time("expiry")?),
        http_only: flag("httpOnly")?,
        secure: flag("secure")?,
        same_site: text("sameSite")?,
        partition_key: None,
        has_cross_site_ancestor: flag("_crHasCrossSiteAncestor")?,
    };
    if flag("session")? == Some(true) {
        cookie.expires = None;
    }
    if let Some(is_host_only) = flag("hostOnly")? {
        cookie.domain = scoped(&cookie.domain, !is_host_only);
    }
    cookie.same_site = match cookie.same_site().to_ascii_lowercase().as_str() {
        "no_restriction" if cookie.secure() => Some("None".into()),
        // Firefox says "no_restriction" also of a cookie that was set without the attribute.
        "no_restriction" | "unspecified" => None,
        _ => cookie.same_site,
    };
    match &fields["partitionKey"] {
        Value::Object(key) => {
            let site = key.get("topLevelSite").or(key.get("sourceOrigin"));
            cookie.partition_key = site.and_then(Value::as_str).map(str::to_owned);
            cookie.has_cross_site_ancestor = key.get("hasCrossSiteAncestor").and_then(Value::as_bool);
        }
        _ => cookie.partition_key = text("partitionKey")?,
    }
    Ok(cookie)
}

/// A field that is null counts as absent.
fn field<T>(fields: &Value, key: &str, kind: &str, read: fn(&Value) -> Option<T>) -> anyhow::Result<Option<T>> {
    match &fields[key] {
        Value::Null => Ok(None),
        value => Ok(Some(read(value).with_context(|| format!("its {key} is not {kind}"))?)),
    }
}

/// A dot before a domain makes the cookie go to its subdomains too.
fn scoped(domain: &str, has_subdomains: bool) -> String {
    let host = domain.trim_start_matches('.');
    if has_subdomains && !host.is_empty() {
        format!(".{host}")
    } else {
        host.to_owned()
    }
}

pub(super) fn from_netscape(text: &str) -> anyhow::Result<Vec<Cookie>> {
    let mut cookies = Vec::new();
    for (index, line) in text.replace("\r\n", "\n").split(['\n', '\r']).enumerate() {
        let line = line.trim_matches(' ');
        let marked = line.strip_prefix("#HttpOnly_");
        if line.trim().is_empty() || (line.starts_with('#') && marked.is_none()) {
            continue;
        }
        let cookie = netscape_cookie(marked.unwrap_or(line), marked.is_some());
        cookies
            .push(cookie.with_context(|| format!("it is not JSON, and line {} is not of a cookies.txt", index + 1))?);
    }
    Ok(cookies)
}

fn netscape_cookie(line: &str, is_http_only: bool) -> anyhow::Result<Cookie> {
    let mut fields: Vec<&str> = line.trim_end_matches('\t').split('\t').map(str::trim).collect();
    if fields.len() == 6 {
        fields.push("");
    }
    let [domain, has_subdomains, path, secure, expires, name, value] = fields[..] else {
        bail!("it needs seven fields with tabs between them");
    };
    let flag = |text: &str| {
        let flag = text.to_ascii_lowercase().parse::<bool>();
        flag.ok().context("its second and fourth fields must be TRUE or FALSE")
    };
    let seconds = if expires.is_empty() { Ok(0.0) } else { expires.parse() };
    let seconds: f64 = seconds.unwrap_or(f64::NAN);
    ensure!(seconds.is_finite(), "its fifth field must be a number of seconds");
    Ok(Cookie {
        name: Some(name.to_owned()),
        value: Some(value.to_owned()),
        domain: scoped(domain, flag(has_subdomains)?),
        path: path.to_owned(),
        expires: (seconds > 0.0).then_some(seconds),
        http_only: Some(is_http_only),
        secure: Some(flag(secure)?),
        ..Default::default()
    })
}
