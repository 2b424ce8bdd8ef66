//! The stable reasons of errors, which travel in a status's `ErrorInfo`.

use std::collections::HashMap;

use tonic::{Code, Status};
use tonic_types::{ErrorDetails, StatusExt};

const DOMAIN: &str = "wiremirror";
/// A status travels in headers, of which stock clients take 8 KiB. They hold the message twice: with up to three bytes
/// for each of its own, and again in base64.
const LONGEST_MESSAGE: usize = 1500;

macro_rules! reasons {
    ($($variant:ident $name:literal $code:ident,)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Reason { $($variant,)* }

        impl Reason {
            pub const ALL: &[Self] = &[$(Self::$variant,)*];

            pub fn name(self) -> &'static str {
                match self { $(Self::$variant => $name,)* }
            }

            pub fn code(self) -> Code {
                match self { $(Self::$variant => Code::$code,)* }
            }
        }
    };
}

reasons! {
    BadArgument "BAD_ARGUMENT" InvalidArgument,
    BadFilter "BAD_FILTER" InvalidArgument,
    BadUrl "BAD_URL" InvalidArgument,
    BadRule "BAD_RULE" InvalidArgument,
    BadHar "BAD_HAR" InvalidArgument,
    BadSelector "BAD_SELECTOR" InvalidArgument,
    ScriptThrew "SCRIPT_THREW" InvalidArgument,
    OutOfRange "OUT_OF_RANGE" OutOfRange,
    LargeReply "LARGE_REPLY" OutOfRange,
    NoReply "REPLY_NOT_FOUND" NotFound,
    NoSession "SESSION_NOT_FOUND" NotFound,
    NoPage "PAGE_NOT_FOUND" NotFound,
    NoFrame "FRAME_NOT_FOUND" NotFound,
    NoExchange "EXCHANGE_NOT_FOUND" NotFound,
    NoRule "RULE_NOT_FOUND" NotFound,
    NoMirror "MIRROR_NOT_FOUND" NotFound,
    StaleNode "STALE_NODE" NotFound,
    NoMethod "METHOD_NOT_FOUND" Unimplemented,
    NotRunning "SESSION_NOT_RUNNING" FailedPrecondition,
    RecordedElsewhere "SESSION_RECORDED_ELSEWHERE" FailedPrecondition,
    NewerFormat "NEWER_FORMAT" FailedPrecondition,
    Ambiguous "AMBIGUOUS_LOCATOR" FailedPrecondition,
    NoDaemon "NO_DAEMON" FailedPrecondition,
    NoRelay "NO_RELAY" FailedPrecondition,
    NoBrowser "BROWSER_NOT_FOUND" FailedPrecondition,
    BrowserFailed "BROWSER_FAILED" FailedPrecondition,
    BrowserRefused "BROWSER_REFUSED" FailedPrecondition,
    LoadFailed "LOAD_FAILED" FailedPrecondition,
    DownloadFailed "DOWNLOAD_FAILED" FailedPrecondition,
    InputMissed "INPUT_MISSED" FailedPrecondition,
    TargetGone "TARGET_GONE" Aborted,
    BodyReplaced "BODY_REPLACED" Aborted,
    ClientStalled "CLIENT_STALLED" Aborted,
    BadToken "BAD_TOKEN" Unauthenticated,
    ReadOnly "READ_ONLY" PermissionDenied,
    Forbidden "FORBIDDEN" PermissionDenied,
    ForeignOrigin "FOREIGN_ORIGIN" PermissionDenied,
    LocalOnly "LOCAL_ONLY" PermissionDenied,
    DeadlineExceeded "DEADLINE_EXCEEDED" DeadlineExceeded,
    NotReady "NOT_READY" DeadlineExceeded,
    NotIdle "NOT_IDLE" DeadlineExceeded,
    DiskFull "DISK_FULL" ResourceExhausted,
    StoreDamaged "STORE_DAMAGED" DataLoss,
    TransferFailed "TRANSFER_FAILED" Internal,
    StoreFailed "STORE_FAILED" Internal,
}

impl Reason {
    pub fn with(self, message: impl ToString) -> Status {
        self.with_facts(message, HashMap::new())
    }

    pub fn with_facts(self, message: impl ToString, facts: HashMap<String, String>) -> Status {
        let mut message = message.to_string();
        if message.len() > LONGEST_MESSAGE {
            message.truncate(message.floor_char_boundary(LONGEST_MESSAGE));
            message.push('…');
        }
        Status::with_error_details(
            self.code(),
            message,
            ErrorDetails::with_error_info(self.name(), DOMAIN, facts),
        )
    }
}

/// The stable reason of a status, or its code's name if it has none.
pub fn reason_of(status: &Status) -> String {
    status
        .get_details_error_info()
        .map_or_else(|| code_name(status.code()), |info| info.reason)
}

/// Such as `NOT_FOUND`.
pub fn code_name(code: Code) -> String {
    let spell = |(at, c): (usize, char)| {
        (at > 0 && c.is_uppercase())
            .then_some('_')
            .into_iter()
            .chain([c.to_ascii_uppercase()])
    };
    format!("{code:?}").char_indices().flat_map(spell).collect()
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_long_message_fits_the_headers_of_a_stock_client_and_shows_its_cut() {
        let status = super::Reason::ScriptThrew.with("🍵".repeat(10_000));
        let mut headers = http::HeaderMap::new();
        status.add_header(&mut headers).unwrap();
        assert!(headers.values().map(|value| value.len()).sum::<usize>() < 7000);
        assert!(status.message().ends_with('…'));
    }

    #[test]
    fn the_docs_list_every_reason() {
        let docs = include_str!("../../docs/daemon.md");
        let missing: Vec<_> = super::Reason::ALL
            .iter()
            .filter(|reason| !docs.contains(&format!("`{}`", reason.name())))
            .collect();
        assert!(missing.is_empty(), "{missing:?}");
    }
}
