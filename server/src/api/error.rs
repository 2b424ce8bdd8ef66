//! The engine's errors as gRPC statuses, each with a stable reason in its `ErrorInfo`.

use std::collections::HashMap;

use engine::{BrowserError, CommandError, Error, LaunchError, PromptError, RecordingError};
use proto::{Reason, reason_of};
use tonic::Status;
use traffic::filter;

pub(super) fn status(error: impl Into<Error>) -> Status {
    let error = error.into();
    let reason = match &error {
        Error::BadRule(bad) => {
            return Reason::BadRule.with_facts(bad, HashMap::from([("place".into(), bad.place.clone())]));
        }
        Error::Mismatch(_) => return Status::internal(error.to_string()),
        Error::Browser(error) => of_browser(error),
        Error::Storage(error) => of_storage(error),
        Error::Recording(error) => of_recording(error),
        Error::Prompt(error) => of_prompt(error),
        Error::RelayFailed(_) => Reason::NoRelay,
        Error::Invalid(_) => Reason::BadArgument,
        Error::BadSelector(_) | Error::BadLocator(_) => Reason::BadSelector,
        Error::Ambiguous(_) => Reason::Ambiguous,
        Error::BadOrigin(_) => Reason::BadUrl,
        Error::NoRule(_) => Reason::NoRule,
        Error::NoMirror(_) => Reason::NoMirror,
        Error::NoRelay => Reason::NoRelay,
        Error::CaptureStopped | Error::EndedFirst => Reason::NotRunning,
        Error::NoMatch(_) | Error::NoAnswer(_) | Error::NotLoaded(_) | Error::UnfinishedInput => {
            Reason::DeadlineExceeded
        }
        Error::SilentFrame | Error::PageClosed | Error::Crashed => Reason::TargetGone,
        Error::Missed(_) => Reason::InputMissed,
        Error::SlowNavigation(_) => Reason::DeadlineExceeded,
        Error::FailedNavigation(_) => Reason::LoadFailed,
        Error::TooDeep(_) => Reason::OutOfRange,
        Error::Stale(_) => Reason::StaleNode,
        Error::NotReady(_) | Error::Timeout { .. } => Reason::NotReady,
    };
    reason.with(error)
}

fn of_prompt(error: &PromptError) -> Reason {
    match error {
        PromptError::NothingToClear
        | PromptError::TakesOneFile(_)
        | PromptError::TakesOneFolder
        | PromptError::TakesNoFolder
        | PromptError::FileExists(_) => Reason::BadArgument,
        PromptError::NoDialog(_) | PromptError::NoDownload(_) => Reason::DeadlineExceeded,
        PromptError::OtherDownload => Reason::NotReady,
        PromptError::BrokenDownload
        | PromptError::StalledDownload(_)
        | PromptError::EndlessDownload(_)
        | PromptError::DownloadOutOfReach(_)
        | PromptError::CannotSave { .. } => Reason::DownloadFailed,
    }
}

fn of_recording(error: &RecordingError) -> Reason {
    match error {
        RecordingError::NoEvent { .. } | RecordingError::BeyondBody { .. } | RecordingError::TooLargeForCurl => {
            Reason::OutOfRange
        }
        RecordingError::NoMessage(_) => Reason::NoExchange,
        RecordingError::BodyReplaced => Reason::BodyReplaced,
        RecordingError::RecordedElsewhere => Reason::RecordedElsewhere,
        RecordingError::BadHar(_) => Reason::BadHar,
        RecordingError::Stalled => Reason::ClientStalled,
        RecordingError::TransferFailed(_) => Reason::TransferFailed,
    }
}

fn of_storage(error: &storage::Error) -> Reason {
    match error {
        storage::Error::NoSessions | storage::Error::NoSession(_) => Reason::NoSession,
        storage::Error::AmbiguousSession(_) => Reason::BadArgument,
        storage::Error::Recording(_) => Reason::RecordedElsewhere,
        storage::Error::NewerFormat { .. } => Reason::NewerFormat,
        storage::Error::NoExchange(_) => Reason::NoExchange,
        storage::Error::DiskFull => Reason::DiskFull,
        storage::Error::Damaged(_) => Reason::StoreDamaged,
        storage::Error::Io { .. } | storage::Error::Index(_) => Reason::StoreFailed,
    }
}

fn of_browser(error: &BrowserError) -> Reason {
    match error {
        BrowserError::Storage(error) => of_storage(error),
        BrowserError::Command(CommandError::Closed | CommandError::Detached | CommandError::Crashed) => {
            Reason::TargetGone
        }
        BrowserError::Command(CommandError::Refused(_)) => Reason::BrowserRefused,
        BrowserError::Command(CommandError::Malformed(_) | CommandError::Attach { .. }) => Reason::BrowserFailed,
        BrowserError::Launch(LaunchError::NotFound | LaunchError::Start { .. }) => Reason::NoBrowser,
        BrowserError::Launch(LaunchError::BadFlag { .. }) | BrowserError::SiteData(_) => Reason::BadArgument,
        BrowserError::Launch(_) | BrowserError::NoStart(_) | BrowserError::Script(_) => Reason::BrowserFailed,
        BrowserError::BadUrl { .. } => Reason::BadUrl,
        BrowserError::Load { .. } => Reason::LoadFailed,
        BrowserError::NoDownloadFolder(_) => Reason::DownloadFailed,
        BrowserError::NoPage(_) => Reason::NoPage,
        BrowserError::NoFrame(_) => Reason::NoFrame,
        BrowserError::Forbidden(_) => Reason::Forbidden,
        BrowserError::NoHistory => Reason::OutOfRange,
        BrowserError::NotIdle { .. } => Reason::NotIdle,
        BrowserError::Threw(_) => Reason::ScriptThrew,
        BrowserError::NotRunning(_) => Reason::NotRunning,
        BrowserError::DocumentGone => Reason::TargetGone,
        BrowserError::UntypedInput => Reason::BadArgument,
    }
}

pub(super) fn at_step(status: Status, step: usize, steps: usize) -> Status {
    let Some(reason) = Reason::ALL.iter().find(|reason| reason.name() == reason_of(&status)) else {
        return status;
    };
    let place = if steps > 1 {
        format!("actions[{step}]: ")
    } else {
        String::new()
    };
    reason.with_facts(
        place + status.message(),
        HashMap::from([("step".into(), step.to_string())]),
    )
}

pub(super) fn parse_filter(text: &str) -> Result<filter::Filter, Status> {
    text.parse().map_err(|error: filter::Error| {
        Reason::BadFilter.with_facts(&error, HashMap::from([("column".into(), error.column.to_string())]))
    })
}
