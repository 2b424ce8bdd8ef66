//! What is different between two outlines of a page. Nothing here does I/O.

mod choice;
mod pairs;
#[cfg(test)]
mod tests;

use std::collections::HashSet;

use proto::v1::happenings::Change;
use proto::v1::happenings::change::Kind;

use self::choice::Candidate;
use self::pairs::{Pairs, saying};
use super::outline::{Line, safe_cut, shortened};

/// In bytes.
const LONGEST_TEXT: usize = 200;
const LONGEST_MESSAGE: usize = 500;
/// Of two long texts, this much is shown before their first difference.
const LEAD_IN: usize = 40;
/// Another page with more new lines than this is described by its first few words only.
const MOST_OF_OTHER_PAGE: usize = 12;
const FIRST_OF_OTHER_PAGE: usize = 3;
/// A page with more messages than this uses their marks for something else, such as the states of a table's rows.
const MOST_REPEATED: usize = 10;
const MOST_TRANSIENT: usize = 5;
const FEWEST_WORDS_OF_MESSAGE: usize = 3;
/// These are worth a line even without words.
const NOTABLE_ROLES: [&str; 5] = ["dialog", "alertdialog", "menu", "iframe", "progressbar"];
/// These states only repeat what was typed or chosen.
const ENTERED_STATES: [&str; 3] = ["value=", "password(", "selected="];

/// How the later page follows on the earlier one.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) enum Succession {
    #[default]
    SameDocument,
    /// A new document with the same path, such as a form that has come back.
    SamePageAgain,
    /// Another path, in a new document or in the same one.
    OtherPage,
}

/// The lines of all frames at two moments. See `Document` for the rest.
#[derive(Default)]
pub(super) struct Comparison<'a> {
    pub succession: Succession,
    pub before: Vec<&'a Line>,
    pub after: Vec<&'a Line>,
    pub transient: Vec<&'a Line>,
    pub refused: Vec<&'a Line>,
    pub entered: HashSet<u64>,
    pub was_submitted: bool,
}

/// Returns the changes, the most important first, and how many more there are.
pub(super) fn between(comparison: &Comparison) -> (Vec<Change>, u32) {
    let Comparison { before, after, .. } = comparison;
    let pairs = match comparison.succession {
        Succession::SameDocument => Pairs::of_successors(before, after),
        Succession::SamePageAgain | Succession::OtherPage => Pairs::of_equals(before, after),
    };
    let mut found = Vec::new();
    for (position, line) in comparison.refused.iter().enumerate() {
        found.push(candidate(invalid(line), line, position));
    }
    found.extend(comparison.shown_now(&pairs));
    found.extend(comparison.came_and_went());
    let mut passed_over = 0;
    if comparison.succession == Succession::OtherPage {
        passed_over = keep_first_words(&mut found, after);
    } else {
        found.extend(removed(before, &pairs));
        // Whatever comes or goes also moves the things around it.
        let is_same_content = found.iter().all(|found| found.change.kind() == Kind::Changed);
        if let Some(position) = pairs.first_moved().filter(|_| is_same_content) {
            let mut moved = change(Kind::Changed, after[position]);
            moved.state = "moved".into();
            found.push(candidate(moved, after[position], position));
        }
    }
    drop_repeats(&mut found);
    let (changes, left_out) = choice::choose(found);
    (changes, (passed_over + left_out) as u32)
}

impl Comparison<'_> {
    fn shown_now(&self, pairs: &Pairs) -> Vec<Candidate> {
        // A form that is rejected a second time looks as it did, and the reader still has to be told.
        let is_new_try = match self.succession {
            Succession::SameDocument => self.was_submitted,
            Succession::SamePageAgain => true,
            Succession::OtherPage => false,
        };
        let may_repeat = self.after.iter().filter(|line| line.is_message).count() <= MOST_REPEATED;
        let mut found = Vec::new();
        for (position, line) in self.after.iter().enumerate() {
            let old = pairs.old_of[position].map(|old| self.before[old]);
            let is_new_complaint = old.is_none_or(|old| old.complaint != line.complaint);
            let change = if line.complaint.is_some() && (is_new_complaint || is_new_try) {
                Some(invalid(line))
            } else if line.is_message && line.has_words() {
                self.alert(old, line, may_repeat, is_new_try)
            } else if let Some(old) = old {
                self.changed(old, line)
            } else {
                is_notable(line).then(|| change(Kind::Added, line))
            };
            found.extend(change.map(|change| candidate(change, line, position)));
        }
        found
    }

    fn alert(&self, old: Option<&Line>, line: &Line, may_repeat: bool, is_new_try: bool) -> Option<Change> {
        let mut alert = change(Kind::Alert, line);
        let Some(old) = old else { return Some(alert) };
        if saying(old) != saying(line) {
            let (old_text, text) = where_they_differ(&old.words(), &line.words(), LONGEST_MESSAGE);
            alert.old_text = Some(old_text);
            alert.text = text;
            return Some(alert);
        }
        let is_said_anew = old.id != line.id && self.succession != Succession::OtherPage;
        if !old.is_message || (may_repeat && is_said_anew) {
            return Some(alert);
        }
        alert.state = "unchanged".into();
        (may_repeat && is_new_try).then_some(alert)
    }

    fn changed(&self, old: &Line, line: &Line) -> Option<Change> {
        if self.succession != Succession::SameDocument {
            return None;
        }
        let is_echo = |state: &str| {
            self.entered.contains(&line.id) && ENTERED_STATES.iter().any(|start| state.starts_with(start))
        };
        let only_in = |these: &Line, those: &Line| {
            let mut states = these.states.clone();
            states.retain(|state| !those.states.contains(state) && !is_echo(state));
            // A hint only stands in for words, so it comes and goes with them.
            states.retain(|state| !state.starts_with("hint="));
            states.join(" ")
        };
        let mut changed = change(Kind::Changed, line);
        changed.state = only_in(line, old);
        changed.old_state = Some(only_in(old, line)).filter(|state| !state.is_empty());
        if old.words() != line.words() {
            let (old_text, text) = where_they_differ(&old.words(), &line.words(), LONGEST_TEXT);
            changed.old_text = Some(old_text);
            changed.text = text;
        }
        let is_different = changed.old_text.is_some() || changed.old_state.is_some() || !changed.state.is_empty();
        is_different.then_some(changed)
    }

    fn came_and_went(&self) -> Vec<Candidate> {
        let mut lines = self.transient.clone();
        lines.sort_by_key(|line| !line.is_message);
        let mut found = Vec::new();
        for (position, line) in lines.into_iter().take(MOST_TRANSIENT).enumerate() {
            let mut passed = change(if line.is_message { Kind::Alert } else { Kind::Added }, line);
            passed.node_id = 0;
            passed.transient = true;
            found.push(candidate(passed, line, self.after.len() + position));
        }
        found
    }
}

/// What was inside a removed element goes without saying.
fn removed(before: &[&Line], pairs: &Pairs) -> Vec<Candidate> {
    let mut found = Vec::new();
    let mut removed_depth = usize::MAX;
    for (position, line) in before.iter().enumerate() {
        if line.depth > removed_depth {
            continue;
        }
        removed_depth = usize::MAX;
        if !pairs.is_kept[position] && is_notable(line) {
            removed_depth = line.depth;
            let mut gone = change(Kind::Removed, line);
            gone.node_id = 0;
            gone.state.clear();
            found.push(candidate(gone, line, position));
        }
    }
    found
}

/// Cuts the description of another page down to its complaints and its first words. Returns how much it dropped.
fn keep_first_words(found: &mut Vec<Candidate>, after: &[&Line]) -> usize {
    let total = found.len();
    if total > MOST_OF_OTHER_PAGE {
        let mut kept = 0;
        found.retain(|candidate| {
            let is_of_words = |line: &&Line| !line.is_active && (line.role == "heading" || is_prose(&line.role));
            let is_prose = after.get(candidate.position).is_some_and(is_of_words);
            kept += usize::from(is_prose && !candidate.is_urgent());
            candidate.is_urgent() || (is_prose && kept <= FIRST_OF_OTHER_PAGE)
        });
    }
    total - found.len()
}

/// A field is named once, and so is a message, whether a field has it as its complaint or it stands by itself.
fn drop_repeats(found: &mut Vec<Candidate>) {
    let mut fields = HashSet::new();
    found.retain(|found| found.change.kind() != Kind::Invalid || fields.insert(found.change.node_id));
    let complaints = found.iter().map(|found| found.change.message.clone());
    let complaints: Vec<String> = complaints.filter(|message| !message.is_empty()).take(100).collect();
    let mut alerts = HashSet::new();
    found.retain(|Candidate { change, .. }| {
        let is_prose = change.kind() == Kind::Alert || is_prose(&change.role);
        let is_complaint = is_prose && complaints.iter().any(|complaint| is_part_of(change, complaint));
        match change.kind() {
            Kind::Invalid | Kind::Removed => true,
            Kind::Alert => !is_complaint && alerts.insert(change.text.clone()),
            _ => !is_complaint && !fields.contains(&change.node_id),
        }
    });
}

/// A complaint may join several messages. But a count or a total can be found in one by chance.
fn is_part_of(change: &Change, complaint: &str) -> bool {
    let is_message = change.kind() == Kind::Alert || change.text.split_whitespace().count() >= FEWEST_WORDS_OF_MESSAGE;
    complaint == change.text || (is_message && complaint.contains(&change.text))
}

fn is_prose(role: &str) -> bool {
    matches!(role, "text" | "paragraph" | "listitem")
}

fn is_notable(line: &Line) -> bool {
    line.has_words() || line.is_active || NOTABLE_ROLES.contains(&line.role.as_str())
}

fn candidate(change: Change, line: &Line, position: usize) -> Candidate {
    let depth = line.depth;
    Candidate {
        change,
        position,
        depth,
    }
}

fn change(kind: Kind, line: &Line) -> Change {
    let limit = if kind == Kind::Alert {
        LONGEST_MESSAGE
    } else {
        LONGEST_TEXT
    };
    Change {
        kind: kind.into(),
        node_id: line.id,
        role: line.role.clone(),
        text: shortened(&line.words(), limit),
        state: line.states.join(" "),
        ..Default::default()
    }
}

fn invalid(field: &Line) -> Change {
    let mut states = field.states.clone();
    states.retain(|state| state != "invalid" && !state.starts_with("options="));
    Change {
        state: states.join(" "),
        message: shortened(field.complaint.as_deref().unwrap_or_default(), LONGEST_MESSAGE),
        ..change(Kind::Invalid, field)
    }
}

/// Cuts two texts so that their first difference shows.
fn where_they_differ(old: &str, new: &str, limit: usize) -> (String, String) {
    let shared = old.bytes().zip(new.bytes()).take_while(|(a, b)| a == b).count();
    let start = if shared > limit / 2 {
        safe_cut(new, shared - LEAD_IN)
    } else {
        0
    };
    let mark = if start > 0 { "…" } else { "" };
    let cut = |text: &str| format!("{mark}{}", shortened(&text[start..], limit));
    (cut(old), cut(new))
}
