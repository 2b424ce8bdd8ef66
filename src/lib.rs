//! Records what a stock Chromium sends and receives.
//!
//! This crate is the `wiremirror` command. For programs it gathers the client of a daemon.

pub mod by_json;
pub mod cli;
mod flow;
mod mcp;
mod sample;

pub use proto::model;

/// The services of `proto/wiremirror/v1`, and a client for them.
pub mod api {
    pub use client::{Client, DaemonUrl, locator};
    pub use proto::{Channel, Reason, dynamic, reason_of, v1};
}

/// A page's DOM on the client's side.
pub mod tree {
    pub use client::LiveTree;
    pub use proto::tree::*;
}
