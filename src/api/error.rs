//! Errors as gRPC statuses, each with a stable reason in its `ErrorInfo`.

use std::collections::HashMap;

use proto::{Reason, reason_of};
use tonic::Status;

use crate::browser;
use crate::cdp;
use crate::drive;
use crate::mirror;
use crate::rules;
use crate::session;
use traffic::filter;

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

pub(super) fn parse_filter(text: &str) -> Result<filter::Filter, Status> {
    text.parse().map_err(|error: filter::Error| {
        Reason::BadFilter.with_facts(&error, HashMap::from([("column".into(), error.column.to_string())]))
    })
}
