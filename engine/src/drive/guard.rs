//! Sending input under the eyes of the page script, which stops what goes astray and says where the input landed.

use std::sync::Arc;

use chromium::Agent;
use futures::FutureExt;
use futures::future::{BoxFuture, Shared, join_all};
use proto::v1::InputEvent;
use proto::v1::input_event::Type;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::attempts::obstacle_of;
use super::input::{EVENTS_AT_ONCE, Gesture};
use super::{Driver, Error};
use crate::error::{Miss, Problem};

/// What became of input. `page/guard.js` reports it under these names.
#[derive(Clone, PartialEq, Deserialize)]
#[serde(rename_all = "camelCase")]
enum Landing {
    Unseen,
    Landed,
    /// It reached a field, but the page did not keep the text.
    Rejected,
    /// All of it was stopped on its way to the element that is named, so it can be sent again.
    #[serde(untagged)]
    Astray {
        astray: String,
    },
    /// Its beginning reached the target, and the rest was stopped on its way to the element that is named.
    #[serde(untagged)]
    Slipped {
        slipped: String,
    },
}

#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) enum Device {
    Mouse,
    Finger,
    Keyboard,
}

/// The guards of one input. They end when this is dropped.
pub(super) struct Guard {
    /// The document that should get the input.
    pub document: Arc<Agent>,
    /// The documents around it, which should get none.
    outer_documents: Vec<Arc<Agent>>,
    /// What became of the first event. It is `None` if there is no guard.
    first_landing: Option<Shared<BoxFuture<'static, Landing>>>,
    /// Whether a press must be seen to land before it is released.
    pub confirms_press: bool,
    /// How many events are sent before the page script is asked again.
    pub events_at_once: usize,
}

impl Guard {
    /// For input that has no target, and may land anywhere.
    pub(super) fn none(document: Arc<Agent>) -> Self {
        Self {
            document,
            outer_documents: Vec::new(),
            first_landing: None,
            confirms_press: false,
            events_at_once: EVENTS_AT_ONCE,
        }
    }

    /// It must be made before the document's guard is armed, so that it also ends a guard whose caller leaves then.
    pub(super) fn of(document: &Arc<Agent>) -> Self {
        let mut guard = Self::none(document.clone());
        // The input may replace the document, which can then be asked nothing, so this is asked beforehand.
        let asked = document.promised("driver.firstLanding", json!([]));
        let first_landing = asked.map(|answer| answer.unwrap_or(Landing::Unseen));
        guard.first_landing = Some(first_landing.boxed().shared());
        guard
    }

    pub(super) async fn extend_to(&mut self, outer_documents: Vec<Arc<Agent>>, device: Device) -> Result<(), Error> {
        self.outer_documents = outer_documents;
        for document in &self.outer_documents {
            document.call::<bool>("driver.guardFrame", json!([device])).await?;
        }
        Ok(())
    }

    /// `None` if the document has gone. The last report also lets the page start what the input has asked for.
    async fn report(&self, sent: &[InputEvent], is_last: bool) -> Result<Option<Landing>, Error> {
        let presses = sent.iter().filter(|event| is_press(event)).count();
        match self.document.promised("driver.report", json!([presses, is_last])).await {
            Ok(landing) => Ok(Some(landing)),
            Err(error) => obstacle_of(error.into()).map(|_| None),
        }
    }

    /// What the documents around the frame have stopped.
    async fn outer_landing(&self) -> Landing {
        let ask = |document: &Arc<Agent>| document.promised("driver.report", json!([0, false]));
        let landings = join_all(self.outer_documents.iter().map(ask).collect::<Vec<_>>()).await;
        let stopped = landings
            .into_iter()
            .flatten()
            .find(|landing| *landing != Landing::Unseen);
        stopped.unwrap_or(Landing::Unseen)
    }

    /// How many of the events to send before the guard is asked again.
    fn next_piece(&self, events: &[InputEvent], is_first: bool) -> usize {
        let is_pointer_press = |event: &InputEvent| matches!(event.r#type(), Type::MouseDown | Type::TouchStart);
        match events.iter().position(is_pointer_press) {
            _ if self.first_landing.is_none() => events.len(),
            Some(press) if self.confirms_press && is_first => press + 1,
            _ => events.len().min(self.events_at_once),
        }
    }
}

impl Drop for Guard {
    fn drop(&mut self) {
        if self.first_landing.is_some() {
            for document in self.outer_documents.iter().chain([&self.document]) {
                document.notify("driver.endGuard", json!([]));
            }
        }
    }
}

impl Driver {
    /// Fails with `Error::NotReady` only if the page got none of the input.
    pub(super) async fn deliver(
        &self,
        events: &[InputEvent],
        guard: &Guard,
        gesture: &mut Gesture<'_>,
    ) -> Result<(), Error> {
        let mut sent = 0;
        let landing = loop {
            let end = sent + guard.next_piece(&events[sent..], sent == 0);
            gesture.send(&events[sent..end]).await?;
            sent = end;
            let is_last = sent == events.len();
            match self.handled_in_time(guard.report(&events[..sent], is_last)).await? {
                Some(Landing::Landed) if !is_last => {}
                Some(Landing::Unseen) => break self.handled_in_time(async { Ok(guard.outer_landing().await) }).await?,
                Some(landing) => break landing,
                None => {
                    let first = match guard.first_landing.clone() {
                        Some(asked) => self.handled_in_time(asked.map(Ok)).await?,
                        None => Landing::Landed,
                    };
                    if first == Landing::Landed && events[sent..].iter().any(is_press) {
                        let slipped = "another document".into();
                        break Landing::Slipped { slipped };
                    }
                    break first;
                }
            }
        };
        if landing != Landing::Landed || sent < events.len() {
            gesture.release(&events[..sent]).await?;
        }
        match landing {
            Landing::Landed => Ok(()),
            Landing::Astray { astray } => Err(Problem::Displaced(astray).into()),
            Landing::Unseen if events.iter().all(|event| event.r#type() == Type::MouseMove) => {
                Err(Problem::NotHovered.into())
            }
            Landing::Unseen => Err(Miss::Unseen.into()),
            Landing::Slipped { slipped } => Err(Miss::Slipped(slipped).into()),
            Landing::Rejected => Err(Miss::TextNotKept.into()),
        }
    }
}

/// The events that a guard counts.
fn is_press(event: &InputEvent) -> bool {
    match event.r#type() {
        Type::KeyDown => super::keys::modifier_bit(&event.key) == 0,
        kind => matches!(kind, Type::MouseDown | Type::TouchStart),
    }
}
