//! Header lines and URLs as the taps write them.

use std::sync::LazyLock;

use proto::model::headers::State;
use proto::model::{Header, Headers};

/// A blocked WebSocket is opened to this instead, followed by a rule's id, `/` and its own URL.
/// The browser refuses the port before it touches the network (net/base/port_util.cc).
pub(crate) const BLOCKED_SOCKET: &str = "wss://blocked.wiremirror.invalid:1/";

/// A navigation to this ends at once, without a request, an error page or a history entry. Its scheme is one that
/// the browser never hands to another program (chrome/browser/external_protocol/external_protocol_handler.cc).
pub(crate) const DEAD_END_URL: &str = "disk:wiremirror";

/// A `data:` URL has no limit of its own, and its content is recorded as a body anyway.
const LONGEST_LOCAL_URL: usize = 64 << 10;

/// A response's status line and headers.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct ResponseHead {
    pub status: u32,
    pub status_text: String,
    pub headers: Vec<Header>,
}

impl ResponseHead {
    pub fn parse<S: AsRef<str>>(mut lines: impl Iterator<Item = S>) -> Self {
        let first = lines.next();
        let mut words = first.as_ref().map_or("", AsRef::as_ref).splitn(3, ' ').skip(1);
        Self {
            status: words.next().and_then(|status| status.parse().ok()).unwrap_or(0),
            status_text: words.next().unwrap_or_default().to_owned(),
            headers: lines.filter_map(|line| parse_line(line.as_ref())).collect(),
        }
    }

    pub fn location(&self) -> Option<&str> {
        Header::find(&self.headers, "location").filter(|_| matches!(self.status, 301..=303 | 307 | 308))
    }
}

/// The name of an HTTP/2 pseudo-header starts with a colon of its own.
pub(crate) fn parse_line(line: &str) -> Option<Header> {
    let colon = line.bytes().skip(1).position(|byte| byte == b':')? + 1;
    Some(Header::new(
        &line[..colon],
        line[colon + 1..].trim_start_matches([' ', '\t']),
    ))
}

pub(crate) fn wire(entries: Vec<Header>, wire_order: bool) -> Headers {
    Headers {
        entries,
        state: State::Wire.into(),
        reason: String::new(),
        wire_order,
    }
}

pub(crate) fn provisional(entries: Vec<Header>, reason: &str) -> Headers {
    Headers {
        entries,
        state: State::Provisional.into(),
        reason: reason.to_owned(),
        wire_order: false,
    }
}

/// Whether two views of one head are free of contradictions. Either may lack headers.
pub(crate) fn agree(view: &[Header], wire: &[Header]) -> bool {
    view.iter().all(|header| {
        let mut same_name = wire.iter().filter(|other| other.is(&header.name)).peekable();
        // The page's view joins repeated headers with commas.
        same_name.peek().is_none()
            || same_name.any(|other| {
                header
                    .value
                    .split(", ")
                    .chain([&*header.value])
                    .any(|v| v == other.value)
            })
    })
}

pub(crate) fn content_length(headers: &[Header]) -> Option<u64> {
    Header::find(headers, "content-length")?.trim().parse().ok()
}

/// The size that a response's body has once content coding is removed, if its headers tell.
pub(crate) fn decoded_length(headers: &[Header]) -> Option<u64> {
    let coded = ["content-encoding", "transfer-encoding"]
        .iter()
        .any(|name| Header::find(headers, name).is_some());
    content_length(headers).filter(|&length| length == 0 || !coded)
}

pub(crate) fn mime_type(headers: &[Header]) -> String {
    Header::find(headers, "content-type")
        .and_then(|value| value.split(';').next())
        .unwrap_or_default()
        .trim()
        .to_lowercase()
}

/// Drops the fragment and the credentials from a URL that the browser has already normalised.
pub(crate) fn url_as_sent(mut url: String) -> String {
    if is_network_url(&url) {
        url.truncate(url.find('#').unwrap_or(url.len()));
        let host = url.find("//").unwrap_or_default() + 2;
        if let Some(at) = url[host..].split('/').next().and_then(|authority| authority.rfind('@')) {
            url.replace_range(host..=host + at, "");
        }
    } else if url.len() > LONGEST_LOCAL_URL {
        url.truncate(url.floor_char_boundary(LONGEST_LOCAL_URL));
        url.push('…');
    }
    url
}

/// A shared worker is made to ask for this, which shows whether rules reach it. It is random, so that
/// no page can hide a request of its own under it.
pub(crate) static WORKER_PROBE_PATH: LazyLock<String> =
    LazyLock::new(|| format!("/.wiremirror-probe-{:x}", rand::random::<u64>()));

pub(crate) fn is_worker_probe(url: &str) -> bool {
    url.strip_suffix(WORKER_PROBE_PATH.as_str())
        .is_some_and(|origin| origin.matches('/').count() == 2)
}

/// Whether it is a request of our own: a worker's probe, or the one with which the relay has the browser
/// try its proxies again.
pub(crate) fn is_probe(url: &str) -> bool {
    is_worker_probe(url)
        || url
            .split('/')
            .nth(2)
            .is_some_and(|host| host.ends_with(".wiremirror.invalid"))
}

pub(crate) fn is_network_url(url: &str) -> bool {
    ["http://", "https://", "ws://", "wss://"]
        .iter()
        .any(|scheme| url.starts_with(scheme))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn urls_lose_what_is_not_sent() {
        assert_eq!(
            url_as_sent("https://u:p@a.test/x@y?q#top".into()),
            "https://a.test/x@y?q"
        );
        assert_eq!(url_as_sent("data:text/plain,a#b".into()), "data:text/plain,a#b");
    }

    #[test]
    fn lines_keep_pseudo_headers_and_empty_values() {
        assert_eq!(parse_line(":path: /a:b"), Some(Header::new(":path", "/a:b")));
        assert_eq!(parse_line("X-Empty: "), Some(Header::new("X-Empty", "")));
        assert_eq!(parse_line(""), None);
    }
}
