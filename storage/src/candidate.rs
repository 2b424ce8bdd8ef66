//! The sessions that a name may mean, and how an error shows them.

use std::fmt;

/// An error lists this many sessions at most, so that it fits in a gRPC status.
const LISTED: usize = 6;
const LONGEST_LISTED_LABEL: usize = 48;

/// A session that a name may mean.
#[derive(Clone, Debug)]
pub struct Candidate {
    pub id: String,
    pub label: String,
    pub is_running: bool,
}

/// Some sessions, oldest first, as an error shows them.
#[derive(Debug)]
pub struct Candidates(pub Vec<Candidate>);

impl Candidate {
    pub fn answers_to(&self, name: &str) -> bool {
        name.is_empty() || self.id_starts_with(name) || is_label(name, &self.label)
    }

    pub(crate) fn id_starts_with(&self, name: &str) -> bool {
        is_start_of(&name.trim().to_ascii_lowercase(), &self.id)
    }
}

pub(crate) fn is_start_of(start: &str, id: &str) -> bool {
    !start.is_empty() && id.starts_with(start)
}

pub(crate) fn is_label(name: &str, label: &str) -> bool {
    !name.trim().is_empty() && label.trim() == name.trim()
}

impl fmt::Display for Candidates {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let mut listed: Vec<String> = self.0.iter().rev().take(LISTED).map(Candidate::to_string).collect();
        if self.0.len() > LISTED {
            listed.push(format!("and {} older", self.0.len() - LISTED));
        }
        f.write_str(&listed.join(", "))
    }
}

impl fmt::Display for Candidate {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let label: String = self.label.chars().take(LONGEST_LISTED_LABEL).collect();
        let cut = if label.len() < self.label.len() { "…" } else { "" };
        let state = if self.is_running { " (running)" } else { "" };
        write!(f, "{} \"{label}{cut}\"{state}", self.id)
    }
}
