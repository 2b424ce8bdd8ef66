//! Records what a stock Chromium sends and receives.

pub mod api;
pub mod browser;
pub mod capture;
pub mod cdp;
pub mod cli;
pub mod daemon;
pub mod drive;
pub mod flow;
pub mod inspector;
pub mod mcp;
pub mod mirror;
pub mod proxy;
pub mod rules;
pub mod sample;
pub mod session;

pub use proto::model;

/// A page's DOM on the client's side.
pub mod tree {
    pub use client::LiveTree;
    pub use proto::tree::*;
}
