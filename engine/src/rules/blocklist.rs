//! URL patterns and filter lists.

use std::sync::atomic::{AtomicU64, Ordering};

use adblock::Engine;
use chromium::intercept::{Paused, Requester};
use proto::v1::blocklist::FilterList;
use proto::v1::{self};
use util::pattern::Patterns;

use super::{BadRule, filter_list, matcher, socket_table};

pub(super) struct Blocklist {
    shown: v1::Blocklist,
    patterns: Patterns,
    engine: Option<Engine>,
    /// What the lists say of WebSockets, in the form that `sockets.js` reads.
    pub socket_table: String,
    pub hits: AtomicU64,
}

impl Blocklist {
    /// `texts` are the contents of `shown.lists`.
    pub(super) fn new(mut shown: v1::Blocklist, texts: &[String]) -> Result<Self, BadRule> {
        let mut filters = Vec::new();
        for (at, (text, list)) in texts.iter().zip(&mut shown.lists).enumerate() {
            let Some(added) = filter_list::filters(text) else {
                return Err(BadRule::at(
                    &format!("lists[{at}]"),
                    "it is not a filter list or a hosts file in UTF-8",
                ));
            };
            let content = list
                .content
                .take()
                .filter(|content| matches!(content, v1::blocklist::filter_list::Content::File(_)));
            *list = FilterList {
                content,
                filters: added.len() as u32,
            };
            filters.extend(added);
        }
        let engine = (!filters.is_empty()).then(|| Engine::new_with_list_text(filters.join("\n")));
        let socket_table = match &engine {
            Some(engine) => socket_table::build(&filters, |socket_host, page_host| {
                let socket = format!("wss://{socket_host}/");
                let page = format!("https://{page_host}/");
                is_listed(engine, &socket, &page, "websocket", "GET")
            }),
            None => String::new(),
        };
        let patterns = matcher::url_patterns(&shown.patterns, "patterns")?;
        Ok(Self {
            patterns,
            shown,
            engine,
            socket_table,
            hits: 0.into(),
        })
    }

    pub(super) fn listing(&self) -> v1::Blocklist {
        v1::Blocklist {
            hits: self.hits.load(Ordering::Relaxed),
            ..self.shown.clone()
        }
    }

    pub(super) fn patterns(&self) -> &[String] {
        &self.shown.patterns
    }

    pub(super) fn url_patterns(&self) -> Vec<&str> {
        self.patterns()
            .iter()
            .map(String::as_str)
            .chain(self.has_lists().then_some("*"))
            .collect()
    }

    pub(super) fn has_lists(&self) -> bool {
        self.engine.is_some()
    }

    /// Whether one of its patterns matches. Lists are not asked.
    pub(super) fn has_pattern_for(&self, url: &str) -> bool {
        self.patterns.matches(url)
    }

    pub(super) fn blocks(&self, paused: &Paused, requester: impl FnOnce() -> Requester) -> bool {
        if self.has_pattern_for(paused.url()) {
            return true;
        }
        let Some(engine) = &self.engine else { return false };
        let (kind, page) = match (requester(), paused.resource_type.as_str()) {
            (Requester::Tab, _) => ("document".to_owned(), paused.url().to_owned()),
            (Requester::Page(page), "Document") => ("subdocument".to_owned(), page),
            (Requester::Page(page), "XHR" | "Fetch" | "EventSource") => ("xmlhttprequest".to_owned(), page),
            (Requester::Page(page), other) => (other.to_ascii_lowercase(), page),
        };
        is_listed(engine, paused.url(), &page, &kind, paused.method())
    }
}

fn is_listed(engine: &Engine, url: &str, page: &str, kind: &str, method: &str) -> bool {
    adblock::request::Request::new(url, page, kind, method)
        .is_ok_and(|request| engine.check_network_request(&request).should_block())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn blocklist(text: &str) -> Blocklist {
        let shown = v1::Blocklist {
            lists: vec![FilterList::default()],
            ..Default::default()
        };
        Blocklist::new(shown, &[text.into()]).unwrap()
    }

    #[test]
    fn a_list_blocks_by_host_type_party_and_file_name() {
        let blocklist = blocklist(
            "0.0.0.0 ads.test\nbare.test\n||images.test^$image\n@@||ok.ads.test^\n_counter.js\n||co.uk^$third-party",
        );
        assert_eq!(blocklist.listing().lists[0].filters, 6);
        for (url, expected) in [
            ("https://x.ads.test/a", true),
            ("https://ok.ads.test/a", false),
            ("https://notbare.test/a", false),
            ("https://images.test/a", false),
            ("https://site.test/js/site_counter.js", true),
            ("https://cdn.shop.co.uk/a", false),
            ("https://tracker.co.uk/a", true),
        ] {
            let paused = Paused::example("GET", url, "Script", Vec::new(), b"");
            let page = || Requester::Page("https://www.shop.co.uk".into());
            assert_eq!(blocklist.blocks(&paused, page), expected, "{url}");
        }
    }

    #[test]
    fn sockets_get_a_verdict_for_each_host_that_matters() {
        let blocklist = blocklist(
            "ads.test\n@@||ok.ads.test^\n||images.test^$image\n||t.co.uk^$third-party\n\
             ||chat.test^$domain=shop.test|~help.shop.test\n*$websocket,third-party,domain=news.test",
        );
        let expected = [
            "",
            "* 2 00 news.test=01",
            "ads.test 2 11",
            "chat.test 2 00 help.shop.test=00 shop.test=11",
            "ok.ads.test 2 00",
            "t.co.uk 3 01",
            "",
        ];
        assert_eq!(blocklist.socket_table, expected.join("\n"));
    }
}
