//! Runs wiremirror with a real Chromium against a loopback origin. One binary, so that it links once.

mod attach;
mod bad_input;
mod bodies;
mod caches;
mod daemon;
mod details;
mod drive;
mod failures;
mod flows;
mod frames;
mod har;
mod headers;
mod inspector;
mod leaving;
mod lifecycle;
mod messages;
mod mirror;
mod proxy;
mod redirects;
mod rules;
mod sessions;
mod speculation;
mod streams;
mod support;
mod uploads;
mod workers;
