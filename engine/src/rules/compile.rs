//! Checks rules as users give them, and loads what they refer to.

use std::collections::HashSet;
use std::io::Read;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use bytes::Bytes;
use chromium::intercept::LARGEST_BODY;
use proto::model::body::State;
use proto::model::{Header, Side};
use proto::v1::blocklist::filter_list::Content as ListContent;
use proto::v1::content::Source;
use proto::v1::mock::Failure;
use proto::v1::modify::HeaderEdits;
use proto::v1::{self, rule};
use storage::Store;

use super::blocklist::Blocklist;
use super::matcher::Matcher;
use super::replay::Replay;
use super::static_cache::StaticCache;
use super::{Action, Answer, BLOCKLIST, BadRule, Modify, OFFLINE, Rule, header_edits};

const MOST_RULES: usize = 10_000;
const LONGEST_DELAY: Duration = Duration::from_secs(3600);
const DEFAULT_MAX_AGE: Duration = Duration::from_secs(24 * 3600);
const DEFAULT_CACHE_BYTES: u64 = 512 << 20;

/// Opens a stored session by its name.
type OpenStore = Box<dyn Fn(&str) -> storage::Result<Store> + Send + Sync>;

/// Turns rules as users give them into rules that can be asked. Its methods read files, so they block.
pub struct Compiler {
    pub(crate) data_dir: PathBuf,
    pub(crate) open_store: OpenStore,
    pub(crate) may_read_files: bool,
}

impl Compiler {
    /// This compiler is for the engine's own rules, which name no file and no session.
    pub(super) fn inline() -> Self {
        let open_store = Box::new(|name: &str| Err(storage::Error::NoSession(name.to_owned())));
        Self {
            data_dir: PathBuf::new(),
            open_store,
            may_read_files: false,
        }
    }

    pub(super) fn rules(&self, asked: Vec<v1::Rule>) -> Result<Vec<Arc<Rule>>, BadRule> {
        if asked.len() > MOST_RULES {
            return Err(BadRule::at("rules", format!("there may be {MOST_RULES} at most")));
        }
        let compile = |(at, rule)| {
            self.rule(rule, false)
                .map_err(|bad| bad.within(&format!("rules[{at}]")))
        };
        asked.into_iter().enumerate().map(compile).collect()
    }

    /// Checks that the rules can be added after those that are kept: ids are unique, and there are not too many.
    pub(super) fn check_together(kept: &[Arc<Rule>], added: &[Arc<Rule>]) -> Result<(), BadRule> {
        let mut ids: HashSet<&str> = kept.iter().map(|rule| rule.id()).chain([BLOCKLIST, OFFLINE]).collect();
        match added.iter().position(|rule| !ids.insert(rule.id())) {
            Some(at) => Err(BadRule::at(
                &format!("rules[{at}].id"),
                format!("{:?} is taken", added[at].id()),
            )),
            None if kept.len() + added.len() > MOST_RULES => {
                Err(BadRule::at("rules", format!("there may be {MOST_RULES} at most")))
            }
            None => Ok(()),
        }
    }

    pub(super) fn rule(&self, mut shown: v1::Rule, is_temporary: bool) -> Result<Arc<Rule>, BadRule> {
        static LAST: AtomicU64 = AtomicU64::new(0);
        let matcher = Matcher::new(shown.r#match.clone().unwrap_or_default()).map_err(|bad| bad.within("match"))?;
        let (kind, action) = match &mut shown.action {
            Some(rule::Action::Mock(mock)) => ("mock", self.mock(mock)),
            Some(rule::Action::Modify(modify)) => ("modify", self.modify(modify)),
            Some(rule::Action::Replay(replay)) => ("replay", self.replay(replay)),
            Some(rule::Action::Cache(cache)) => ("cache", self.cache(cache)),
            None => {
                return Err(BadRule::at(
                    "action",
                    "a rule needs one of mock, modify, replay and cache",
                ));
            }
        };
        if shown.id.is_empty() {
            shown.id = format!("{kind}#{}", LAST.fetch_add(1, Ordering::Relaxed) + 1);
        }
        Ok(Arc::new(Rule {
            shown,
            matcher,
            action: action.map_err(|bad| bad.within(kind))?,
            hits: 0.into(),
            is_temporary,
        }))
    }

    pub(super) fn blocklist(&self, asked: v1::Blocklist) -> Result<Option<Arc<Blocklist>>, BadRule> {
        let text = |(at, list): (usize, &v1::blocklist::FilterList)| match &list.content {
            Some(ListContent::Text(text)) => Ok(text.clone()),
            Some(ListContent::File(path)) => {
                let text = self
                    .file(path)
                    .and_then(|bytes| String::from_utf8(bytes).map_err(|_| format!("{path} is not UTF-8")));
                text.map_err(|cause| BadRule::at(&format!("lists[{at}].file"), cause))
            }
            None => Err(BadRule::at(&format!("lists[{at}]"), "a list needs text or a file")),
        };
        let compile = || {
            let texts = asked
                .lists
                .iter()
                .enumerate()
                .map(text)
                .collect::<Result<Vec<_>, _>>()?;
            (!texts.is_empty() || !asked.patterns.is_empty())
                .then(|| Blocklist::new(asked, &texts).map(Arc::new))
                .transpose()
        };
        compile().map_err(|bad| bad.within("blocklist"))
    }

    pub(super) fn throttle(asked: v1::Throttle) -> Result<Option<v1::Throttle>, BadRule> {
        duration(asked.latency, "throttle.latency", LONGEST_DELAY)?;
        Ok(Some(asked).filter(|asked| *asked != v1::Throttle::default()))
    }

    fn mock(&self, mock: &mut v1::Mock) -> Result<Action, BadRule> {
        let delay = duration(mock.delay, "delay", LONGEST_DELAY)?.unwrap_or_default();
        let answer = match Some(mock.fail()).filter(|failure| *failure != Failure::Unspecified) {
            Some(_) if mock.status != 0 || mock.body.is_some() || !mock.headers.is_empty() => {
                return Err(BadRule::at("fail", "a failure has no status, headers or body"));
            }
            Some(reason) => Answer::Fail(reason),
            None => {
                header_edits::check_syntax(&mock.headers, "headers")?;
                let mut headers = header_edits::as_bytes(&mock.headers);
                let (body, media_type) = self.content(&mut mock.body)?.unwrap_or_default();
                headers.extend(
                    media_type
                        .filter(|_| Header::find(&headers, "content-type").is_none())
                        .map(|value| Header::new("Content-Type", value)),
                );
                Answer::Respond {
                    status: status(mock.status)?.unwrap_or(200),
                    headers,
                    body,
                }
            }
        };
        Ok(Action::Mock { answer, delay })
    }

    fn modify(&self, modify: &mut v1::Modify) -> Result<Action, BadRule> {
        if *modify == v1::Modify::default() {
            return Err(BadRule::at(
                "status",
                "it changes nothing: give request_headers, response_headers, status or body",
            ));
        }
        let edits = |edits: &Option<HeaderEdits>, side: Side, place: &str| {
            let compiled = edits.as_ref().map(|edits| header_edits::compile(edits, side));
            compiled.transpose().map_err(|bad| bad.within(place))
        };
        Ok(Action::Modify(Box::new(Modify {
            request_headers: edits(&modify.request_headers, Side::Request, "request_headers")?,
            response_headers: edits(&modify.response_headers, Side::Response, "response_headers")?,
            status: status(modify.status)?,
            body: self.content(&mut modify.body)?.map(|(body, _)| body),
        })))
    }

    fn replay(&self, replay: &v1::Replay) -> Result<Action, BadRule> {
        let store = self
            .store(&replay.session_id)
            .map_err(|cause| BadRule::at("session_id", cause))?;
        Replay::new(store, replay).map(Action::Replay)
    }

    fn cache(&self, cache: &v1::Cache) -> Result<Action, BadRule> {
        let max_age = duration(cache.max_age, "max_age", Duration::MAX)?.unwrap_or(DEFAULT_MAX_AGE);
        let max_bytes = if cache.max_bytes == 0 {
            DEFAULT_CACHE_BYTES
        } else {
            cache.max_bytes
        };
        Ok(Action::Cache(StaticCache::new(&self.data_dir, max_age, max_bytes)))
    }

    /// The bytes and, if their source tells, their media type. Inline content is taken out, so that it is not listed.
    fn content(&self, content: &mut Option<v1::Content>) -> Result<Option<(Bytes, Option<String>)>, BadRule> {
        let Some(content) = content else { return Ok(None) };
        let loaded = match content
            .source
            .take_if(|source| matches!(source, Source::Text(_) | Source::Bytes(_)))
            .or(content.source.clone())
        {
            None => Ok(Default::default()),
            Some(Source::Text(text)) => Ok((text.into(), None)),
            Some(Source::Bytes(bytes)) => Ok((bytes, None)),
            Some(Source::File(path)) => self.file(&path).map(|bytes| {
                (
                    bytes.into(),
                    mime_guess::from_path(&path).first_raw().map(str::to_owned),
                )
            }),
            Some(Source::Stored(stored)) => self.stored_body(&stored),
        };
        loaded.map(Some).map_err(|cause| BadRule::at("body", cause))
    }

    fn file(&self, path: &str) -> Result<Vec<u8>, String> {
        if !self.may_read_files {
            return Err("a daemon that listens beyond loopback reads no files".into());
        }
        let read = || {
            // Opening a pipe would wait for its writer.
            if !std::fs::metadata(path)?.is_file() {
                return Err(std::io::Error::other("it is not a regular file"));
            }
            let mut bytes = Vec::new();
            std::fs::File::open(path)?
                .take(LARGEST_BODY + 1)
                .read_to_end(&mut bytes)?;
            if bytes.len() as u64 > LARGEST_BODY {
                Err(std::io::Error::other("it is larger than 64 MiB"))
            } else {
                Ok(bytes)
            }
        };
        read().map_err(|error| format!("cannot read {path}: {error}"))
    }

    fn store(&self, session_id: &str) -> Result<Store, String> {
        // The latest session is nearly always the one that is being given the rule.
        if session_id.is_empty() {
            return Err("a session's id is required".into());
        }
        (self.open_store)(session_id).map_err(|error| error.to_string())
    }

    fn stored_body(&self, stored: &v1::content::Stored) -> Result<(Bytes, Option<String>), String> {
        let store = self.store(&stored.session_id)?;
        let load = || {
            let entry = store.exchange(stored.exchange_id)?;
            let reader = store.body(&entry, Side::Response)?;
            let exchange = entry.into_exchange()?;
            let is_usable = exchange
                .body(Side::Response)
                .is_some_and(|body| body.state() == State::Complete)
                && reader.size() <= LARGEST_BODY;
            let media_type = exchange.header(Side::Response, "content-type").map(str::to_owned);
            is_usable
                .then(|| {
                    reader
                        .read_range(0, reader.size())
                        .map(|bytes| (bytes.into(), media_type))
                })
                .transpose()
        };
        load()
            .map_err(|error| error.to_string())?
            .ok_or_else(|| "that exchange has no complete response body of 64 MiB or less".into())
    }
}

fn duration(asked: Option<prost_types::Duration>, place: &str, longest: Duration) -> Result<Option<Duration>, BadRule> {
    let checked = |asked| Duration::try_from(asked).ok().filter(|duration| *duration <= longest);
    asked
        .map(|asked| checked(asked).ok_or_else(|| BadRule::at(place, "it is negative, or over an hour")))
        .transpose()
}

fn status(asked: u32) -> Result<Option<u32>, BadRule> {
    match asked {
        0 => Ok(None),
        200..600 => Ok(Some(asked)),
        _ => Err(BadRule::at("status", format!("{asked} is not from 200 to 599"))),
    }
}
