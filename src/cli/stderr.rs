//! What commands write to standard error: notes for the user, and the log.
//!
//! A write that fails is dropped. After a hangup the terminal is gone, and `eprintln!` would
//! panic before the command has saved its work.

use std::io::{self, Write};

use tracing_subscriber::filter::{EnvFilter, filter_fn};
use tracing_subscriber::prelude::*;

use super::render;

/// Like `eprintln!`, but never panics.
macro_rules! note {
    ($($format:tt)*) => {
        drop(std::io::Write::write_fmt(&mut std::io::stderr(), format_args!("{}\n", format_args!($($format)*))))
    };
}

/// Logs at the level in `$WIREMIRROR_LOG`, or else at `default_level`.
pub(super) fn start_log(default_level: &str) {
    let asked = std::env::var("WIREMIRROR_LOG").unwrap_or_default();
    let asked = Some(asked.trim()).filter(|asked| !asked.is_empty());
    let levels = EnvFilter::try_new(asked.unwrap_or(default_level)).unwrap_or_else(|error| {
        note!("$WIREMIRROR_LOG is ignored: {error}");
        EnvFilter::new(default_level)
    });
    // Libraries log whole messages, with the cookies and typed passwords in them.
    let ours = filter_fn(|event| event.target().starts_with("wiremirror"));
    let lines = tracing_subscriber::fmt::layer()
        .with_ansi(false)
        .with_writer(|| LogLine);
    tracing_subscriber::registry()
        .with(levels)
        .with(ours)
        .with(lines)
        .init();
}

/// Gets each event of the log in one write.
struct LogLine;

impl Write for LogLine {
    fn write(&mut self, event: &[u8]) -> io::Result<usize> {
        note!("{}", safe_line(event));
        Ok(event.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// The log is escaped, since an error in it may quote a page's text or a URL.
fn safe_line(event: &[u8]) -> String {
    let text = traffic::redact::urls_in(String::from_utf8_lossy(event).trim_end());
    render::escape_for_terminal(&text).into_owned()
}

#[cfg(test)]
mod tests {
    #[test]
    fn an_event_is_one_line_without_credentials_or_controls() {
        let line = super::safe_line(b"WARN lost http://a.test/?token=hunter2 \x1b[2J\nforged\n");
        assert_eq!(line, r"WARN lost http://a.test/?token=REDACTED \u{1b}[2J\nforged");
    }
}
