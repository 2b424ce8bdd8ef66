//! Addresses a command to its session, which may be inside a tunnel, and takes replies out of tunnels.

use serde::Deserialize;
use serde_json::{Value, json};

use super::{Event, Incoming};

/// Joins a tunnel's id and that of a session in it. The browser's own ids are hexadecimal.
pub(super) const WITHIN: char = '/';
pub(super) const BINDING: &str = "wiremirrorTunnel";

/// Gives a command its session. One for a tunnel is wrapped in another, which has the id 0.
pub(super) fn address(mut command: Value, session: &str) -> Value {
    match session.split_once(WITHIN) {
        Some((tunnel, inner)) => {
            let expression = format!("browser.send({})", json!(address(command, inner).to_string()));
            json!({ "id": 0, "sessionId": tunnel, "method": "Runtime.evaluate", "params": { "expression": expression } })
        }
        None if session.is_empty() => command,
        None => {
            command["sessionId"] = session.into();
            command
        }
    }
}

/// The reply that an event carries out of a tunnel.
pub(super) fn reply_in(event: &Event) -> Option<Incoming> {
    #[derive(Deserialize)]
    struct Carried {
        name: String,
        payload: String,
    }
    if event.method != "Runtime.bindingCalled" {
        return None;
    }
    let mut frame = event
        .params
        .parse::<Carried>()
        .ok()
        .filter(|carried| carried.name == BINDING)?
        .payload
        .into_bytes();
    super::json::replace_lone_surrogates(&mut frame);
    Incoming::from_json(&frame.into())
        .ok()
        .filter(|message| matches!(message, Incoming::Reply(..)))
}
