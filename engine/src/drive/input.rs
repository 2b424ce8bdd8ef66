//! Real mouse and key events.

use std::sync::atomic::{AtomicU32, Ordering};

use proto::v1::InputEvent;
use proto::v1::action::Half;
use proto::v1::input_event::Type;
use proto::v1::node_query::Point;

use super::{Driver, Error};

const INPUT_PATIENCE: std::time::Duration = std::time::Duration::from_secs(30);
/// In the order of their bits.
const MODIFIERS: [&str; 4] = ["Alt", "Control", "Meta", "Shift"];
const NAMED_KEYS: [(&str, u32); 18] = [
    ("Backspace", 8),
    ("Tab", 9),
    ("Enter", 13),
    ("Shift", 16),
    ("Control", 17),
    ("Alt", 18),
    ("Escape", 27),
    ("PageUp", 33),
    ("PageDown", 34),
    ("End", 35),
    ("Home", 36),
    ("ArrowLeft", 37),
    ("ArrowUp", 38),
    ("ArrowRight", 39),
    ("ArrowDown", 40),
    ("Insert", 45),
    ("Delete", 46),
    ("Meta", 91),
];

/// What the actions in one tab share.
#[derive(Default)]
pub struct InputState {
    /// Keeps a reaction's click from coming between the readying of a target and its input.
    pub(super) lock: tokio::sync::Mutex<()>,
    /// What has been pressed and not yet released.
    modifiers: AtomicU32,
    buttons: AtomicU32,
}

impl Driver {
    pub async fn send(&self, events: &[InputEvent]) -> Result<(), Error> {
        let sent = tokio::time::timeout(self.timeout.max(INPUT_PATIENCE), self.tab.send_input(events));
        Ok(sent.await.map_err(|_| Error::Frozen)??)
    }

    pub(super) fn mouse(&self, kind: Type, Point { x, y }: Point, button: u32, click_count: u32) -> InputEvent {
        let (held, bit) = (&self.input, [1, 4, 2][button as usize]);
        match kind {
            Type::MouseDown => held.buttons.fetch_or(bit, Ordering::Relaxed),
            Type::MouseUp => held.buttons.fetch_and(!bit, Ordering::Relaxed),
            _ => 0,
        };
        let (buttons, modifiers) = (
            held.buttons.load(Ordering::Relaxed),
            held.modifiers.load(Ordering::Relaxed),
        );
        InputEvent {
            r#type: kind.into(),
            x,
            y,
            button,
            buttons,
            click_count,
            modifiers,
            ..Default::default()
        }
    }

    /// Presses the keys in order, then releases them in reverse.
    pub(super) fn keys(&self, names: &[&str], only: Half) -> Result<Vec<InputEvent>, Error> {
        let (held, keys) = (
            &self.input,
            names.iter().map(|name| key(name)).collect::<Result<Vec<_>, _>>()?,
        );
        let downs = keys
            .iter()
            .filter(|_| only != Half::Release)
            .map(|key| (Type::KeyDown, key));
        let ups = keys
            .iter()
            .rev()
            .filter(|_| only != Half::Press)
            .map(|key| (Type::KeyUp, key));
        let event = |(kind, key): (Type, &InputEvent)| {
            let bit = MODIFIERS
                .iter()
                .position(|name| *name == key.key)
                .map_or(0, |at| 1 << at);
            let modifiers = held.modifiers.load(Ordering::Relaxed) & !bit | if kind == Type::KeyDown { bit } else { 0 };
            held.modifiers.store(modifiers, Ordering::Relaxed);
            InputEvent {
                r#type: kind.into(),
                modifiers,
                ..key.clone()
            }
        };
        Ok(downs.chain(ups).map(event).collect())
    }
}

fn key(name: &str) -> Result<InputEvent, Error> {
    let name = [
        ("\n", "Enter"),
        ("\t", "Tab"),
        ("Space", " "),
        ("Ctrl", "Control"),
        ("Esc", "Escape"),
    ]
    .iter()
    .find(|(alias, _)| alias.eq_ignore_ascii_case(name))
    .map_or(name, |(_, name)| name);
    let function = name
        .strip_prefix('F')
        .and_then(|number| number.parse::<u32>().ok())
        .filter(|n| (1..=24).contains(n));
    let named = NAMED_KEYS
        .into_iter()
        .find(|(known, _)| known.eq_ignore_ascii_case(name));
    let (key, code, key_code) = match (
        named.or(function.map(|n| (name, 111 + n))),
        name.to_ascii_uppercase().parse::<char>(),
    ) {
        (Some((key, number)), _) => (
            key,
            format!("{key}{}", if MODIFIERS.contains(&key) { "Left" } else { "" }),
            number,
        ),
        (_, Ok(letter @ 'A'..='Z')) => (name, format!("Key{letter}"), letter.into()),
        (_, Ok(digit @ '0'..='9')) => (name, format!("Digit{digit}"), digit.into()),
        (_, Ok(' ')) => (name, "Space".into(), 32),
        (_, Ok(_)) => (name, String::new(), 0),
        _ => {
            return Err(Error::Invalid(format!(
                "{name:?} is not a key: use one character, or a name such as Enter"
            )));
        }
    };
    Ok(InputEvent {
        key: key.to_owned(),
        code,
        key_code,
        ..Default::default()
    })
}
