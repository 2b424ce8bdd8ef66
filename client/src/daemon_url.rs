//! The address of a daemon, in a form to which a token may be sent.

use std::fmt;
use std::net::IpAddr;
use std::str::FromStr;

use url::{Host, Url};
use util::address;

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Address(#[from] address::Error),
    #[error("it must start with http:// or https://")]
    Scheme,
    #[error("the token would cross the network in clear text: beyond loopback, use https://")]
    ClearText,
}

/// Either `https`, or `http` on loopback.
#[derive(Clone, Debug, PartialEq)]
pub struct DaemonUrl(Url);

impl FromStr for DaemonUrl {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let url = address::parse(text, "http")?;
        match url.scheme() {
            "https" => Ok(Self(url)),
            "http" if address::is_loopback(&url) => Ok(Self(url)),
            "http" => Err(Error::ClearText),
            _ => Err(Error::Scheme),
        }
    }
}

impl fmt::Display for DaemonUrl {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.0.origin().ascii_serialization())
    }
}

impl DaemonUrl {
    pub fn has_tls(&self) -> bool {
        self.0.scheme() == "https"
    }

    pub(super) fn host_and_port(&self) -> String {
        format!(
            "{}:{}",
            self.0.host_str().unwrap_or_default(),
            self.0.port_or_known_default().unwrap_or_default()
        )
    }

    /// If this names the socket on which a daemon listens at `listening`, returns the URL to connect to.
    pub fn as_name_of(&self, listening: &Self) -> Option<Self> {
        if self.has_tls() != listening.has_tls() || self.0.port() != listening.0.port() {
            return None;
        }
        let bound = listening.ip()?;
        let is_same_host = match self.ip() {
            Some(ip) => ip == bound || (bound.is_unspecified() && ip.is_loopback() && ip.is_ipv4() == bound.is_ipv4()),
            None => address::is_loopback(&self.0) && (bound.is_loopback() || bound.is_unspecified()),
        };
        // `localhost` has two addresses, and another program may listen on the other one. With TLS
        // the certificate tells them apart, and it is checked against the name as it was typed.
        is_same_host.then(|| {
            if self.has_tls() {
                self.clone()
            } else {
                listening.clone()
            }
        })
    }

    fn ip(&self) -> Option<IpAddr> {
        match self.0.host()? {
            Host::Ipv4(ip) => Some(ip.into()),
            Host::Ipv6(ip) => Some(ip.into()),
            Host::Domain(_) => None,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn clear_text_is_for_loopback_only() {
        for (typed, meant) in [
            ("9477 ", "http://127.0.0.1:9477"),
            ("LOCALHOST:9477/", "http://localhost:9477"),
            ("http://[::1]:9477/#token=x", "http://[::1]:9477"),
            (" HTTPS://daemon.test", "https://daemon.test"),
        ] {
            assert_eq!(typed.parse::<DaemonUrl>().unwrap().to_string(), meant);
        }
        for typed in [
            "daemon.test:9477",
            "HTTP://192.0.2.1:9477",
            "0.0.0.0:9477",
            "[2001:db8::1]:9477",
            "localhost.daemon.test",
            "a.localhost:9477",
            "127.0.0.1.daemon.test",
            "http://127.0.0.1:9477@daemon.test",
        ] {
            assert_eq!(typed.parse::<DaemonUrl>(), Err(Error::ClearText), "{typed}");
        }
        assert_eq!("grpc://127.0.0.1:9477".parse::<DaemonUrl>(), Err(Error::Scheme));
    }

    #[test]
    fn only_its_own_socket_names_a_daemon() {
        for (named, listening, expected) in [
            ("9477", "127.0.0.1:9477", Some("http://127.0.0.1:9477")),
            ("localhost:9477", "127.0.0.1:9477", Some("http://127.0.0.1:9477")),
            (
                "https://localhost:9477",
                "https://0.0.0.0:9477",
                Some("https://localhost:9477"),
            ),
            (
                "https://127.0.0.1:9477",
                "https://0.0.0.0:9477",
                Some("https://127.0.0.1:9477"),
            ),
            ("9478", "127.0.0.1:9477", None),
            ("127.0.0.2:9477", "127.0.0.1:9477", None),
            ("[::1]:9477", "127.0.0.1:9477", None),
            ("9477", "https://127.0.0.1:9477", None),
            ("https://daemon.test:9477", "https://0.0.0.0:9477", None),
            ("https://localhost:9477", "https://192.0.2.1:9477", None),
        ] {
            let url = named
                .parse::<DaemonUrl>()
                .unwrap()
                .as_name_of(&listening.parse().unwrap());
            assert_eq!(
                url.map(|url| url.to_string()).as_deref(),
                expected,
                "{named} for {listening}"
            );
        }
    }
}
