//! Connects the assembler to the browser on one side and the store on the other.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use serde_json::{Value, json};
use storage::{Progress, Writer};
use wire::Relay;

use super::assembler::{Assembler, Input, OpenRequest, Output, Scope};
use super::barrier::Barrier;
use super::decode::{DecodedEvent, Decoder};
use super::downloads::Downloads;
use super::gaps::Gap;
use super::netlog::{self, Line, Mode};
use super::policy_writer::PolicyWriter;
use super::queries::Queries;
use super::refusals::Refusals;
use super::{Taps, forms};
use crate::cdp::{self, CallId, Cdp, Event, Payload, SessionId, Target, TargetKind, Targets};

/// What each renderer keeps: the start of a body until its stream is on, and what the network never saw
/// (third_party/blink/renderer/core/inspector/network_resources_data.cc).
const RENDERER_BUFFER: i64 = 64 << 20;
/// A request body up to this size comes with the request, so it cannot be lost with its page.
const INLINE_POST_DATA: i64 = 8 << 20;
/// A renderer tells of a request a little after it has made it.
const STOP_LEAD: Duration = Duration::from_millis(100);
/// With this many requests in flight, throughput matters more than the delay of each answer.
const LOADED: usize = 6;

pub(crate) struct Recorder {
    cdp: Cdp,
    targets: Targets,
    taps: Taps,
    /// It is told which requests are in flight.
    relay: Option<Arc<Relay>>,
    downloads: Downloads,
    policy_writer: PolicyWriter,
    assembler: Assembler,
    decoder: Decoder,
    netlog: netlog::Parser,
    queries: Queries,
    barrier: Barrier,
    refusals: Refusals,
    /// Everything that the browser knew at this moment has been heard.
    settled: Instant,
    /// Whether a fault of the NetLog has been logged. Later ones would tell nothing new.
    distrusts_netlog: bool,
    /// When a stop was asked for, until everything before it has been heard.
    stopping: Option<Instant>,
    stopped: bool,
}

impl Recorder {
    /// `download_folder` is where a launched browser saves the downloads that nobody else wants.
    pub(crate) fn new(
        cdp: Cdp,
        targets: Targets,
        policy_writer: PolicyWriter,
        taps: Taps,
        relay: Option<Arc<Relay>>,
        download_folder: Option<PathBuf>,
    ) -> Self {
        let now = Instant::now();
        let setup = cdp.clone();
        let queries = Queries::new(cdp.clone(), targets.clone());
        let form_script = queries.forms.script();
        targets.on_each("capture", move |target| enable(&setup, target, &form_script));
        Self {
            queries,
            cdp,
            targets,
            taps,
            relay,
            downloads: Downloads::new(download_folder),
            policy_writer,
            assembler: Assembler::new(taps.netlog, now),
            decoder: Decoder::default(),
            netlog: netlog::Parser::default(),
            barrier: Barrier::new(taps, now),
            refusals: Refusals::default(),
            settled: now,
            distrusts_netlog: false,
            stopping: None,
            stopped: false,
        }
    }

    pub(crate) fn event(&mut self, event: &Event, now: Instant) {
        let target = self.targets.get(&event.session);
        let mut all_decoded = Vec::new();
        if let Err(error) = self
            .decoder
            .decode(event, target.as_deref(), &self.assembler, &mut all_decoded)
        {
            self.policy_writer
                .loss(format!("{} was skipped: {error}", event.method));
        }
        self.take(all_decoded, &event.session, target.as_deref(), now);
    }

    fn take(&mut self, all_decoded: Vec<DecodedEvent>, session: &SessionId, target: Option<&Target>, now: Instant) {
        for decoded in all_decoded {
            match decoded {
                DecodedEvent::Input(Input::DownloadEnded(mut download)) => {
                    download.file_path.take_if(|_| !self.taps.launched);
                    if let Some(path) = &download.file_path {
                        self.downloads.ended(path);
                    }
                    self.assembler.input(Input::DownloadEnded(download), now);
                }
                DecodedEvent::Input(mut input) => {
                    if let Input::RequestExtra(info, _) = &input {
                        self.queries.forms.sent(info);
                    }
                    self.policy_writer.rule_outcomes.annotate(&mut input);
                    if let Some(relay) = &self.relay
                        && let Input::Request(event, _) = &input
                    {
                        relay.in_flight().request_started(&event.request_id, &event.request.url);
                    }
                    self.assembler.input(input, now);
                }
                DecodedEvent::FormReport(request) => {
                    self.queries.forms.hear(&request, now);
                    self.assembler.ignore(request.request_id);
                }
                DecodedEvent::Phantom(request_id) => self.assembler.ignore(request_id),
                DecodedEvent::Message(message) => self.policy_writer.message(message),
                DecodedEvent::Visit(visit) => self.policy_writer.visit(visit),
                DecodedEvent::Navigated { frame_id, loader_id } => {
                    forms::exempt_from_csp(&self.cdp, session, &frame_id);
                    let whole = target
                        .filter(|target| target.id == frame_id)
                        .map(|target| &target.session);
                    let scope = Scope::Document {
                        frame_id: &frame_id,
                        new_loader_id: &loader_id,
                        whole,
                    };
                    self.assembler.gone(scope, "the page was left first", now);
                }
                DecodedEvent::FrameRemoved(frame_id) => {
                    self.assembler
                        .gone(Scope::Frame(&frame_id), "the frame was removed first", now)
                }
                DecodedEvent::StartedUnseen if self.taps.netlog != Mode::Off => {}
                DecodedEvent::StartedUnseen => self.policy_writer.gap(&Gap::EarlyPage),
                // A worker that merely stops is also said to have crashed
                // (content/browser/devtools/service_worker_devtools_agent_host.cc).
                DecodedEvent::Crashed if target.is_some_and(|target| target.has_documents()) => {
                    self.assembler.gone(Scope::Target(session), "the renderer crashed", now);
                    self.policy_writer
                        .loss("a renderer crashed, and may not have reported its last requests".into());
                }
                DecodedEvent::Crashed => self
                    .assembler
                    .gone(Scope::Target(session), "the worker stopped first", now),
            }
            self.act(now);
        }
    }

    pub(crate) fn reply(&mut self, call: CallId, reply: Result<Payload, cdp::Error>, now: Instant) {
        self.barrier.replied(call, now);
        match (self.cdp.take_command(call), &reply) {
            (Some(command), Err(cdp::Error::Refused(words))) if !self.queries.awaits(call) => {
                self.refusals.note(command, words.clone(), now);
            }
            (Some(command), Ok(tree)) if command.method == "Page.getFrameTree" => {
                if let Some(page) = self.targets.get(&command.session) {
                    let all_decoded = self
                        .decoder
                        .first_frame_tree(&page, tree)
                        .unwrap_or_else(|_| vec![DecodedEvent::StartedUnseen]);
                    self.take(all_decoded, &command.session, Some(&page), now);
                }
            }
            _ => {}
        }
        if let Some(answer) = self.queries.replied(call, reply, &mut self.policy_writer) {
            self.assembler.input(answer, now);
            self.act(now);
        }
    }

    pub(crate) fn target_ended(&mut self, target: &Target, now: Instant) {
        self.decoder.target_ended(target);
        let scope = if target.kind == TargetKind::Tab {
            Scope::Page(&target.id)
        } else {
            Scope::Target(&target.session)
        };
        self.assembler
            .gone(scope, "its page, frame or worker went away first", now);
        for answer in self.queries.target_ended(target, &mut self.policy_writer) {
            self.assembler.input(answer, now);
        }
        self.act(now);
    }

    pub(crate) fn netlog(&mut self, bytes: &[u8], now: Instant) {
        let mut events = Vec::new();
        let mut restarted = false;
        let mut is_unreadable = false;
        self.netlog.feed(bytes, |line| match line {
            Line::Request(event) => events.push(event),
            Line::Marker(number) => self.barrier.marker(number),
            Line::Unreadable => is_unreadable = true,
            Line::Restarted => {
                self.assembler.wire(events.drain(..), now);
                self.assembler.wire_lost("the browser's network service crashed", now);
                restarted = true;
            }
        });
        if !events.is_empty() {
            self.barrier.netlog_heard(now);
        }
        if is_unreadable {
            self.distrust_netlog(&Gap::UnreadableNetLog);
        }
        if restarted {
            self.network_crashed(
                "the browser's network service crashed, and may not have logged its last requests",
                now,
            );
        }
        self.assembler.wire(events, now);
        self.act(now);
    }

    /// Acts on the time, and writes to the store what has been recorded since the last call.
    pub(crate) fn commit(&mut self, now: Instant) -> storage::Result<Progress> {
        // The assembler's timeouts run on settled time, which stands still while it waits for our own disk.
        if !self.is_storing()
            && let Some(settled) = self.barrier.poll(&self.cdp, self.wanted_barrier(), now)
        {
            self.settled = settled;
            if self.barrier.netlog_is_silent() {
                self.distrust_netlog(&Gap::SilentNetLog);
            }
            for gap in self.refusals.settle(settled, &self.targets) {
                self.policy_writer.gap(&gap);
            }
            if self.stopping.take_if(|asked| *asked <= settled).is_some() {
                self.stopped = true;
                self.assembler.stop(now);
            }
            if self.queries.network_is_silent(settled) {
                self.network_crashed(
                    "the browser's network service stopped answering, so it has probably crashed",
                    now,
                );
            }
            self.assembler.settle(settled, now);
            self.act(now);
        }
        for answer in self.queries.form_answers(self.settled, &mut self.policy_writer) {
            self.assembler.input(answer, now);
            self.act(now);
        }
        if let Some(relay) = &self.relay {
            relay
                .in_flight()
                .keep_requests(|id| self.assembler.exchange_id(id).is_some());
        }
        self.downloads.delete_unless(|path| self.assembler.needs_file(path));
        self.policy_writer.spool.retain(|key| self.assembler.holds(key));
        self.policy_writer.writer.commit()
    }

    /// No downloaded file is deleted while the result lives.
    pub(crate) fn keep_downloads(&self) -> Arc<()> {
        self.downloads.keeper.clone()
    }

    /// When `commit` should be called even if nothing arrives.
    pub(crate) fn deadline(&self) -> Option<Instant> {
        self.barrier
            .deadline(self.wanted_barrier())
            .filter(|_| !self.is_storing())
    }

    /// Whether a large body is being written on another thread.
    pub(crate) fn is_storing(&self) -> bool {
        self.queries.large_bodies.is_busy()
    }

    /// Waits until such a body has been written, and records it. Returns `None` at once if there is none.
    /// Safe to cancel.
    pub(crate) async fn stored(&mut self) -> Option<()> {
        let answer = self.queries.next_stored(&mut self.policy_writer).await?;
        let now = Instant::now();
        self.assembler.input(answer, now);
        self.act(now);
        Some(())
    }

    /// `is_wanted` is asked about the id of each request's page.
    pub(crate) fn open_requests(&self, is_wanted: impl Fn(&str) -> bool) -> Vec<OpenRequest> {
        self.assembler.open_requests(is_wanted)
    }

    pub(crate) fn is_loaded(&self) -> bool {
        self.assembler.in_flight() >= LOADED
    }

    /// Starts finishing what is in flight.
    pub(crate) fn stop(&mut self, now: Instant) {
        if !self.stopped {
            self.stopping.get_or_insert(now + STOP_LEAD);
        }
    }

    pub(crate) fn is_drained(&self) -> bool {
        self.stopped && self.assembler.in_flight() == 0 && !self.barrier.doubts_netlog()
    }

    pub(crate) fn policy_writer(&mut self) -> &mut PolicyWriter {
        &mut self.policy_writer
    }

    /// Completes what is still in flight with `reason` as its error.
    pub(crate) async fn finish(&mut self, reason: &'static str) {
        while self.stored().await.is_some() {}
        let now = Instant::now();
        self.assembler.finish(reason, now);
        self.act(now);
        self.policy_writer.add_unshown_misses(|| self.assembler.next_id());
    }

    pub(crate) fn into_writer(self) -> Writer {
        self.policy_writer.writer
    }

    fn network_crashed(&mut self, loss: &str, now: Instant) {
        self.policy_writer.loss(loss.into());
        self.barrier.cancel();
        self.queries
            .network_crashed()
            .into_iter()
            .for_each(|answer| self.assembler.input(answer, now));
    }

    fn distrust_netlog(&mut self, gap: &Gap) {
        if !self.distrusts_netlog {
            self.distrusts_netlog = true;
            self.policy_writer.gap(gap);
        }
    }

    fn wanted_barrier(&self) -> Option<Instant> {
        let forms = self.queries.forms.deadline(self.settled);
        [
            self.stopping,
            self.assembler.deadline(),
            self.refusals.deadline(),
            forms,
        ]
        .into_iter()
        .flatten()
        .min()
    }

    fn act(&mut self, now: Instant) {
        loop {
            let outputs = self.assembler.take_outputs();
            if outputs.is_empty() {
                return;
            }
            for output in outputs {
                match output {
                    Output::Pending(exchange) => self.policy_writer.pending(exchange),
                    Output::Completed(finished) => self.policy_writer.completed(finished, false),
                    Output::Amended(finished) => self.policy_writer.completed(finished, true),
                    Output::Gap(gap) => self.policy_writer.gap(&gap),
                    Output::Query(query) => {
                        if let Some(answer) = self.queries.ask(query, &mut self.policy_writer) {
                            self.assembler.input(answer, now);
                        }
                    }
                    Output::Grow { exchange_id, bytes } => self.policy_writer.grow(exchange_id, &bytes),
                    Output::Logged { key, side, bytes } => self.policy_writer.logged(key, side, &bytes),
                }
            }
        }
    }
}

/// Turns on what capture needs in a new target.
fn enable(cdp: &Cdp, target: &Target, form_script: &Value) {
    let session = &target.session;
    let buffers = json!({
        "maxTotalBufferSize": RENDERER_BUFFER,
        "maxResourceBufferSize": RENDERER_BUFFER,
        "maxPostDataSize": INLINE_POST_DATA,
    });
    cdp.send(session, "Network.enable", buffers);
    if target.has_documents() {
        cdp.send(session, "Page.enable", json!({ "enableFileChooserOpenedEvent": true }));
        cdp.send(session, "Page.addScriptToEvaluateOnNewDocument", form_script.clone());
        forms::exempt_from_csp(cdp, session, &target.id);
    }
    if target.is_new_page {
        cdp.send(session, "Page.getFrameTree", json!({}));
    }
}
