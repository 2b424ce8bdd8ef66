//! Choosing the part of a long text that goes into an answer.

use super::BUDGET;

/// The part of a text from `offset` on that fits, and how to get the rest.
pub(super) fn part(text: &str, offset: u64, length: u64) -> String {
    let from = text.floor_char_boundary(offset as usize);
    let to = text.ceil_char_boundary(from + length.min(BUDGET as u64) as usize);
    if to == text.len() {
        return text[from..].to_owned();
    }
    let total = text.len();
    format!("{}\n[{total} bytes in all; go on with offset {to}.]", &text[from..to])
}

/// The lines of an indented tree that have the words in any letter case, with their ancestors and their children.
pub(super) fn lines_with(tree: &str, words: &str) -> String {
    struct Line<'a> {
        text: &'a str,
        indent: usize,
        is_match: bool,
        is_kept: bool,
    }
    let words = words.to_lowercase();
    let mut kept = String::new();
    let mut path: Vec<Line> = Vec::new();
    for text in tree.split_inclusive('\n') {
        let indent = text.len() - text.trim_start().len();
        path.retain(|earlier| earlier.indent < indent);
        let is_child_of_match = path.last().is_some_and(|parent| parent.is_match);
        let is_match = text.to_lowercase().contains(&words);
        path.push(Line {
            text,
            indent,
            is_match,
            is_kept: false,
        });
        if is_match || is_child_of_match {
            for line in path.iter_mut().filter(|line| !line.is_kept) {
                kept += line.text;
                line.is_kept = true;
            }
        }
    }
    kept
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_match_comes_with_its_ancestors_and_children_once() {
        let tree = "table\n row Assam\n  buy 1\n row Oolong\n  buy 2\n   icon\n row\n  milk oolong\n  buy 3\nfooter\n";
        assert_eq!(
            lines_with(tree, "OOLONG"),
            "table\n row Oolong\n  buy 2\n row\n  milk oolong\n"
        );
        assert_eq!(lines_with(tree, "sencha"), "");
    }
}
