//! Says which cookie of a state is bad, and why. No message holds a cookie's value.

use chromium::CookieRefusal;
use proto::v1::state::Cookie;

use crate::Error;

/// The browser's limit for a name and a value together.
const MOST_BYTES: usize = 4096;
const MOST_COOKIES: usize = 10_000;
const LONGEST_SHOWN_NAME: usize = 80;

/// Gives the cookies in the form that the browser takes, if none breaks a rule that is known without asking it.
pub(super) fn checked(cookies: &[Cookie]) -> Result<Vec<Cookie>, Error> {
    if cookies.len() > MOST_COOKIES {
        return Err(Error::Invalid(format!(
            "a state may have {MOST_COOKIES} cookies at most"
        )));
    }
    let check = |(index, cookie): (usize, &Cookie)| {
        let cookie = tidied(cookie);
        match fault(&cookie) {
            Some(why) => Err(bad(index, &cookie, why)),
            None => Ok(cookie),
        }
    };
    cookies.iter().enumerate().map(check).collect()
}

pub(super) fn refused(index: usize, cookie: &Cookie, refusal: CookieRefusal) -> Error {
    let why = match refusal {
        CookieRefusal::Invalid => "the browser does not take its name, domain, path or partition",
        CookieRefusal::Dropped => "the browser does not keep it",
        CookieRefusal::Evicted => "the browser keeps only 180 cookies for a site, and 3,300 in all",
    };
    bad(index, cookie, why)
}

fn bad(index: usize, cookie: &Cookie, why: &str) -> Error {
    // A name with "=" in it has swallowed the value.
    let name = cookie.name().split('=').next().unwrap_or_default();
    let name: String = name.chars().take(LONGEST_SHOWN_NAME).collect();
    let domain = &cookie.domain;
    Error::Invalid(format!("cookies[{index}] ({name:?} for {domain:?}): {why}"))
}

fn tidied(cookie: &Cookie) -> Cookie {
    let mut cookie = cookie.clone();
    if let Ok(url) = url::Url::parse(cookie.url())
        && cookie.domain.is_empty()
    {
        cookie.domain = url.host_str().unwrap_or_default().to_owned();
        cookie.secure.get_or_insert(url.scheme() == "https");
        if cookie.path.is_empty() {
            let folder_end = url.path().rfind('/').map_or(0, |slash| slash + 1);
            cookie.path = url.path()[..folder_end].to_owned();
        }
    }
    if cookie.path.is_empty() {
        cookie.path = "/".into();
    }
    cookie.same_site = match cookie.same_site().to_ascii_lowercase().as_str() {
        "" => None,
        "strict" => Some("Strict".into()),
        "lax" => Some("Lax".into()),
        "none" => Some("None".into()),
        _ => cookie.same_site,
    };
    cookie.partition_key.take_if(|site| site.is_empty());
    cookie
}

fn fault(cookie: &Cookie) -> Option<&'static str> {
    let name = cookie.name();
    let value = cookie.value();
    let is_unsendable =
        |text: &str| text.contains(|c: char| c == ';' || c.is_ascii_control()) || text.trim_matches(' ') != text;
    let has_prefix = |prefix: &str| name.to_ascii_lowercase().starts_with(prefix);
    let rules = [
        (cookie.domain.is_empty(), "it has no domain"),
        (
            cookie.domain.contains(['/', ' ']),
            "its domain must be a host name alone",
        ),
        (name.is_empty() && value.is_empty(), "it has neither a name nor a value"),
        (
            is_unsendable(name) || name.contains('='),
            "its name has a semicolon, an equals sign, a control character or a space at one end",
        ),
        (
            is_unsendable(value),
            "its value has a semicolon, a control character or a space at one end",
        ),
        (
            name.len() + value.len() > MOST_BYTES,
            "its name and value are over 4,096 bytes",
        ),
        (!cookie.path.starts_with('/'), "its path must start with /"),
        (
            !["", "Strict", "Lax", "None"].contains(&cookie.same_site()),
            "its sameSite must be Strict, Lax or None",
        ),
        (
            cookie.same_site() == "None" && !cookie.secure(),
            "with sameSite None it must be secure; make it so, or leave sameSite out",
        ),
        (
            cookie.partition_key.is_some() && !cookie.secure(),
            "a partitioned cookie must be secure",
        ),
        (
            has_prefix("__secure-") && !cookie.secure(),
            "a __Secure- cookie must be secure",
        ),
        (
            has_prefix("__host-") && (!cookie.secure() || cookie.path != "/" || cookie.domain.starts_with('.')),
            "a __Host- cookie must be secure, with the path / and no dot before its domain",
        ),
    ];
    rules.into_iter().find(|(is_broken, _)| *is_broken).map(|(_, why)| why)
}
