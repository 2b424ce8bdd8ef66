//! Starting a job in a frame, and taking in its outcome.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use chromium::NodeId;
use futures::FutureExt;
use proto::tree::DOCUMENT;
use proto::v1::Node;
use proto::v1::dom_change::{Insert, Kind, Remove, Reset};
use tokio::time::Instant;

use super::{Answerer, Frame, LONGEST_WORK, PAGE, POLL_EVERY, POLL_REST, SCAN_EVERY, Subscription, Wake};
use crate::mirror::documents::{Op, Update, View};
use crate::mirror::report::Item;

pub(super) struct Outcome {
    owner: NodeId,
    job: u64,
    op: Op,
    took: Duration,
    result: Result<(Arc<dyn View>, Update), chromium::Error>,
    answerer: Option<Answerer>,
}

impl Frame {
    fn plan_next_poll(&mut self, done: Op, took: Duration) {
        let now = Instant::now();
        let rest = took.min(LONGEST_WORK) * POLL_REST;
        match done {
            Op::Poll { scan: true } => {
                self.next_poll = now + POLL_EVERY;
                self.next_scan = now + SCAN_EVERY.max(rest);
            }
            Op::Poll { scan: false } => self.next_poll = now + POLL_EVERY.max(rest),
            Op::Open { .. } => {
                self.next_poll = now + POLL_EVERY;
                self.next_scan = now + SCAN_EVERY;
            }
            _ => {}
        }
    }

    /// Forgets the commands whose callers have left, which would pile up in a frozen frame.
    fn drop_abandoned_commands(&mut self) {
        self.queue
            .retain(|(_, answerer)| !answerer.as_ref().is_some_and(Answerer::is_closed));
    }

    /// Empties the queue, and gives each command in it the answer for an unknown node.
    fn give_up_commands(&mut self) -> impl Iterator<Item = (Answerer, Vec<u64>)> {
        self.queue
            .drain(..)
            .filter_map(|(_, answerer)| Some((answerer?, Vec::new())))
    }
}

impl Subscription {
    pub(super) fn open_frame(&mut self, owner: NodeId, depth: i32, keep: bool) {
        let now = Instant::now();
        let frame = self.frames.entry(owner).or_insert_with(|| Frame {
            depth,
            keep,
            view: None,
            job: None,
            queue: VecDeque::new(),
            is_watched: false,
            next_poll: now,
            next_scan: now,
        });
        frame.depth = depth;
        frame.keep = keep;
        // A frame without a view is opened, whatever is asked of it.
        let node = frame.view.as_ref().map_or(NodeId(0), |view| view.document());
        self.start(owner, Op::Expand { node, depth, keep }, None);
    }

    /// Runs `op` in a frame's document. If that document is not open, it is opened instead.
    pub(super) fn start(&mut self, owner: NodeId, op: Op, answerer: Option<Answerer>) {
        let parent = self.view_around(owner);
        let Some(frame) = self.frames.get_mut(&owner) else {
            return;
        };
        if frame.job.is_some() {
            frame.drop_abandoned_commands();
            return frame.queue.push_back((op, answerer));
        }
        let view = frame.view.clone();
        let op = match view {
            Some(_) => op,
            None => Op::Open {
                depth: frame.depth,
                keep: frame.keep,
                live: self.options.live,
            },
        };
        let page = self.page.clone();
        let run = async move {
            let view = match (view, parent) {
                (Some(view), _) => view,
                (None, Some(parent)) => parent.child_view(owner).await?,
                (None, None) => page.main_view().await?,
            };
            let update = view.run(op).await?;
            Ok((view, update))
        };
        self.last_job += 1;
        let job = self.last_job;
        let started = Instant::now();
        frame.job = Some(job);
        self.awaited.push(job);
        self.jobs.push(Box::pin(run.map(move |result| Outcome {
            owner,
            job,
            op,
            took: started.elapsed(),
            result,
            answerer,
        })));
    }

    pub(super) fn apply(&mut self, outcome: Outcome) {
        let owner = outcome.owner;
        self.awaited.retain(|job| *job != outcome.job);
        let mut path = Vec::new();
        // The frame may have been closed, or have lost its document, while the job ran.
        if let Some(frame) = self.frames.get_mut(&owner)
            && frame.job == Some(outcome.job)
        {
            frame.job = None;
            frame.plan_next_poll(outcome.op, outcome.took);
            match outcome.result {
                Ok((view, update)) => {
                    path = update.path;
                    self.take_in(owner, view, update.items);
                }
                Err(error) if frame.view.is_some() => {
                    tracing::debug!(%error, "a mirror has lost a document");
                    self.lose_document(owner);
                    self.start(owner, Op::Pull, None);
                }
                // The document is looked for again at the next poll.
                Err(error) => tracing::debug!(%error, "a mirror has not found a document"),
            }
        }
        if let Some(answerer) = outcome.answerer {
            self.answers.push((answerer, path));
        }
    }

    fn take_in(&mut self, owner: NodeId, view: Arc<dyn View>, mut items: Vec<Item>) {
        let Some(frame) = self.frames.get_mut(&owner) else {
            return;
        };
        if self.options.live && !frame.is_watched {
            frame.is_watched = true;
            let view_key = view.key();
            self.wakes
                .push(view.changed().map(move |()| Wake { owner, view_key }).boxed());
        }
        frame.drop_abandoned_commands();
        let next = frame.queue.pop_front();
        let reason = if view.is_restored() {
            Reset::Restored
        } else {
            Reset::Navigated
        };
        let is_new_document = frame.view.replace(view).is_none();
        if is_new_document {
            if owner == PAGE {
                self.reset(reason);
            }
            // A document does not know the element that holds it.
            if let Some(Item::Change(Kind::Insert(insert))) = items.first_mut()
                && let Some(document) = insert.nodes.first_mut()
            {
                document.parent_id = owner.0;
            }
        }
        for item in items {
            match item {
                Item::Change(kind) => self.changes.push(kind),
                Item::OpenFrame { owner, depth, keep } => self.open_frame(owner, depth, keep),
                Item::CloseFrame(owner) => self.close_frames(|other| other == owner),
            }
        }
        if let Some((op, answerer)) = next {
            self.start(owner, op, answerer);
        }
    }

    /// The view of the document that has a frame's owner in it. The main frame has none.
    fn view_around(&self, owner: NodeId) -> Option<Arc<dyn View>> {
        if owner == PAGE {
            return None;
        }
        let parent = self.frames.values().find(|frame| frame.holds(owner));
        parent?.view.clone()
    }

    /// The main document stays on show until there is one to take its place.
    fn lose_document(&mut self, owner: NodeId) {
        let Some(frame) = self.frames.get_mut(&owner) else {
            return;
        };
        frame.job = None;
        frame.is_watched = false;
        self.answers.extend(frame.give_up_commands());
        let Some(view) = frame.view.take() else { return };
        if owner != PAGE {
            let node_ids = vec![view.document().0];
            self.changes.push(Kind::Remove(Remove { node_ids }));
        }
        self.close_frames(|inner| view.holds(inner));
    }

    /// Closes frames and all frames within them. The subscriber has dropped their nodes already.
    fn close_frames(&mut self, is_closed: impl Fn(NodeId) -> bool) {
        let mut closed: Vec<_> = self.frames.extract_if(|owner, _| is_closed(*owner)).collect();
        while let Some((_, mut frame)) = closed.pop() {
            self.awaited.retain(|job| Some(*job) != frame.job);
            self.answers.extend(frame.give_up_commands());
            closed.extend(self.frames.extract_if(|inner, _| frame.holds(*inner)));
        }
    }

    fn reset(&mut self, reason: Reset) {
        self.shows_crash = reason == Reset::Crashed;
        let is_first = self.sequence == 0 && !self.shows_crash;
        let reason = if is_first { Reset::Subscribed } else { reason };
        self.changes = vec![Kind::Reset(reason.into())];
    }

    pub(super) fn show_crash(&mut self) {
        self.lose_document(PAGE);
        self.reset(Reset::Crashed);
        let empty = Node {
            node_id: self.page.spare_id().0,
            node_type: DOCUMENT,
            node_name: "#document".into(),
            expanded: true,
            ..Node::default()
        };
        self.changes.push(Kind::Insert(Insert { nodes: vec![empty] }));
    }
}
