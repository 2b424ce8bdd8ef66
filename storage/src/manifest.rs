//! A session's `session.json`.

use std::fs;
use std::io::{self, Write};
use std::path::Path;
use std::time::SystemTime;

use proto::model::Totals;

use crate::error::At;
use crate::{Error, Result};

/// The newest format that this version reads, and the one that it writes.
pub const FORMAT: u32 = 1;
pub(crate) const FILE: &str = "session.json";

/// What is known of a session without opening it.
#[derive(Clone, Debug, serde::Serialize, serde::Deserialize)]
pub struct Manifest {
    pub format: u32,
    pub id: String,
    /// What was recorded: the first URL, an endpoint or an imported file.
    pub label: String,
    pub browser: String,
    pub start_time: SystemTime,
    pub end_time: Option<SystemTime>,
    pub end_reason: String,
    /// Whether a fault ended it.
    pub failed: bool,
    pub progress: Progress,
    /// The size of all segments, once everything is on disk for good.
    pub(crate) segment_bytes: Option<u64>,
}

/// How far the log has come.
#[derive(Clone, Copy, Debug, Default, PartialEq, serde::Serialize, serde::Deserialize)]
#[serde(default)]
pub struct Progress {
    pub last_sequence: u64,
    pub log_bytes: u64,
    pub totals: Totals,
}

impl Manifest {
    pub(crate) fn load(folder: &Path, id: &str) -> Result<Self> {
        #[derive(serde::Deserialize)]
        struct Versioned {
            format: u32,
        }
        let path = folder.join(FILE);
        let json = fs::read(&path).at(&path)?;
        let damaged = |error: serde_json::Error| Error::Damaged(format!("{}: {error}", path.display()));
        let id = id.to_owned();
        let found = serde_json::from_slice::<Versioned>(&json).map_err(damaged)?.format;
        if found > FORMAT {
            return Err(Error::NewerFormat { id, found });
        }
        Ok(Self {
            id,
            ..serde_json::from_slice(&json).map_err(damaged)?
        })
    }

    /// Whether its writer put everything on disk. If not, the next opening repairs it.
    pub fn is_finished(&self) -> bool {
        self.segment_bytes.is_some()
    }

    pub(crate) fn unindexed(&self) -> Self {
        Self {
            progress: Progress::default(),
            ..self.clone()
        }
    }

    pub(crate) fn save(&self, folder: &Path) -> Result<()> {
        let path = folder.join(FILE);
        let replace = || -> io::Result<()> {
            let mut file = tempfile::NamedTempFile::new_in(folder)?;
            file.write_all(&serde_json::to_vec_pretty(self)?)?;
            file.as_file().sync_data()?;
            file.persist(&path)?;
            Ok(())
        };
        replace().at(&path)
    }
}
