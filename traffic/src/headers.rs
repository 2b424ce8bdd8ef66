//! Questions about a response's headers that both rules and interception ask.

use proto::model::Header;

/// Whether `name` is one of `names`, in any letter case. A trailing `*` there stands for any ending.
pub fn is_among(name: &str, names: &[&str]) -> bool {
    names.iter().any(|listed| match listed.strip_suffix('*') {
        Some(start) => name
            .get(..start.len())
            .is_some_and(|own| own.eq_ignore_ascii_case(start)),
        None => name.eq_ignore_ascii_case(listed),
    })
}

pub fn redirect_target(status: u32, headers: &[Header]) -> Option<&str> {
    Header::find(headers, "location").filter(|_| matches!(status, 301..=303 | 307 | 308))
}

/// What a recorded response's headers say of its transfer does not hold for its decoded body.
pub fn without_framing(headers: &[Header]) -> Vec<Header> {
    let is_framing = |header: &Header| {
        ["content-encoding", "content-length", "transfer-encoding"]
            .iter()
            .any(|name| header.is(name))
    };
    headers
        .iter()
        .filter(|header| !header.name.starts_with(':') && !is_framing(header))
        .cloned()
        .collect()
}
