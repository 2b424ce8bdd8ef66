//! Getting a response's body, and judging whether what was got is all of it.
//!
//! Most bodies are asked for once, when they have ended. One that is huge, or stays open, is
//! streamed instead.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use proto::model::body::State;
use proto::model::{Body, Exchange, Side, Source};

use super::io::{Answer, BodySource, Clock, Content, Stored};
use crate::capture::headers;

/// How long a query may go unanswered, which happens in a frozen or busy renderer.
const QUERY_TIMEOUT: Duration = Duration::from_secs(10);
const QUERY_TIMEOUT_WHEN_STOPPING: Duration = Duration::from_secs(2);

/// How a response's body ended.
#[derive(Clone, Debug, PartialEq)]
pub(super) enum Ending {
    /// The page got all of it.
    Delivered,
    /// The network service got all of it, and the page perhaps not.
    Received,
    Cut(String),
}

/// Asks one place after another until one has a copy.
#[derive(Debug, Default)]
pub(super) struct Search {
    sources: VecDeque<BodySource>,
    asked: Option<(BodySource, Instant)>,
    pub found: Option<(BodySource, Stored)>,
    pub withheld: Option<String>,
    timed_out: bool,
    /// Why one of the places could not be asked.
    closed: Option<&'static str>,
}

impl Search {
    pub(super) fn look_in(&mut self, sources: impl IntoIterator<Item = BodySource>) {
        self.sources.extend(sources);
    }

    /// The next place to ask, if it is time to ask one.
    pub(super) fn next(&mut self, clock: &mut Clock) -> Option<BodySource> {
        if let Some((_, since)) = &self.asked {
            let timeout = if clock.stopped.is_some() {
                QUERY_TIMEOUT_WHEN_STOPPING
            } else {
                QUERY_TIMEOUT
            };
            if !clock.waited(*since, timeout) {
                return None;
            }
            self.asked = None;
            self.timed_out = true;
        }
        if self.found.is_some() || self.withheld.is_some() || self.timed_out {
            self.sources.clear();
        }
        let source = self.sources.pop_front()?;
        self.asked = Some((
            if let BodySource::Inline(_) = source {
                BodySource::Inline(Vec::new())
            } else {
                source.clone()
            },
            clock.now,
        ));
        clock.waited(clock.now, QUERY_TIMEOUT_WHEN_STOPPING);
        Some(source)
    }

    pub(super) fn answer(&mut self, source: BodySource, answer: Answer) {
        self.asked.take_if(|(asked, _)| *asked == source);
        match answer {
            Answer::Stored(stored) => self.found = Some((source, stored)),
            Answer::Withheld(reason) => self.withheld = Some(reason),
            Answer::Closed(why) => self.closed = Some(why),
            Answer::Buffered(_) | Answer::Missing => {}
        }
    }

    pub(super) fn is_idle(&self) -> bool {
        self.asked.is_none() && self.sources.is_empty()
    }

    /// Whether asking again is of no use.
    pub(super) fn is_hopeless(&self) -> bool {
        self.withheld.is_some() || self.closed.is_some() || self.timed_out
    }

    pub(super) fn why_missing(&self, otherwise: &str) -> String {
        let timed_out = self.timed_out.then_some("the page did not answer when asked for it");
        self.withheld.as_deref().or(timed_out).unwrap_or(otherwise).to_owned()
    }
}

#[derive(Debug, Default)]
pub(super) struct ResponseBody {
    /// The sum of what the renderer says that it got.
    pub received: u64,
    pub last_data: Option<Instant>,
    pub search: Search,
    pub stream_asked: bool,
    stream: Option<Stream>,
}

#[derive(Debug)]
struct Stream {
    /// Bytes that had gone by, and left the renderer's buffer, before the stream began.
    missed: u64,
    written: u64,
    /// The renderer counted bytes without giving them, so nothing after that can follow on.
    broken: bool,
}

impl ResponseBody {
    /// Takes a chunk, and returns it if it continues the stream.
    pub(super) fn data(&mut self, len: u64, bytes: Option<Vec<u8>>, now: Instant) -> Option<Vec<u8>> {
        self.received += len;
        self.last_data = Some(now);
        let stream = self.stream.as_mut().filter(|stream| !stream.broken && len > 0)?;
        let bytes = bytes.filter(|bytes| bytes.len() as u64 == len);
        stream.broken = bytes.is_none();
        stream.written += bytes.as_ref()?.len() as u64;
        bytes
    }

    /// Takes an answer, and returns the bytes with which the stream begins.
    pub(super) fn answer(&mut self, source: BodySource, answer: Answer) -> Option<Vec<u8>> {
        match answer {
            Answer::Buffered(bytes) if self.stream.is_none() => {
                self.search.answer(source, Answer::Missing);
                let written = bytes.len() as u64;
                self.stream = Some(Stream {
                    missed: self.received.saturating_sub(written),
                    written,
                    broken: false,
                });
                return Some(bytes).filter(|bytes| !bytes.is_empty());
            }
            // The renderer gives an empty text for some resources whose bytes it has dropped
            // (third_party/blink/renderer/core/inspector/inspector_network_agent.cc).
            Answer::Stored(stored)
                if source == BodySource::Renderer
                    && stored.extent.len == 0
                    && stored.shortfall.is_none()
                    && self.received > 0 =>
            {
                self.search.answer(source, Answer::Missing);
            }
            answer => self.search.answer(source, answer),
        }
        None
    }

    /// The size of the stream, if it holds everything that the renderer got.
    pub(super) fn streamed(&self) -> Option<u64> {
        self.stream
            .as_ref()
            .filter(|stream| stream.missed == 0 && !stream.broken)
            .map(|stream| stream.written)
    }

    /// `declared` is the size that the headers promise; `wide_text` that the charset is UTF-16.
    pub(super) fn judge(&self, ending: &Ending, declared: Option<u64>, wide_text: bool) -> (Body, Content) {
        let (mut body, content) = self.judge_copy(ending, declared, wide_text);
        let is_our_doing = self
            .search
            .found
            .as_ref()
            .is_some_and(|(_, stored)| stored.shortfall.is_some());
        if let Some(why) = self.search.closed.filter(|_| body.is_incomplete() && !is_our_doing) {
            body.reason += &format!(" ({why})");
        }
        (body, content)
    }

    fn judge_copy(&self, ending: &Ending, declared: Option<u64>, wide_text: bool) -> (Body, Content) {
        let by_size = |size: u64, known_whole: bool| match (ending, declared) {
            _ if declared == Some(size) || known_whole => Body::complete(size),
            (Ending::Cut(reason), _) => Body::cut(size, reason),
            (_, Some(declared)) => Body::cut(size, format!("the browser gave {size} of its {declared} bytes")),
            (Ending::Delivered, None) if size == self.received => Body::complete(size),
            _ => Body::cut(size, "the page did not read it to the end"),
        };
        let streamed = self.stream.as_ref().filter(|stream| stream.written > 0);
        match (&self.search.found, streamed) {
            (Some((BodySource::Renderer, stored)), _) => stored.describe(match stored.extent.len {
                size if !stored.is_text => by_size(size, false),
                size if !wide_text && (size == self.received || self.received == 0 && declared == Some(size)) => {
                    by_size(size, false)
                }
                size => Body {
                    state: State::Transcoded.into(),
                    reason: "the browser kept only the decoded text".into(),
                    size,
                },
            }),
            (Some((_, stored)), _) => stored.describe(by_size(stored.extent.len, !matches!(ending, Ending::Cut(_)))),
            (
                None,
                Some(&Stream {
                    missed: missed @ 1..,
                    written,
                    ..
                }),
            ) => (
                Body::cut(
                    written,
                    format!("its first {missed} bytes had gone by before it could be streamed"),
                ),
                Content::Grown,
            ),
            (None, Some(stream)) => (by_size(stream.written, false), Content::Grown),
            (None, None) => {
                let otherwise = if let Ending::Cut(reason) = ending {
                    reason
                } else {
                    "the browser kept no copy of it"
                };
                (Body::unavailable(self.search.why_missing(otherwise)), Content::Nowhere)
            }
        }
    }
}

pub(super) fn forbids_body(method: &str, status: u32) -> bool {
    method == "HEAD" || matches!(status, 101 | 204 | 205 | 304)
}

/// A response's body is complete only with the length that the wire's headers give, wherever it came from.
pub(super) fn check_against_wire(body: Body, exchange: &Exchange) -> Body {
    let is_from_wire = exchange.source() == Source::Network && !exchange.lacks_wire_headers();
    if body.state() != State::Complete || !is_from_wire || forbids_body(exchange.method(), exchange.status()) {
        return body;
    }
    match headers::decoded_length(exchange.header_entries(Side::Response)) {
        Some(sent) if sent != body.size => Body::cut(
            body.size,
            format!("the browser gave {} bytes, but the server announced {sent}", body.size),
        ),
        _ => body,
    }
}

/// A request's body, judged by the length that the wire's headers give.
pub(super) fn judge_upload(search: &Search, declared: Option<u64>) -> (Body, Content) {
    let Some((source, stored)) = &search.found else {
        return (
            Body::unavailable(search.why_missing("the browser does not show this request's body")),
            Content::Nowhere,
        );
    };
    stored.describe(match (stored.extent.len, declared) {
        (size, Some(declared)) if size == declared => Body::complete(size),
        (size, _) if matches!(source, BodySource::Form(_)) => Body {
            state: State::Transcoded.into(),
            reason: "it was rebuilt from its form, and no length from the wire confirms it".into(),
            size,
        },
        (size, Some(declared)) if size < declared => {
            Body::cut(size, "the browser leaves out files from disk and streams")
        }
        (size, None) if size > 0 || *source != BodySource::PostData => Body::complete(size),
        (0, _) => Body::unavailable("the browser does not show the body of a streamed request"),
        (size, _) => Body {
            state: State::Transcoded.into(),
            reason: "the browser gave it as decoded text".into(),
            size,
        },
    })
}
