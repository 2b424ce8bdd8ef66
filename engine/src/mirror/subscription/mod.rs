//! One subscriber's mirror: a view of each open document, joined into one stream of batches.
//!
//! Each document is asked on its own, so a frame that hangs holds up no other. One question to one document is a
//! *job*. Nothing is pulled while the subscriber has not taken the last batch, so a slow one gets merged batches.

mod jobs;
#[cfg(test)]
mod tests;

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use chromium::NodeId;
use futures::future::BoxFuture;
use futures::stream::FuturesUnordered;
use futures::{FutureExt, StreamExt};
use proto::v1::dom_change::Kind;
use proto::v1::{DomBatch, MirrorAnswer};
use tokio::sync::{mpsc, oneshot};
use tokio::time::{Instant, sleep_until, timeout};

use self::jobs::Outcome;
use super::backlog::Backlog;
use super::documents::{Documents, Op, View};
use super::pieces;

/// A frame is named by the element that owns it. This stands in for the owner of the main frame.
const PAGE: NodeId = NodeId(0);
/// The shortest time between pulls, polls and scans for closed roots.
const PULL_EVERY: Duration = Duration::from_millis(16);
const POLL_EVERY: Duration = Duration::from_millis(250);
const SCAN_EVERY: Duration = Duration::from_millis(500);
/// On a large view they are spaced further, to this many times what they took.
const PULL_REST: u32 = 2;
const POLL_REST: u32 = 25;
/// A job that took longer than this was hanging rather than working, which is no reason to rest longer.
const LONGEST_WORK: Duration = Duration::from_millis(250);
/// How long a batch waits for other frames. A snapshot has no later batch to bring them.
const FRAME_TIMEOUT: Duration = Duration::from_secs(1);
const SNAPSHOT_TIMEOUT: Duration = Duration::from_secs(10);

type Answerer = oneshot::Sender<MirrorAnswer>;
pub(super) type Command = (Op, Answerer);

#[derive(Clone, Copy)]
pub(crate) struct Options {
    pub depth: i32,
    pub keep: bool,
    /// A mirror that is not live ends after its first batch.
    pub live: bool,
}

pub(super) struct Subscription {
    page: Arc<dyn Documents>,
    id: String,
    options: Options,
    /// The open frames, by the element that owns each.
    frames: HashMap<NodeId, Frame>,
    jobs: FuturesUnordered<BoxFuture<'static, Outcome>>,
    /// Each of these is ready when a view has changed.
    wakes: FuturesUnordered<BoxFuture<'static, Wake>>,
    last_job: u64,
    /// The jobs that the next batch waits for.
    awaited: Vec<u64>,
    /// The changes of the next batch.
    changes: Vec<Kind>,
    /// The commands that are answered once the next batch has its number, each with its path.
    answers: Vec<(Answerer, Vec<u64>)>,
    unread: Backlog,
    /// The number of the last batch.
    sequence: u64,
    shows_crash: bool,
}

struct Frame {
    depth: i32,
    keep: bool,
    /// It is absent while the frame's document is being looked for.
    view: Option<Arc<dyn View>>,
    /// The job that is under way in this frame.
    job: Option<u64>,
    /// What is to be done when that job has ended.
    queue: VecDeque<(Op, Option<Answerer>)>,
    /// Whether `wakes` has an entry for its view.
    is_watched: bool,
    next_poll: Instant,
    next_scan: Instant,
}

struct Wake {
    owner: NodeId,
    view_key: u64,
}

impl Frame {
    fn holds(&self, node: NodeId) -> bool {
        self.view.as_ref().is_some_and(|view| view.holds(node))
    }
}

impl Subscription {
    pub(super) fn new(page: Arc<dyn Documents>, id: String, options: Options) -> Self {
        Self {
            page,
            id,
            options,
            frames: HashMap::new(),
            jobs: FuturesUnordered::new(),
            wakes: FuturesUnordered::new(),
            last_job: 0,
            awaited: Vec::new(),
            changes: Vec::new(),
            answers: Vec::new(),
            unread: Backlog::default(),
            sequence: 0,
            shows_crash: false,
        }
    }

    pub(super) async fn run(mut self, mut commands: mpsc::Receiver<Command>, out: &mpsc::Sender<DomBatch>) {
        self.open_frame(PAGE, self.options.depth, self.options.keep);
        let mut next_pull = Instant::now();
        let mut has_pulled = false;
        // A command stays here while the subscriber is too far behind.
        let mut waiting: Option<Command> = None;
        loop {
            let started = Instant::now();
            if let Some((op, answerer)) = waiting.take_if(|_| !self.unread.is_full()) {
                self.command(op, answerer);
            }
            self.await_jobs().await;
            self.finish_batch();
            if std::mem::take(&mut has_pulled) {
                next_pull = Instant::now() + PULL_EVERY.max(started.elapsed().min(LONGEST_WORK) * PULL_REST);
            }
            let is_read = self.unread.is_empty();
            let goes_on = self.options.live || self.sequence == 0;
            if is_read && !goes_on {
                return;
            }
            let next_poll = self.idle_frames().map(|(_, frame)| frame.next_poll).min();
            let woken = async {
                sleep_until(next_pull).await;
                self.wakes.next().await
            };
            tokio::select! {
                Ok(permit) = out.reserve(), if !is_read => {
                    if let Some(message) = self.unread.pop() {
                        permit.send(message);
                    }
                }
                Some(command) = commands.recv(), if waiting.is_none() => waiting = Some(command),
                Some(outcome) = self.jobs.next(), if goes_on => self.apply(outcome),
                Some(wake) = woken, if is_read => {
                    self.pull(wake);
                    has_pulled = true;
                }
                () = sleep_until(next_poll.unwrap_or(started)), if is_read && next_poll.is_some() => self.poll(),
                () = self.page.crashed(), if goes_on && !self.shows_crash => self.show_crash(),
            }
        }
    }

    /// Waits for the jobs that have just been started. One that hangs goes into a later batch.
    async fn await_jobs(&mut self) {
        let limit = if self.options.live {
            FRAME_TIMEOUT
        } else {
            SNAPSHOT_TIMEOUT
        };
        while !self.awaited.is_empty() {
            let outcome = tokio::select! {
                outcome = timeout(limit, self.jobs.next()) => outcome.ok().flatten(),
                () = self.page.crashed() => None,
            };
            match outcome {
                Some(outcome) => self.apply(outcome),
                None => self.awaited.clear(),
            }
        }
    }

    fn finish_batch(&mut self) {
        if !self.changes.is_empty() {
            self.sequence += 1;
            let mut messages = pieces::cut(self.sequence, std::mem::take(&mut self.changes));
            for (owner, frame) in &self.frames {
                if frame.view.is_none() && *owner != PAGE {
                    messages[0].unanswered_frames.push(owner.0);
                }
            }
            if self.sequence == 1 && self.options.live {
                messages[0].mirror_id.clone_from(&self.id);
            }
            self.unread.extend(messages);
        }
        let sequence = self.sequence;
        for (answerer, path) in self.answers.drain(..) {
            drop(answerer.send(MirrorAnswer { sequence, path }));
        }
    }

    fn command(&mut self, op: Op, answerer: Answerer) {
        if answerer.is_closed() {
            return;
        }
        let holds_node = |frame: &Frame| op.node().is_some_and(|node| frame.holds(node));
        let Some((&owner, _)) = self.frames.iter().find(|(_, frame)| holds_node(frame)) else {
            return self.answers.push((answerer, Vec::new()));
        };
        // Expanding the main document by nothing brings all frames up to date.
        if owner == PAGE && matches!(op, Op::Expand { depth: 0, .. }) {
            let idle: Vec<_> = self.idle_frames().map(|(owner, _)| *owner).collect();
            for other in idle {
                self.start(other, Op::Poll { scan: true }, None);
            }
        }
        self.start(owner, op, Some(answerer));
    }

    /// Pulls the changes of the view that has woken, and of all others that have by now.
    fn pull(&mut self, first: Wake) {
        let mut wakes = vec![first];
        while let Some(Some(wake)) = self.wakes.next().now_or_never() {
            wakes.push(wake);
        }
        for Wake { owner, view_key } in wakes {
            let Some(frame) = self.frames.get_mut(&owner) else {
                continue;
            };
            if frame.view.as_ref().is_none_or(|view| view.key() != view_key) {
                continue;
            }
            let was_watched = std::mem::take(&mut frame.is_watched);
            // A job that is under way watches again when it ends, and is then woken at once.
            if was_watched && frame.job.is_none() {
                self.start(owner, Op::Pull, None);
            }
        }
    }

    fn poll(&mut self) {
        let now = Instant::now();
        // The frames that are nearly due come along, so that many frames make one batch.
        let due: Vec<_> = self
            .idle_frames()
            .filter(|(_, frame)| frame.next_poll <= now + POLL_EVERY / 2)
            .map(|(owner, frame)| (*owner, frame.next_scan <= now))
            .collect();
        for (owner, scan) in due {
            self.start(owner, Op::Poll { scan }, None);
        }
    }

    fn idle_frames(&self) -> impl Iterator<Item = (&NodeId, &Frame)> {
        self.frames.iter().filter(|(_, frame)| frame.job.is_none())
    }
}
