//! Records what a stock Chromium sends and receives.
//!
//! This crate is the `wiremirror` command. For programs it gathers the client of a daemon.

#![warn(unreachable_pub)]

mod cli;
mod flow;
mod mcp;
mod page_client;
mod report;
mod sample;

pub use proto::model;

#[doc(hidden)]
pub use self::cli::main;

/// The services of `proto/wiremirror/v1`, and a client for them.
pub mod api {
    pub use client::{Client, DaemonUrl};
    pub use proto::{Channel, dynamic, reason_of, v1};
}

/// A page's DOM on the client's side.
pub mod tree {
    pub use client::LiveTree;
    pub use proto::tree::*;
}
