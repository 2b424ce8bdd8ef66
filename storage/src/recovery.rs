//! Opening a session whose index cannot be trusted: its writer died, or a file was cut off.

use std::collections::HashMap;
use std::fs;
use std::path::Path;

use proto::model::event::Kind;
use proto::model::{Body, Loss, Side, body};

use crate::bodies::{segment_path, segments};
use crate::error::At;
use crate::log::{self, Cursor};
use crate::store::Access;
use crate::{Error, Extent, Extents, Manifest, Result, Store, Writer};

const INTERRUPTED: &str = "the recording was interrupted";
const CUT_OFF: &str = "the store's file was cut off";

fn segment_bytes(session: &Path) -> Result<u64> {
    Ok(segments(session)?.iter().map(|path| file_len(path)).sum())
}

/// Whether the files are as the writer left them when it finished.
pub(crate) fn is_intact(session: &Path, manifest: &Manifest) -> Result<bool> {
    Ok(manifest.segment_bytes == Some(segment_bytes(session)?)
        && file_len(&session.join(log::FILE)) == manifest.progress.log_bytes)
}

/// Indexes the part of the log that has no index yet, up to the first record that is torn.
pub(crate) fn reindex(store: &Store) -> Result<()> {
    let files = &store.0;
    let end = files.log.metadata().at(&files.folder)?.len();
    let _one_at_a_time = match &files.access {
        Access::Guest { indexing, .. } => Some(indexing.lock()),
        Access::Owner { .. } => None,
    };
    let mut progress = store.progress();
    let mut cursor = Cursor::at(progress.log_bytes);
    loop {
        match cursor.next(&files.log, end) {
            Ok(Some((span, entry))) => {
                files.index.add(&files.log, span, &entry, &mut progress.totals)?;
                progress.last_sequence = entry.event().sequence;
            }
            Ok(None) | Err(Error::Damaged(_)) => break,
            Err(error) => return Err(error),
        }
    }
    progress.log_bytes = cursor.offset();
    store.lock_manifest().progress = progress;
    Ok(())
}

/// Ends the exchanges that were in flight, and amends each record whose body has lost bytes.
pub(crate) fn repair(store: Store, before: &Manifest) -> Result<Store> {
    let folder = store.0.folder.clone();
    let last_write = store.0.log.metadata().and_then(|log| log.modified()).at(&folder)?;
    set_aside_torn_tail(&store)?;
    let mut writer = Writer::new(store.clone())?;
    let mut lengths = HashMap::new();
    let mut clamp = |extent: &mut Extent| {
        let stored = *lengths
            .entry(extent.segment)
            .or_insert_with(|| file_len(&segment_path(&folder, extent.segment)));
        let whole = extent.len;
        extent.len = whole.min(stored.saturating_sub(extent.offset));
        extent.len < whole
    };
    let mut any_cut =
        store.progress().log_bytes < before.progress.log_bytes || Some(segment_bytes(&folder)?) < before.segment_bytes;
    for entry in store.exchanges(0) {
        let entry = entry?;
        let mut extents = entry.extents();
        let cut: Vec<Side> = Side::BOTH
            .into_iter()
            .filter(|&side| extents.side(side).as_mut().is_some_and(&mut clamp))
            .collect();
        let in_flight = entry.exchange().is_some_and(|exchange| exchange.in_flight);
        if cut.is_empty() && !in_flight {
            continue;
        }
        let mut exchange = entry.into_exchange()?;
        let id = exchange.id;
        for side in Side::BOTH {
            let Some(body) = exchange.body_mut(side) else { continue };
            let extent = extents.side(side);
            if body.state() == body::State::Growing {
                let len = if side == Side::Response {
                    file_len(&segment_path(&folder, id))
                } else {
                    0
                };
                *extent = Some(Extent {
                    segment: id,
                    offset: 0,
                    len,
                });
                *body = Body::cut(len, INTERRUPTED);
            } else if cut.contains(&side) {
                *body = Body::cut(extent.map_or(0, |extent| extent.len), CUT_OFF);
                any_cut = true;
            }
            *extent = extent.filter(|extent| extent.len > 0);
        }
        if in_flight {
            exchange.in_flight = false;
            exchange.error = INTERRUPTED.into();
        }
        writer.append(
            if in_flight {
                Kind::Completed(exchange)
            } else {
                Kind::Amended(exchange)
            },
            extents,
        );
        writer.write_log()?;
    }
    let was_interrupted = before.end_time.is_none() || !before.is_finished() && store.progress().totals.losses == 0;
    let mut log_loss = |reason: &str| {
        let loss = Loss {
            time: Some(last_write.into()),
            reason: reason.into(),
        };
        writer.append(Kind::Loss(loss), Extents::default());
    };
    if was_interrupted {
        log_loss(INTERRUPTED);
    }
    if any_cut {
        log_loss(CUT_OFF);
    }
    writer.finish_at(last_write, INTERRUPTED, true)
}

/// The bytes after a damaged record cannot be read. They move to a file of their own, so that none is destroyed.
fn set_aside_torn_tail(store: &Store) -> Result<()> {
    let log = store.0.folder.join(log::FILE);
    let good = store.progress().log_bytes;
    if file_len(&log) > good {
        let aside = log.with_extension(format!("{good}.torn"));
        let copy = || {
            let mut tail = fs::File::open(&log)?;
            std::io::Seek::seek(&mut tail, std::io::SeekFrom::Start(good))?;
            std::io::copy(
                &mut tail,
                &mut platform::files::private_file().write(true).create(true).open(&aside)?,
            )?;
            store.0.log.set_len(good)
        };
        copy().at(&aside)?;
    }
    Ok(())
}

/// A file that is missing has length 0.
fn file_len(path: &Path) -> u64 {
    fs::metadata(path).map_or(0, |file| file.len())
}
