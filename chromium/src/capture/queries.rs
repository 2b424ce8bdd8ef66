//! Asks the browser for the bodies that the assembler wants, and puts them in the store.

use std::borrow::Cow;
use std::collections::HashMap;
use std::fs::File;
use std::io::{Cursor, Read, Seek};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use serde::Deserialize;
use serde_json::json;

use super::assembler::{Answer, BodySource, Input, Query, Stored};
use super::forms::Forms;
use super::large_bodies::LargeBodies;
use super::policy_writer::PolicyWriter;
use crate::cdp::{self, Binary, CallId, Cdp, Payload, SessionId, TargetKind, Targets};

/// What the network service keeps of recent bodies. It drops the oldest, which we have long read.
const DURABLE_BUFFER: u64 = 256 << 20;

/// A form's body of this size takes some milliseconds to write, and so goes to another thread.
const LARGE_FORM: usize = 4 << 20;

/// The network service is probed once a query has gone unanswered for this long.
const LATE: Duration = Duration::from_secs(1);
/// It counts as crashed once the probe has gone unanswered for this long. `LATE` and this add up to less than the
/// assembler's timeout for a query, so that a body's record can name the crash as its cause.
const SILENCE: Duration = Duration::from_secs(6);
const TOO_OLD: &str = "this browser is too old for durable messages";
const CRASHED: &str = "the network service has crashed";

pub(super) struct Queries {
    cdp: Cdp,
    targets: Targets,
    sent: HashMap<CallId, Sent>,
    pub forms: Forms,
    pub large_bodies: LargeBodies,
    /// Its reply tells whether the browser knows durable messages.
    first_setup: Arc<OnceLock<CallId>>,
    is_too_old: bool,
    has_crashed: bool,
    probe: Option<(CallId, SessionId, Instant)>,
}

struct Sent {
    query: Query,
    to: SessionId,
    at: Instant,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Reply<'a> {
    #[serde(borrow, alias = "postData")]
    body: Cow<'a, str>,
    base64_encoded: bool,
    buffered_data: Option<Binary>,
}

impl Queries {
    pub(super) fn new(cdp: Cdp, targets: Targets) -> Self {
        let first_setup = Arc::<OnceLock<CallId>>::default();
        let setup = cdp.clone();
        let first = first_setup.clone();
        // Durable messages are asked for on second sessions. On a target's first session, the browser would also turn
        // the renderer's buffer off (content/browser/devtools/protocol/network_handler.cc).
        targets.on_each_second_session(move |session| {
            let call = keep_bodies(&setup, session);
            first.get_or_init(|| call);
        });
        Self {
            cdp,
            targets,
            sent: HashMap::new(),
            forms: Forms::new(),
            large_bodies: LargeBodies::default(),
            first_setup,
            is_too_old: false,
            has_crashed: false,
            probe: None,
        }
    }

    /// From now on the browser answers `getResponseBody` only on a new connection. Returns the
    /// answers to the queries that were waiting.
    pub(super) fn network_crashed(&mut self) -> Vec<Input> {
        if self.is_too_old {
            return Vec::new();
        }
        self.has_crashed = true;
        self.probe = None;
        self.targets.renew_second_sessions();
        let waiting = self
            .sent
            .extract_if(|_, sent| matches!(sent.query.source, BodySource::Network(_) | BodySource::Renderer));
        waiting
            .map(|(_, sent)| answer(sent.query, Answer::Closed(CRASHED)))
            .collect()
    }

    /// Whether the network service has stopped answering, which is all that shows of its crash without NetLog.
    /// A late query proves nothing, since a frozen page can hold it up, so it is followed by one that no page sees.
    pub(super) fn network_is_silent(&mut self, settled: Instant) -> bool {
        let is_late = |sent: &&Sent| matches!(sent.query.source, BodySource::Network(_)) && sent.at + LATE <= settled;
        if self.probe.is_none()
            && let Some(late) = self.sent.values().find(is_late)
        {
            self.probe = Some((keep_bodies(&self.cdp, &late.to), late.to.clone(), Instant::now()));
        }
        self.probe.as_ref().is_some_and(|(.., at)| *at + SILENCE <= settled)
    }

    /// Returns the answer if there is one at once.
    pub(super) fn ask(&mut self, mut query: Query, policy_writer: &mut PolicyWriter) -> Option<Input> {
        if let Some(reason) = policy_writer.withholds(query.exchange_id, query.source.side()) {
            if let BodySource::Form(post) = &query.source {
                policy_writer.rule_outcomes.forms.note(&post.boundary, None);
            }
            return Some(answer(query, Answer::Withheld(reason.to_owned())));
        }
        let id = query.request_id.clone();
        let session = match &mut query.source {
            BodySource::Inline(bytes) => {
                let stored = policy_writer.put(query.exchange_id, &std::mem::take(bytes));
                return Some(answer(query, Answer::Stored(stored)));
            }
            BodySource::Form(_) => {
                self.forms.ask(query, Instant::now());
                return None;
            }
            BodySource::Rule => {
                let stored = policy_writer
                    .rule_outcomes
                    .body(&id)
                    .map(|body| policy_writer.put(query.exchange_id, &body));
                return Some(answer(query, stored.map_or(Answer::Missing, Answer::Stored)));
            }
            BodySource::DownloadedFile(path) => {
                let Ok(file) = File::open(path) else {
                    return Some(answer(query, Answer::Missing));
                };
                self.large_bodies.start(query, Stored::default(), file, policy_writer);
                return None;
            }
            BodySource::Network(_) if self.is_too_old => return Some(answer(query, Answer::Closed(TOO_OLD))),
            BodySource::Renderer if self.has_crashed => {
                return Some(answer(query, Answer::Closed(CRASHED)));
            }
            BodySource::Network(_) => self.durable_session(&query.session),
            _ => self.targets.get(&query.session).map(|target| target.session.clone()),
        };
        let Some(session) = session else {
            return Some(answer(query, Answer::Missing));
        };
        let (method, request_id) = match &query.source {
            BodySource::Network(durable_id) => ("Network.getResponseBody", durable_id),
            BodySource::Stream => ("Network.streamResourceContent", &id),
            BodySource::PostData => ("Network.getRequestPostData", &id),
            _ => ("Network.getResponseBody", &id),
        };
        let call = self.cdp.send(&session, method, json!({ "requestId": request_id }));
        self.sent.insert(
            call,
            Sent {
                query,
                to: session,
                at: Instant::now(),
            },
        );
        None
    }

    /// The forms that can be rebuilt by now, and those that never will be.
    pub(super) fn form_answers(&mut self, settled: Instant, policy_writer: &mut PolicyWriter) -> Vec<Input> {
        let mut answers = Vec::new();
        for (query, rebuilt) in self.forms.answers(settled) {
            let Some(rebuilt) = rebuilt else {
                answers.push(announce(query, None, policy_writer));
                continue;
            };
            let facts = Stored {
                shortfall: rebuilt.doubt,
                ..Stored::default()
            };
            if rebuilt.bytes.len() >= LARGE_FORM {
                self.large_bodies
                    .start(query, facts, Cursor::new(rebuilt.bytes), policy_writer);
            } else {
                let stored = policy_writer.put(query.exchange_id, &rebuilt.bytes).with_facts(facts);
                answers.push(announce(query, Some(stored), policy_writer));
            }
        }
        answers
    }

    /// The next answer that had to wait for the disk, or `None` if none does. Safe to cancel.
    pub(super) async fn next_stored(&mut self, policy_writer: &mut PolicyWriter) -> Option<Input> {
        let (query, stored) = self.large_bodies.next(policy_writer).await?;
        Some(announce(query, Some(stored), policy_writer))
    }

    /// Whether that call is a query, whose refusal only means that the body is elsewhere.
    pub(super) fn awaits(&self, call: CallId) -> bool {
        self.sent.contains_key(&call)
    }

    pub(super) fn replied(
        &mut self,
        call: CallId,
        reply: Result<Payload, cdp::Error>,
        policy_writer: &mut PolicyWriter,
    ) -> Option<Input> {
        if self.first_setup.get() == Some(&call)
            && matches!(&reply, Err(cdp::Error::Refused(words)) if words.ends_with("wasn't found"))
        {
            self.is_too_old = true;
        }
        self.probe.take_if(|(probe, ..)| *probe == call);
        let Sent { query, to: session, .. } = self.sent.remove(&call)?;
        match reply {
            Err(cdp::Error::Detached) if self.durable_session(&query.session) != Some(session) => {
                self.ask(query, policy_writer)
            }
            Ok(payload) => self.read(&payload, query, policy_writer),
            Err(_) => Some(answer(query, Answer::Missing)),
        }
    }

    /// Stores the body in a reply. Returns the answer, unless that has to wait for the disk.
    fn read(&mut self, payload: &Payload, query: Query, policy_writer: &mut PolicyWriter) -> Option<Input> {
        let Ok(reply) = payload.parse::<Reply>() else {
            return Some(answer(query, Answer::Missing));
        };
        let facts = Stored {
            is_text: !reply.base64_encoded,
            ..Stored::default()
        };
        let Some(mut file) = payload.spilled.clone() else {
            let put = |bytes: &[u8]| Answer::Stored(policy_writer.put(query.exchange_id, bytes).with_facts(facts));
            let found = match reply.buffered_data {
                Some(bytes) => Answer::Buffered(bytes.0),
                None if reply.base64_encoded => match base64_simd::STANDARD.decode_to_vec(reply.body.as_bytes()) {
                    Ok(bytes) => put(&bytes),
                    Err(_) => Answer::Missing,
                },
                None => put(reply.body.as_bytes()),
            };
            return Some(answer(query, found));
        };
        if file.rewind().is_err() {
            return Some(answer(query, Answer::Missing));
        }
        if reply.buffered_data.is_some() {
            // The stream's next pieces follow this reply at once, so its start cannot wait for another thread.
            let mut bytes = Vec::new();
            let found = file
                .read_to_end(&mut bytes)
                .map_or(Answer::Missing, |_| Answer::Buffered(bytes));
            return Some(answer(query, found));
        }
        if reply.base64_encoded {
            let decoded = super::base64_reader::Base64Reader::new(file);
            self.large_bodies.start(query, facts, decoded, policy_writer);
        } else {
            self.large_bodies.start(query, facts, file, policy_writer);
        }
        None
    }

    /// Asks elsewhere for what a target that has gone will not answer.
    pub(super) fn target_ended(&mut self, target: &cdp::Target, policy_writer: &mut PolicyWriter) -> Vec<Input> {
        self.probe.take_if(|(_, session, _)| target.has_session(session));
        let lost: Vec<_> = self.sent.extract_if(|_, sent| target.has_session(&sent.to)).collect();
        lost.into_iter()
            .filter_map(|(_, sent)| self.ask(sent.query, policy_writer))
            .collect()
    }

    /// The durable messages of all targets are in one place, which any second session can read.
    /// A page's is best: it outlives its frames and workers.
    fn durable_session(&self, origin: &SessionId) -> Option<SessionId> {
        let own = self.targets.get(origin);
        let own = own
            .as_ref()
            .and_then(|own| own.enclosing(TargetKind::Page).unwrap_or(own).second_session());
        own.or_else(|| self.targets.all().iter().find_map(|target| target.second_session()))
    }
}

fn keep_bodies(cdp: &Cdp, session: &SessionId) -> CallId {
    cdp.send(
        session,
        "Network.configureDurableMessages",
        json!({ "maxTotalBufferSize": DURABLE_BUFFER }),
    )
}

fn answer(query: Query, answer: Answer) -> Input {
    Input::Answer {
        request_id: query.request_id,
        source: query.source,
        answer,
    }
}

/// Answers a query with what was stored. A replay that waits for a form's body is told too.
fn announce(query: Query, stored: Option<Stored>, policy_writer: &PolicyWriter) -> Input {
    if let BodySource::Form(post) = &query.source {
        let whole = stored.as_ref().filter(|stored| stored.shortfall.is_none());
        policy_writer
            .rule_outcomes
            .forms
            .note(&post.boundary, whole.map(|stored| stored.extent));
    }
    answer(query, stored.map_or(Answer::Missing, Answer::Stored))
}
