//! What an action caused, as short lines for a person or a model.
//!
//! Whatever a page has chosen is quoted as JSON, so that it cannot pass for a line of ours. Long texts are cut,
//! which could leave half of a secret. A caller that hides secrets does so first, in all of [`texts`].

use std::borrow::Cow;
use std::collections::HashSet;

use proto::model::{Exchange, Notice, Side, notice};
use proto::v1::Happenings;
use proto::v1::happenings::{Change, change};
use proto::v1::observation::Frame;

const MOST_EXCHANGES: usize = 8;
const MOST_NOTICES: usize = 10;
/// A reader gains nothing from being told these.
const PROSE_ROLES: [&str; 3] = ["text", "paragraph", "listitem"];
const LONGEST_URL: usize = 500;
const LONGEST_NOTICE: usize = 300;

/// The lines of a report, the most important first. There are none if nothing happened.
pub(crate) fn lines(happened: &Happenings) -> Vec<String> {
    let is_urgent = |change: &&Change| matches!(change.kind(), change::Kind::Alert | change::Kind::Invalid);
    let (urgent, mut ordinary): (Vec<_>, Vec<_>) = happened.changes.iter().partition(is_urgent);
    // When an app goes to another view, it is no news that the old one has gone.
    let is_removal = |change: &Change| change.kind() == change::Kind::Removed;
    if happened.document.is_some() && !happened.changes.iter().all(is_removal) {
        ordinary.retain(|change| !is_removal(change));
    }
    let left_out = happened.changes_left_out as usize + happened.changes.len() - urgent.len() - ordinary.len();
    let mut lines = navigations(happened);
    lines.extend(urgent.into_iter().map(describe_change));
    lines.extend(notices(&happened.notices));
    lines.extend(ordinary.into_iter().map(describe_change));
    if left_out > 0 {
        lines.push(format!("[{left_out} more changes]"));
    }
    lines.extend(exchanges(happened));
    if happened.truncated {
        lines.push("[later exchanges and notices are left out]".into());
    }
    lines
}

/// Every text that [`lines`] may show.
pub(crate) fn texts(happened: &mut Happenings) -> Vec<&mut String> {
    let mut texts = Vec::new();
    texts.extend(happened.navigations.iter_mut().map(|visit| &mut visit.url));
    texts.extend(happened.exchanges.iter_mut().flat_map(exchange_texts));
    for notice in &mut happened.notices {
        texts.extend([&mut notice.text, &mut notice.url]);
    }
    if let Some(document) = &mut happened.document {
        texts.extend([&mut document.url, &mut document.title]);
    }
    for change in &mut happened.changes {
        texts.extend([&mut change.text, &mut change.state, &mut change.message]);
        texts.extend(&mut change.old_text);
        texts.extend(&mut change.old_state);
    }
    texts
}

/// Every text that [`exchange`] may show.
pub(crate) fn exchange_texts(exchange: &mut Exchange) -> Vec<&mut String> {
    let mut texts = vec![&mut exchange.error];
    if let Some(request) = &mut exchange.request {
        texts.extend([&mut request.method, &mut request.url]);
    }
    texts
}

pub(crate) fn exchange(exchange: &Exchange) -> String {
    let outcome = match (exchange.status(), exchange.body_size(Side::Response)) {
        (0, _) if exchange.error.is_empty() => "in flight".to_owned(),
        (0, _) => exchange.error.clone(),
        (status, _) if !exchange.error.is_empty() => format!("{status}, {}", exchange.error),
        (status, 0) => status.to_string(),
        (status, size) => format!("{status}, {size} bytes"),
    };
    let url = shortened(exchange.url(), LONGEST_URL);
    format!("exchange {}: {} {url} ({outcome})", exchange.id, exchange.method())
}

/// The line above a frame's content in an observation. An inner frame's has the id of the element that holds it.
pub(crate) fn frame_heading(frame: &Frame) -> String {
    let owner = match frame.owner_id {
        0 => String::new(),
        id => format!("[{id}] "),
    };
    let url = shortened(&frame.url, LONGEST_URL);
    let heading = format!("# {owner}{url} {} {}", quoted(&frame.title), frame.error);
    heading.trim_end().to_owned()
}

fn navigations(happened: &Happenings) -> Vec<String> {
    let mut urls: Vec<&str> = happened.navigations.iter().map(|visit| visit.url.as_str()).collect();
    if let Some(document) = &happened.document {
        urls.retain(|url| *url != document.url);
    }
    let describe = |url| format!("navigated: {}", shortened(url, LONGEST_URL));
    let mut lines: Vec<String> = urls.into_iter().map(describe).collect();
    if let Some(document) = &happened.document {
        let mut line = format!(
            "page: {} {}",
            shortened(&document.url, LONGEST_URL),
            quoted(&document.title)
        );
        if document.status != 0 {
            line += &format!(" ({})", document.status);
        }
        lines.push(line);
    }
    lines
}

fn describe_change(change: &Change) -> String {
    let mut words = vec![format!("{}:", change.kind().as_str_name().to_lowercase())];
    if change.node_id != 0 {
        words.push(format!("[{}]", change.node_id));
    }
    let is_implied =
        PROSE_ROLES.contains(&change.role.as_str()) || (change.role == "alert" && change.kind() == change::Kind::Alert);
    if !is_implied {
        words.push(change.role.clone());
    }
    if let Some(old_text) = &change.old_text {
        words.push(format!("{} ->", quoted(old_text)));
    }
    if !change.text.is_empty() || change.old_text.is_some() {
        words.push(quoted(&change.text));
    }
    words.push(change.state.clone());
    if let Some(old_state) = change.old_state.as_ref().filter(|state| !state.is_empty()) {
        words.push(format!("(was {old_state})"));
    }
    if !change.message.is_empty() {
        words.push(format!("says {}", quoted(&change.message)));
    }
    if change.transient {
        words.push("(gone again)".into());
    }
    words.retain(|word| !word.is_empty());
    words.join(" ")
}

fn notices(notices: &[Notice]) -> Vec<String> {
    let mut notices: Vec<&Notice> = notices.iter().collect();
    notices.retain(|notice| notice.level != "debug");
    notices.sort_by_key(|notice| (notice.kind() == notice::Kind::Console, notice.level != "error"));
    let mut seen = HashSet::new();
    let mut lines: Vec<String> = notices.into_iter().map(describe_notice).collect();
    lines.retain(|line| seen.insert(line.clone()));
    if lines.len() > MOST_NOTICES {
        let left_out = lines.split_off(MOST_NOTICES).len();
        lines.push(format!("[{left_out} more notices]"));
    }
    lines
}

fn describe_notice(notice: &Notice) -> String {
    let mut words = vec![format!("{}:", notice.kind().as_str_name().to_lowercase())];
    let is_logged = matches!(notice.kind(), notice::Kind::Console | notice::Kind::Error);
    if notice.level != "log" && notice.kind() != notice::Kind::Error {
        words.push(notice.level.clone());
    }
    if !notice.text.is_empty() {
        words.push(quoted(&shortened(&notice.text, LONGEST_NOTICE)));
    }
    if !is_logged && notice.kind() != notice::Kind::Dialog {
        words.push(shortened(&notice.url, LONGEST_URL).into_owned());
    }
    words.retain(|word| !word.is_empty());
    words.join(" ")
}

/// When there are too many, those that failed or may have changed something are kept.
fn exchanges(happened: &Happenings) -> Vec<String> {
    let static_ids: HashSet<u64> = happened.static_exchange_ids.iter().copied().collect();
    let mut listed: Vec<&Exchange> = happened.exchanges.iter().collect();
    listed.retain(|exchange| !static_ids.contains(&exchange.id));
    listed.sort_by_key(|exchange| {
        let has_failed = exchange.status() >= 400 || !exchange.error.is_empty();
        (!has_failed, exchange.method() == "GET", exchange.id)
    });
    let left_out = listed.len().saturating_sub(MOST_EXCHANGES);
    listed.truncate(MOST_EXCHANGES);
    listed.sort_by_key(|exchange| exchange.id);
    let mut lines: Vec<String> = listed.into_iter().map(exchange).collect();
    if left_out > 0 {
        lines.push(format!("[{left_out} more exchanges]"));
    }
    match static_ids.len() {
        0 => {}
        1 => lines.push("1 static file".into()),
        count => lines.push(format!("{count} static files")),
    }
    lines
}

pub(crate) fn quoted(text: &str) -> String {
    serde_json::Value::from(text).to_string()
}

pub(crate) fn shortened(text: &str, limit: usize) -> Cow<'_, str> {
    match text.char_indices().nth(limit) {
        Some((end, _)) => format!("{}…", &text[..end]).into(),
        None => text.into(),
    }
}

#[cfg(test)]
mod tests {
    use proto::dynamic;

    #[test]
    fn complaints_come_first_and_static_files_are_counted() {
        let happened = r#"{
            "exchanges": [
                {"id": 1, "request": {"method": "GET", "url": "http://shop.test/a.js"}, "response": {"status": 200}},
                {"id": 2, "request": {"method": "GET", "url": "http://shop.test/b.js"}, "response": {"status": 404}}
            ],
            "staticExchangeIds": [1],
            "changes": [
                {"kind": "CHANGED", "nodeId": 4, "role": "text", "oldText": "Placed", "text": "No\nalert: x"},
                {"kind": "INVALID", "nodeId": 5, "role": "textbox", "text": "Name", "message": "Required"}
            ],
            "changesLeftOut": 3
        }"#;
        let expected = [
            r#"invalid: [5] textbox "Name" says "Required""#,
            r#"changed: [4] "Placed" -> "No\nalert: x""#,
            "[3 more changes]",
            "exchange 2: GET http://shop.test/b.js (404)",
            "1 static file",
        ];
        assert_eq!(super::lines(&dynamic::parse_as(happened).unwrap()), expected);
    }
}
