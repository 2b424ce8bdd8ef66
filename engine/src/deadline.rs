//! Time limits. A page can stop answering at any moment, so every call that needs it runs under one of these.

use std::time::Duration;

use chromium::Tab;

use crate::Error;

/// The limit of a call that names none.
pub(crate) const DEFAULT_TIMEOUT: Duration = Duration::from_secs(30);

/// Limits work that can succeed on a crashed page too, such as closing it.
pub(crate) async fn within<T>(timeout: Duration, work: impl Future<Output = Result<T, Error>>) -> Result<T, Error> {
    match tokio::time::timeout(timeout, work).await {
        Ok(result) => result,
        Err(_) => Err(Error::NoAnswer(timeout)),
    }
}

/// Limits work that needs the page's renderer. It fails at once if that has crashed.
pub(crate) async fn ask_page<T>(
    tab: &Tab,
    timeout: Duration,
    work: impl Future<Output = Result<T, Error>>,
) -> Result<T, Error> {
    unless_crashed(tab, within(timeout, work)).await
}

pub(crate) async fn unless_crashed<T>(tab: &Tab, work: impl Future<Output = Result<T, Error>>) -> Result<T, Error> {
    tokio::select! {
        // A crash also fails the commands that are under way, and their errors would hide the cause.
        biased;
        () = tab.crashed() => Err(Error::Crashed),
        result = work => result,
    }
}
