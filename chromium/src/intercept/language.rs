//! Finding out which Accept-Language a browser sends by default.
//!
//! The network service adds that header after a request has been paused, so the pause does not show it.

use std::sync::{Arc, OnceLock};

use futures::future::{BoxFuture, FutureExt};
use serde_json::{Value, json};

use crate::browser::Browser;
use crate::cdp::Target;

/// Until the language is known, no response that varies by language is served.
#[derive(Default)]
pub(super) struct Language(OnceLock<Arc<str>>);

impl Language {
    pub(super) fn header(&self) -> Option<Arc<str>> {
        self.0.get().cloned()
    }

    /// Asks each page until one has answered. A new page is asked before it loads anything.
    /// Returns the replies of the pages that are open now.
    pub(super) fn learn(self: Arc<Self>, browser: &Browser) -> Vec<BoxFuture<'static, ()>> {
        let cdp = browser.cdp().clone();
        browser.targets().apply("language", true, move |target: &Target| {
            if !target.has_documents() || self.header().is_some() {
                return async {}.boxed();
            }
            let question = json!({ "expression": "navigator.languages.join()", "silent": true });
            let reply = cdp.call::<Value>(&target.session, "Runtime.evaluate", question);
            let language = self.clone();
            let learning = crate::task::spawn(async move {
                if let Ok(reply) = reply.await
                    && let Some(languages) = reply["result"]["value"].as_str()
                {
                    language
                        .0
                        .get_or_init(|| header(&languages.split(',').collect::<Vec<_>>()).into());
                }
            });
            learning.map(drop).boxed()
        })
    }
}

/// Writes the header as Chromium does: a language follows the last of its regional forms, and weights fall
/// in tenths. If a browser writes it otherwise, nothing that it stored will fit, which is safe.
fn header(languages: &[&str]) -> String {
    fn base(language: &str) -> &str {
        language.split('-').next().unwrap_or_default()
    }

    let mut listed: Vec<&str> = Vec::new();
    for (at, language) in languages.iter().enumerate() {
        let is_last_form = languages.get(at + 1).is_none_or(|next| base(next) != base(language));
        for name in [Some(*language), is_last_form.then(|| base(language))]
            .into_iter()
            .flatten()
        {
            if !listed.contains(&name) {
                listed.push(name);
            }
        }
    }
    let weighted = listed.iter().enumerate().map(|(at, name)| match at {
        0 => (*name).to_owned(),
        _ => format!("{name};q=0.{}", 10 - at.min(9)),
    });
    weighted.collect::<Vec<_>>().join(",")
}
