//! Walks down to `log.entries`, and hands over one entry at a time.

use std::fmt;
use std::io::Read;

use serde::de::{self, DeserializeSeed, Deserializer, IgnoredAny, MapAccess, SeqAccess, Visitor};

use super::input::Budget;
use super::{Failure, Import, ImportError, schema};

/// Returns what the log holds besides its entries.
pub(super) fn parse(input: impl Read, budget: Budget, import: &mut Import) -> Result<schema::Log, ImportError> {
    let log = schema::Log::default();
    let mut walk = Walk {
        import,
        budget,
        log,
        has_entries: false,
        entry: None,
        store_error: None,
    };
    let mut parser = serde_json::Deserializer::from_reader(input);
    let parsed = At(Level::Root, &mut walk)
        .deserialize(&mut parser)
        .and_then(|()| parser.end());
    if let Some(error) = walk.store_error {
        return Err(error.into());
    }
    let cause = match parsed {
        Ok(()) if walk.has_entries => return Ok(walk.log),
        Ok(()) => return Err(ImportError::NotHar("this JSON has no log.entries")),
        Err(error) if error.is_io() => return Err(ImportError::Read(error.into())),
        Err(error) if error.is_eof() && budget.is_spent() => {
            let limit = budget.limit >> 20;
            let line = error.line();
            let column = error.column();
            format!("over the limit of {limit} MiB for one entry at line {line} column {column}")
        }
        Err(error) if error.is_eof() => format!("the file ends too early: {error}"),
        Err(error) if error.is_syntax() => format!("not valid JSON: {error}"),
        Err(error) => error.to_string(),
    };
    Err(ImportError::Invalid {
        entry: walk.entry,
        cause,
    })
}

struct Walk<'a, 'w> {
    import: &'a mut Import<'w>,
    budget: Budget<'a>,
    log: schema::Log,
    has_entries: bool,
    /// The number of the entry being read.
    entry: Option<u64>,
    /// Kept here, since serde's errors carry only text.
    store_error: Option<storage::Error>,
}

#[derive(Clone, Copy, PartialEq)]
enum Level {
    Root,
    Log,
    Entries,
}

struct At<'s, 'a, 'w>(Level, &'s mut Walk<'a, 'w>);

impl<'de> DeserializeSeed<'de> for At<'_, '_, '_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, parser: D) -> Result<(), D::Error> {
        if self.0 == Level::Entries {
            parser.deserialize_seq(self)
        } else {
            parser.deserialize_map(self)
        }
    }
}

impl<'de> Visitor<'de> for At<'_, '_, '_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match self.0 {
            Level::Root => "a HAR, which is an object with a `log`",
            Level::Log => "`log` to be an object",
            Level::Entries => "`log.entries` to be an array",
        })
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<(), A::Error> {
        let Self(level, walk) = self;
        while let Some(key) = map.next_key::<String>()? {
            match (level, key.as_str()) {
                (Level::Root, "log") => map.next_value_seed(At(Level::Log, walk))?,
                (Level::Log, "entries") => map.next_value_seed(At(Level::Entries, walk))?,
                (Level::Log, "pages") => walk.log.pages = map.next_value()?,
                (Level::Log, "browser") => walk.log.browser = map.next_value()?,
                (Level::Log, "_wiremirror") => walk.log.own = map.next_value()?,
                _ => _ = map.next_value::<IgnoredAny>()?,
            }
        }
        Ok(())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut entries: A) -> Result<(), A::Error> {
        let walk = self.1;
        walk.has_entries = true;
        loop {
            walk.budget.renew();
            walk.entry = Some(walk.import.count + 1);
            let Some(entry) = entries.next_element()? else { break };
            walk.import.add(entry).map_err(|failure| match failure {
                Failure::Invalid(cause) => de::Error::custom(cause),
                Failure::Store(error) => de::Error::custom(walk.store_error.insert(error)),
            })?;
        }
        walk.entry = None;
        Ok(())
    }
}
