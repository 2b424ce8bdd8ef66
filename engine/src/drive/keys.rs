//! From text and the names of keys to key events.

use proto::v1::InputEvent;
use proto::v1::action::Half;
use proto::v1::input_event::Type;

use super::Error;
use super::layout::{KEYS, Key};

/// They are in the order of their bits in `InputEvent.modifiers`.
const MODIFIERS: [&str; 4] = ["Alt", "Control", "Meta", "Shift"];
const SHIFT: u32 = 8;
const ALIASES: [(&str, &str); 9] = [
    ("\n", "Enter"),
    ("\r", "Enter"),
    ("\t", "Tab"),
    ("Return", "Enter"),
    ("Ctrl", "Control"),
    ("Cmd", "Meta"),
    ("Option", "Alt"),
    ("Esc", "Escape"),
    ("Del", "Delete"),
];
/// A page gets this key code for each key that an input method takes.
const TAKEN_BY_INPUT_METHOD: u32 = 229;

/// Presses the keys of a chord such as `Control+a` in order, then releases them in reverse.
pub(super) fn chord(text: &str, only: Half) -> Result<Vec<InputEvent>, Error> {
    let names: Vec<&str> = match text.strip_suffix("++") {
        Some(others) => others.split('+').chain(["+"]).collect(),
        None if text == "+" => vec!["+"],
        None => text.split('+').collect(),
    };
    let mut keys = Vec::new();
    let mut is_shortcut = false;
    for name in names {
        // People write Control+A for the shortcut that has no Shift.
        let key = if is_shortcut {
            named(&name.to_ascii_lowercase())?
        } else {
            named(name)?
        };
        is_shortcut |= modifier_bit(&key.key) & !SHIFT != 0;
        keys.push(key);
    }
    Ok(strokes(&keys, only))
}

/// Presses or releases the modifiers of a click.
pub(super) fn modifiers(names: &[String], only: Half) -> Result<Vec<InputEvent>, Error> {
    let mut keys = Vec::new();
    for name in names {
        match named(name) {
            Ok(key) if modifier_bit(&key.key) != 0 => keys.push(key),
            _ => {
                let complaint = format!("{name:?} is not a modifier: use Alt, Control, Meta, Shift or ControlOrMeta");
                return Err(Error::Invalid(complaint));
            }
        }
    }
    Ok(strokes(&keys, only))
}

/// A press and a release for each character.
pub(super) fn typing(text: &str) -> Result<Vec<InputEvent>, Error> {
    let mut events = Vec::new();
    for character in text.replace("\r\n", "\n").chars() {
        events.extend(strokes(&[named(&character.to_string())?], Half::Both));
    }
    Ok(events)
}

/// What an input method sends: the unfinished text grows with each key, and is then confirmed.
pub(super) fn composing(text: &str) -> Vec<InputEvent> {
    let key = InputEvent {
        key: "Process".into(),
        key_code: TAKEN_BY_INPUT_METHOD,
        ..Default::default()
    };
    let mut events = Vec::new();
    for (start, character) in text.char_indices() {
        let so_far = insertion(&text[..start + character.len_utf8()]);
        events.push(with_type(&key, Type::KeyDown));
        events.push(with_type(&so_far, Type::Composition));
        events.push(with_type(&key, Type::KeyUp));
    }
    if !text.is_empty() {
        events.push(insertion(text));
    }
    events
}

pub(super) fn insertion(text: &str) -> InputEvent {
    InputEvent {
        r#type: Type::Text.into(),
        key: text.to_owned(),
        ..Default::default()
    }
}

/// It is 0 for a key that is no modifier.
pub(super) fn modifier_bit(key: &str) -> u32 {
    MODIFIERS.iter().position(|name| *name == key).map_or(0, |at| 1 << at)
}

/// Whether two events are of one key, which may have been named once as `a` and once as `A`.
pub(super) fn are_same(one: &InputEvent, other: &InputEvent) -> bool {
    one.code == other.code && (!one.code.is_empty() || one.key == other.key)
}

/// Gives a key its other value if Shift is down.
pub(super) fn apply_shift(event: &mut InputEvent) {
    if event.modifiers & SHIFT != 0
        && let Some(key) = KEYS.iter().find(|key| key.code == event.code)
    {
        event.key.clone_from(&key.shifted);
    }
}

fn strokes(keys: &[InputEvent], only: Half) -> Vec<InputEvent> {
    let mut events = Vec::new();
    if only != Half::Release {
        events.extend(keys.iter().map(|key| with_type(key, Type::KeyDown)));
    }
    if only != Half::Press {
        events.extend(keys.iter().rev().map(|key| with_type(key, Type::KeyUp)));
    }
    events
}

fn with_type(key: &InputEvent, kind: Type) -> InputEvent {
    InputEvent {
        r#type: kind.into(),
        ..key.clone()
    }
}

/// Takes a character, a value such as `Enter`, or a code such as `KeyA`.
fn named(name: &str) -> Result<InputEvent, Error> {
    let name = without_alias(name);
    let event = |key: &Key, value: &str, modifiers: u32| InputEvent {
        key: value.to_owned(),
        code: key.code.clone(),
        key_code: key.key_code,
        modifiers,
        ..Default::default()
    };
    if name.chars().count() != 1 {
        let is_meant = |key: &&Key| key.plain.eq_ignore_ascii_case(name) || key.code.eq_ignore_ascii_case(name);
        let Some(key) = KEYS.iter().find(is_meant) else {
            let complaint = format!("{name:?} is not a key: use one character, or a name such as Enter");
            return Err(Error::Invalid(complaint));
        };
        return Ok(event(key, &key.plain, 0));
    }
    Ok(match KEYS.iter().find(|key| key.plain == name || key.shifted == name) {
        Some(key) if key.plain == name => event(key, name, 0),
        Some(key) => event(key, name, SHIFT),
        // The character comes from a key of some other keyboard.
        None => InputEvent {
            key: name.to_owned(),
            ..Default::default()
        },
    })
}

fn without_alias(name: &str) -> &str {
    if name.eq_ignore_ascii_case("ControlOrMeta") {
        return if std::env::consts::OS == "macos" {
            "Meta"
        } else {
            "Control"
        };
    }
    let alias = ALIASES.iter().find(|(alias, _)| alias.eq_ignore_ascii_case(name));
    alias.map_or(name, |(_, meant)| meant)
}
