//! File names made from text that a page or a server chose.

/// In bytes. Most file systems allow 255, and a number may be added.
const LONGEST_NAME: usize = 200;
const LONGEST_EXTENSION: usize = 20;

/// A name that stays in its folder, is not hidden, does not pass for an option, and shows as what it is.
pub fn safe_name(suggested: &str) -> String {
    let turns_text = |character| matches!(character, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    let is_unsafe = |character: char| character.is_control() || turns_text(character) || "/\\:".contains(character);
    let name = suggested.replace(is_unsafe, "_");
    let name = name.trim_start_matches(['.', '-', ' ']).trim_end();
    if name.is_empty() {
        return "download".into();
    }
    let (stem, extension) = split_extension(name);
    let end = stem.floor_char_boundary(LONGEST_NAME - extension.len());
    format!("{}{extension}", &stem[..end])
}

/// The extension keeps its dot.
pub fn split_extension(name: &str) -> (&str, &str) {
    match name.rfind('.') {
        Some(dot) if name.len() - dot <= LONGEST_EXTENSION => name.split_at(dot),
        _ => (name, ""),
    }
}

#[cfg(test)]
mod tests {
    use std::path::{Component, Path};

    use proptest::prelude::*;

    use super::*;

    #[test]
    fn an_ordinary_name_is_kept_and_an_odd_one_is_mended() {
        for (suggested, saved) in [
            ("Tee für zwei.csv", "Tee für zwei.csv"),
            ("../../.bashrc", "_.._.bashrc"),
            ("..", "download"),
            ("-rf", "rf"),
            ("a\u{202e}fdp.sh\n", "a_fdp.sh_"),
        ] {
            assert_eq!(safe_name(suggested), saved);
        }
        assert_eq!(safe_name(&("é".repeat(300) + ".csv")), "é".repeat(98) + ".csv");
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn any_name_is_one_visible_part_of_a_path(suggested in "[./\\\\ a\u{0}\né-]{0,300}") {
            let name = safe_name(&suggested);
            let parts: Vec<_> = Path::new(&name).components().collect();
            prop_assert_eq!(parts, [Component::Normal(name.as_ref())]);
            prop_assert!(!name.starts_with('.') && !name.contains('\0') && name.len() <= LONGEST_NAME);
        }
    }
}
