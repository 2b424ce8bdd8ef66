//! Telling how a request differs from a recorded one, without giving secrets away.

use std::collections::BTreeSet;

use traffic::redact;

use super::body::Format;
use super::meaning::Meaning;
use super::value::{Value, joined};

const MOST_LINES: usize = 8;
const LONGEST_VALUE: usize = 40;
/// A longer word may be a token, whatever its name.
const LONGEST_WORD: usize = 20;
const LONGEST_PATH: usize = 200;

pub(super) struct Differences {
    pub lines: Vec<String>,
    /// Whether the requests may be equal after all, in the parts that cannot be seen.
    pub are_all_unseen: bool,
    count: usize,
}

/// Where in a request two values are compared.
struct Place {
    kind: &'static str,
    path: String,
    is_secret: bool,
}

pub(super) fn between(recorded: &Meaning, sent: &Meaning) -> Differences {
    let mut found = Differences {
        lines: Vec::new(),
        are_all_unseen: true,
        count: 0,
    };
    if recorded.address != sent.address {
        found.push(|| "the path differs".into());
    } else if recorded.method != sent.method {
        found.add("the method", &sent.method, &recorded.method);
    }
    if recorded.range != sent.range {
        let shown = |range: &Option<String>| range.clone().unwrap_or_else(|| "absent".into());
        found.add("Range", &shown(&sent.range), &shown(&recorded.range));
    }
    // The fields of a request to another endpoint would tell nothing.
    if recorded.method == sent.method && recorded.address == sent.address {
        found.compare(&Place::top("header"), Some(&recorded.operation), Some(&sent.operation));
        found.compare(&Place::top("parameter"), Some(&recorded.query), Some(&sent.query));
        if recorded.format == sent.format || recorded.body == Value::Unseen || sent.body == Value::Unseen {
            found.compare(&Place::top("field"), Some(&recorded.body), Some(&sent.body));
        } else {
            found.add("the body", &describe_body(sent), &describe_body(recorded));
        }
    }
    if found.count > MOST_LINES {
        found.lines.push(format!("and {} more", found.count - MOST_LINES));
    }
    found
}

impl Differences {
    fn compare(&mut self, place: &Place, recorded: Option<&Value>, sent: Option<&Value>) {
        match (recorded, sent) {
            (Some(Value::Fields(recorded)), Some(Value::Fields(sent))) => {
                let names: BTreeSet<&Vec<u8>> = recorded.keys().chain(sent.keys()).collect();
                for name in names {
                    self.compare(
                        &place.within(&String::from_utf8_lossy(name)),
                        recorded.get(name),
                        sent.get(name),
                    );
                }
            }
            (Some(Value::List(recorded)), Some(Value::List(sent))) => {
                for at in 0..recorded.len().max(sent.len()) {
                    let recorded = recorded.get(at);
                    let sent = sent.get(at);
                    // Naming a place takes longer than comparing, and lists can be long.
                    if recorded != sent || sent.is_some_and(|sent| !sent.is_fully_seen()) {
                        self.compare(&place.within(&at.to_string()), recorded, sent);
                    }
                }
            }
            (
                Some(Value::File {
                    name,
                    media_type,
                    content,
                }),
                Some(Value::File {
                    name: sent_name,
                    media_type: sent_type,
                    content: sent_content,
                }),
            ) if name == sent_name && media_type == sent_type => self.compare(place, Some(content), Some(sent_content)),
            (_, Some(Value::Unseen)) => self.add_unseen(format!("the browser does not show {}", place.name())),
            (Some(Value::Unseen), _) => self.add_unseen(format!("the recording lacks {}", place.name())),
            _ if recorded == sent => {}
            _ => self.add(&place.name(), &describe(sent, place), &describe(recorded, place)),
        }
    }

    fn add(&mut self, what: &str, sent: &str, recorded: &str) {
        self.push(|| match sent == recorded {
            true => format!("{what} differs"),
            false => format!("{what} is {sent}, but was {recorded}"),
        });
    }

    fn add_unseen(&mut self, line: String) {
        let were_all_unseen = self.are_all_unseen;
        self.push(|| line);
        self.are_all_unseen = were_all_unseen;
    }

    fn push(&mut self, line: impl FnOnce() -> String) {
        self.are_all_unseen = false;
        self.count += 1;
        if self.count <= MOST_LINES {
            self.lines.push(line());
        }
    }
}

impl Place {
    fn top(kind: &'static str) -> Self {
        Self {
            kind,
            path: String::new(),
            is_secret: false,
        }
    }

    fn within(&self, name: &str) -> Self {
        // In `{"name": "password", "value": …}` the telling name is in another field.
        let is_secret = self.is_secret || name.eq_ignore_ascii_case("value") || redact::is_credential(name.as_bytes());
        Self {
            kind: self.kind,
            path: joined(&self.path, name),
            is_secret,
        }
    }

    fn name(&self) -> String {
        match self.path.as_str() {
            "" => "the body".into(),
            path => format!("{} {}", self.kind, &path[..path.floor_char_boundary(LONGEST_PATH)]),
        }
    }

    /// A value with no name at all could be anything.
    fn may_show_values(&self) -> bool {
        !self.is_secret && self.path.contains(char::is_alphabetic)
    }
}

fn describe(value: Option<&Value>, place: &Place) -> String {
    let Some(value) = value else { return "absent".into() };
    match value {
        Value::Fields(_) => "an object".into(),
        Value::List(items) => format!("a list of {}", items.len()),
        Value::Bytes { size, .. } => format!("{size} bytes"),
        Value::File { name, .. } if name.is_empty() => "no file".into(),
        Value::File { name, media_type, .. } => format!("the file {name:?} ({media_type})"),
        Value::Text(text) if place.may_show_values() && is_plain(text) => {
            format!("{:?}", String::from_utf8_lossy(text))
        }
        Value::Literal(text) if place.may_show_values() && is_plain(text.as_bytes()) => text.clone(),
        Value::Text(_) | Value::Literal(_) | Value::Unseen => "present".into(),
    }
}

/// Whether a text is too short and simple to have a secret within it, as a URL, a query or JSON may.
fn is_plain(text: &[u8]) -> bool {
    let is_simple = |c: char| c.is_alphanumeric() || " -_.,@/+".contains(c);
    let Ok(text) = str::from_utf8(text) else { return false };
    text.len() <= LONGEST_VALUE && text.chars().all(is_simple) && text.split(' ').all(|word| word.len() <= LONGEST_WORD)
}

fn describe_body(meaning: &Meaning) -> String {
    match meaning.format {
        Format::Json => "JSON".into(),
        Format::Form => "a form".into(),
        Format::Multipart => "a multipart form".into(),
        Format::Plain => describe(Some(&meaning.body), &Place::top("field")),
    }
}
