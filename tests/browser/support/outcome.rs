//! How a command ended, and what it printed.

use std::process::ExitStatus;

use serde_json::Value;

#[must_use]
pub struct Outcome {
    pub status: ExitStatus,
    pub stdout: Vec<u8>,
    pub stderr: String,
}

impl Outcome {
    #[track_caller]
    pub fn assert_success(&self) -> &Self {
        assert!(
            self.status.success(),
            "wiremirror ended with {}:\n{}",
            self.status,
            self.stderr
        );
        self
    }

    /// A failure is a non-zero exit and one line, which names what is at fault.
    #[track_caller]
    pub fn assert_refused(&self, culprit: &str) {
        assert!(
            self.status.code().is_some_and(|code| code != 0),
            "ended with {}:\n{}",
            self.status,
            self.stderr
        );
        assert_eq!(self.stderr.lines().count(), 1, "not one line:\n{}", self.stderr);
        assert!(
            self.stderr.contains(culprit),
            "{culprit:?} is not named in: {}",
            self.stderr
        );
    }

    pub fn text(&self) -> &str {
        std::str::from_utf8(&self.stdout).unwrap()
    }

    pub fn json_lines(&self) -> Vec<Value> {
        self.text()
            .lines()
            .map(|line| serde_json::from_str(line).unwrap_or_else(|e| panic!("{e}: {line}")))
            .collect()
    }
}
