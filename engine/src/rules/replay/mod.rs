//! Answering requests from a stored session, the *source*.
//!
//! A request's *meaning* is what is left of it without spelling: the order of its parameters, the
//! spaces in its JSON, the boundary of its form. Only an exchange whose request has the same meaning
//! may answer it. Any other request is a *miss*.

mod body;
mod difference;
mod index;
mod meaning;
mod repeats;
mod response;
#[cfg(test)]
mod tests;
mod value;
mod vary;

use chromium::intercept::Paused;
use proto::model::miss::Cause;
use proto::model::{Exchange, Header, Miss};
use proto::v1;
use storage::Store;
use traffic::redact;
use util::pattern::Patterns;

use self::index::Index;
use self::meaning::{Ignored, Meaning, Sent};
use self::repeats::Found;
use super::{Action, Answer, BadRule, RuleSet};

pub(super) struct Replay {
    source: Store,
    ignored: Ignored,
    index: Index,
    pub passes_misses: bool,
}

impl Replay {
    pub(super) fn new(source: Store, asked: &v1::Replay) -> Result<Self, BadRule> {
        let ignored = Ignored {
            params: Patterns::new(&asked.ignore_params).map_err(|error| BadRule::at("ignore_params", error))?,
            fields: Patterns::new(&asked.ignore_fields).map_err(|error| BadRule::at("ignore_fields", error))?,
        };
        let index = Index::of(&source, &ignored).map_err(|error| BadRule::at("session_id", error))?;
        Ok(Self {
            source,
            ignored,
            index,
            passes_misses: asked.pass_misses,
        })
    }

    /// Whether the preflight for such a request is to be allowed without asking the server.
    ///
    /// A replay that passes nothing allows them all, so that a miss is reported for the request itself.
    pub(super) fn allows_preflight(&self, method: &str, url: &str) -> bool {
        !self.passes_misses || self.index.has_target(&Meaning::of_target(method, url, &self.ignored))
    }

    /// `headers` are those of the request once other rules have changed them.
    pub(super) fn answer(&self, paused: &Paused, headers: &[Header]) -> Result<Answer, Miss> {
        let sent = Sent {
            method: paused.method(),
            url: paused.url(),
            headers,
            body: paused.body(),
        };
        self.answer_to(sent)
    }

    fn answer_to(&self, sent: Sent) -> Result<Answer, Miss> {
        match self.look_up(sent) {
            Ok(Ok(answer)) => Ok(answer),
            Ok(Err(miss)) => Err(Miss {
                passed: self.passes_misses,
                ..miss
            }),
            // The request may well be recorded, so it is never passed on.
            Err(error) => Err(miss(
                Cause::SourceLost,
                format!("the recording cannot be read: {error}"),
            )),
        }
    }

    fn look_up(&self, sent: Sent) -> storage::Result<Result<Answer, Miss>> {
        // Open files outlive their folder, so part of a deleted session would stay readable.
        if !self.source.folder().exists() {
            return Err(storage::Error::NoSession(self.source.manifest().id));
        }
        let meaning = Meaning::of(&sent, &self.ignored);
        let mut repeats = self.index.repeats_of(&meaning);
        if repeats.is_none() && meaning.body.has_fields() {
            // A HAR may lack a request's Content-Type, and then its body was indexed as plain bytes.
            repeats = self.index.repeats_of(&meaning.with_plain_body(&sent.body));
        }
        match repeats.and_then(|repeats| repeats.take_next(sent.headers)) {
            Some(Found::Answer(recorded)) => response::load(&self.source, recorded).map(Ok),
            Some(Found::Unusable(exchange_id, flaw)) => {
                let exchange = self.source.exchange(exchange_id)?.into_exchange()?;
                Ok(Err(with_nearest(flaw.as_miss(), &exchange)))
            }
            Some(Found::OtherHeader(exchange_id, name)) => {
                let exchange = self.source.exchange(exchange_id)?.into_exchange()?;
                let differences = vec![format!("header {name} differs, and the response varies by it")];
                Ok(Err(with_nearest(
                    Miss {
                        differences,
                        ..not_recorded()
                    },
                    &exchange,
                )))
            }
            None => self.explain(&meaning).map(Err),
        }
    }

    /// Says why no recorded request has this meaning.
    fn explain(&self, sent: &Meaning) -> storage::Result<Miss> {
        let Some(exchange_id) = self.index.nearest(sent) else {
            return Ok(not_recorded());
        };
        let mut entry = self.source.exchange(exchange_id)?;
        entry.load_details()?;
        let recorded = Meaning::of_recorded(&self.source, &entry, &self.ignored)?;
        let differences = difference::between(&recorded, sent);
        let miss = match differences.are_all_unseen {
            true => miss(Cause::UnseenBody, "the bodies of the requests cannot be compared"),
            false => not_recorded(),
        };
        Ok(with_nearest(
            Miss {
                differences: differences.lines,
                ..miss
            },
            &entry.into_exchange()?,
        ))
    }
}

impl RuleSet {
    /// The browser pauses no WebSocket, so its miss is worked out from its exchange.
    pub(super) fn socket_miss(&self, socket: &Exchange) -> Option<Miss> {
        let is_blocked = !socket.rules.is_empty();
        let is_missed = self.rules.iter().any(|rule| match &rule.action {
            Action::Replay(_) if is_blocked => socket.rules.iter().any(|id| id == rule.id()),
            Action::Replay(_) => rule.matcher.matches_target(socket.method(), socket.url()),
            _ => false,
        });
        is_missed.then(|| Miss {
            passed: !is_blocked,
            ..miss(Cause::Websocket, "a WebSocket cannot be replayed")
        })
    }
}

fn miss(cause: Cause, reason: impl Into<String>) -> Miss {
    Miss {
        cause: cause.into(),
        reason: reason.into(),
        ..Miss::default()
    }
}

fn not_recorded() -> Miss {
    miss(Cause::NotRecorded, "no such request was recorded")
}

fn with_nearest(miss: Miss, nearest: &Exchange) -> Miss {
    let nearest_request = format!("{} {}", nearest.method(), redact::url(nearest.url()));
    Miss {
        nearest_exchange_id: nearest.id,
        nearest_request,
        ..miss
    }
}
