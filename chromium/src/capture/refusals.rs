//! Reports the commands that the browser refused while nobody awaited their replies.
//!
//! A target that closes or crashes refuses whatever it has not answered yet, just before the
//! browser says that it has gone. So a refusal is judged only after the next barrier.

use std::time::Instant;

use super::gaps::Gap;
use crate::cdp::{Command, SessionId, Targets};

/// Without these, traffic or visits go unseen.
const NEEDED_FOR_CAPTURE: [&str; 3] = ["Network.enable", "Page.enable", "Target.setAutoAttach"];
/// These act on something that may have gone already, such as an object or a frame, and then nothing is amiss.
const MAY_COME_TOO_LATE: [&str; 8] = [
    "IO.close",
    "Page.createIsolatedWorld",
    "Page.handleJavaScriptDialog",
    "Page.screencastFrameAck",
    "Runtime.callFunctionOn",
    "Runtime.releaseObject",
    "Runtime.releaseObjectGroup",
    "Target.detachFromTarget",
];

#[derive(Default)]
pub(super) struct Refusals {
    waiting: Vec<Refusal>,
}

struct Refusal {
    command: Command,
    words: String,
    seen: Instant,
}

impl Refusals {
    pub(super) fn note(&mut self, command: Command, words: String, now: Instant) {
        if MAY_COME_TOO_LATE.contains(&command.method.as_str()) {
            tracing::debug!(command.method, words, "the browser refused a command");
        } else {
            self.waiting.push(Refusal {
                command,
                words,
                seen: now,
            });
        }
    }

    /// The moment after which `settle` should be called.
    pub(super) fn deadline(&self) -> Option<Instant> {
        self.waiting.first().map(|refusal| refusal.seen)
    }

    /// Logs the refusals from before `settled`, and returns those that leave a gap in the recording.
    pub(super) fn settle(&mut self, settled: Instant, targets: &Targets) -> Vec<Gap> {
        let mut gaps = Vec::new();
        for Refusal { command, words, .. } in self.waiting.extract_if(.., |refusal| refusal.seen <= settled) {
            if !is_running(&command.session, targets) {
                tracing::debug!(command.method, words, "a target that has gone refused a command");
            } else if NEEDED_FOR_CAPTURE.contains(&command.method.as_str()) {
                gaps.push(Gap::Refused {
                    method: command.method,
                    words,
                });
            } else {
                tracing::warn!(command.method, words, "the browser refused a command");
            }
        }
        gaps
    }
}

fn is_running(session: &SessionId, targets: &Targets) -> bool {
    *session == SessionId::browser()
        || targets
            .all()
            .iter()
            .any(|target| target.has_session(session) && !target.has_crashed())
}
