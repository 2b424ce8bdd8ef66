//! Why a call of the engine failed.

use std::io;
use std::path::PathBuf;
use std::time::Duration;

use serde::Deserialize;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Browser(#[from] chromium::Error),
    #[error(transparent)]
    Storage(#[from] storage::Error),
    #[error(transparent)]
    BadRule(#[from] BadRule),
    #[error(transparent)]
    Recording(#[from] RecordingError),
    #[error(transparent)]
    Prompt(#[from] PromptError),
    #[error("cannot start the relay: {0}")]
    RelayFailed(String),
    /// The caller asked for something that makes no sense.
    #[error("{0}")]
    Invalid(String),
    /// A step of a locator is malformed in a way that only the browser can tell.
    #[error("{0}")]
    BadSelector(String),
    /// It has the list of the candidates.
    #[error("the target is ambiguous: {0}")]
    Ambiguous(String),
    #[error(transparent)]
    BadLocator(#[from] util::locator::Error),
    #[error("{0:?} is not an http:// or https:// origin")]
    BadOrigin(String),
    #[error("there is no rule {0:?}")]
    NoRule(String),
    #[error("there is no mirror {0:?} in this session")]
    NoMirror(String),
    #[error("this session has no relay: launch one with `launch.relay`, or `--relay`")]
    NoRelay,
    #[error("capture is stopped, so no exchange would be seen")]
    CaptureStopped,
    #[error("the session ended first")]
    EndedFirst,
    #[error("nothing matched within {}", humantime::format_duration(*.0))]
    NoMatch(Duration),
    #[error("a frame does not answer")]
    SilentFrame,
    #[error("the page closed before its tree was sent")]
    PageClosed,
    #[error("the mirror's batches do not fit together: {0}")]
    Mismatch(String),
    #[error("the result is nested over {0} deep: return JSON.stringify of it")]
    TooDeep(usize),
    #[error("node {0} is stale: it or its document has gone")]
    Stale(u64),
    #[error("the page has crashed: load it again")]
    Crashed,
    #[error("the page did not answer within {}", humantime::format_duration(*.0))]
    NoAnswer(Duration),
    #[error("the page did not load within {}", humantime::format_duration(*.0))]
    NotLoaded(Duration),
    #[error("the input was sent, but the page has not finished with it")]
    UnfinishedInput,
    #[error(transparent)]
    Missed(#[from] Miss),
    #[error("the action was done and need not be repeated, but {0} has not answered yet")]
    SlowNavigation(String),
    #[error("the action was done, but the browser {0}")]
    FailedNavigation(chromium::Error),
    /// Trying again may help.
    #[error(transparent)]
    NotReady(Obstacle),
    #[error("after {}: {obstacle}", humantime::format_duration(*.waited))]
    Timeout { waited: Duration, obstacle: Obstacle },
}

/// Why an action's files, dialog or download came to nothing.
#[derive(Debug, thiserror::Error)]
pub enum PromptError {
    #[error("no files were given, and the target is no file input that could be cleared")]
    NothingToClear,
    #[error("the file input takes one file, not {0}")]
    TakesOneFile(usize),
    #[error("the file input takes exactly one folder")]
    TakesOneFolder,
    #[error("the file input takes files, not a folder")]
    TakesNoFolder,
    #[error("the action was done, but no dialog opened within {}", humantime::format_duration(*.0))]
    NoDialog(Duration),
    #[error("the action was done, but no download started within {}", humantime::format_duration(*.0))]
    NoDownload(Duration),
    #[error("the action was not done, since another in this session is still waiting for its download")]
    OtherDownload,
    #[error("the download was cut off or cancelled, so nothing was saved")]
    BrokenDownload,
    #[error("the download did not grow for {}, so it was cancelled", humantime::format_duration(*.0))]
    StalledDownload(Duration),
    #[error("the download was not whole after {}, so it was cancelled", humantime::format_duration(*.0))]
    EndlessDownload(Duration),
    #[error("cannot read the file that the browser downloaded, which may be on another machine: {0}")]
    DownloadOutOfReach(io::Error),
    #[error("{} exists: name another file, or ask to overwrite it", .0.display())]
    FileExists(PathBuf),
    #[error("cannot save to {}: {cause}", path.display())]
    CannotSave { path: PathBuf, cause: io::Error },
}

/// How input that the page has had, in whole or in part, fell short. It is not sent again.
#[derive(Debug, thiserror::Error)]
pub enum Miss {
    #[error(
        "the input was sent, but the target did not get it: another frame, a new document or a login prompt was in the way"
    )]
    Unseen,
    #[error("the input began on the target, but the rest was stopped, since it would have gone to {0}")]
    Slipped(String),
    #[error("the text was entered, but the field did not keep it")]
    TextNotKept,
    #[error("the target was clicked, but that did not change its state")]
    StateNotChanged,
    #[error("the drag was started and then cancelled, since at its end {0}")]
    DragEndLost(Box<Error>),
    #[error("the target is no file input, and a click on it opened no file chooser")]
    NoChooser,
    #[error("the click opened a file picker of the File System Access API, which cannot be given files")]
    ChooserWithoutInput,
    #[error("the click opened a file chooser, but {0}")]
    UnfitFiles(PromptError),
}

/// Why a session could not be read, exported or imported.
#[derive(Debug, thiserror::Error)]
pub enum RecordingError {
    #[error("there is no event {asked}: the log ends at {last}")]
    NoEvent { asked: u64, last: u64 },
    #[error("the exchange has no message {0} with a body")]
    NoMessage(u64),
    #[error("the range starts at {offset}, but the body has {size} bytes")]
    BeyondBody { offset: u64, size: u64 },
    #[error("the body turned out shorter than what had been streamed")]
    BodyReplaced,
    #[error("the request's body is over 900 KiB, too large for a command: read it as a body")]
    TooLargeForCurl,
    #[error("another process records this session")]
    RecordedElsewhere,
    #[error(transparent)]
    BadHar(traffic::har::ImportError),
    #[error("the client made no progress while other transfers were waiting their turn")]
    Stalled,
    #[error("the transfer failed: {0}")]
    TransferFailed(String),
}

/// What keeps a call from going on for now.
#[derive(Debug, thiserror::Error)]
pub enum Obstacle {
    #[error("the page does not answer")]
    SilentPage,
    #[error("the target is {0}")]
    Target(Problem),
    /// It has the problem of each condition that is waited for.
    #[error("{}", list_conditions(.0))]
    Conditions(Vec<Problem>),
}

/// What is wrong with a target or a condition. `page/driver.js` reports those that it can see under these names.
#[derive(Clone, Debug, PartialEq, Deserialize, thiserror::Error)]
#[serde(rename_all = "camelCase")]
pub enum Problem {
    #[error("absent")]
    Absent,
    /// It is absent, and this says what comes nearest.
    #[error("absent. {0}")]
    Missed(String),
    #[error("hidden, and ambiguous: {0}")]
    SeveralHidden(String),
    #[error("hidden")]
    Hidden,
    #[error("disabled")]
    Disabled,
    #[error("moving")]
    Moving,
    #[error("outside the viewport")]
    OutsideViewport,
    #[error("not reached by the mouse")]
    NotHovered,
    #[error("not taking the focus")]
    NotFocused,
    #[error("read-only")]
    ReadOnly,
    #[error("unchanged")]
    Unchanged,
    #[error("changing places with {0}, which was kept from getting the input")]
    Displaced(String),
    #[error("without such an option; it offers {0}")]
    NoSuchOption(String),
    #[error("not met by the page's URL")]
    OtherUrl,
    #[error("not met: the document is {0}")]
    OtherLoadState(String),
    #[error("covered by {element}")]
    #[serde(untagged)]
    Covered {
        #[serde(rename = "coveredBy")]
        element: String,
    },
}

impl From<Problem> for Error {
    fn from(problem: Problem) -> Self {
        Self::NotReady(Obstacle::Target(problem))
    }
}

fn list_conditions(problems: &[Problem]) -> String {
    let describe = |(index, problem)| format!("condition {index} is {problem}");
    problems.iter().enumerate().map(describe).collect::<Vec<_>>().join("; ")
}

/// Names the place in the request, such as `rules[2].mock.status`.
#[derive(Debug, thiserror::Error)]
#[error("{place}: {cause}")]
pub struct BadRule {
    pub place: String,
    pub cause: String,
}

impl BadRule {
    pub(crate) fn at(place: &str, cause: impl ToString) -> Self {
        Self {
            place: place.to_owned(),
            cause: cause.to_string(),
        }
    }

    pub(crate) fn within(self, outer: &str) -> Self {
        Self {
            place: format!("{outer}.{}", self.place),
            ..self
        }
    }
}
