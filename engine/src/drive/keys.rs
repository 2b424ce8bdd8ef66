//! From the names of keys to key events.

use proto::v1::InputEvent;
use proto::v1::action::Half;
use proto::v1::input_event::Type;

use super::Error;

/// They are in the order of their bits in `InputEvent.modifiers`.
const MODIFIERS: [&str; 4] = ["Alt", "Control", "Meta", "Shift"];
const ALIASES: [(&str, &str); 5] = [
    ("\n", "Enter"),
    ("\t", "Tab"),
    ("Space", " "),
    ("Ctrl", "Control"),
    ("Esc", "Escape"),
];
/// Each has its Windows virtual key code.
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

/// The key code of F1. Those of the other function keys follow it.
const F1: u32 = 112;

/// Presses the keys of a chord such as `Control+a` in order, then releases them in reverse.
pub(super) fn chord(text: &str, only: Half) -> Result<Vec<InputEvent>, Error> {
    let mut names: Vec<&str> = text.strip_suffix('+').unwrap_or(text).split_terminator('+').collect();
    if text.ends_with('+') {
        names.push("+");
    }
    let keys = names.into_iter().map(key).collect::<Result<Vec<_>, _>>()?;
    let mut events = Vec::new();
    if only != Half::Release {
        events.extend(keys.iter().map(|key| with_type(key, Type::KeyDown)));
    }
    if only != Half::Press {
        events.extend(keys.iter().rev().map(|key| with_type(key, Type::KeyUp)));
    }
    Ok(events)
}

/// A press and a release for each character.
pub(super) fn typing(text: &str) -> Result<Vec<InputEvent>, Error> {
    let mut events = Vec::new();
    for character in text.chars() {
        let key = key(&character.to_string())?;
        events.extend([with_type(&key, Type::KeyDown), with_type(&key, Type::KeyUp)]);
    }
    Ok(events)
}

/// It is 0 for a key that is no modifier.
pub(super) fn modifier_bit(key: &str) -> u32 {
    MODIFIERS.iter().position(|name| *name == key).map_or(0, |at| 1 << at)
}

fn with_type(key: &InputEvent, kind: Type) -> InputEvent {
    InputEvent {
        r#type: kind.into(),
        ..key.clone()
    }
}

fn key(name: &str) -> Result<InputEvent, Error> {
    let alias = ALIASES.iter().find(|(alias, _)| alias.eq_ignore_ascii_case(name));
    let name = alias.map_or(name, |(_, meant)| meant);
    let event = |key: &str, code: String, key_code: u32| InputEvent {
        key: key.to_owned(),
        code,
        key_code,
        ..Default::default()
    };
    if let Some((key, key_code)) = NAMED_KEYS.iter().find(|(known, _)| known.eq_ignore_ascii_case(name)) {
        let side = if MODIFIERS.contains(key) { "Left" } else { "" };
        return Ok(event(key, format!("{key}{side}"), *key_code));
    }
    if let Some(Ok(number @ 1..=24)) = name.strip_prefix('F').map(str::parse::<u32>) {
        return Ok(event(name, name.to_owned(), F1 + number - 1));
    }
    match name.to_ascii_uppercase().parse::<char>() {
        Ok(letter @ 'A'..='Z') => Ok(event(name, format!("Key{letter}"), letter.into())),
        Ok(digit @ '0'..='9') => Ok(event(name, format!("Digit{digit}"), digit.into())),
        Ok(' ') => Ok(event(name, "Space".into(), ' '.into())),
        Ok(_) => Ok(event(name, String::new(), 0)),
        Err(_) => Err(Error::Invalid(format!(
            "{name:?} is not a key: use one character, or a name such as Enter"
        ))),
    }
}
