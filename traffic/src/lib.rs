//! What works on stored exchanges: filters, HAR, redaction, curl commands and URL patterns.

pub mod curl;
pub mod filter;
pub mod har;
pub mod headers;
pub mod pattern;
pub mod redact;
