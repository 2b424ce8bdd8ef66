//! Telling the request headers that a browser sends for any user from those that a page adds.

const PREFIXES: [&str; 3] = [":", "if-", "sec-"];
const NAMES: [&str; 20] = [
    "accept",
    "accept-encoding",
    "accept-language",
    "available-dictionary",
    "cache-control",
    "connection",
    "content-length",
    "dnt",
    "host",
    "origin",
    "pragma",
    "priority",
    "proxy-connection",
    "purpose",
    "referer",
    "save-data",
    "service-worker",
    "service-worker-navigation-preload",
    "upgrade-insecure-requests",
    "user-agent",
];

/// `name` is in lower case.
pub(super) fn is_set_by_browser(name: &str) -> bool {
    NAMES.contains(&name) || PREFIXES.iter().any(|prefix| name.starts_with(prefix))
}
