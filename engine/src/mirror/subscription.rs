//! One subscriber's mirror: a view of each open document, joined into one stream of batches.
//!
//! Each document is asked on its own, so a frame that hangs holds up no other. Nothing is pulled
//! while the subscriber has not taken the last batch, so a slow one gets merged batches.

use std::collections::{HashMap, VecDeque};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use chromium::{Agent, NodeId, Tab};
use futures::future::BoxFuture;
use futures::stream::FuturesUnordered;
use futures::{FutureExt, StreamExt};
use proto::tree::DOCUMENT;
use proto::v1::dom_change::{self as change, Kind, Reset};
use proto::v1::{DomBatch, MirrorAnswer, Node};
use tokio::sync::{mpsc, oneshot};
use tokio::time::{Instant, sleep_until, timeout_at};
use util::sync::Lock;

use super::pieces;
use super::report::Item;
use super::view::{Op, Update, View};
use crate::Error;

/// The main document's owner.
const PAGE: NodeId = NodeId(0);
/// The shortest time between pulls, polls and scans for closed roots.
const PULL_EVERY: Duration = Duration::from_millis(16);
const POLL_EVERY: Duration = Duration::from_millis(250);
const SCAN_EVERY: Duration = Duration::from_millis(500);
/// On a large view they are spaced further, to this many times what they took.
const PULL_REST: u32 = 2;
const POLL_REST: u32 = 25;
/// How long a batch waits for other frames. A snapshot has no later batch to bring them.
const FRAME_PATIENCE: Duration = Duration::from_secs(1);
const SNAPSHOT_PATIENCE: Duration = Duration::from_secs(10);
/// Commands wait while this many messages are unread.
const UNREAD_MESSAGES: usize = 1024;

type Answerer = oneshot::Sender<MirrorAnswer>;

#[derive(Clone, Copy)]
pub struct Options {
    pub depth: i32,
    pub keep: bool,
    /// Otherwise it ends after its first batch.
    pub live: bool,
}

/// The running mirrors of one page, by their ids.
#[derive(Clone, Default)]
pub struct Mirrors(Arc<Mutex<HashMap<String, Commands>>>);

type Commands = mpsc::Sender<(Op, Answerer)>;

impl Mirrors {
    pub fn start(&self, tab: Tab, options: Options) -> mpsc::Receiver<DomBatch> {
        let (out, batches) = mpsc::channel(1);
        let (commands, queue) = mpsc::channel(16);
        let id = format!("{:016x}", rand::random::<u64>());
        self.0.locked().insert(id.clone(), commands);
        let mirror = Mirror {
            tab: tab.clone(),
            id: id.clone(),
            options,
            state: State::default(),
        };
        let mirrors = self.clone();
        tokio::spawn(async move {
            tokio::select! {
                () = mirror.run(queue, &out) => {}
                () = out.closed() => {}
                () = tab.closed() => {}
            }
            mirrors.0.locked().remove(&id);
        });
        batches
    }

    pub fn has(&self, mirror_id: &str) -> bool {
        self.0.locked().contains_key(mirror_id)
    }

    pub async fn command(&self, mirror_id: &str, op: Op) -> Result<MirrorAnswer, Error> {
        let (answerer, answer) = oneshot::channel();
        drop(self.get(mirror_id)?.send((op, answerer)).await);
        answer.await.map_err(|_| Error::NoMirror(mirror_id.to_owned()))
    }

    fn get(&self, mirror_id: &str) -> Result<Commands, Error> {
        self.0
            .locked()
            .get(mirror_id)
            .cloned()
            .ok_or_else(|| Error::NoMirror(mirror_id.to_owned()))
    }
}

struct Mirror {
    tab: Tab,
    id: String,
    options: Options,
    state: State,
}

#[derive(Default)]
struct State {
    /// By the element that owns each.
    frames: HashMap<NodeId, Frame>,
    work: FuturesUnordered<BoxFuture<'static, Outcome>>,
    /// Each gives the frame and the view that has changed.
    wakes: FuturesUnordered<BoxFuture<'static, (NodeId, u64)>>,
    last_job: u64,
    /// The jobs that the next batch waits for.
    awaited: Vec<u64>,
    changes: Vec<Kind>,
    answers: Vec<(Answerer, Vec<u64>)>,
    unread: VecDeque<DomBatch>,
    sequence: u64,
    shows_crash: bool,
}

struct Frame {
    depth: i32,
    keep: bool,
    /// Absent while its document is being looked for.
    view: Option<Arc<View>>,
    /// The job that is under way in it, and those that wait for that.
    job: Option<u64>,
    queue: VecDeque<(Op, Option<Answerer>)>,
    is_watched: bool,
    next_poll: Instant,
    next_scan: Instant,
}

struct Outcome {
    owner: NodeId,
    job: u64,
    op: Op,
    took: Duration,
    result: Result<(Arc<View>, Update), chromium::Error>,
    answerer: Option<Answerer>,
}

impl Mirror {
    async fn run(mut self, mut commands: mpsc::Receiver<(Op, Answerer)>, out: &mpsc::Sender<DomBatch>) {
        self.open_frame(PAGE, self.options.depth, self.options.keep);
        let (mut next_pull, mut has_pulled) = (Instant::now(), false);
        loop {
            let started = Instant::now();
            self.finish_batch().await;
            if std::mem::take(&mut has_pulled) {
                next_pull = Instant::now() + PULL_EVERY.max(started.elapsed().min(FRAME_PATIENCE / 4) * PULL_REST);
            }
            let state = &mut self.state;
            let (is_read, goes_on) = (state.unread.is_empty(), self.options.live || state.sequence == 0);
            if is_read && !goes_on {
                return;
            }
            let next_poll = state
                .frames
                .values()
                .filter(|frame| frame.job.is_none())
                .map(|frame| frame.next_poll)
                .min();
            let woken = async {
                sleep_until(next_pull).await;
                state.wakes.next().await
            };
            let shows_crash = state.shows_crash;
            tokio::select! {
                Ok(permit) = out.reserve(), if !is_read => state.unread.pop_front().into_iter().zip([permit]).for_each(|(batch, permit)| permit.send(batch)),
                Some((op, answerer)) = commands.recv(), if state.unread.len() < UNREAD_MESSAGES => self.command(op, answerer),
                Some(outcome) = state.work.next(), if goes_on => self.apply(outcome),
                Some(first) = woken, if is_read => {
                    self.pull(first);
                    has_pulled = true; }
                () = sleep_until(next_poll.unwrap_or(started)), if is_read && next_poll.is_some() => self.poll(),
                () = self.tab.crashed(), if goes_on && !shows_crash => self.show_crash(),
            }
        }
    }

    /// Waits for the jobs that have just been started, and turns their changes into a batch.
    async fn finish_batch(&mut self) {
        let patience = if self.options.live {
            FRAME_PATIENCE
        } else {
            SNAPSHOT_PATIENCE
        };
        while !self.state.awaited.is_empty() {
            match timeout_at(Instant::now() + patience, self.state.work.next()).await {
                Ok(Some(outcome)) => self.apply(outcome),
                _ => self.state.awaited.clear(),
            }
        }
        let state = &mut self.state;
        if !state.changes.is_empty() {
            state.sequence += 1;
            let mut messages = pieces::cut(state.sequence, std::mem::take(&mut state.changes));
            let unanswered = state
                .frames
                .iter()
                .filter(|(owner, frame)| frame.view.is_none() && **owner != PAGE);
            messages[0].unanswered_frames = unanswered.map(|(owner, _)| owner.0).collect();
            if state.sequence == 1 && self.options.live {
                messages[0].mirror_id.clone_from(&self.id);
            }
            state.unread.extend(messages);
        }
        for (answerer, path) in state.answers.drain(..) {
            drop(answerer.send(MirrorAnswer {
                sequence: state.sequence,
                path,
            }));
        }
    }

    fn command(&mut self, op: Op, answerer: Answerer) {
        let document = op.node().map(NodeId::document);
        let owner = self
            .state
            .frames
            .iter()
            .find(|(_, frame)| frame.view.as_ref().map(|view| view.agent.number) == document);
        match owner.map(|(owner, _)| *owner) {
            Some(owner) => {
                // Bringing the whole mirror up to date is asked for by expanding its top by nothing.
                if owner == PAGE && matches!(op, Op::Expand { depth: 0, .. }) {
                    let others: Vec<_> = self
                        .state
                        .frames
                        .iter()
                        .filter(|(_, frame)| frame.job.is_none())
                        .map(|(owner, _)| *owner)
                        .collect();
                    others
                        .into_iter()
                        .for_each(|other| self.start(other, Op::Poll { scan: true }, None));
                }
                self.start(owner, op, Some(answerer));
            }
            None => self.state.answers.push((answerer, Vec::new())),
        }
    }

    fn pull(&mut self, first: (NodeId, u64)) {
        let others = std::iter::from_fn(|| self.state.wakes.next().now_or_never().flatten());
        for (owner, key) in std::iter::once(first).chain(others).collect::<Vec<_>>() {
            let frame = self
                .state
                .frames
                .get_mut(&owner)
                .filter(|frame| frame.view.as_ref().is_some_and(|view| view.key == key));
            // A job that is under way watches again when it ends, and is then woken at once.
            if frame.is_some_and(|frame| std::mem::take(&mut frame.is_watched) && frame.job.is_none()) {
                self.start(owner, Op::Pull, None);
            }
        }
    }

    fn poll(&mut self) {
        let now = Instant::now();
        // Those that are nearly due come along, so that many frames make one batch.
        let due = self
            .state
            .frames
            .iter()
            .filter(|(_, frame)| frame.job.is_none() && frame.next_poll <= now + POLL_EVERY / 2);
        for (owner, scan) in due
            .map(|(owner, frame)| (*owner, frame.next_scan <= now))
            .collect::<Vec<_>>()
        {
            self.start(owner, Op::Poll { scan }, None);
        }
    }

    fn open_frame(&mut self, owner: NodeId, depth: i32, keep: bool) {
        let now = Instant::now();
        let closed = || Frame {
            depth,
            keep,
            view: None,
            job: None,
            queue: VecDeque::new(),
            is_watched: false,
            next_poll: now,
            next_scan: now,
        };
        let frame = self.state.frames.entry(owner).or_insert_with(closed);
        (frame.depth, frame.keep) = (depth, keep);
        self.start(
            owner,
            Op::Expand {
                node: NodeId::new(0, NodeId::DOCUMENT),
                depth,
                keep,
            },
            None,
        );
    }

    /// Runs `op` in a frame's document; if that is not open, opens it instead.
    fn start(&mut self, owner: NodeId, op: Op, answerer: Option<Answerer>) {
        let parent = self.parent_of(owner);
        let state = &mut self.state;
        let Some(frame) = state.frames.get_mut(&owner) else {
            return;
        };
        if frame.job.is_some() {
            return frame.queue.push_back((op, answerer));
        }
        state.last_job += 1;
        let job = state.last_job;
        let view = frame.view.clone();
        let tab = self.tab.clone();
        let op = if view.is_some() {
            op
        } else {
            Op::Open {
                depth: frame.depth,
                keep: frame.keep,
                live: self.options.live,
            }
        };
        let run = async move {
            let view = match (view, parent) {
                (Some(view), _) => view,
                (None, Some(parent)) => Arc::new(View::new(tab.child_agent(&parent, owner.local()).await?)),
                (None, None) => Arc::new(View::new(tab.main_agent().await?)),
            };
            let update = view.run(op).await?;
            Ok((view, update))
        };
        let started = Instant::now();
        frame.job = Some(job);
        state.awaited.push(job);
        state.work.push(
            run.map(move |result| Outcome {
                owner,
                job,
                op,
                took: started.elapsed(),
                result,
                answerer,
            })
            .boxed(),
        );
    }

    fn apply(
        &mut self,
        Outcome {
            owner,
            job,
            op,
            took,
            result,
            answerer,
        }: Outcome,
    ) {
        let state = &mut self.state;
        state.awaited.retain(|awaited| *awaited != job);
        let mut frame = state.frames.get_mut(&owner).filter(|frame| frame.job == Some(job));
        let result = result.inspect_err(|error| tracing::debug!(%error, "a mirror has lost a document"));
        let (view, mut update) =
            result.map_or_else(|_| (None, Update::default()), |(view, update)| (Some(view), update));
        state.answers.extend(answerer.map(|answerer| {
            (
                answerer,
                frame
                    .as_ref()
                    .map(|_| std::mem::take(&mut update.path))
                    .unwrap_or_default(),
            )
        }));
        let Some(frame) = frame.take() else { return };
        frame.job = None;
        // Time spent hanging is no reason to rest.
        let rest = |least: Duration| Instant::now() + least.max(took.min(FRAME_PATIENCE / 4) * POLL_REST);
        match op {
            Op::Poll { scan: true } => {
                (frame.next_poll, frame.next_scan) = (Instant::now() + POLL_EVERY, rest(SCAN_EVERY))
            }
            Op::Poll { scan: false } => frame.next_poll = rest(POLL_EVERY),
            Op::Open { .. } => {
                (frame.next_poll, frame.next_scan) = (Instant::now() + POLL_EVERY, Instant::now() + SCAN_EVERY)
            }
            _ => {}
        }
        let Some(view) = view else {
            // A document that cannot be found is looked for again at the next poll.
            if frame.view.is_some() {
                self.lose_document(owner);
                self.start(owner, Op::Pull, None);
            }
            return;
        };
        if self.options.live && !std::mem::replace(&mut frame.is_watched, true) {
            let key = view.key;
            state.wakes.push(view.changed().map(move |()| (owner, key)).boxed());
        }
        let (restored, next) = (view.agent.restored, frame.queue.pop_front());
        if frame.view.replace(view).is_none() {
            if owner == PAGE {
                self.reset(if restored { Reset::Restored } else { Reset::Navigated });
            }
            if let Some(Item::Change(Kind::Insert(insert))) = update.items.first_mut() {
                insert
                    .nodes
                    .iter_mut()
                    .take(1)
                    .for_each(|document| document.parent_id = owner.0);
            }
        }
        for item in update.items {
            match item {
                Item::Change(kind) => self.state.changes.push(kind),
                Item::OpenFrame { owner, depth, keep } => self.open_frame(owner, depth, keep),
                Item::CloseFrame(owner) => self.close_frames(|other| other == owner),
            }
        }
        next.into_iter()
            .for_each(|(op, answerer)| self.start(owner, op, answerer));
    }

    fn parent_of(&self, owner: NodeId) -> Option<Arc<Agent>> {
        let mut agents = self
            .state
            .frames
            .values()
            .filter_map(|frame| Some(&frame.view.as_ref()?.agent));
        agents
            .find(|agent| owner != PAGE && agent.number == owner.document())
            .cloned()
    }

    /// The main document stays on show until there is one to take its place.
    fn lose_document(&mut self, owner: NodeId) {
        let Some(frame) = self.state.frames.get_mut(&owner) else {
            return;
        };
        (frame.job, frame.is_watched) = (None, false);
        self.state.answers.extend(
            frame
                .queue
                .drain(..)
                .filter_map(|(_, answerer)| Some((answerer?, Vec::new()))),
        );
        let Some(view) = frame.view.take() else { return };
        if owner != PAGE {
            self.state.changes.push(Kind::Remove(change::Remove {
                node_ids: vec![view.agent.id(NodeId::DOCUMENT).0],
            }));
        }
        self.close_frames(|inner| inner != PAGE && inner.document() == view.agent.number);
    }

    /// For frames whose nodes the subscriber has dropped already.
    fn close_frames(&mut self, is_closed: impl Fn(NodeId) -> bool) {
        let mut closed: Vec<_> = self.state.frames.extract_if(|owner, _| is_closed(*owner)).collect();
        while let Some((_, frame)) = closed.pop() {
            self.state.awaited.retain(|job| Some(*job) != frame.job);
            self.state.answers.extend(
                frame
                    .queue
                    .into_iter()
                    .filter_map(|(_, answerer)| Some((answerer?, Vec::new()))),
            );
            let number = frame.view.map(|view| view.agent.number);
            closed.extend(
                self.state
                    .frames
                    .extract_if(|inner, _| *inner != PAGE && Some(inner.document()) == number),
            );
        }
    }

    fn reset(&mut self, reason: Reset) {
        let state = &mut self.state;
        state.shows_crash = reason == Reset::Crashed;
        let reason = if state.sequence == 0 && !state.shows_crash {
            Reset::Subscribed
        } else {
            reason
        };
        state.changes = vec![Kind::Reset(reason.into())];
    }

    fn show_crash(&mut self) {
        self.lose_document(PAGE);
        self.reset(Reset::Crashed);
        let node_id = NodeId::new(self.tab.spare_document_number(), NodeId::DOCUMENT).0;
        let empty = Node {
            node_id,
            node_type: DOCUMENT,
            node_name: "#document".into(),
            expanded: true,
            ..Node::default()
        };
        self.state
            .changes
            .push(Kind::Insert(change::Insert { nodes: vec![empty] }));
    }
}
