//! The contract in `wiremirror/v1`, as Rust types.
//!
//! - [`model`] has what a session records: exchanges, messages, visits and the events that carry them.
//! - [`v1`] has the services, with their requests and responses.
//! - [`tree`] is the DOM tree that a mirror's batches apply to.

pub mod dynamic;
mod find;
pub mod json;
pub mod model;
mod reason;
pub mod tree;

pub use reason::{Reason, code_name, reason_of};

/// The contract's messages, clients and servers. Those of `record.proto` are in [`model`].
#[allow(clippy::large_enum_variant)]
pub mod v1 {
    tonic::include_proto!("wiremirror.v1");
}

/// The metadata in which a gRPC client says how large a message it takes.
pub const MAX_REPLY_BYTES_KEY: &str = "wiremirror-max-reply-bytes";

/// Carries calls to the services, over a connection or within one process.
pub type Channel = tower::util::BoxCloneSyncService<
    http::Request<tonic::body::Body>,
    http::Response<tonic::body::Body>,
    tonic::Status,
>;
