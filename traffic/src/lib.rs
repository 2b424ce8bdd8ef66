//! What works on stored exchanges: filters, HAR, redaction and curl commands.

pub mod curl;
pub mod filter;
pub mod har;
pub mod headers;
pub mod redact;
