//! A session's HTTP logins.

use chromium::intercept::{HttpLogin, HttpLogins};
use proto::v1;
use url::Url;

use super::Session;
use crate::Error;

/// The browser tries the pattern of each login on every request.
const MOST_LOGINS: usize = 100;
/// In bytes. A paused upload takes over three times its size in memory.
const LARGEST_PAUSED_UPLOAD: u64 = 64 << 20;

impl Session {
    /// Replaces all of them.
    pub async fn set_http_logins(&self, logins: &[v1::HttpLogin]) -> Result<(), Error> {
        self.0.rules.set_logins(logins_by_origin(logins)?).await
    }

    /// Is called before a page is given these files. Requests are paused for logins, which a large upload cannot be.
    pub async fn prepare_for_upload(&self, paths: &[&String]) -> Result<(), Error> {
        let mut size = 0_u64;
        for path in paths {
            size = match tokio::fs::metadata(path).await {
                Ok(metadata) if metadata.is_dir() => u64::MAX,
                Ok(metadata) => size.saturating_add(metadata.len()),
                // The action will say what is wrong with it.
                Err(_) => size,
            };
        }
        if size > LARGEST_PAUSED_UPLOAD {
            self.0.rules.spare_uploads().await?;
        }
        Ok(())
    }
}

/// No error quotes a login, since a password may have been put in the wrong field.
pub(crate) fn logins_by_origin(logins: &[v1::HttpLogin]) -> Result<HttpLogins, Error> {
    if logins.len() > MOST_LOGINS {
        return Err(Error::Invalid(format!(
            "a session has {MOST_LOGINS} HTTP logins at most"
        )));
    }
    let mut by_origin = HttpLogins::new();
    for (index, login) in logins.iter().enumerate() {
        let invalid = |cause: &str| Error::Invalid(format!("HTTP login {index} {cause}"));
        let Some(origin) = origin_of(&login.origin) else {
            return Err(invalid("needs an origin such as https://example.com, and no more"));
        };
        if login.username.is_empty() && login.password.is_empty() {
            return Err(invalid("needs a username or a password"));
        }
        let login = HttpLogin {
            username: login.username.clone(),
            password: login.password.clone(),
        };
        if by_origin.insert(origin, login).is_some() {
            return Err(invalid("has the origin of an earlier one"));
        }
    }
    Ok(by_origin)
}

/// A path or a wildcard is refused, since it would promise a scope that the login does not have.
fn origin_of(text: &str) -> Option<String> {
    let url = Url::parse(text).ok()?;
    let origin = url.origin().ascii_serialization();
    let is_web = matches!(url.scheme(), "http" | "https");
    let is_bare = url.as_str().strip_suffix('/') == Some(&origin);
    (is_web && is_bare && !origin.contains('*')).then_some(origin)
}

#[cfg(test)]
mod tests {
    use super::origin_of;

    #[test]
    fn an_origin_is_written_as_the_browser_writes_it() {
        assert_eq!(origin_of(" HTTPS://Shop.Test:443/").unwrap(), "https://shop.test");
        assert_eq!(origin_of("http://[::1]:8080").unwrap(), "http://[::1]:8080");
        for text in [
            "",
            "shop.test",
            "ftp://a.test",
            "https://*.test",
            "https://a.test/x",
            "https://u:p@a.test",
        ] {
            assert_eq!(origin_of(text), None, "{text}");
        }
    }
}
