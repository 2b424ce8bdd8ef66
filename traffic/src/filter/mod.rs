//! The one filter language for lists, streams and exports. `docs/filters.md` describes it.

mod parse;
mod search;
#[cfg(test)]
mod tests;

use std::ops::RangeInclusive;

use proto::model::{Exchange, Side, Source};
use regex::bytes::Regex;
use storage::{Entry, Store};

pub use self::parse::Error;

/// Terms that must all hold, the cheapest first.
#[derive(Clone, Debug, Default)]
pub struct Filter {
    terms: Vec<Term>,
}

#[derive(Clone, Debug)]
struct Term {
    negated: bool,
    test: Test,
}

#[derive(Clone, Debug)]
enum Test {
    Text(Field, Regex),
    Number(Measure, Vec<RangeInclusive<f64>>),
    Is(Vec<Flag>),
    /// `hint` is found in the undecoded details of every exchange that matches.
    Header {
        sides: &'static [Side],
        name: String,
        value: Option<Regex>,
        hint: Regex,
    },
    Body(&'static [Side], Regex),
}

#[derive(Clone, Copy, Debug)]
enum Field {
    Url,
    Scheme,
    Domain,
    Method,
    MimeType,
    ResourceType,
    Frame,
    Page,
}

#[derive(Clone, Copy, Debug)]
enum Measure {
    Status,
    Size,
    Duration,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Flag {
    Running,
    Failed,
    Incomplete,
    Redirect,
    FromCache,
    ServiceWorkerIntercepted,
    ServiceWorkerInitiated,
    Internal,
    Page,
    Touched,
    Missed,
}

impl std::str::FromStr for Filter {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let mut terms = parse::terms(text)?;
        let asks_for_internal = |term: &Term| matches!(&term.test, Test::Is(flags) if flags.contains(&Flag::Internal));
        if !terms.iter().any(asks_for_internal) {
            terms.push(Term {
                negated: false,
                test: Test::Is(vec![Flag::Page]),
            });
        }
        terms.sort_by_key(|term| match term.test {
            Test::Number(..) | Test::Is(_) => 0,
            Test::Text(..) => 1,
            Test::Header { .. } => 2,
            Test::Body(..) => 3,
        });
        Ok(Self { terms })
    }
}

impl Filter {
    /// Whether the entry is an exchange that matches. Headers and bodies are read only if need be.
    pub fn matches(&self, entry: &mut Entry, store: &Store) -> storage::Result<bool> {
        for term in &self.terms {
            if matches!(&term.test, Test::Header { hint, .. } if hint.is_match(entry.raw_details())) {
                entry.load_details()?;
            }
            if term.test.holds(entry, store)? == term.negated {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// The entries that match.
    pub fn select(
        &self,
        entries: impl Iterator<Item = storage::Result<Entry>>,
        store: &Store,
    ) -> impl Iterator<Item = storage::Result<Entry>> {
        entries.filter_map(|entry| {
            entry
                .and_then(|mut entry| Ok(self.matches(&mut entry, store)?.then_some(entry)))
                .transpose()
        })
    }

    /// Whether it may have to read bodies, which can take long.
    pub fn reads_bodies(&self) -> bool {
        self.terms.iter().any(|term| matches!(term.test, Test::Body(..)))
    }
}

impl Test {
    fn holds(&self, entry: &Entry, store: &Store) -> storage::Result<bool> {
        let Some(exchange) = entry.exchange() else {
            return Ok(false);
        };
        Ok(match self {
            Self::Text(field, pattern) => pattern.is_match(field.of(exchange).as_bytes()),
            Self::Number(measure, ranges) => ranges.iter().any(|range| range.contains(&measure.of(exchange))),
            Self::Is(flags) => flags.iter().any(|flag| flag.holds(exchange)),
            Self::Header { sides, name, value, .. } => sides
                .iter()
                .flat_map(|&side| exchange.header_entries(side))
                .any(|header| {
                    header.is(name)
                        && value
                            .as_ref()
                            .is_none_or(|value| value.is_match(header.value.as_bytes()))
                }),
            Self::Body(sides, pattern) => {
                for &side in *sides {
                    if search::contains(&store.body(entry, side)?, pattern)? {
                        return Ok(true);
                    }
                }
                false
            }
        })
    }
}

impl Field {
    fn of(self, exchange: &Exchange) -> &str {
        let url = exchange.url();
        match self {
            Self::Url => url,
            Self::Scheme => url.split(':').next().unwrap_or_default(),
            Self::Domain => host(url),
            Self::Method => exchange.method(),
            Self::MimeType => exchange.mime_type(),
            Self::ResourceType => &exchange.resource_type,
            Self::Frame => exchange.requester.as_ref().map_or("", |requester| &requester.frame_id),
            Self::Page => exchange.requester.as_ref().map_or("", |requester| &requester.page_id),
        }
    }
}

/// With its port, if the URL has one.
fn host(url: &str) -> &str {
    let after_scheme = url.split_once(':').and_then(|(_, rest)| rest.strip_prefix("//"));
    after_scheme
        .and_then(|rest| rest.split(['/', '?']).next())
        .unwrap_or_default()
}

impl Measure {
    fn of(self, exchange: &Exchange) -> f64 {
        match self {
            Self::Status => exchange.status().into(),
            Self::Size => exchange.body_size(Side::Response) as f64,
            Self::Duration => exchange.duration_ms(),
        }
    }
}

impl Flag {
    fn holds(self, exchange: &Exchange) -> bool {
        match self {
            Self::Running => exchange.in_flight,
            Self::Failed => !exchange.error.is_empty(),
            Self::Incomplete => {
                exchange.lacks_wire_headers() || Side::BOTH.iter().any(|&side| exchange.incomplete_body(side).is_some())
            }
            Self::Redirect => exchange.next_hop != 0,
            Self::FromCache => {
                matches!(
                    exchange.source(),
                    Source::DiskCache | Source::MemoryCache | Source::PrefetchCache
                )
            }
            Self::ServiceWorkerIntercepted => exchange.source() == Source::ServiceWorker,
            Self::ServiceWorkerInitiated => exchange
                .requester
                .as_ref()
                .is_some_and(|by| by.worker_type == "service_worker"),
            Self::Touched => !exchange.rules.is_empty(),
            Self::Missed => exchange.miss.is_some(),
            Self::Internal => exchange.browser_internal,
            Self::Page => !exchange.browser_internal,
        }
    }
}
