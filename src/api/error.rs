//! Errors as gRPC statuses, each with a stable reason in its `ErrorInfo`.

use std::collections::HashMap;

use tonic::{Code, Status};
use tonic_types::{ErrorDetails, StatusExt};

use crate::{browser, cdp, drive, filter, mirror, rules, session, storage};

const DOMAIN: &str = "wiremirror";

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
    NoDaemon "NO_DAEMON" FailedPrecondition,
    NoRelay "NO_RELAY" FailedPrecondition,
    NoBrowser "BROWSER_NOT_FOUND" FailedPrecondition,
    BrowserFailed "BROWSER_FAILED" FailedPrecondition,
    BrowserRefused "BROWSER_REFUSED" FailedPrecondition,
    LoadFailed "LOAD_FAILED" FailedPrecondition,
    TargetGone "TARGET_GONE" Aborted,
    BodyReplaced "BODY_REPLACED" Aborted,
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
    StoreFailed "STORE_FAILED" Internal,
}

impl Reason {
    pub fn with(self, message: impl ToString) -> Status {
        self.with_facts(message, HashMap::new())
    }

    fn with_facts(self, message: impl ToString, facts: HashMap<String, String>) -> Status {
        // A status travels in headers, which clients limit to a few kilobytes.
        let message: String = message.to_string().chars().take(600).collect();
        Status::with_error_details(self.code(), message, ErrorDetails::with_error_info(self.name(), DOMAIN, facts))
    }
}

/// The stable reason of a status, or its code's name if it has none.
pub fn reason_of(status: &Status) -> String {
    status.get_details_error_info().map_or_else(|| super::dynamic::code_name(status.code()), |info| info.reason)
}

pub(super) fn stored(error: storage::Error) -> Status {
    let reason = match error {
        storage::Error::NoSessions | storage::Error::NoSession(_) => Reason::NoSession,
        storage::Error::AmbiguousSession(_) => Reason::BadArgument,
        storage::Error::Recording(_) => Reason::RecordedElsewhere,
        storage::Error::NewerFormat { .. } => Reason::NewerFormat,
        storage::Error::NoExchange(_) => Reason::NoExchange,
        storage::Error::DiskFull => Reason::DiskFull,
        storage::Error::Damaged(_) => Reason::StoreDamaged,
        storage::Error::Io { .. } | storage::Error::Index(_) => Reason::StoreFailed,
    };
    reason.with(error)
}

impl From<cdp::Error> for Status {
    fn from(error: cdp::Error) -> Self {
        let reason = match error {
            cdp::Error::Closed | cdp::Error::Detached => Reason::TargetGone,
            cdp::Error::Refused(_) => Reason::BrowserRefused,
            cdp::Error::Malformed(_) | cdp::Error::Attach { .. } => Reason::BrowserFailed,
        };
        reason.with(error)
    }
}

impl From<session::Error> for Status {
    fn from(error: session::Error) -> Self {
        let reason = match error {
            session::Error::Cdp(error) => return error.into(),
            session::Error::Storage(error) => return stored(error),
            session::Error::Browser(browser::Error::NotFound | browser::Error::Start { .. }) => Reason::NoBrowser,
            session::Error::Browser(_) | session::Error::NoStart(_) => Reason::BrowserFailed,
            session::Error::BadUrl { .. } => Reason::BadUrl,
            session::Error::Load { .. } => Reason::LoadFailed,
            session::Error::NoPage(_) => Reason::NoPage,
            session::Error::NoFrame(_) => Reason::NoFrame,
            session::Error::Forbidden(_) => Reason::Forbidden,
            session::Error::NoHistory => Reason::OutOfRange,
            session::Error::NotIdle { .. } => Reason::NotIdle,
            session::Error::Threw(_) => Reason::ScriptThrew,
            session::Error::NotRunning(_) => Reason::NotRunning,
        };
        reason.with(error)
    }
}

impl From<rules::BadRule> for Status {
    fn from(error: rules::BadRule) -> Self {
        Reason::BadRule.with_facts(&error, HashMap::from([("place".into(), error.place.clone())]))
    }
}

impl From<rules::Error> for Status {
    fn from(error: rules::Error) -> Self {
        match error {
            rules::Error::BadRule(error) => error.into(),
            rules::Error::Browser(error) => error.into(),
        }
    }
}

impl From<mirror::Error> for Status {
    fn from(error: mirror::Error) -> Self {
        let reason = match error {
            mirror::Error::Session(error) => return error.into(),
            mirror::Error::NoMirror(_) => Reason::NoMirror,
            mirror::Error::BadSelector(_) => Reason::BadSelector,
            mirror::Error::DocumentGone => Reason::TargetGone,
            mirror::Error::Script(_) => Reason::BrowserFailed,
        };
        reason.with(error)
    }
}

impl From<drive::Error> for Status {
    fn from(error: drive::Error) -> Self {
        let reason = match error {
            drive::Error::Mirror(error) => return error.into(),
            drive::Error::Invalid(_) => Reason::BadArgument,
            drive::Error::Frozen => Reason::DeadlineExceeded,
            drive::Error::Stale(_) => Reason::StaleNode,
            drive::Error::NotReady(_) | drive::Error::Timeout { .. } => Reason::NotReady,
        };
        reason.with(error)
    }
}

pub(super) fn at_step(status: Status, step: usize, steps: usize) -> Status {
    let Some(reason) = Reason::ALL.iter().find(|reason| reason.name() == reason_of(&status)) else { return status };
    let place = if steps > 1 { format!("actions[{step}]: ") } else { String::new() };
    reason.with_facts(place + status.message(), HashMap::from([("step".into(), step.to_string())]))
}

impl From<filter::Error> for Status {
    fn from(error: filter::Error) -> Self {
        Reason::BadFilter.with_facts(&error, HashMap::from([("column".into(), error.column.to_string())]))
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_docs_list_every_reason() {
        let docs = include_str!("../../docs/daemon.md");
        let missing: Vec<_> =
            super::Reason::ALL.iter().filter(|reason| !docs.contains(&format!("`{}`", reason.name()))).collect();
        assert!(missing.is_empty(), "{missing:?}");
    }
}
