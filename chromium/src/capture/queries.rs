//! Asks the browser for the bodies that the assembler wants, and puts them in the store.

use std::borrow::Cow;
use std::collections::HashMap;
use std::fs::File;
use std::io::{Read, Seek};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use serde::Deserialize;
use serde_json::json;

use super::assembler::{Answer, Input, Place, Query};
use super::forms::Forms;
use super::keeper::Keeper;
use crate::cdp::{self, Binary, CallId, Cdp, Payload, SessionId, TargetKind, Targets};

/// What the network service keeps of recent bodies. It drops the oldest, which we have long read.
const DURABLE_BUFFER: u64 = 256 << 20;

/// Together less than the assembler waits for an answer.
const LATE: Duration = Duration::from_secs(1);
const SILENCE: Duration = Duration::from_secs(6);
const TOO_OLD: &str = "this browser is too old for durable messages";
const CRASHED: &str = "the network service has crashed";

pub struct Queries {
    cdp: Cdp,
    targets: Targets,
    sent: HashMap<CallId, Sent>,
    pub forms: Forms,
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
    pub fn new(cdp: Cdp, targets: Targets) -> Self {
        let first_setup = Arc::<OnceLock<CallId>>::default();
        let (setup, first) = (cdp.clone(), first_setup.clone());
        // On a target's first session, this would also turn the renderer's buffer off.
        targets.on_each_second_session(move |session| {
            let call = keep_bodies(&setup, session);
            first.get_or_init(|| call);
        });
        Self {
            cdp,
            targets,
            sent: HashMap::new(),
            forms: Forms::new(),
            first_setup,
            is_too_old: false,
            has_crashed: false,
            probe: None,
        }
    }

    /// From now on the browser answers `getResponseBody` only on a new connection. Returns the
    /// answers to the queries that were waiting.
    pub fn network_crashed(&mut self) -> Vec<Input> {
        if self.is_too_old {
            return Vec::new();
        }
        (self.has_crashed, self.probe) = (true, None);
        self.targets.renew_second_sessions();
        let waiting = self
            .sent
            .extract_if(|_, sent| matches!(sent.query.place, Place::Network(_) | Place::Renderer));
        waiting
            .map(|(_, sent)| answer(sent.query, Answer::Closed(CRASHED)))
            .collect()
    }

    /// Whether the network service has stopped answering, which is all that shows of its crash without NetLog.
    /// A late query proves nothing, since a frozen page can hold it up, so it is followed by one that no page sees.
    pub fn network_is_silent(&mut self, settled: Instant) -> bool {
        let is_late = |sent: &&Sent| matches!(sent.query.place, Place::Network(_)) && sent.at + LATE <= settled;
        if self.probe.is_none()
            && let Some(late) = self.sent.values().find(is_late)
        {
            self.probe = Some((keep_bodies(&self.cdp, &late.to), late.to.clone(), Instant::now()));
        }
        self.probe.as_ref().is_some_and(|(.., at)| *at + SILENCE <= settled)
    }

    /// Returns the answer if there is one at once.
    pub fn ask(&mut self, mut query: Query, keeper: &mut Keeper) -> Option<Input> {
        if let Some(reason) = keeper.withholds(query.exchange_id, query.place.side()) {
            if let Place::Form(post) = &query.place {
                keeper.touches.forms.note(&post.boundary, None);
            }
            return Some(answer(query, Answer::Withheld(reason.to_owned())));
        }
        let id = query.request_id.clone();
        let session = match &mut query.place {
            Place::Inline(bytes) => {
                let stored = keeper.put(query.exchange_id, &std::mem::take(bytes));
                return Some(answer(query, Answer::Stored(stored)));
            }
            Place::Form(_) => {
                self.forms.ask(query, Instant::now());
                return None;
            }
            Place::Rule => {
                let stored = keeper
                    .touches
                    .body(&id)
                    .map(|body| keeper.put(query.exchange_id, &body));
                return Some(answer(query, stored.map_or(Answer::Missing, Answer::Stored)));
            }
            Place::DownloadedFile(path) => {
                let stored = File::open(path).map(|file| keeper.put_from(query.exchange_id, file));
                return Some(answer(query, stored.map_or(Answer::Missing, Answer::Stored)));
            }
            Place::Network(_) if self.is_too_old => return Some(answer(query, Answer::Closed(TOO_OLD))),
            Place::Renderer if self.has_crashed => {
                return Some(answer(query, Answer::Closed(CRASHED)));
            }
            Place::Network(_) => self.durable_session(&query.session),
            _ => self.targets.get(&query.session).map(|target| target.session.clone()),
        };
        let Some(session) = session else {
            return Some(answer(query, Answer::Missing));
        };
        let (method, request_id) = match &query.place {
            Place::Network(durable_id) => ("Network.getResponseBody", durable_id),
            Place::Stream => ("Network.streamResourceContent", &id),
            Place::PostData => ("Network.getRequestPostData", &id),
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
    pub fn form_answers(&mut self, settled: Instant, keeper: &mut Keeper) -> Vec<Input> {
        self.forms
            .answers(settled, keeper)
            .into_iter()
            .map(|(query, found)| answer(query, found))
            .collect()
    }

    /// Whether that call is a query, whose refusal only means that the body is elsewhere.
    pub fn awaits(&self, call: CallId) -> bool {
        self.sent.contains_key(&call)
    }

    pub fn replied(&mut self, call: CallId, reply: Result<Payload, cdp::Error>, keeper: &mut Keeper) -> Option<Input> {
        if self.first_setup.get() == Some(&call)
            && matches!(&reply, Err(cdp::Error::Refused(words)) if words.ends_with("wasn't found"))
        {
            self.is_too_old = true;
        }
        self.probe.take_if(|(probe, ..)| *probe == call);
        let Sent { query, to: session, .. } = self.sent.remove(&call)?;
        match reply {
            Err(cdp::Error::Detached) if self.durable_session(&query.session) != Some(session) => {
                self.ask(query, keeper)
            }
            reply => {
                let found = reply.ok().and_then(|reply| read(&reply, query.exchange_id, keeper));
                Some(answer(query, found.unwrap_or(Answer::Missing)))
            }
        }
    }

    /// Asks elsewhere for what a target that has gone will not answer.
    pub fn target_ended(&mut self, target: &cdp::Target, keeper: &mut Keeper) -> Vec<Input> {
        self.probe.take_if(|(_, session, _)| target.has_session(session));
        let lost: Vec<_> = self.sent.extract_if(|_, sent| target.has_session(&sent.to)).collect();
        lost.into_iter()
            .filter_map(|(_, sent)| self.ask(sent.query, keeper))
            .collect()
    }

    /// The durable messages of all targets are in one place, which any second session can read.
    /// A page's is best: it outlives its frames and workers.
    fn durable_session(&self, asker: &SessionId) -> Option<SessionId> {
        let own = self.targets.get(asker);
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
        place: query.place,
        answer,
    }
}

fn read(payload: &Payload, exchange_id: u64, keeper: &mut Keeper) -> Option<Answer> {
    let Reply {
        body,
        base64_encoded,
        buffered_data,
    } = payload.parse().ok()?;
    let stored = match (payload.spilled.as_deref(), buffered_data) {
        (None, Some(bytes)) => return Some(Answer::Buffered(bytes.0)),
        (None, None) if base64_encoded => {
            keeper.put(exchange_id, &base64_simd::STANDARD.decode_to_vec(body.as_bytes()).ok()?)
        }
        (None, None) => keeper.put(exchange_id, body.as_bytes()),
        (Some(mut file), buffered_data) => {
            file.rewind().ok()?;
            if buffered_data.is_some() {
                let mut bytes = Vec::new();
                return file.read_to_end(&mut bytes).ok().map(|_| Answer::Buffered(bytes));
            }
            match base64_encoded {
                true => keeper.put_from(exchange_id, super::base64_reader::Base64Reader::new(file)),
                false => keeper.put_from(exchange_id, file),
            }
        }
    };
    Some(Answer::Stored(super::assembler::Stored {
        is_text: !base64_encoded,
        ..stored
    }))
}
