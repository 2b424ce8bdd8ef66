//! Real mouse and key events.

use proto::v1::input_event::Type;
use proto::v1::{self, InputEvent};
use serde::de::IgnoredAny;
use serde_json::{Value, json};

use super::Tab;
use crate::{Error, cdp};

/// Control and Meta make a key a shortcut rather than text.
const SHORTCUT_MODIFIERS: u32 = 2 | 4;

impl Tab {
    /// All are sent before any is awaited: the browser keeps their order, and a move is not held for the next frame
    /// (content/browser/devtools/protocol/input_handler.cc).
    pub async fn send_input(&self, events: &[InputEvent]) -> Result<(), Error> {
        let page = self.target()?;
        let commands = events.iter().map(command).collect::<Result<Vec<_>, _>>()?;
        let send = |(method, params)| self.browser.cdp().call::<IgnoredAny>(&page.session, method, params);
        let replies: Vec<_> = commands.into_iter().map(send).collect();
        match futures::future::try_join_all(replies).await {
            // The input closed the page.
            Ok(_) | Err(cdp::Error::Detached) => Ok(()),
            Err(error) => Err(error.into()),
        }
    }

    /// Makes the page act as if it had the focus. A tab in the background would take no focus and draw no frames.
    pub fn emulate_focus(&self) -> Result<(), Error> {
        self.notify("Emulation.setFocusEmulationEnabled", json!({ "enabled": true }))
    }
}

fn command(event: &v1::InputEvent) -> Result<(&'static str, Value), Error> {
    let v1::InputEvent {
        x,
        y,
        buttons,
        click_count,
        delta_x,
        delta_y,
        key,
        code,
        key_code,
        modifiers,
        ..
    } = event;
    let mouse = |kind: &str, button: &str| {
        let params = json!({
            "type": kind, "x": x, "y": y, "button": button, "buttons": buttons, "clickCount": click_count,
            "deltaX": delta_x, "deltaY": delta_y, "modifiers": modifiers,
        });
        ("Input.dispatchMouseEvent", params)
    };
    let keyboard = |kind: &str, text: &str| {
        let params = json!({ "type": kind, "key": key, "code": code, "text": text, "windowsVirtualKeyCode": key_code, "modifiers": modifiers });
        ("Input.dispatchKeyEvent", params)
    };
    let button = ["left", "middle", "right", "back", "forward"]
        .get(event.button as usize)
        .unwrap_or(&"none");
    Ok(match event.r#type() {
        Type::Unspecified => return Err(Error::UntypedInput),
        Type::MouseMove => mouse("mouseMoved", if buttons & 1 == 1 { "left" } else { "none" }),
        Type::MouseDown => mouse("mousePressed", button),
        Type::MouseUp => mouse("mouseReleased", button),
        Type::Wheel => mouse("mouseWheel", "none"),
        Type::KeyDown if key == "Enter" => keyboard("keyDown", "\r"),
        Type::KeyDown if key.chars().count() == 1 && modifiers & SHORTCUT_MODIFIERS == 0 => keyboard("keyDown", key),
        Type::KeyDown => keyboard("rawKeyDown", ""),
        Type::KeyUp => keyboard("keyUp", ""),
        Type::Text => ("Input.insertText", json!({ "text": key })),
    })
}
