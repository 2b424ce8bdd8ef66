//! URL patterns and filter lists.

use std::net::IpAddr;
use std::sync::atomic::{AtomicU64, Ordering};

use adblock::Engine;

use super::request::Paused;
use super::{BadRule, matcher};
use crate::api::v1::{self, blocklist::FilterList};
use crate::pattern::Patterns;

pub struct Blocklist {
    shown: v1::Blocklist,
    patterns: Patterns,
    engine: Option<Engine>,
    /// The hosts whose WebSockets the lists block: always, and from other sites only.
    pub socket_hosts: [Vec<String>; 2],
    pub hits: AtomicU64,
}

impl Blocklist {
    /// `texts` are the contents of `shown.lists`.
    pub fn new(mut shown: v1::Blocklist, texts: &[String]) -> Result<Self, BadRule> {
        let mut filters = Vec::new();
        for (at, (text, list)) in texts.iter().zip(&mut shown.lists).enumerate() {
            let before = filters.len();
            text.trim_start_matches('\u{feff}').split(['\n', '\r']).for_each(|line| add_filters(line, &mut filters));
            if text.contains('\0') || text.trim_start().starts_with('<') {
                return Err(BadRule::at(&format!("lists[{at}]"), "it is not a filter list or a hosts file in UTF-8"));
            }
            let content =
                list.content.take().filter(|content| matches!(content, v1::blocklist::filter_list::Content::File(_)));
            *list = FilterList { content, filters: (filters.len() - before) as u32 };
        }
        let engine = (!filters.is_empty()).then(|| Engine::new_with_list_text(filters.join("\n")));
        let socket_hosts = engine.as_ref().map(|engine| socket_hosts(engine, &filters)).unwrap_or_default();
        Ok(Self {
            patterns: matcher::url_patterns(&shown.patterns, "patterns")?,
            shown,
            engine,
            socket_hosts,
            hits: 0.into(),
        })
    }

    pub fn listing(&self) -> v1::Blocklist {
        v1::Blocklist { hits: self.hits.load(Ordering::Relaxed), ..self.shown.clone() }
    }

    pub fn patterns(&self) -> &[String] {
        &self.shown.patterns
    }

    pub fn url_patterns(&self) -> Vec<&str> {
        self.patterns().iter().map(String::as_str).chain(self.engine.as_ref().map(|_| "*")).collect()
    }

    pub fn blocks(&self, paused: &Paused, is_main_frame: impl FnOnce() -> bool) -> bool {
        let by_list = |engine: &Engine| {
            let kind = match paused.resource_type.as_str() {
                "Document" if is_main_frame() => "document",
                "Document" => "subdocument",
                "XHR" | "Fetch" | "EventSource" => "xmlhttprequest",
                other => &other.to_ascii_lowercase(),
            };
            let source = if kind == "document" {
                Some(paused.url())
            } else {
                paused.header("referer").or(paused.header("origin"))
            };
            is_listed(engine, paused.url(), source.unwrap_or_default(), kind, &paused.request.method)
        };
        self.patterns.matches(paused.url()) || self.engine.as_ref().is_some_and(by_list)
    }
}

fn is_listed(engine: &Engine, url: &str, source: &str, kind: &str, method: &str) -> bool {
    adblock::request::Request::new(url, source, kind, method)
        .is_ok_and(|request| engine.check_network_request(&request).should_block())
}

fn is_host(text: &str) -> bool {
    let is_label = |label: &str| {
        !label.is_empty() && !label.starts_with('-') && label.chars().all(|c| c.is_alphanumeric() || "-_".contains(c))
    };
    text.contains('.') && text.split('.').all(is_label)
}

/// Lines of a hosts file, and bare host names, are rewritten as filters, so a list may mix the kinds.
fn add_filters(line: &str, filters: &mut Vec<String>) {
    let line = line.trim();
    let mut words = line.split_whitespace().take_while(|word| !word.starts_with('#')).peekable();
    if words.next_if(|first| first.parse::<IpAddr>().is_ok() && line.contains(char::is_whitespace)).is_some()
        || words.peek().is_some_and(|first| is_host(first))
    {
        let hosts = words.filter(|word| is_host(word) && !["localhost.localdomain", "0.0.0.0"].contains(word));
        filters.extend(hosts.map(|host| format!("||{}^", host.to_lowercase())));
    } else if !line.is_empty()
        && !line.starts_with(['!', '#', '['])
        && !["##", "#@#", "#?#", "#$#"].iter().any(|mark| line.contains(mark))
    {
        filters.push(line.to_owned());
    }
}

/// The page must decide about a WebSocket at once and by itself, so the engine is asked beforehand.
fn socket_hosts(engine: &Engine, filters: &[String]) -> [Vec<String>; 2] {
    let mut hosts: [Vec<String>; 2] = Default::default();
    for host in filters
        .iter()
        .filter_map(|filter| filter.strip_prefix("||")?.split(['^', '$']).next())
        .filter(|host| is_host(host))
    {
        let is_blocked_from = |source: &str| is_listed(engine, &format!("wss://{host}/"), source, "websocket", "GET");
        if is_blocked_from("https://elsewhere.invalid/") {
            hosts[usize::from(!is_blocked_from(&format!("https://{host}/")))].push(host.to_lowercase());
        }
    }
    hosts
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lists_are_read_as_people_save_them() {
        let text = "\u{feff}[Adblock Plus 2.0]\r\n! comment\r\n# comment\r\n0.0.0.0 Ads.test\tb.test # both\r\n\r\n127.0.0.1 localhost\r\n\
            bare.test\r||third.test^$third-party\n||images.test^$image\n@@||ok.ads.test^\nsite.test##.banner\n";
        let shown = v1::Blocklist { lists: vec![FilterList::default()], ..Default::default() };
        let blocklist = Blocklist::new(shown, &[text.into()]).unwrap();

        assert_eq!(blocklist.listing().lists[0].filters, 6);
        assert_eq!(blocklist.socket_hosts, [vec!["ads.test", "b.test", "bare.test"], vec!["third.test"]]);
        for (host, expected) in [
            ("x.ads.test", true),
            ("ok.ads.test", false),
            ("notbare.test", false),
            ("images.test", false),
            ("site.test", false),
        ] {
            let request = crate::capture::protocol::Request { url: format!("https://{host}/a"), ..Default::default() };
            assert_eq!(
                blocklist.blocks(&Paused { request, resource_type: "Script".into(), ..Default::default() }, || false),
                expected,
                "{host}"
            );
        }
    }
}
