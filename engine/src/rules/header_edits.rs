//! Checking and applying the header edits of `modify` rules.

use cookie::{Cookie, SameSite};
use proto::model::{Header, Side};
use proto::v1::modify::HeaderEdits;
use traffic::headers::is_among;

use crate::BadRule;

/// Chromium refuses a request with one of these (`IsRequestHeaderSafe` in `header_util.cc`), or writes
/// the header itself after the request has been paused. A trailing `*` stands for any ending.
const FIXED_IN_REQUESTS: [&str; 14] = [
    "available-dictionary",
    "connection",
    "content-length",
    "cookie",
    "cookie2",
    "host",
    "keep-alive",
    "proxy-*",
    "sec-fetch-*",
    "set-cookie",
    "te",
    "trailer",
    "transfer-encoding",
    "upgrade",
];
/// The browser puts these back into a request that lacks them.
const ALWAYS_IN_REQUESTS: [&str; 4] = ["accept-encoding", "accept-language", "referer", "user-agent"];
/// The browser refuses a request in which one of these names one of `FORBIDDEN_METHODS`.
const METHOD_OVERRIDES: [&str; 3] = ["x-http-method", "x-http-method-override", "x-method-override"];
const FORBIDDEN_METHODS: [&str; 3] = ["connect", "trace", "track"];
/// The network service has acted on these by the time a response is paused.
const FIXED_IN_RESPONSES: [&str; 6] = [
    "alt-svc",
    "clear-site-data",
    "content-encoding",
    "content-length",
    "strict-transport-security",
    "transfer-encoding",
];

/// Refuses edits that cannot take effect. Those of a response come back with their values as bytes.
pub(super) fn compile(edits: &HeaderEdits, side: Side) -> Result<HeaderEdits, BadRule> {
    for (at, name) in edits.remove.iter().enumerate() {
        let place = format!("remove[{at}]");
        check_name(name, &place)?;
        check_is_editable(name, side, &place)?;
        if side == Side::Request && is_among(name, &ALWAYS_IN_REQUESTS) {
            let neutral = if name.eq_ignore_ascii_case("accept-encoding") {
                "identity"
            } else {
                "an empty value"
            };
            let cause = format!("the browser would put {name} back: set it to {neutral} instead");
            return Err(BadRule::at(&place, cause));
        }
    }
    for (list, headers) in [("set", &edits.set), ("add", &edits.add)] {
        check_syntax(headers, list)?;
        for (at, header) in headers.iter().enumerate() {
            let place = format!("{list}[{at}]");
            check_is_editable(&header.name, side, &place)?;
            check_value(header, side).map_err(|cause| BadRule::at(&place, cause))?;
        }
    }
    Ok(match side {
        Side::Request => edits.clone(),
        Side::Response => HeaderEdits {
            remove: edits.remove.clone(),
            set: as_bytes(&edits.set),
            add: as_bytes(&edits.add),
        },
    })
}

/// An error does not repeat the value, which may be a secret.
pub(super) fn check_syntax(headers: &[Header], place: &str) -> Result<(), BadRule> {
    for (at, header) in headers.iter().enumerate() {
        check_name(&header.name, &format!("{place}[{at}].name"))?;
        if http::HeaderValue::from_bytes(header.value.as_bytes()).is_err() {
            let cause = "it has a line break or another control character";
            return Err(BadRule::at(&format!("{place}[{at}].value"), cause));
        }
    }
    Ok(())
}

/// Writes the UTF-8 of each value with one character for each byte, as the store holds headers.
pub(super) fn as_bytes(headers: &[Header]) -> Vec<Header> {
    let value = |header: &Header| header.value.bytes().map(char::from).collect::<String>();
    headers
        .iter()
        .map(|header| Header::new(&header.name, value(header)))
        .collect()
}

/// Removes and sets, then adds. A header for which `may_write` is false is neither set nor added.
pub(super) fn apply(headers: &mut Vec<Header>, edits: &HeaderEdits, may_write: impl Fn(&Header) -> bool) {
    let set: Vec<&Header> = edits.set.iter().filter(|header| may_write(header)).collect();
    headers.retain(|header| {
        !edits.remove.iter().any(|name| header.is(name)) && !set.iter().any(|new| header.is(&new.name))
    });
    headers.extend(set.into_iter().cloned());
    headers.extend(edits.add.iter().filter(|header| may_write(header)).cloned());
}

fn check_name(name: &str, place: &str) -> Result<(), BadRule> {
    http::HeaderName::try_from(name)
        .map(drop)
        .map_err(|_| BadRule::at(place, format!("{name:?} is not a header's name")))
}

fn check_is_editable(name: &str, side: Side, place: &str) -> Result<(), BadRule> {
    let cause = match side {
        Side::Request if is_among(name, &FIXED_IN_REQUESTS) => format!("the browser does not let {name} be changed"),
        Side::Response if is_among(name, &FIXED_IN_RESPONSES) => {
            format!("the browser acts on {name} before a rule can change it")
        }
        _ => return Ok(()),
    };
    Err(BadRule::at(place, cause))
}

fn check_value(header: &Header, side: Side) -> Result<(), String> {
    let value = header.value.as_str();
    match side {
        Side::Request if header.is("referer") && !value.is_empty() => match url::Url::parse(value) {
            Ok(url) if matches!(url.scheme(), "http" | "https") => Ok(()),
            _ => Err("the browser sends a Referer only if it is an http or https URL".into()),
        },
        Side::Request if header.is("accept-encoding") && value.trim().is_empty() => {
            Err("the browser refuses an empty Accept-Encoding: use identity".into())
        }
        Side::Request if is_among(&header.name, &METHOD_OVERRIDES) => {
            if value
                .split(',')
                .any(|method| is_among(method.trim(), &FORBIDDEN_METHODS))
            {
                return Err(format!("the browser does not let {} name that method", header.name));
            }
            Ok(())
        }
        Side::Response if header.is("set-cookie") => check_cookie(value),
        _ => Ok(()),
    }
}

/// Refuses a cookie that no browser would store, wherever it came from.
fn check_cookie(set_cookie: &str) -> Result<(), String> {
    let cookie = Cookie::parse(set_cookie).map_err(|_| "a cookie must start with its name and =")?;
    let name = cookie.name().to_ascii_lowercase();
    let is_host_only = name.starts_with("__host-");
    let needs_secure = is_host_only || name.starts_with("__secure-") || cookie.same_site() == Some(SameSite::None);
    if cookie.partitioned() == Some(true) {
        return Err("a rule cannot set a partitioned cookie".into());
    }
    if needs_secure && cookie.secure() != Some(true) {
        return Err("the browser takes this cookie only with the Secure attribute".into());
    }
    if is_host_only && (cookie.path() != Some("/") || cookie.domain().is_some()) {
        return Err("the browser takes a __Host- cookie only with Path=/ and no Domain".into());
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn setting(name: &str, value: &str) -> HeaderEdits {
        HeaderEdits {
            set: vec![Header::new(name, value)],
            ..Default::default()
        }
    }

    fn removing(name: &str) -> HeaderEdits {
        HeaderEdits {
            remove: vec![name.into()],
            ..Default::default()
        }
    }

    #[test]
    fn an_edit_that_cannot_work_is_refused_with_its_place() {
        for (edits, side, place) in [
            (setting("TE", "trailers"), Side::Request, "set[0]"),
            (setting("Proxy-Authorization", "x"), Side::Request, "set[0]"),
            (setting("Sec-Fetch-Site", "none"), Side::Request, "set[0]"),
            (setting("Referer", "shop"), Side::Request, "set[0]"),
            (setting("X-HTTP-Method-Override", "GET, trace"), Side::Request, "set[0]"),
            (setting("Accept-Encoding", ""), Side::Request, "set[0]"),
            (setting("Set-Cookie", "a=1; SameSite=None"), Side::Response, "set[0]"),
            (setting("Set-Cookie", "__Host-a=1; Path=/"), Side::Response, "set[0]"),
            (removing("Referer"), Side::Request, "remove[0]"),
            (removing("user-agent"), Side::Request, "remove[0]"),
            (removing("x-frame-options "), Side::Response, "remove[0]"),
            (removing("Strict-Transport-Security"), Side::Response, "remove[0]"),
            (setting("Set-Cookie", "nameless"), Side::Response, "set[0]"),
        ] {
            assert_eq!(compile(&edits, side).unwrap_err().place, place, "{edits:?}");
        }
    }

    #[test]
    fn an_edit_that_works_is_taken() {
        for edits in [
            setting("Referer", ""),
            setting("User-Agent", "me"),
            setting("Tea", "é"),
            removing("accept"),
        ] {
            assert_eq!(compile(&edits, Side::Request).unwrap(), edits);
        }
        assert_eq!(
            compile(&setting("X-Name", "é"), Side::Response).unwrap(),
            setting("X-Name", "\u{c3}\u{a9}")
        );
    }
}
