//! Stores the partitioned cookies of a rule's answer.
//!
//! When a request is fulfilled, Chromium stores its cookies without a partition (`ProcessSetCookies` in
//! content/browser/devtools/devtools_url_loader_interceptor.cc). So they are taken out, and put in directly.

use cookie::Cookie;
use cookie::time::{Duration, OffsetDateTime};
use proto::model::Header;
use serde_json::{Value, json};
use url::{Host, Url};

use super::Answer;
use super::cookies::Jar;

pub(super) struct PartitionedCookies {
    url: String,
    key: Value,
    set_cookies: Vec<String>,
}

impl PartitionedCookies {
    /// Takes them out of the answer to `url`. `embedders` gives the origins of the documents around the
    /// request, the outermost last, or `None` if they are unknown.
    pub(super) fn take(
        answer: &mut Answer,
        url: &str,
        embedders: impl FnOnce() -> Option<Vec<String>>,
    ) -> Option<Self> {
        let Answer::Respond { headers, .. } = answer else {
            return None;
        };
        if !headers.iter().any(|header| partitioned(header).is_some()) {
            return None;
        }
        let embedders = embedders()?;
        let top_site = site(embedders.last().map_or(url, String::as_str))?;
        let mut chain = embedders.iter().map(String::as_str).chain([url]);
        let is_cross_site = chain.any(|other| site(other).as_ref() != Some(&top_site));
        let key = json!({ "topLevelSite": top_site, "hasCrossSiteAncestor": is_cross_site });

        let date = Header::find(headers, "date").and_then(|date| jiff::fmt::rfc2822::parse(date).ok());
        let date = date.and_then(|date| OffsetDateTime::from_unix_timestamp(date.timestamp().as_second()).ok());
        let mut set_cookies = Vec::new();
        headers.retain(|header| {
            let Some(mut cookie) = partitioned(header) else {
                return true;
            };
            // The browser counts an expiry from the response's date, which in a replay is long ago.
            let lifetime: Option<Duration> = cookie.expires_datetime().zip(date).map(|(end, date)| end - date);
            cookie.set_max_age(cookie.max_age().or(lifetime));
            set_cookies.push(cookie.to_string());
            false
        });
        Some(Self {
            url: url.to_owned(),
            key,
            set_cookies,
        })
    }

    pub(super) async fn store(self, jar: Jar) {
        for set_cookie in &self.set_cookies {
            if let Err(error) = jar.set(&self.url, set_cookie, Some(&self.key)).await {
                tracing::warn!(%error, "a partitioned cookie could not be stored");
            }
        }
    }
}

/// The browser refuses a partitioned cookie that is not secure, so that one is left to it.
fn partitioned(header: &Header) -> Option<Cookie<'_>> {
    let cookie = header.is("set-cookie").then(|| Cookie::parse(&header.value))?.ok()?;
    (cookie.partitioned() == Some(true) && cookie.secure() == Some(true)).then_some(cookie)
}

/// A URL's scheme and registrable domain.
fn site(url: &str) -> Option<String> {
    let url = Url::parse(url).ok()?;
    let host = match url.host()? {
        Host::Domain(name) => psl::domain_str(name).unwrap_or(name),
        _ => url.host_str()?,
    };
    Some(format!("{}://{host}", url.scheme()))
}
