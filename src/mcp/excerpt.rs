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

/// The lines of an indented tree that have the words in any letter case, with their ancestors and descendants.
pub(super) fn lines_with(tree: &str, words: &str) -> String {
    let words = words.to_lowercase();
    let indent = |line: &str| line.len() - line.trim_start().len();
    let mut kept = String::new();
    let mut unsaid_ancestors: Vec<&str> = Vec::new();
    let mut indent_of_match = None;
    for line in tree.split_inclusive('\n') {
        if indent_of_match.is_some_and(|outer| indent(line) > outer) {
            kept += line;
            continue;
        }
        indent_of_match = None;
        unsaid_ancestors.retain(|earlier| indent(earlier) < indent(line));
        unsaid_ancestors.push(line);
        if line.to_lowercase().contains(&words) {
            kept.extend(unsaid_ancestors.drain(..));
            indent_of_match = Some(indent(line));
        }
    }
    kept
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_match_comes_with_its_ancestors_and_descendants_once() {
        let tree = "table\n row Assam\n  buy 1\n row Oolong\n  buy 2\n row\n  milk oolong\n  buy 3\nfooter\n";
        assert_eq!(
            lines_with(tree, "OOLONG"),
            "table\n row Oolong\n  buy 2\n row\n  milk oolong\n"
        );
        assert_eq!(lines_with(tree, "sencha"), "");
    }
}
