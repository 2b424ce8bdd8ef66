//! The list of a data directory's sessions, kept in memory so that a manifest is parsed only when it has changed.

use std::collections::{HashMap, HashSet};
use std::fs;
use std::io;
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use crate::error::At;
use crate::manifest::{self, Manifest};
use crate::{Error, Result};

/// A session that has ended changes only by damage or repair, so each listing checks just this many of them, in turn.
const ENDED_CHECKED: usize = 256;
/// File times are coarse. A folder that changed this recently can change again and keep its time.
const TIME_GRANULARITY: Duration = Duration::from_secs(2);

/// One session, as its manifest was last saved.
#[derive(Debug)]
pub struct Listed {
    pub id: String,
    /// If the manifest cannot be read, this is the time of its file.
    pub start_time: SystemTime,
    /// The manifest, or why it cannot be read.
    pub manifest: std::result::Result<Manifest, String>,
    stamp: Stamp,
}

/// The time and the length of a manifest's file.
type Stamp = (SystemTime, u64);

#[derive(Debug, Default)]
pub(crate) struct Listing {
    /// Oldest first.
    sessions: Arc<Vec<Arc<Listed>>>,
    /// Folders that have no manifest, such as that of a session which is being created.
    without_manifest: Vec<String>,
    /// The time of the sessions' folder when it was last read, if any later change must alter that time.
    folder_time: Option<SystemTime>,
    /// The position in `sessions` at which the next listing goes on checking.
    next_checked: usize,
}

impl Listed {
    /// Sessions are listed in the order of this.
    pub fn key(&self) -> (SystemTime, &str) {
        (self.start_time, &self.id)
    }

    /// The manifest, if it is the final one.
    pub fn ended(&self) -> Option<&Manifest> {
        self.manifest.as_ref().ok().filter(|found| found.end_time.is_some())
    }

    fn read(folder: &Path, id: &str) -> Option<Self> {
        // The stamp is taken first, so that a change during the read shows at the next check.
        let stamp = stamp(folder, id)?;
        let manifest = match Manifest::load(&folder.join(id), id) {
            Err(Error::Io { cause, .. }) if cause.kind() == io::ErrorKind::NotFound => return None,
            loaded => loaded.map_err(|error| error.to_string()),
        };
        Some(Self {
            id: id.to_owned(),
            start_time: manifest.as_ref().map_or(stamp.0, |found| found.start_time),
            manifest,
            stamp,
        })
    }
}

impl Listing {
    /// Brings the list up to date with `folder`, and gives it, oldest first.
    pub(crate) fn refresh(&mut self, folder: &Path) -> Result<Arc<Vec<Arc<Listed>>>> {
        let mut stale = self.added_or_removed(folder)?;
        stale.extend(self.without_manifest.drain(..));
        let checked = self.next_checked..self.next_checked + ENDED_CHECKED;
        for (at, session) in self.sessions.iter().enumerate() {
            let has_changed = || checked.contains(&at) && stamp(folder, &session.id) != Some(session.stamp);
            if session.ended().is_none() || has_changed() {
                stale.insert(session.id.clone());
            }
        }
        self.next_checked = if checked.end < self.sessions.len() {
            checked.end
        } else {
            0
        };
        if !stale.is_empty() {
            self.read_again(folder, stale);
        }
        Ok(self.sessions.clone())
    }

    fn read_again(&mut self, folder: &Path, ids: HashSet<String>) {
        let sessions = Arc::make_mut(&mut self.sessions);
        sessions.retain(|session| !ids.contains(&session.id));
        for id in ids {
            match Listed::read(folder, &id) {
                Some(session) => sessions.push(Arc::new(session)),
                None if folder.join(&id).is_dir() => self.without_manifest.push(id),
                None => {}
            }
        }
        // This sort takes linear time on a list that is nearly in order.
        sessions.sort_by(|a, b| a.key().cmp(&b.key()));
    }

    fn added_or_removed(&mut self, folder: &Path) -> Result<HashSet<String>> {
        let modified = match fs::metadata(folder).and_then(|found| found.modified()) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => {
                *self = Self::default();
                return Ok(HashSet::new());
            }
            modified => modified.at(folder)?,
        };
        if self.folder_time == Some(modified) {
            return Ok(HashSet::new());
        }
        let is_settled = modified.elapsed().is_ok_and(|age| age > TIME_GRANULARITY);
        let mut is_present: HashMap<&str, bool> = self.sessions.iter().map(|known| (&*known.id, false)).collect();
        let mut ids = HashSet::new();
        for child in fs::read_dir(folder).at(folder)? {
            let Ok(id) = child.at(folder)?.file_name().into_string() else {
                continue;
            };
            match is_present.get_mut(&*id) {
                Some(is_present) => *is_present = true,
                None => drop(ids.insert(id)),
            }
        }
        is_present.retain(|_, is_present| !*is_present);
        ids.extend(is_present.into_keys().map(str::to_owned));
        self.folder_time = is_settled.then_some(modified);
        Ok(ids)
    }
}

fn stamp(folder: &Path, id: &str) -> Option<Stamp> {
    let file = fs::metadata(folder.join(id).join(manifest::FILE)).ok()?;
    Some((file.modified().ok()?, file.len()))
}
