//! Decides which session a name means. A name is an id, the start of one, a label, or empty.

use crate::candidate::{Candidate, Candidates, is_label, is_start_of};
use crate::{Catalog, Error, Result};

/// What a session is wanted for. It decides which sessions fit a name, and whether one is guessed.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Purpose {
    /// Reading what was recorded. An empty name means the latest session.
    Read,
    /// Looking at a browser. An empty name means the latest running session.
    Watch,
    /// Acting on a browser. An empty name means the only running session.
    Act,
    /// Deleting a session or giving access to it. An empty name means the only session.
    Manage,
}

impl Catalog {
    /// The session to read for this name.
    pub fn resolve(&self, name: &str) -> Result<String> {
        self.resolve_for(Purpose::Read, name)
    }

    pub fn resolve_for(&self, purpose: Purpose, name: &str) -> Result<String> {
        // A whole id wins over any label, so that every session can be named.
        let id = name.trim().to_ascii_lowercase();
        if !id.is_empty() && self.session_folder(&id).is_ok() {
            return Ok(id);
        }
        let sessions = self.list()?;
        if let Some(latest) = sessions.last()
            && name.is_empty()
            && purpose == Purpose::Read
        {
            return Ok(latest.id.clone());
        }
        let mut candidates = Vec::new();
        for session in sessions.iter() {
            let label = session.manifest.as_ref().map_or("", |manifest| &manifest.label);
            if name.is_empty() || is_start_of(&id, &session.id) || is_label(name, label) {
                candidates.push(Candidate {
                    id: session.id.clone(),
                    label: label.to_owned(),
                    is_running: self.is_running(session),
                });
            }
        }
        choose(purpose, name, candidates)
    }
}

/// `sessions` are oldest first.
fn choose(purpose: Purpose, name: &str, mut sessions: Vec<Candidate>) -> Result<String> {
    sessions.retain(|session| session.answers_to(name));
    let Some(latest) = sessions.last() else {
        return Err(if name.is_empty() {
            Error::NoSessions
        } else {
            Error::NoSession(name.to_owned())
        });
    };
    // Labels are used again, so ended sessions do not stand in the way of a running one. The start
    // of an id is meant for one session, and never falls to another because that one has ended.
    let needs_browser = matches!(purpose, Purpose::Watch | Purpose::Act);
    if needs_browser && !sessions.iter().any(|session| session.id_starts_with(name)) {
        if !sessions.iter().any(|session| session.is_running) {
            // The caller finds that it has ended, and says so.
            return Ok(latest.id.clone());
        }
        sessions.retain(|session| session.is_running);
    }
    let takes_latest = name.is_empty() && matches!(purpose, Purpose::Read | Purpose::Watch);
    match sessions.last() {
        Some(latest) if takes_latest || sessions.len() == 1 => Ok(latest.id.clone()),
        _ => Err(Error::AmbiguousSession(Candidates(sessions))),
    }
}

#[cfg(test)]
mod tests {
    use super::Purpose::{Act, Manage, Read, Watch};
    use super::*;

    /// Each session is `ID LABEL`, with a `*` after it if it runs. Gives the choice for each purpose.
    fn choices(name: &str, sessions: &[&str]) -> [String; 4] {
        let candidate = |text: &&str| {
            let (id, label) = text.trim_end_matches('*').split_once(' ').unwrap();
            Candidate {
                id: id.into(),
                label: label.into(),
                is_running: text.ends_with('*'),
            }
        };
        [Read, Watch, Act, Manage].map(|purpose| {
            match choose(purpose, name, sessions.iter().map(candidate).collect()) {
                Ok(id) => id,
                Err(Error::AmbiguousSession(_)) => "several".into(),
                Err(_) => "none".into(),
            }
        })
    }

    #[test]
    fn an_empty_name_is_guessed_only_for_reading() {
        assert_eq!(choices("", &[]), ["none"; 4]);
        assert_eq!(choices("", &["a1 x"]), ["a1"; 4]);
        assert_eq!(choices("", &["a1 x", "b2 y"]), ["b2", "b2", "b2", "several"]);
        assert_eq!(choices("", &["a1 x*", "b2 y"]), ["b2", "a1", "a1", "several"]);
        assert_eq!(
            choices("", &["a1 x*", "b2 y*", "c3 z"]),
            ["c3", "b2", "several", "several"]
        );
    }

    #[test]
    fn a_label_must_leave_one_session() {
        assert_eq!(choices(" work\n", &["a1 work", "b2 workshop*"]), ["a1"; 4]);
        assert_eq!(
            choices("work", &["a1 work*", "b2 work"]),
            ["several", "a1", "a1", "several"]
        );
        assert_eq!(choices("work", &["a1 work*", "b2 work*"]), ["several"; 4]);
        assert_eq!(choices(" ", &["a1 *"]), ["none"; 4]);
    }

    #[test]
    fn the_start_of_an_id_must_fit_nothing_else() {
        assert_eq!(choices("A", &["a1 x", "b2 y*"]), ["a1"; 4]);
        assert_eq!(choices("a", &["a1 x", "a2 y*"]), ["several"; 4]);
        assert_eq!(choices("a", &["a1 x", "b2 a*"]), ["several"; 4]);
        assert_eq!(choices("a", &["a1 x*", "b2 a"]), ["several"; 4]);
    }
}
