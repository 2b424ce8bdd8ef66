//! Tells a list's new rows from those that were there before, and from what a page shows until they come.

use std::collections::HashSet;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use super::matches::Row;

/// "Loading" alone, or with a few words and an ellipsis.
static LOADING: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?i)^loading(.{0,30}(…|\.\.\.))?$").expect("the pattern is valid"));
/// Such as "Wird geladen…".
static TRAILING_OFF: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"^(\S+\s+){0,2}\S*(…|\.\.\.)$").expect("the pattern is valid"));

/// Ids are left out, since a page can draw the same rows again.
fn identity(row: &Row) -> (&str, &Value) {
    (&row.text, &row.value)
}

pub(super) fn fingerprint(rows: &[Row]) -> u64 {
    let mut hasher = DefaultHasher::new();
    for row in rows {
        identity(row).hash(&mut hasher);
    }
    hasher.finish()
}

/// The rows that a list has gained, as by "Load more", or all of them if they are another page.
pub(super) fn added(earlier: &[Row], rows: &[Row]) -> Vec<Row> {
    if rows.len() <= earlier.len() {
        return rows.to_vec();
    }
    let (start, rest) = rows.split_at(earlier.len());
    if fingerprint(start) == fingerprint(earlier) {
        return rest.to_vec();
    }
    // A list can also grow at its top, or above a footer. Rows that repeat prove nothing, since any page could have them.
    let mut unseen: HashSet<_> = earlier.iter().map(identity).collect();
    let are_distinct = unseen.len() == earlier.len();
    let others: Vec<&Row> = rows.iter().filter(|row| !unseen.remove(&identity(row))).collect();
    let most_have_stayed = unseen.len() * 2 < earlier.len();
    if are_distinct && most_have_stayed {
        return others.into_iter().cloned().collect();
    }
    rows.to_vec()
}

/// Whether the new rows only stand in for ones to come. `earlier` has those of the page before, if there was one.
pub(super) fn are_placeholders(rows: &[Row], earlier: &[Row]) -> bool {
    let known: HashSet<_> = earlier.iter().map(identity).collect();
    let new_rows = rows.iter().filter(|row| !known.contains(&identity(row)));
    let said: Vec<Vec<&str>> = new_rows.map(texts).collect();
    let Some(first) = said.first() else {
        return false;
    };
    if said.iter().any(|other| other != first) {
        return false;
    }
    let all_earlier = |holds: fn(&[&str]) -> bool| !earlier.is_empty() && earlier.iter().all(|row| holds(&texts(row)));
    match first[..] {
        [] => all_earlier(|cells| !cells.is_empty()),
        [text] => {
            let trails_off =
                TRAILING_OFF.is_match(text) && all_earlier(|cells| !TRAILING_OFF.is_match(&cells.concat()));
            let spans_the_table = said.len() == 1 && all_earlier(|cells| cells.len() > 1);
            LOADING.is_match(text) || trails_off || spans_the_table
        }
        _ => false,
    }
}

/// What the cells of a row say. A cell that spans the columns of a record counts once.
fn texts(row: &Row) -> Vec<&str> {
    let cells: Vec<&str> = match &row.value {
        _ if !row.text.trim().is_empty() => row.text.split('\t').collect(),
        Value::Object(fields) => fields.values().filter_map(Value::as_str).collect(),
        other => other.as_str().into_iter().collect(),
    };
    let mut texts: Vec<&str> = cells
        .into_iter()
        .map(str::trim)
        .filter(|text| !text.is_empty())
        .collect();
    texts.dedup();
    texts
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Commas part the rows.
    fn rows(texts: &str) -> Vec<Row> {
        let row = |text: &str| Row {
            node_id: 0,
            text: text.into(),
            value: text.into(),
        };
        texts.split_terminator(',').map(row).collect()
    }

    #[test]
    fn only_a_list_that_has_grown_loses_its_earlier_rows() {
        for (earlier, now, expected) in [
            ("", "a,b", "a,b"),
            ("a,a", "a,a,a,b", "a,b"),
            ("c,d", "a,b,c,d", "a,b"),
            ("a,b,More", "a,b,c,a,More", "c,a"),
            ("a,b,2 teas", "a,b,c,3 teas", "c,3 teas"),
            ("Name,a", "Name,b,c", "Name,b,c"),
            ("open,open,shut", "shut,open,open,open", "shut,open,open,open"),
            ("a,b,c", "a,b,d", "a,b,d"),
        ] {
            let texts: Vec<_> = added(&rows(earlier), &rows(now))
                .into_iter()
                .map(|row| row.text)
                .collect();
            assert_eq!(texts.join(","), expected, "{earlier} then {now}");
        }
    }

    #[test]
    fn a_placeholder_is_known_by_its_words_or_its_shape() {
        for (earlier, now, expected) in [
            ("", "Loading", true),
            ("", "Loading your orders...", true),
            ("a,b", "Wird geladen…", true),
            ("a,b", " , ", true),
            ("a,b,More", "a,b,Loading", true),
            ("a\t1,b\t2", "Un instant", true),
            ("", "Loading dock", false),
            ("", "Button,Loading", false),
            ("", " , ", false),
            ("Green tea of…", "Black tea of…", false),
            ("a,b", "c", false),
            ("a\t1,b\t", "c\t", false),
            ("a\t1", "Loading\t2", false),
        ] {
            assert_eq!(
                are_placeholders(&rows(now), &rows(earlier)),
                expected,
                "{earlier} then {now}"
            );
        }
    }
}
