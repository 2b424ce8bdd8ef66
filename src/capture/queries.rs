//! Asks the browser for the bodies that the assembler wants, and puts them in the store.

use std::borrow::Cow;
use std::collections::HashMap;
use std::fs::File;
use std::io::{Read, Seek};

use serde::Deserialize;

use super::assembler::{Answer, Input, Place, Query, Stored};
use crate::cdp::protocol::network::{GetRequestPostDataParams, GetResponseBodyParams, StreamResourceContentParams};
use crate::cdp::{self, Binary, CallId, Cdp, Payload, SessionId, TargetKind, Targets};
use crate::storage::{self, Extent, Writer};

pub struct Queries {
    cdp: Cdp,
    targets: Targets,
    /// With the session that each was sent to.
    sent: HashMap<CallId, (Query, SessionId)>,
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
        Self { cdp, targets, sent: HashMap::new() }
    }

    /// Returns the answer if there is one at once.
    pub fn ask(&mut self, mut query: Query, writer: &mut Writer) -> Option<Input> {
        let (cdp, id) = (&self.cdp, query.request_id.clone());
        let session = match &mut query.place {
            Place::Inline(bytes) => {
                let bytes = std::mem::take(bytes);
                return Some(answer(query, stored(writer.put(&bytes), bytes.len() as u64, false)));
            }
            Place::DownloadedFile(path) => {
                let copy = File::open(path).and_then(|file| Ok((file.metadata()?.len(), file)));
                return Some(answer(
                    query,
                    copy.map_or(Answer::Missing, |(size, file)| stored(writer.put_from(file), size, false)),
                ));
            }
            Place::Network(_) => self.durable_session(&query.session),
            _ => self.targets.get(&query.session).map(|target| target.session.clone()),
        };
        let Some(session) = session else { return Some(answer(query, Answer::Missing)) };
        let call = match &query.place {
            Place::Network(id) => cdp.send(&session, GetResponseBodyParams::new(id.clone())),
            Place::Stream => cdp.send(&session, StreamResourceContentParams::new(id)),
            Place::PostData => cdp.send(&session, GetRequestPostDataParams::new(id)),
            _ => cdp.send(&session, GetResponseBodyParams::new(id)),
        };
        self.sent.insert(call, (query, session));
        None
    }

    pub fn replied(&mut self, call: CallId, reply: Result<Payload, cdp::Error>, writer: &mut Writer) -> Option<Input> {
        let (query, session) = self.sent.remove(&call)?;
        match reply {
            Err(cdp::Error::Detached) if self.durable_session(&query.session) != Some(session) => {
                self.ask(query, writer)
            }
            reply => Some(answer(query, reply.ok().and_then(|reply| read(&reply, writer)).unwrap_or(Answer::Missing))),
        }
    }

    /// Asks elsewhere for what a target that has gone will not answer.
    pub fn target_ended(&mut self, target: &cdp::Target, writer: &mut Writer) -> Vec<Input> {
        let was_asked = |session: &SessionId| *session == target.session || Some(session) == target.second_session();
        let lost: Vec<_> = self.sent.extract_if(|_, (_, session)| was_asked(session)).collect();
        lost.into_iter().filter_map(|(_, (query, _))| self.ask(query, writer)).collect()
    }

    /// The durable messages of all targets are in one place, which any second session can read.
    /// A page's is best: it outlives its frames and workers.
    fn durable_session(&self, asker: &SessionId) -> Option<SessionId> {
        let own = self.targets.get(asker);
        let own = own.as_ref().and_then(|own| own.enclosing(TargetKind::Page).unwrap_or(own).second_session());
        own.cloned().or_else(|| self.targets.all().iter().find_map(|target| target.second_session().cloned()))
    }
}

fn answer(query: Query, answer: Answer) -> Input {
    Input::Answer { request_id: query.request_id, place: query.place, answer }
}

fn stored(written: storage::Result<Extent>, size: u64, is_text: bool) -> Answer {
    let shortfall = written.as_ref().err().map(|error| format!("it could not be stored: {error}"));
    Answer::Stored(Stored { extent: written.unwrap_or_default(), size, shortfall, is_text })
}

fn read(payload: &Payload, writer: &mut Writer) -> Option<Answer> {
    let Reply { body, base64_encoded, buffered_data } = payload.parse().ok()?;
    let is_text = !base64_encoded;
    let Some(mut file) = payload.spilled.as_deref() else {
        return Some(match buffered_data {
            Some(bytes) => Answer::Buffered(bytes.0),
            None if is_text => stored(writer.put(body.as_bytes()), body.len() as u64, true),
            None => {
                let bytes = base64_simd::STANDARD.decode_to_vec(body.as_bytes()).ok()?;
                stored(writer.put(&bytes), bytes.len() as u64, false)
            }
        });
    };
    file.rewind().ok()?;
    if buffered_data.is_some() {
        let mut bytes = Vec::new();
        return file.read_to_end(&mut bytes).ok().map(|_| Answer::Buffered(bytes));
    }
    let written = match is_text {
        true => writer.put_from(file),
        false => writer.put_from(base64::read::DecoderReader::new(
            std::io::BufReader::new(file),
            &base64::prelude::BASE64_STANDARD,
        )),
    };
    let size = written.as_ref().map_or(0, |extent| extent.len);
    Some(stored(written, size, is_text))
}
