//! Answers each paused request. No client has a part in this, so none can leave one paused.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use futures::FutureExt;
use tokio::sync::mpsc::UnboundedReceiver;
use tokio::sync::oneshot;
use tokio::task::JoinSet;
use util::recent::RecentMap;
use util::sync::{Lock, blocking};

use super::cookies::Jar;
use super::logins::{AuthRequired, Response};
use super::partitioned::PartitionedCookies;
use super::paused_request::PausedRequest;
use super::request::Paused;
use super::response::{Awaited, ResponseChange, WireHead};
use super::{Answer, Decision, EarlierPauses, ResponseEdit, State, empty_memory_cache, form_files, shared_workers};
use crate::browser::Browser;
use crate::capture::headers::{is_probe, is_worker_probe, url_as_sent};
use crate::capture::protocol::{RequestWillBeSent, SocketEvent};
use crate::capture::rule_outcomes::{Missed, RuleOutcome, blocked_socket};
use crate::cdp::Event;

pub(super) const EVENTS: &[&str] = &[
    "Fetch.authRequired",
    "Fetch.requestPaused",
    "Inspector.targetReloadedAfterCrash",
    "Network.requestWillBeSent",
    "Network.responseReceivedExtraInfo",
    "Network.webSocketCreated",
    "Page.frameStartedLoading",
    // The rest are for `Frames`.
    "Network.loadingFailed",
    "Network.responseReceived",
    "Page.frameAttached",
    "Page.frameDetached",
    "Page.frameNavigated",
    "Target.attachedToTarget",
];
/// The browser does not say when a paused request has ended, so what is remembered of requests is dropped by age.
const GENERATION: usize = 4096;

/// What is remembered of a request from one pause to the next.
#[derive(Default)]
struct RequestState {
    earlier: EarlierPauses,
    /// Present while a response that is to be changed is on its way.
    awaited: Option<Awaited>,
}

struct Interceptor {
    browser: Browser,
    state: Arc<State>,
    requests: RecentMap<String, RequestState>,
    /// For each request whose response a rule will change, by the id under which capture knows it.
    wire_heads: HashMap<String, oneshot::Sender<WireHead>>,
    /// The forms that stay paused until a replay can see their files.
    forms: JoinSet<Paused>,
}

pub(super) async fn run(browser: Browser, state: Arc<State>, mut events: UnboundedReceiver<Event>) {
    let mut interceptor = Interceptor {
        browser,
        state,
        requests: RecentMap::new(GENERATION),
        wire_heads: HashMap::new(),
        forms: JoinSet::new(),
    };
    loop {
        tokio::select! {
            event = events.recv() => match event {
                Some(event) => interceptor.handle(&event).await,
                None => return,
            },
            Some(Ok(paused)) = interceptor.forms.join_next() => interceptor.paused(paused).await,
        }
    }
}

impl Interceptor {
    async fn handle(&mut self, event: &Event) {
        match event.method.as_str() {
            "Fetch.requestPaused" => match event.params.parse::<Paused>() {
                Ok(paused) => {
                    self.admit(Paused {
                        session: event.session.clone(),
                        default_language: self.state.language.header(),
                        ..paused
                    })
                    .await
                }
                Err(error) => tracing::warn!(%error, "a paused request is left unanswered"),
            },
            "Fetch.authRequired" => self.answer_challenge(event),
            "Inspector.targetReloadedAfterCrash" => {
                self.state.shared_workers.restarted(self.browser.cdp(), &event.session)
            }
            "Network.requestWillBeSent" => self.count_cut_off_request(event),
            "Network.responseReceivedExtraInfo" => self.pass_wire_head_on(event),
            "Network.webSocketCreated" => self.count_socket(event),
            "Page.frameStartedLoading" if self.state.current().may_change_its_verdict() => {
                if let Some(target) = self.browser.targets().get(&event.session) {
                    // The commands are sent at once, and their replies do not matter.
                    drop(empty_memory_cache(self.browser.cdp(), &target));
                }
            }
            _ => self.state.frames.locked().observe(event, self.browser.targets()),
        }
    }

    fn answer_challenge(&self, event: &Event) {
        let asked: AuthRequired = match event.params.parse() {
            Ok(asked) => asked,
            Err(error) => return tracing::warn!(%error, "a login challenge is left unanswered"),
        };
        let response = self.state.logins.locked().respond(&asked);
        if let Response::Refuse(refusal) = response {
            let session = self.state.frames.locked().session_of(&asked.frame_id);
            let target = session.and_then(|session| self.browser.targets().get(&session));
            let page_id = target.map(|target| target.page_id().to_owned());
            self.browser
                .log_notice(refusal.notice(&asked, page_id.unwrap_or_default()));
        }
        // The request may have been cancelled meanwhile, so the reply does not matter.
        let params = response.params(&asked);
        drop(self.browser.cdp().run(&event.session, "Fetch.continueWithAuth", params));
    }

    async fn admit(&mut self, paused: Paused) {
        if form_files::are_needed(&paused, &*self.state.current()) {
            self.forms
                .spawn(crate::task::supervised(form_files::add(self.browser.clone(), paused)));
        } else {
            self.paused(paused).await;
        }
    }

    async fn paused(&mut self, paused: Paused) {
        let chain_id = paused.chain_id().to_owned();
        let mut remembered = self.requests.remove(&chain_id).unwrap_or_default();
        if paused.is_response() {
            self.response(paused, &mut remembered);
        } else {
            self.request(Arc::new(paused), &mut remembered).await;
        }
        if remembered.awaited.is_some() || remembered.earlier != EarlierPauses::default() {
            self.requests.insert(chain_id, remembered);
        }
    }

    async fn request(&mut self, paused: Arc<Paused>, remembered: &mut RequestState) {
        let paused = &paused;
        let request = PausedRequest::new(self.browser.cdp(), paused);
        if is_worker_probe(paused.url()) {
            return request.answer(shared_workers::probe_answer());
        }
        if is_probe(paused.url()) {
            return request.send(None, false);
        }
        remembered.awaited = None;
        let Decision {
            answer,
            delay,
            request_headers,
            response_edit,
            ..
        } = self.decide(paused, remembered).await;
        if let Some(answer) = answer {
            return self.answer(request, paused, answer, delay);
        }
        let Some(edit) = response_edit else {
            return request.send(request_headers, false);
        };
        let awaited = self.await_response(paused, edit);
        match awaited.cookies_before.clone() {
            Some(cookies_before) => drop(crate::task::spawn(
                cookies_before.map(|_| request.send(request_headers, true)),
            )),
            None => request.send(request_headers, true),
        }
        remembered.awaited = Some(awaited);
    }

    /// Asks the rules, and tells capture what they made of the request.
    async fn decide(&self, paused: &Arc<Paused>, remembered: &mut RequestState) -> Decision {
        let rules = self.state.current();
        let reads_disk = rules.reads_disk(paused);
        let ask = {
            let state = self.state.clone();
            let paused = paused.clone();
            let mut earlier = std::mem::take(&mut remembered.earlier);
            move || {
                let decision = rules.decide(&paused, &mut earlier, &|| state.frames.locked().requester(&paused));
                (decision, earlier)
            }
        };
        // The session's thread goes on recording during a read. The next paused request waits for it,
        // since rules count their hits and a replay gives its answers in the order of the requests.
        let (mut decision, earlier) = if reads_disk { blocking(ask).await } else { ask() };
        remembered.earlier = earlier;
        if !decision.rules.is_empty() || decision.miss.is_some() {
            let answer = match &decision.answer {
                Some(Answer::Respond { body, .. }) => Some(body.clone()),
                _ => None,
            };
            let url = url_as_sent(paused.url().to_owned());
            let rules = std::mem::take(&mut decision.rules);
            let missed = decision
                .miss
                .take()
                .map(|miss| Missed::now(&paused.request.method, miss));
            let outcome = RuleOutcome {
                url,
                rules,
                answer,
                missed,
                replaced: None,
            };
            self.browser.rule_outcomes().note(&paused.network_id, outcome);
        }
        decision
    }

    fn answer(&self, request: PausedRequest, paused: &Paused, mut answer: Answer, delay: Duration) {
        // A worker's script has one of the last two types.
        let makes_requests = matches!(paused.resource_type.as_str(), "Document" | "Script" | "Other");
        let granting = match answer {
            Answer::Respond { .. } if makes_requests => {
                self.state.local_grants.grant(self.browser.cdp(), paused.url(), false)
            }
            _ => None,
        };
        let embedders = || self.state.frames.locked().embedders(paused);
        let cookies = PartitionedCookies::take(&mut answer, paused.url(), embedders);
        let storing = cookies.map(|cookies| cookies.store(self.jar_of(paused)));
        if granting.is_none() && storing.is_none() && delay.is_zero() {
            return request.answer(answer);
        }
        crate::task::spawn(async move {
            tokio::join!(futures::future::OptionFuture::from(granting), tokio::time::sleep(delay));
            futures::future::OptionFuture::from(storing).await;
            request.answer(answer);
        });
    }

    fn jar_of(&self, paused: &Paused) -> Jar {
        let session = self.state.frames.locked().session_of(&paused.frame_id);
        let page = session.filter(|session| {
            self.browser
                .targets()
                .get(session)
                .is_some_and(|own| own.has_documents())
        });
        Jar {
            cdp: self.browser.cdp().clone(),
            session: page.unwrap_or_default(),
        }
    }

    fn await_response(&mut self, paused: &Paused, edit: Box<dyn ResponseEdit>) -> Awaited {
        // A response from the cache never has a wire head, so its entry is left over.
        if self.wire_heads.len() >= GENERATION {
            self.wire_heads.retain(|_, waiting| !waiting.is_closed());
        }
        let (sender, wire_head) = oneshot::channel();
        self.wire_heads.insert(paused.network_id.clone(), sender);
        let jar = self.jar_of(paused);
        let drops_cookies = edit.drops_server_cookies();
        let cookies_before = (drops_cookies && paused.preflighted_method().is_none()).then(|| {
            let jar = jar.clone();
            async move { jar.snapshot().await }.boxed().shared()
        });
        Awaited {
            edit,
            wire_head: wire_head.shared(),
            jar,
            cookies_before,
        }
    }

    fn response(&mut self, paused: Paused, remembered: &mut RequestState) {
        // A request that has failed is paused too, and has no status.
        let Some(awaited) = remembered
            .awaited
            .take()
            .filter(|_| paused.response_status_code.is_some())
        else {
            return PausedRequest::new(self.browser.cdp(), &paused).pass_response();
        };
        crate::task::spawn(
            ResponseChange {
                browser: self.browser.clone(),
                state: self.state.clone(),
                paused,
                awaited,
            }
            .run(),
        );
    }

    fn pass_wire_head_on(&mut self, event: &Event) {
        if !self.wire_heads.is_empty()
            && let Ok(head) = event.params.parse::<WireHead>()
            && let Some(waiting) = self.wire_heads.remove(&head.request_id)
        {
            drop(waiting.send(head));
        }
    }

    /// A worker that is out of reach fails its own requests, so nothing is paused that would count as a hit.
    fn count_cut_off_request(&self, event: &Event) {
        if !self.state.shared_workers.is_out_of_reach(&event.session) {
            return;
        }
        let Ok(RequestWillBeSent {
            request_id, request, ..
        }) = event.params.parse()
        else {
            return;
        };
        let current = self.state.current();
        if let Some(id) = current.count_cut_off(&request.url) {
            let outcome = RuleOutcome {
                url: url_as_sent(request.url),
                rules: vec![id.to_owned()],
                ..RuleOutcome::default()
            };
            self.browser.rule_outcomes().note(&request_id, outcome);
        }
    }

    fn count_socket(&self, event: &Event) {
        let socket = event.params.parse::<SocketEvent>().ok();
        let Some((id, _)) = socket.and_then(|socket| blocked_socket(&socket.url)) else {
            return;
        };
        self.state.current().count_blocked_socket(&id);
    }
}
