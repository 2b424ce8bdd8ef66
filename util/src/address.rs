//! Network addresses as people type or paste them. Nothing here resolves a name or connects.

use std::net::Ipv4Addr;

use url::{Host, Url};

/// No message of these quotes the address, since it may hold a password.
#[derive(Debug, PartialEq, thiserror::Error)]
pub enum Error {
    #[error("a bare number is a port, which is 65535 at most")]
    NotAPort,
    #[error("its host is a number: write a port alone, or an IPv4 address in full, such as 127.0.0.1:PORT")]
    NumberAsHost,
    #[error("it is not a port, HOST:PORT or a URL: {0}")]
    Malformed(#[from] url::ParseError),
}

#[derive(Debug, thiserror::Error)]
#[error("{url:?} is not a URL that can be opened: {cause}")]
pub struct BadPageUrl {
    url: String,
    cause: String,
}

/// Reads a URL that a page can be sent to. A session may allow fewer schemes than this does.
pub fn parse_page_url(text: &str) -> Result<Url, BadPageUrl> {
    let cause = match Url::parse(trim(text)) {
        Ok(url) if matches!(url.scheme(), "http" | "https" | "file" | "data" | "about") => return Ok(url),
        Ok(_) | Err(url::ParseError::RelativeUrlWithoutBase) => "it must start with http:// or https://".into(),
        Err(error) => error.to_string(),
    };
    Err(BadPageUrl {
        url: text.to_owned(),
        cause,
    })
}

/// Removes white space, and the invisible characters that come along when text is pasted.
pub fn trim(text: &str) -> &str {
    text.trim_matches(|c: char| c.is_whitespace() || matches!(c, '\u{feff}' | '\u{200b}'))
}

/// Reads a port on loopback, `HOST:PORT` or a URL. The first two get `default_scheme`.
pub fn parse(text: &str, default_scheme: &str) -> Result<Url, Error> {
    let text = trim(text);
    let digits = text.strip_prefix(':').unwrap_or(text);
    if !digits.is_empty() && digits.bytes().all(|byte| byte.is_ascii_digit()) {
        let port: u16 = digits.parse().map_err(|_| Error::NotAPort)?;
        return parse_url(&format!("{default_scheme}://127.0.0.1:{port}"));
    }
    if text.contains("://") {
        parse_url(text)
    } else {
        parse_url(&format!("{default_scheme}://{text}"))
    }
}

/// Reads `SCHEME://HOST` and what follows it.
pub fn parse_url(text: &str) -> Result<Url, Error> {
    let text = trim(text);
    let (_, rest) = text.split_once("://").ok_or(url::ParseError::RelativeUrlWithoutBase)?;
    let url = Url::parse(text)?;
    // The URL standard and the system's resolver both read `9222` or `0x2406` as the address
    // 0.0.36.6. Whoever types that does not mean it, so the host is checked as it was typed.
    let authority = rest.split(['/', '?', '#']).next().unwrap_or_default();
    let host_and_port = authority.rsplit('@').next().unwrap_or_default();
    if !host_and_port.starts_with('[') {
        let host = host_and_port.split(':').next().unwrap_or_default();
        if matches!(Host::parse(host)?, Host::Ipv4(_)) && host.parse::<Ipv4Addr>().is_err() {
            return Err(Error::NumberAsHost);
        }
    }
    Ok(url)
}

/// Whether an `http` or `https` URL certainly names this machine. Names under `.localhost` do
/// not count, since the system's resolver may ask DNS for them.
pub fn is_loopback(url: &Url) -> bool {
    match url.host() {
        Some(Host::Ipv4(ip)) => ip.is_loopback(),
        Some(Host::Ipv6(ip)) => ip.is_loopback(),
        Some(Host::Domain(name)) => name == "localhost",
        None => false,
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn each_form_is_read() {
        for (typed, meant) in [
            ("9222 ", "http://127.0.0.1:9222/"),
            (":9222\r\n", "http://127.0.0.1:9222/"),
            ("\u{feff}LocalHost:9222\u{a0}", "http://localhost:9222/"),
            (" [::1]:9222", "http://[::1]:9222/"),
            (
                "\tWS://127.0.0.1:9222/devtools/browser/A ",
                "ws://127.0.0.1:9222/devtools/browser/A",
            ),
            ("socks5://me:1234@1host.test", "socks5://me:1234@1host.test"),
        ] {
            assert_eq!(parse(typed, "http").unwrap().as_str(), meant);
        }
    }

    #[test]
    fn a_number_is_never_a_host() {
        assert_eq!(parse("65536", "http"), Err(Error::NotAPort));
        for typed in [
            "9222/",
            "9222.",
            "9222:80",
            "0x2406",
            "92.22",
            "010.0.0.1:80",
            "９２２２",
            "http://9222",
            "ws://9222/devtools",
            "socks5://me:pw@1080",
        ] {
            assert_eq!(parse(typed, "http"), Err(Error::NumberAsHost), "{typed}");
        }
        for typed in ["", " ", "92 22", "92\t22", "9222\\", "http:///9222", "localhost:92222"] {
            assert!(matches!(parse(typed, "http"), Err(Error::Malformed(_))), "{typed:?}");
        }
        assert!(parse_url("http:9222").is_err());
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn a_bare_number_is_a_port_or_an_error(before in "\\s{0,2}", number in 0..200_000u32, after in "\\s{0,2}") {
            let parsed = parse(&format!("{before}{number}{after}"), "tcp").map(String::from);
            let expected = if number <= 65535 { Ok(format!("tcp://127.0.0.1:{number}")) } else { Err(Error::NotAPort) };
            prop_assert_eq!(parsed, expected);
        }
    }
}
