//! Sending real mouse and key events, and knowing what is pressed.

use std::sync::Mutex;

use futures::FutureExt;
use proto::v1::InputEvent;
use proto::v1::input_event::Type;
use proto::v1::node_query::Point;
use util::sync::Lock;

use super::{Driver, Error, keys, limits};
use crate::deadline::unless_crashed;

/// The browser cannot take events back. Sending a long text in pieces lets it stop when its caller leaves,
/// and tells a page that is slow over each key from one that has frozen.
pub(super) const EVENTS_AT_ONCE: usize = 20;
/// The bit in `InputEvent.buttons` of the left, the middle and the right button.
const BUTTON_BITS: [u32; 3] = [1, 4, 2];
/// A button that is released here clicks nothing and drops nothing.
const OFF_THE_PAGE: Point = Point { x: -1., y: -1. };

/// What the actions in one tab share.
#[derive(Default)]
pub(crate) struct InputState {
    /// It keeps another action's input from coming between the readying of a target and its own input.
    pub(super) lock: tokio::sync::Mutex<()>,
    pressed: Mutex<PressedInputs>,
}

/// The events that pressed a key or a button which has not been released since.
#[derive(Default)]
struct PressedInputs(Vec<InputEvent>);

impl PressedInputs {
    fn note(&mut self, event: &InputEvent) {
        let pressing = match event.r#type() {
            Type::KeyDown | Type::KeyUp => Type::KeyDown,
            Type::MouseDown | Type::MouseUp => Type::MouseDown,
            Type::TouchStart | Type::TouchEnd | Type::TouchCancel => Type::TouchStart,
            _ => return,
        };
        let is_same = |press: &InputEvent| press.button == event.button && keys::are_same(press, event);
        self.0.retain(|press| press.r#type() != pressing || !is_same(press));
        if event.r#type() == pressing {
            self.0.push(event.clone());
        }
    }

    /// Takes note of an event, and adds to it the modifiers and buttons that are down after it.
    fn complete(&mut self, event: &InputEvent) -> InputEvent {
        self.note(event);
        let mut event = event.clone();
        for press in &self.0 {
            match press.r#type() {
                Type::MouseDown => event.buttons |= BUTTON_BITS[press.button as usize],
                _ => event.modifiers |= keys::modifier_bit(&press.key),
            }
        }
        keys::apply_shift(&mut event);
        event
    }

    fn releases(&self) -> Vec<InputEvent> {
        let release = |press: &InputEvent| match press.r#type() {
            Type::MouseDown => mouse(Type::MouseUp, OFF_THE_PAGE, press.button, 0),
            Type::TouchStart => mouse(Type::TouchCancel, OFF_THE_PAGE, 0, 0),
            _ => InputEvent {
                r#type: Type::KeyUp.into(),
                ..press.clone()
            },
        };
        self.0.iter().rev().map(release).collect()
    }
}

/// Sends the input of one call. If the call fails or its caller leaves, this releases what the call has pressed.
pub(super) struct Gesture<'a> {
    driver: &'a Driver,
    pressed: PressedInputs,
}

impl<'a> Gesture<'a> {
    pub(super) fn new(driver: &'a Driver) -> Self {
        Self {
            driver,
            pressed: PressedInputs::default(),
        }
    }

    pub(super) async fn send(&mut self, events: &[InputEvent]) -> Result<(), Error> {
        for piece in events.chunks(EVENTS_AT_ONCE) {
            for event in piece {
                self.pressed.note(event);
            }
            self.driver.handled_in_time(self.driver.dispatch(piece)).await?;
        }
        Ok(())
    }

    /// Releases what these events have left pressed, without a click.
    pub(super) async fn release(&mut self, sent: &[InputEvent]) -> Result<(), Error> {
        let mut pressed = PressedInputs::default();
        for event in sent {
            pressed.note(event);
        }
        self.send(&pressed.releases()).await
    }

    /// What the call has left pressed on purpose stays so.
    pub(super) fn finish(mut self) {
        self.pressed = PressedInputs::default();
    }
}

impl Drop for Gesture<'_> {
    fn drop(&mut self) {
        let releases = self.pressed.releases();
        if !releases.is_empty() {
            // The first poll sends all of the events. A frozen page gets them when it thaws.
            drop(self.driver.dispatch(&releases).now_or_never());
        }
    }
}

impl Driver {
    /// Passes a person's events on as they are.
    pub async fn send_input(&self, events: &[InputEvent]) -> Result<(), Error> {
        limits::check_events(events)?;
        let sent = async { Ok(self.tab.send_input(events).await?) };
        unless_crashed(&self.tab, self.handled_in_time(sent)).await
    }

    pub(super) async fn handled_in_time<T>(&self, input: impl Future<Output = Result<T, Error>>) -> Result<T, Error> {
        let handled = tokio::time::timeout(self.work_timeout(), input).await;
        handled.unwrap_or(Err(Error::UnfinishedInput))
    }

    /// Sends events together with the modifiers and buttons that are down in this tab.
    pub(super) async fn dispatch(&self, events: &[InputEvent]) -> Result<(), Error> {
        let events: Vec<_> = {
            let mut pressed = self.input.pressed.locked();
            events.iter().map(|event| pressed.complete(event)).collect()
        };
        Ok(self.tab.send_input(&events).await?)
    }
}

pub(super) fn mouse(kind: Type, Point { x, y }: Point, button: u32, click_count: u32) -> InputEvent {
    InputEvent {
        r#type: kind.into(),
        x,
        y,
        button,
        click_count,
        ..Default::default()
    }
}

pub(super) fn move_to(point: Point) -> InputEvent {
    mouse(Type::MouseMove, point, 0, 0)
}
