//! The keys of a US keyboard, with Num Lock on.

use std::sync::LazyLock;

pub(super) struct Key {
    /// The DOM's name for the place of the key, such as `KeyA`.
    pub code: String,
    /// The Windows virtual key code, which pages see as `keyCode`.
    pub key_code: u32,
    /// The DOM's `key` without Shift.
    pub plain: String,
    /// The DOM's `key` with Shift.
    pub shifted: String,
}

/// These keys have the same `key` and `code`.
const NAMED: [(&str, u32); 22] = [
    ("Backspace", 8),
    ("Tab", 9),
    ("Enter", 13),
    ("Pause", 19),
    ("CapsLock", 20),
    ("Escape", 27),
    ("PageUp", 33),
    ("PageDown", 34),
    ("End", 35),
    ("Home", 36),
    ("ArrowLeft", 37),
    ("ArrowUp", 38),
    ("ArrowRight", 39),
    ("ArrowDown", 40),
    ("PrintScreen", 44),
    ("Insert", 45),
    ("Delete", 46),
    ("ContextMenu", 93),
    ("NumLock", 144),
    ("ScrollLock", 145),
    ("AudioVolumeDown", 174),
    ("AudioVolumeUp", 175),
];

/// Each has its code, its key code, and its values without and with Shift.
const OTHERS: [(&str, u32, &str, &str); 26] = [
    ("ShiftLeft", 16, "Shift", "Shift"),
    ("ShiftRight", 16, "Shift", "Shift"),
    ("ControlLeft", 17, "Control", "Control"),
    ("ControlRight", 17, "Control", "Control"),
    ("AltLeft", 18, "Alt", "Alt"),
    ("AltRight", 18, "Alt", "Alt"),
    ("MetaLeft", 91, "Meta", "Meta"),
    ("MetaRight", 92, "Meta", "Meta"),
    ("Space", 32, " ", " "),
    ("Semicolon", 186, ";", ":"),
    ("Equal", 187, "=", "+"),
    ("Comma", 188, ",", "<"),
    ("Minus", 189, "-", "_"),
    ("Period", 190, ".", ">"),
    ("Slash", 191, "/", "?"),
    ("Backquote", 192, "`", "~"),
    ("BracketLeft", 219, "[", "{"),
    ("Backslash", 220, "\\", "|"),
    ("BracketRight", 221, "]", "}"),
    ("Quote", 222, "'", "\""),
    ("NumpadEnter", 13, "Enter", "Enter"),
    ("NumpadMultiply", 106, "*", "*"),
    ("NumpadAdd", 107, "+", "+"),
    ("NumpadSubtract", 109, "-", "-"),
    ("NumpadDecimal", 110, ".", "."),
    ("NumpadDivide", 111, "/", "/"),
];

const SHIFTED_DIGITS: &str = ")!@#$%^&*(";
// The key codes of the later keys of each kind follow these.
const DIGIT_0: u32 = 48;
const NUMPAD_0: u32 = 96;
const F1: u32 = 112;

/// Where two keys give the same value, the usual one comes first.
pub(super) static KEYS: LazyLock<Vec<Key>> = LazyLock::new(|| {
    let mut keys = Vec::new();
    for (name, key_code) in NAMED {
        keys.push(Key::new(name, key_code, name, name));
    }
    for letter in 'A'..='Z' {
        let small = letter.to_ascii_lowercase();
        keys.push(Key::new(&format!("Key{letter}"), letter.into(), small, letter));
    }
    for (digit, shifted) in (0..).zip(SHIFTED_DIGITS.chars()) {
        keys.push(Key::new(&format!("Digit{digit}"), DIGIT_0 + digit, digit, shifted));
    }
    for (code, key_code, plain, shifted) in OTHERS {
        keys.push(Key::new(code, key_code, plain, shifted));
    }
    for digit in 0..10 {
        keys.push(Key::new(&format!("Numpad{digit}"), NUMPAD_0 + digit, digit, digit));
    }
    for number in 1..=24 {
        let name = format!("F{number}");
        keys.push(Key::new(&name, F1 + number - 1, &name, &name));
    }
    keys
});

impl Key {
    fn new(code: &str, key_code: u32, plain: impl ToString, shifted: impl ToString) -> Self {
        Self {
            code: code.to_owned(),
            key_code,
            plain: plain.to_string(),
            shifted: shifted.to_string(),
        }
    }
}
