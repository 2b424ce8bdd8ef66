//! The cache's files: a folder for each URL, with a file for each of its variants.
//!
//! A file is the length of its `Head`, that head, and the body. Its time of change is that of its last use.
//! Several processes may share the files, so any of them can vanish at any time.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::time::{Duration, SystemTime};

use bytes::Bytes;
use prost::Message;
use proto::model::Header;
use util::sync::Lock;

const FOLDER: &str = "static";
/// The subfolder for this layout. Other subfolders hold the first layout, which ignored cookies, and are deleted.
const LAYOUT: &str = "2";
/// One URL keeps this many variants. Another one pushes out the least recently used.
const MOST_VARIANTS: usize = 16;
/// Making room frees this fraction of the limit, so that the files are listed only once in a while.
const SPARE_FRACTION: u64 = 10;

#[derive(Message)]
pub(super) struct Head {
    #[prost(message, repeated, tag = "1")]
    pub headers: Vec<Header>,
    #[prost(message, optional, tag = "2")]
    pub stored: Option<prost_types::Timestamp>,
    #[prost(uint64, optional, tag = "3")]
    pub lifetime_seconds: Option<u64>,
    #[prost(bool, tag = "4")]
    pub is_for_everyone: bool,
}

impl Head {
    pub(super) fn is_fresh(&self, max_age: Duration) -> bool {
        let age = self
            .stored
            .and_then(|stored| SystemTime::try_from(stored).ok()?.elapsed().ok());
        let lifetime = self.lifetime_seconds.map_or(Duration::MAX, Duration::from_secs);
        age.is_some_and(|age| age < max_age.min(lifetime))
    }
}

pub(super) struct Files {
    root: PathBuf,
    max_bytes: u64,
    /// How much may be written before the files must be listed again.
    room: Mutex<u64>,
}

struct Listed {
    path: PathBuf,
    size: u64,
    used: SystemTime,
}

pub(crate) fn clear(data_dir: &Path) -> io::Result<()> {
    unless_missing(fs::remove_dir_all(data_dir.join(FOLDER)))
}

impl Files {
    pub(super) fn new(data_dir: &Path, max_bytes: u64) -> Self {
        Self {
            root: data_dir.join(FOLDER),
            max_bytes,
            room: Mutex::new(0),
        }
    }

    /// The variant of a URL that fits, given its name and head. One for the request's own identity comes first.
    pub(super) fn find(&self, url: &str, fits: impl Fn(&str, &Head) -> bool) -> Option<(Head, Bytes)> {
        let fitting = children(&self.folder_of(url)).filter_map(|path| {
            let (head, file) = open(&path).ok()?;
            fits(path.file_name()?.to_str()?, &head).then_some((head, file))
        });
        let (head, mut file) = fitting.min_by_key(|(head, _)| head.is_for_everyone)?;
        let mut body = Vec::new();
        file.read_to_end(&mut body).ok()?;
        // If this fails, the file is merely evicted early.
        _ = file.set_modified(SystemTime::now());
        Some((head, body.into()))
    }

    pub(super) fn put(&self, url: &str, variant: &str, head: &Head, body: &[u8]) -> io::Result<()> {
        let head = head.encode_to_vec();
        let parts = [&(head.len() as u32).to_le_bytes()[..], &head, body];
        let size = parts.iter().map(|part| part.len() as u64).sum();
        if size > self.max_bytes {
            return Ok(());
        }
        self.make_room(size)?;

        let folder = self.folder_of(url);
        let path = folder.join(variant);
        let others = least_used_first(children(&folder).filter(|other| *other != path));
        for evicted in &others[..others.len().saturating_sub(MOST_VARIANTS - 1)] {
            unless_missing(fs::remove_file(&evicted.path))?;
        }
        platform::files::private_folder().recursive(true).create(&folder)?;
        let mut file = tempfile::NamedTempFile::new_in(&folder)?;
        parts.iter().try_for_each(|part| file.write_all(part))?;
        // Without this, a power cut could leave a file with part of its body.
        file.as_file().sync_data()?;
        file.persist(path)?;
        Ok(())
    }

    fn make_room(&self, size: u64) -> io::Result<()> {
        let mut room = self.room.locked();
        if *room < size {
            let wanted = size.max(self.max_bytes / SPARE_FRACTION);
            self.shrink_to(self.max_bytes - wanted)?;
            *room = wanted;
        }
        *room -= size;
        Ok(())
    }

    fn shrink_to(&self, limit: u64) -> io::Result<()> {
        for outdated in children(&self.root).filter(|path| !path.ends_with(LAYOUT) && path.is_dir()) {
            unless_missing(fs::remove_dir_all(outdated))?;
        }
        let files = least_used_first(children(&self.root.join(LAYOUT)).flat_map(|folder| children(&folder)));
        let mut total: u64 = files.iter().map(|file| file.size).sum();
        for file in files {
            if total <= limit {
                break;
            }
            unless_missing(fs::remove_file(&file.path))?;
            total -= file.size;
            // This fails, as it should, while the URL has other variants.
            _ = file.path.parent().map(fs::remove_dir);
        }
        Ok(())
    }

    fn folder_of(&self, url: &str) -> PathBuf {
        self.root.join(LAYOUT).join(blake3::hash(url.as_bytes()).to_string())
    }
}

/// Returns the file at the start of its body.
fn open(path: &Path) -> io::Result<(Head, File)> {
    let mut file = File::open(path)?;
    let mut length = [0; 4];
    file.read_exact(&mut length)?;
    let mut head = Vec::new();
    (&file).take(u32::from_le_bytes(length).into()).read_to_end(&mut head)?;
    Ok((Head::decode(&head[..])?, file))
}

fn children(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    fs::read_dir(folder)
        .into_iter()
        .flatten()
        .flatten()
        .map(|child| child.path())
}

fn least_used_first(paths: impl Iterator<Item = PathBuf>) -> Vec<Listed> {
    let listed = paths.filter_map(|path| {
        let metadata = fs::metadata(&path).ok()?;
        Some(Listed {
            path,
            size: metadata.len(),
            used: metadata.modified().ok()?,
        })
    });
    let mut files: Vec<Listed> = listed.collect();
    files.sort_by_key(|file| file.used);
    files
}

fn unless_missing(removed: io::Result<()>) -> io::Result<()> {
    match removed {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
        other => other,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_least_recently_used_make_way() {
        let data_dir = tempfile::tempdir().unwrap();
        let files = Files::new(data_dir.path(), 3500);
        let has = |url| files.find(url, |_, _| true).is_some();
        for (second, url) in [(1, "a"), (2, "b"), (3, "c")] {
            files.put(url, "v", &Head::default(), &[0; 1000]).unwrap();
            let file = File::open(files.folder_of(url).join("v")).unwrap();
            file.set_modified(SystemTime::UNIX_EPOCH + Duration::from_secs(second))
                .unwrap();
        }
        assert!(has("a"));
        files.put("d", "v", &Head::default(), &[0; 1000]).unwrap();
        files.put("huge", "v", &Head::default(), &[0; 4000]).unwrap();
        assert_eq!(["a", "b", "c", "d", "huge"].map(has), [true, false, true, true, false]);

        for variant in 0..40 {
            files.put("e", &variant.to_string(), &Head::default(), &[]).unwrap();
        }
        assert_eq!(children(&files.folder_of("e")).count(), MOST_VARIANTS);
        assert!(files.find("e", |name, _| name == "39").is_some());
    }

    #[test]
    fn entries_of_the_first_layout_are_never_read_and_then_deleted() {
        let data_dir = tempfile::tempdir().unwrap();
        let files = Files::new(data_dir.path(), 3500);
        files.put("a", "v", &Head::default(), b"private").unwrap();
        let outdated = files.root.join(blake3::hash(b"a").to_string());
        fs::rename(files.folder_of("a"), &outdated).unwrap();

        assert!(files.find("a", |_, _| true).is_none());
        Files::new(data_dir.path(), 3500)
            .put("b", "v", &Head::default(), &[])
            .unwrap();
        assert!(!outdated.exists());
    }
}
