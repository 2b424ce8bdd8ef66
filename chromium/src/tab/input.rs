//! Real mouse, touch and key events.

use proto::v1::InputEvent;
use proto::v1::input_event::Type;
use serde::de::IgnoredAny;
use serde_json::{Value, json};

use super::Tab;
use crate::{Error, cdp};

// These are the bits of `InputEvent.modifiers`.
const ALT: u32 = 1;
const CONTROL: u32 = 2;
const META: u32 = 4;
const SHIFT: u32 = 8;
const BUTTONS: [&str; 5] = ["left", "middle", "right", "back", "forward"];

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

fn command(event: &InputEvent) -> Result<(&'static str, Value), Error> {
    let button = BUTTONS.get(event.button as usize).unwrap_or(&"none");
    Ok(match event.r#type() {
        Type::Unspecified => return Err(Error::UntypedInput),
        Type::MouseMove if event.buttons & 1 == 1 => mouse(event, "mouseMoved", "left"),
        Type::MouseMove => mouse(event, "mouseMoved", "none"),
        Type::MouseDown => mouse(event, "mousePressed", button),
        Type::MouseUp => mouse(event, "mouseReleased", button),
        Type::Wheel => mouse(event, "mouseWheel", "none"),
        Type::TouchStart => touch(event, "touchStart", json!([{ "x": event.x, "y": event.y }])),
        Type::TouchEnd => touch(event, "touchEnd", json!([])),
        Type::TouchCancel => touch(event, "touchCancel", json!([])),
        Type::KeyDown => match text_of(event) {
            "" => key(event, "rawKeyDown", ""),
            text => key(event, "keyDown", text),
        },
        Type::KeyUp => key(event, "keyUp", ""),
        Type::Text => ("Input.insertText", json!({ "text": event.key })),
        Type::Composition => {
            let end = event.key.encode_utf16().count();
            let params = json!({ "text": event.key, "selectionStart": end, "selectionEnd": end });
            ("Input.imeSetComposition", params)
        }
    })
}

fn mouse(event: &InputEvent, kind: &str, button: &str) -> (&'static str, Value) {
    // A mouse has no sensor, so the Pointer Events standard gives it half of the full pressure while a button is down.
    let force = if event.buttons == 0 { 0. } else { 0.5 };
    let params = json!({
        "type": kind, "x": event.x, "y": event.y, "button": button, "buttons": event.buttons, "force": force,
        "clickCount": event.click_count, "deltaX": event.delta_x, "deltaY": event.delta_y, "modifiers": event.modifiers,
    });
    ("Input.dispatchMouseEvent", params)
}

fn touch(event: &InputEvent, kind: &str, fingers: Value) -> (&'static str, Value) {
    let params = json!({ "type": kind, "touchPoints": fingers, "modifiers": event.modifiers });
    ("Input.dispatchTouchEvent", params)
}

fn key(event: &InputEvent, kind: &str, text: &str) -> (&'static str, Value) {
    let mut params = json!({
        "type": kind, "key": event.key, "code": event.code, "text": text, "windowsVirtualKeyCode": event.key_code,
        "modifiers": event.modifiers, "location": side_of(&event.code), "isKeypad": event.code.starts_with("Numpad"),
    });
    if std::env::consts::OS == "macos" && event.r#type() == Type::KeyDown {
        params["commands"] = json!(macos_command(event).as_slice());
    }
    ("Input.dispatchKeyEvent", params)
}

/// The text that a key enters. It is empty for a shortcut, and for a key such as Escape.
fn text_of(event: &InputEvent) -> &str {
    // With Alt, some keyboards enter other characters, and the event then names those.
    let is_alt_shortcut = event.modifiers & ALT != 0 && event.key.chars().all(|c| c.is_ascii_alphanumeric());
    if event.modifiers & (CONTROL | META) != 0 || is_alt_shortcut {
        return "";
    }
    match event.key.as_str() {
        "Enter" => "\r",
        key if key.chars().count() == 1 => key,
        _ => "",
    }
}

/// It is 1 for the left one of a pair of keys, 2 for the right one, and otherwise 0.
fn side_of(code: &str) -> u32 {
    match code {
        "AltLeft" | "ControlLeft" | "MetaLeft" | "ShiftLeft" => 1,
        "AltRight" | "ControlRight" | "MetaRight" | "ShiftRight" => 2,
        _ => 0,
    }
}

/// On macOS the system turns these shortcuts into editing commands, and events from the protocol bypass the system.
fn macos_command(event: &InputEvent) -> Option<String> {
    let is_shifted = event.modifiers & SHIFT != 0;
    let movement = match (event.modifiers & !SHIFT, event.code.as_str()) {
        (META, "KeyA") if !is_shifted => return Some("selectAll".into()),
        (META, "KeyC") if !is_shifted => return Some("copy".into()),
        (META, "KeyX") if !is_shifted => return Some("cut".into()),
        (META, "KeyV") => return Some("paste".into()),
        (META, "KeyZ") if is_shifted => return Some("redo".into()),
        (META, "KeyZ") => return Some("undo".into()),
        (META, "Backspace") => return Some("deleteToBeginningOfLine".into()),
        (ALT, "Backspace") => return Some("deleteWordBackward".into()),
        (META, "ArrowLeft") => "moveToLeftEndOfLine",
        (META, "ArrowRight") => "moveToRightEndOfLine",
        (META, "ArrowUp") => "moveToBeginningOfDocument",
        (META, "ArrowDown") => "moveToEndOfDocument",
        (ALT, "ArrowLeft") => "moveWordLeft",
        (ALT, "ArrowRight") => "moveWordRight",
        _ => return None,
    };
    let selection = if is_shifted { "AndModifySelection" } else { "" };
    Some(format!("{movement}{selection}"))
}
