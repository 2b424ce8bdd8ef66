//! The API, through a real daemon.

mod bodies;
mod capture;
mod finding;
mod guards;
mod naming;
mod pages;
mod readers;
mod sessions;
mod stalls;
mod tokens;

use wiremirror::api::v1::SubscribeRequest;

pub fn from_the_start() -> SubscribeRequest {
    SubscribeRequest {
        after_sequence: Some(0),
        ..Default::default()
    }
}
