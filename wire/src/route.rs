//! Which way a connection goes. Nothing that holds a login is `Debug`, and no error quotes a URL.

use http::{HeaderValue, Uri};
use percent_encoding::percent_decode_str;
use url::Url;
use util::address;
use util::pattern::{self, Patterns};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("a proxy's URL is http://, https:// or socks5://, then [USER:PASSWORD@]HOST[:PORT]")]
    BadUrl,
    #[error("the proxy's login {0}")]
    BadLogin(&'static str),
    #[error("bypass: {0}")]
    Pattern(#[from] pattern::Error),
    #[error("bypass: a pattern is for HOST or HOST:PORT, and has no /")]
    NotAHost,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Address {
    /// An IPv6 address has its brackets.
    pub host: String,
    pub port: u16,
}

impl Address {
    pub(crate) fn of(uri: &Uri) -> std::io::Result<Self> {
        let host = uri
            .host()
            .ok_or_else(|| std::io::Error::other("the request names no host"))?;
        Ok(Self {
            host: host.to_ascii_lowercase(),
            port: uri.port_u16().unwrap_or(80),
        })
    }

    pub(crate) fn bare_host(&self) -> &str {
        self.host.trim_matches(['[', ']'])
    }
}

impl std::fmt::Display for Address {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(formatter, "{}:{}", self.host, self.port)
    }
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Scheme {
    Http,
    Https,
    Socks5,
}

pub struct Upstream {
    pub(super) scheme: Scheme,
    pub(super) address: Address,
    pub(super) login: Option<(String, String)>,
    /// The proxy's URL, without its login.
    pub url: String,
    pub bypass: Vec<String>,
    bypassed: Patterns,
}

/// The default route has no upstream, and so is direct.
#[derive(Default)]
pub struct Route(pub Option<Upstream>);

impl Route {
    pub(super) fn upstream_for(&self, target: &Address) -> Option<&Upstream> {
        let is_bypassed = |hosts: &Patterns| hosts.matches(&target.host) || hosts.matches(&target.to_string());
        self.0.as_ref().filter(|upstream| !is_bypassed(&upstream.bypassed))
    }
}

impl Upstream {
    pub fn new(url: &str, username: &str, password: &str, bypass: Vec<String>) -> Result<Self, Error> {
        let url = address::parse_url(url).map_err(|_| Error::BadUrl)?;
        let bypass: Vec<_> = bypass.iter().map(|pattern| address::trim(pattern).to_owned()).collect();
        let (scheme, usual_port) = match url.scheme() {
            "http" => (Scheme::Http, 80),
            "https" => (Scheme::Https, 443),
            "socks5" | "socks5h" => (Scheme::Socks5, 1080),
            _ => return Err(Error::BadUrl),
        };
        if !matches!(url.path(), "" | "/") || url.query().is_some() || url.fragment().is_some() {
            return Err(Error::BadUrl);
        }
        let host = url.host_str().ok_or(Error::BadUrl)?.to_ascii_lowercase();
        let address = Address {
            host,
            port: url.port().unwrap_or(usual_port),
        };
        if bypass.iter().any(|pattern| pattern.contains('/')) {
            return Err(Error::NotAHost);
        }
        Ok(Self {
            login: login(&url, scheme, username, password)?,
            url: format!("{}://{address}", url.scheme()),
            bypassed: Patterns::new(&bypass.iter().map(|host| host.to_ascii_lowercase()).collect::<Vec<_>>())?,
            scheme,
            address,
            bypass,
        })
    }

    pub fn has_login(&self) -> bool {
        self.login.is_some()
    }

    pub(super) fn authorization(&self) -> Option<HeaderValue> {
        let (username, password) = self.login.as_ref()?;
        let encoded = base64_simd::STANDARD.encode_to_string(format!("{username}:{password}"));
        let mut value = HeaderValue::try_from(format!("Basic {encoded}")).ok()?;
        value.set_sensitive(true);
        Some(value)
    }
}

fn login(url: &Url, scheme: Scheme, username: &str, password: &str) -> Result<Option<(String, String)>, Error> {
    let decode = |text| {
        percent_decode_str(text)
            .decode_utf8()
            .map_err(|_| Error::BadLogin("is not UTF-8"))
    };
    let in_url = (decode(url.username())?, decode(url.password().unwrap_or_default())?);
    let (username, password) = match ((&*in_url.0, &*in_url.1), (username, password)) {
        (("", ""), ("", "")) => return Ok(None),
        (("", ""), login) | (login, ("", "")) => login,
        _ => return Err(Error::BadLogin("is given both in the URL and beside it")),
    };
    if scheme == Scheme::Socks5 && [username, password].iter().any(|part| !(1..=255).contains(&part.len())) {
        return Err(Error::BadLogin(
            "needs a name and a password of 1 to 255 bytes for SOCKS5",
        ));
    }
    if scheme != Scheme::Socks5 && username.contains(':') {
        return Err(Error::BadLogin("cannot have a colon in its name"));
    }
    Ok(Some((username.to_owned(), password.to_owned())))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_typed_proxy_is_trimmed_and_a_number_is_no_host() {
        let upstream = Upstream::new(
            "\u{a0}socks5://localhost:1080\u{a0}",
            "",
            "",
            vec![" a.test\r\n".into()],
        )
        .unwrap();
        assert_eq!(upstream.url, "socks5://localhost:1080");
        assert!(upstream.bypassed.matches("a.test"));
        for typed in ["3128", "http://3128", "http:3128", "socks5://1080 "] {
            assert!(
                matches!(Upstream::new(typed, "", "", Vec::new()), Err(Error::BadUrl)),
                "{typed}"
            );
        }
    }
}
