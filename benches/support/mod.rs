//! What the benchmarks and the endurance programs share.
#![allow(dead_code, reason = "each program uses a part")]

mod daemon;
mod session;
pub mod site;

use std::time::{Duration, Instant};

#[allow(unused_imports)]
pub use daemon::{CHROMIUM, Daemon, TOKEN, connect, wiremirror, wrapped};
pub use session::Session;
pub use site::Site;

/// The programs named on the command line, or all.
pub fn is_wanted(name: &str) -> bool {
    let mut only = std::env::args()
        .skip(1)
        .filter(|argument| !argument.starts_with('-'))
        .peekable();
    only.peek().is_none() || only.any(|only| only == name)
}

pub fn median<T: Ord + Copy>(mut values: Vec<T>) -> T {
    values.sort();
    values[values.len() / 2]
}

pub async fn timed<T>(work: impl Future<Output = T>) -> (Duration, T) {
    let started = Instant::now();
    let result = work.await;
    (started.elapsed(), result)
}
