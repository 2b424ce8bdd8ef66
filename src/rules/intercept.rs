//! Answers each paused request. No client has a part in this, so none can leave one paused.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use serde_json::{Value, json};
use tokio::sync::mpsc::UnboundedReceiver;

use super::decide::{Memory, change_response};
use super::request::Paused;
use super::{Answer, BLOCKLIST, Enforcer};
use crate::capture::touches::{Touch, blocked_socket};
use crate::cdp::{Cdp, Event, SessionId, TargetKind};
use crate::model::Header;
use crate::session::Session;

pub const EVENTS: &[&str] = &["Fetch.requestPaused", "Network.webSocketCreated"];
/// The browser does not say when a paused request has ended, so memories are dropped by age.
const GENERATION: usize = 4096;

struct Interceptor {
    session: Session,
    enforcer: Arc<Enforcer>,
    memories: [HashMap<String, Memory>; 2],
}

pub async fn run(session: Session, enforcer: Arc<Enforcer>, mut events: UnboundedReceiver<Event>) {
    let mut interceptor = Interceptor { session, enforcer, memories: Default::default() };
    while let Some(event) = events.recv().await {
        if event.method == "Network.webSocketCreated" {
            interceptor.count_socket(&event);
        } else if let Ok(paused) =
            event.params.parse::<Paused>().map(|paused| Paused { session: event.session.clone(), ..paused })
        {
            let mut memory =
                interceptor.memories.iter_mut().find_map(|all| all.remove(paused.job())).unwrap_or_default();
            if paused.is_response() {
                interceptor.response(&paused, &mut memory)
            } else {
                interceptor.request(&paused, &mut memory)
            }
            interceptor.remember(&paused, memory);
        }
    }
}

impl Interceptor {
    fn request(&self, paused: &Paused, memory: &mut Memory) {
        let is_main_frame = || {
            self.session
                .targets()
                .all()
                .iter()
                .any(|target| target.kind == TargetKind::Page && target.id == paused.frame_id)
        };
        let decision = self.enforcer.current().decide(paused, memory, is_main_frame);
        if !decision.rules.is_empty() || decision.miss.is_some() {
            let answer =
                if let Some(Answer::Respond { body, .. }) = &decision.answer { Some(body.clone()) } else { None };
            let url = crate::capture::headers::url_as_sent(paused.url().to_owned());
            self.session
                .touches()
                .note(&paused.network_id, Touch { url, rules: decision.rules, answer, miss: decision.miss });
        }
        let held = Held::of(&self.session, paused);
        match decision.answer {
            Some(answer) if decision.delay.is_zero() => held.give(answer),
            Some(answer) => {
                tokio::spawn(async move {
                    tokio::time::sleep(decision.delay).await;
                    held.give(answer);
                });
            }
            None => {
                let mut params = json!({ "interceptResponse": !memory.for_response.is_empty() });
                decision.request_headers.into_iter().for_each(|headers| params["headers"] = entries(&joined(headers)));
                held.resume("Fetch.continueRequest", params);
            }
        }
    }

    fn response(&self, paused: &Paused, memory: &mut Memory) {
        let (held, rules) = (Held::of(&self.session, paused), std::mem::take(&mut memory.for_response));
        let Some(status) = paused.response_status_code.filter(|_| !rules.is_empty()) else {
            return held.resume("Fetch.continueRequest", json!({}));
        };
        let headers = paused.response_headers.iter().map(|header| Header::new(&header.name, &header.value)).collect();
        match change_response(Answer::Respond { status, headers, body: Default::default() }, &rules) {
            (Answer::Respond { status, headers, .. }, false) => {
                held.resume("Fetch.continueResponse", head(status, &headers))
            }
            (answer, _) => held.give(answer),
        }
    }

    fn remember(&mut self, paused: &Paused, memory: Memory) {
        if self.memories[0].len() >= GENERATION {
            self.memories = [HashMap::new(), std::mem::take(&mut self.memories[0])];
        }
        self.memories[0].extend((!memory.is_empty()).then(|| (paused.job().to_owned(), memory)));
    }

    fn count_socket(&self, event: &Event) {
        let Some((id, _)) = event
            .params
            .parse::<crate::capture::protocol::SocketEvent>()
            .ok()
            .and_then(|event| blocked_socket(&event.url))
        else {
            return;
        };
        let current = self.enforcer.current();
        current
            .blocklist
            .iter()
            .filter(|_| id == BLOCKLIST)
            .for_each(|blocklist| _ = blocklist.hits.fetch_add(1, Ordering::Relaxed));
        current.rules.iter().filter(|rule| rule.id() == id).for_each(|rule| rule.count_hit());
    }
}

/// A paused request, until it is let go.
struct Held {
    cdp: Cdp,
    session: SessionId,
    request_id: String,
}

impl Held {
    fn of(session: &Session, paused: &Paused) -> Self {
        Self { cdp: session.cdp().clone(), session: paused.session.clone(), request_id: paused.request_id.clone() }
    }

    fn give(self, answer: Answer) {
        match answer {
            Answer::Fail(reason) => self.resume("Fetch.failRequest", json!({ "errorReason": reason })),
            Answer::Respond { status, headers, body } => {
                let mut params = head(status, &headers);
                params["body"] = base64_simd::STANDARD.encode_to_string(&body).into();
                self.resume("Fetch.fulfillRequest", params);
            }
        }
    }

    /// If the browser refuses the command, the request fails rather than stay paused or go out unchanged.
    fn resume(self, method: &'static str, mut params: Value) {
        params["requestId"] = self.request_id.as_str().into();
        let reply = self.cdp.call_raw::<serde::de::IgnoredAny>(&self.session, method, params);
        tokio::spawn(async move {
            if let Err(error) = reply.await {
                tracing::debug!(method, %error, "a paused request could not go on");
                self.cdp.send_raw(
                    &self.session,
                    "Fetch.failRequest",
                    json!({ "requestId": self.request_id, "errorReason": "Failed" }),
                );
            }
        });
    }
}

fn head(status: u32, headers: &[Header]) -> Value {
    // The browser refuses a status that it has no phrase for.
    let phrase =
        http::StatusCode::from_u16(status as u16).ok().and_then(|code| code.canonical_reason()).unwrap_or("Unknown");
    json!({ "responseCode": status, "responsePhrase": phrase, "responseHeaders": entries(headers) })
}

fn entries(headers: &[Header]) -> Value {
    headers.iter().map(|header| json!({ "name": header.name, "value": header.value })).collect()
}

/// Of a request's repeated header, the browser would keep only the last.
fn joined(headers: Vec<Header>) -> Vec<Header> {
    let mut joined: Vec<Header> = Vec::new();
    for header in headers {
        match joined.iter_mut().find(|earlier| earlier.is(&header.name)) {
            Some(earlier) => earlier.value += &format!(", {}", header.value),
            None => joined.push(header),
        }
    }
    joined
}
