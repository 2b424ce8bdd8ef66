//! What readying a target yields: the input that is left to send.

use proto::v1::node_query::Point;
use proto::v1::{InputEvent, Locator};
use serde::Deserialize;

use super::guard::Guard;
use crate::lookup::Found;

/// An action whose target is ready. The page has had none of its input yet.
pub(super) struct Ready {
    pub input: Input,
    pub guard: Guard,
}

pub(super) enum Input {
    Events(Vec<InputEvent>),
    Drag(Course),
    Toggle(Box<Toggle>),
    Paste(String),
    /// The page script sets a value that cannot be typed.
    Pick,
}

impl Ready {
    pub(super) fn events(events: Vec<InputEvent>, guard: Guard) -> Self {
        let input = Input::Events(events);
        Self { input, guard }
    }

    pub(super) fn pick(guard: Guard) -> Self {
        let input = Input::Pick;
        Self { input, guard }
    }
}

/// The way of a drag.
pub(super) struct Course {
    pub from: Point,
    pub end: End,
}

pub(super) enum End {
    Point(Point),
    Element(Box<EndElement>),
}

pub(super) struct EndElement {
    pub locator: Locator,
    pub found: Found,
    /// Where it was before the press, if it was in view together with the start.
    pub point: Option<Point>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct CheckState {
    pub is_checked: bool,
    pub is_radio: bool,
    /// It tells a checkbox that has been rendered again from another one that has taken its place.
    pub identity: String,
}

/// A click on a checkbox, and the state that it should bring about.
pub(super) struct Toggle {
    pub events: Vec<InputEvent>,
    pub locator: Locator,
    pub found: Found,
    pub before: CheckState,
}
