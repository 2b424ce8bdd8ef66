//! The request headers on which a recorded response depends, as its `Vary` says.

use proto::model::Header;
use traffic::redact;

use crate::rules::browser_headers::is_set_by_browser;

/// A server that names more headers than this for one request is held to the first ones.
const MOST_NAMES: usize = 32;

/// The names that the responses to one request vary by, in lower case.
#[derive(Default)]
pub(super) struct Varied(Vec<String>);

/// What a request has in each of the varied headers, in their order.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub(super) struct Choice(Vec<Option<String>>);

impl Varied {
    pub(super) fn learn(&mut self, response: &[Header]) {
        let lists = response.iter().filter(|header| header.is("vary"));
        for name in lists.flat_map(|header| header.value.split([',', '\n'])) {
            let name = name.trim().to_ascii_lowercase();
            if is_comparable(&name) && !self.0.contains(&name) && self.0.len() < MOST_NAMES {
                self.0.push(name);
            }
        }
    }

    pub(super) fn choice_of(&self, request: &[Header]) -> Choice {
        let value = |name: &String| {
            let value = Header::find(request, name)?;
            if name == "accept" {
                preferred_type(value)
            } else {
                Some(value.to_owned())
            }
        };
        Choice(self.0.iter().map(value).collect())
    }

    /// The name of a header in which two requests differ. Names that were learnt after `recorded` do not count.
    pub(super) fn difference(&self, recorded: &Choice, sent: &Choice) -> Option<&str> {
        let mut values = self.0.iter().zip(recorded.0.iter().zip(&sent.0));
        let differing = values.find(|(name, (recorded, sent))| {
            let takes_any_type = *name == "accept" && (recorded.is_none() || sent.is_none());
            recorded != sent && !takes_any_type
        });
        differing.map(|(name, _)| name.as_str())
    }
}

/// What the browser sets differs between browsers, and credentials differ between runs.
fn is_comparable(name: &str) -> bool {
    // The type of a multipart body holds a random boundary.
    let is_unstable = is_set_by_browser(name) || redact::is_credential_header(name) || name == "content-type";
    name == "accept" || !is_unstable
}

/// The first type in an Accept header. It is `None` for `*/*` and for images, which each browser lists differently.
fn preferred_type(accept: &str) -> Option<String> {
    let first = accept.split(',').next()?.replace(' ', "").to_ascii_lowercase();
    (!first.starts_with("*/*") && !first.starts_with("image/")).then_some(first)
}
