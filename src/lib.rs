//! Records what a stock Chromium sends and receives.

pub use wiremirror_storage as storage;
pub use wiremirror_storage::model;
