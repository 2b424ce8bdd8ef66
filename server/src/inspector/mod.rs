//! The web inspector's files. It is a client of the public API, and its files hold no data.

use axum::response::IntoResponse;
use axum::routing::get;
use http::header::{CACHE_CONTROL, CONTENT_SECURITY_POLICY, CONTENT_TYPE, REFERRER_POLICY, X_CONTENT_TYPE_OPTIONS};

/// Trusted Types with no policy make every way of turning text into markup throw.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' blob:; connect-src 'self'; \
    form-action 'self'; base-uri 'none'; require-trusted-types-for 'script'; trusted-types 'none'";
/// The one page that other sites may frame.
const EMBED: &str = "/embed";

macro_rules! files {
    ($($name:literal)*) => {
        [("/", include_str!("ui/index.html")), (EMBED, include_str!("ui/embed.html")), $((concat!("/ui/", $name), include_str!(concat!("ui/", $name))),)*]
    };
}

pub(crate) fn router() -> axum::Router {
    let files = files!(
        "api.js" "body.js" "details.js" "element.js" "elements.js" "embed.js" "format.js" "icon.svg" "list.js" "live.js" "main.js"
        "network.js" "route.js" "rules.js" "screen.js" "sessions.js" "style.css" "tree.js"
    );
    files.into_iter().fold(axum::Router::new(), |router, (path, content)| {
        let media_type = mime_guess::from_path(path).first_raw().unwrap_or("text/html");
        let headers = [
            (CONTENT_TYPE, format!("{media_type}; charset=utf-8")),
            (
                CONTENT_SECURITY_POLICY,
                format!(
                    "{POLICY}{}",
                    if path == EMBED { "" } else { "; frame-ancestors 'none'" }
                ),
            ),
            (X_CONTENT_TYPE_OPTIONS, "nosniff".into()),
            (REFERRER_POLICY, "same-origin".into()),
            (CACHE_CONTROL, "no-cache".into()),
        ];
        router.route(path, get(async move || (headers, content).into_response()))
    })
}
