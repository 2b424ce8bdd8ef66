//! HTTP logins, as the command line takes them.

use anyhow::{Context, ensure};
use proto::v1;
use proto::v1::create_session_request::Browser;
use url::Url;

const PASSWORD_VARIABLE: &str = "WIREMIRROR_HTTP_PASSWORD";

#[derive(clap::Args)]
#[group(skip)]
pub(super) struct Args {
    /// Answer an origin's HTTP login, as in https://USER@example.com; the password is $WIREMIRROR_HTTP_PASSWORD unless
    /// the URL has one
    #[arg(
        long,
        value_name = "URL",
        env = "WIREMIRROR_HTTP_LOGIN",
        hide_env_values = true,
        value_delimiter = ' '
    )]
    http_login: Vec<String>,
}

impl Args {
    pub(super) fn logins(&self) -> anyhow::Result<Vec<v1::HttpLogin>> {
        parse(&self.http_login)
    }
}

/// No error quotes a URL, since it may hold a password.
pub(super) fn parse(urls: &[String]) -> anyhow::Result<Vec<v1::HttpLogin>> {
    let mut logins = Vec::new();
    let mut from_environment = std::env::var(PASSWORD_VARIABLE).ok();
    for url in urls.iter().filter(|url| !url.is_empty()) {
        let form = "write an HTTP login as https://USER@example.com, with any special characters percent-encoded";
        let url = Url::parse(url).ok().context(form)?;
        let has_login = !url.username().is_empty() || url.password().is_some();
        let is_bare = url.path() == "/" && url.query().is_none() && url.fragment().is_none();
        ensure!(has_login && is_bare, form);
        let password = match url.password() {
            Some(password) => decode(password)?,
            // It serves one login, so that it cannot go to a second origin by oversight.
            None => from_environment.take().with_context(|| {
                format!("an HTTP login has no password: put it in the URL, or for one login in ${PASSWORD_VARIABLE}")
            })?,
        };
        logins.push(v1::HttpLogin {
            origin: url.origin().ascii_serialization(),
            username: decode(url.username())?,
            password,
        });
    }
    Ok(logins)
}

fn decode(text: &str) -> anyhow::Result<String> {
    let decoded = percent_encoding::percent_decode_str(text).decode_utf8();
    Ok(decoded.context("an HTTP login is not UTF-8")?.into_owned())
}

/// For a command that drives its browser: if nobody can see a prompt for a login, none may open.
pub(super) fn refuse_others_if_unseen(request: &mut v1::CreateSessionRequest) {
    if matches!(&request.browser, Some(Browser::Launch(launch)) if !launch.headed) {
        request.conduct.get_or_insert_default().refuse_unknown_logins = true;
    }
}
