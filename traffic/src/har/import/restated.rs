//! HAR has fields that restate parts of the URL and the headers, such as `cookies` and
//! `queryString`. API clients and converters fill in only those, so they are put back here.

use std::collections::HashSet;

use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};
use proto::model::{Exchange, Header, Side};

use super::schema::{Cookie, Entry, Pair};

/// `%` is left alone, since many tools list parameters still encoded.
const NOT_IN_PARAMETER: &AsciiSet = &CONTROLS.add(b' ').add(b'"').add(b'#').add(b'&').add(b'+').add(b'=');

pub(super) fn restore(entry: &Entry, exchange: &mut Exchange) {
    // Some tools list what follows a `?` in the fragment, which is never sent.
    let has_query_in_fragment = entry
        .request
        .url
        .split_once('#')
        .is_some_and(|(_, fragment)| fragment.contains('?'));
    if !has_query_in_fragment && let Some(request) = &mut exchange.request {
        add_query(&mut request.url, &entry.request.query_string.items());
    }
    add_missing(exchange, Side::Request, "Cookie", || {
        let cookies: Vec<Cookie> = entry.request.cookies.items();
        vec![cookies.iter().map(name_and_value).collect::<Vec<_>>().join("; ")]
    });
    if let Some(post_data) = &entry.request.post_data
        && (post_data.has_text() || !post_data.params.is_empty())
    {
        add_missing(exchange, Side::Request, "Content-Type", || {
            vec![post_data.mime_type.to_string()]
        });
    }
    add_missing(exchange, Side::Response, "Set-Cookie", || {
        entry.response.cookies.items().iter().map(set_cookie).collect()
    });
    if exchange.status() / 100 == 3 {
        add_missing(exchange, Side::Response, "Location", || {
            vec![entry.response.redirect_url.to_string()]
        });
    }
}

fn add_missing(exchange: &mut Exchange, side: Side, name: &str, values: impl FnOnce() -> Vec<String>) {
    if exchange.header(side, name).is_none()
        && let Some(headers) = exchange.headers_mut(side)
    {
        headers.entries.extend(
            values()
                .into_iter()
                .filter(|value| !value.is_empty())
                .map(|value| Header::new(name, value)),
        );
    }
}

/// Tools parse a query in many ways, and the URL must not change because of that. So parameters
/// are added to a query only if their names are plain words that occur in none of its names.
fn add_query(url: &mut String, listed: &[Pair]) {
    if listed.is_empty() || !url.starts_with("http") {
        return;
    }
    let is_in_word = |c: char| c.is_ascii_alphanumeric();
    let present: Option<HashSet<String>> = url.split_once('?').map(|(_, query)| {
        let decoded = percent_encoding::percent_decode_str(query).decode_utf8_lossy();
        let pairs = [query, &decoded]
            .into_iter()
            .flat_map(|text| text.split(['&', ';', '?']));
        let names = pairs.map(|pair| pair.split('=').next().unwrap_or_default());
        names
            .flat_map(|name| name.split(|c| !is_in_word(c)))
            .map(str::to_owned)
            .collect()
    });
    let is_missing = |name: &str| match &present {
        None => !name.is_empty(),
        Some(present) => {
            let mut words = name.split(['_', '-']);
            name.starts_with(|c: char| c.is_ascii_alphabetic())
                && words.all(|word| word.chars().all(is_in_word) && !present.contains(word))
        }
    };
    let mut separator = if present.is_some() { '&' } else { '?' };
    for pair in listed.iter().filter(|pair| is_missing(&pair.name)) {
        for value in pair.value.texts() {
            let name = utf8_percent_encode(&pair.name, NOT_IN_PARAMETER);
            *url += &format!("{separator}{name}={}", utf8_percent_encode(&value, NOT_IN_PARAMETER));
            separator = '&';
        }
    }
}

fn name_and_value(cookie: &Cookie) -> String {
    format!("{}={}", &*cookie.name, &*cookie.value)
}

fn set_cookie(cookie: &Cookie) -> String {
    let expires = cookie.expires.parse::<jiff::Timestamp>().ok();
    let expires = expires
        .map(|time| time.strftime("%a, %d %b %Y %T GMT").to_string())
        .unwrap_or_default();
    let attributes = [
        ("Path", &*cookie.path),
        ("Domain", &*cookie.domain),
        ("Expires", &expires),
        ("SameSite", &*cookie.same_site),
    ];
    let mut line = name_and_value(cookie);
    for (name, value) in attributes.into_iter().filter(|(_, value)| !value.is_empty()) {
        line += &format!("; {name}={value}");
    }
    for (name, flag) in [("HttpOnly", &cookie.http_only), ("Secure", &cookie.secure)] {
        if flag.is_true() {
            line += &format!("; {name}");
        }
    }
    line
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_listed_parameter_is_added_though_a_value_has_its_name() {
        let listed = r#"[{"name": "q", "value": "page"}, {"name": "page", "value": "2"}]"#;
        let mut url = "http://a.test/?q=page".to_owned();
        add_query(&mut url, &serde_json::from_str::<Vec<Pair>>(listed).unwrap());
        assert_eq!(url, "http://a.test/?q=page&page=2");
    }
}
