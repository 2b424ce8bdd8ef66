//! WebSocket messages and server-sent events, as Chrome writes them.

use std::io::Write;

use proto::model::message::Kind;
use proto::model::{Exchange, Message};
use storage::Entry;

use super::json::Json;
use super::payload::Payload;
use super::{Error, Export, fields};
use crate::redact::Format;

impl Export<'_> {
    /// Returns when the WebSocket closed, for which Chrome's list has no item.
    pub(super) fn write_messages(
        &self,
        json: &mut Json<impl Write>,
        exchange: &Exchange,
    ) -> Result<Option<String>, Error> {
        let mut entries = self.selection.store.messages(exchange.id, 0).peekable();
        let key = match entries.peek() {
            Some(Ok(first)) if first.message().is_some_and(|m| m.kind() == Kind::Event) => "_eventSourceMessages",
            None if exchange.resource_type != "websocket" => return Ok(None),
            _ => "_webSocketMessages",
        };
        let end = self.selection.store.progress().last_sequence;
        let mut closed = None;
        json.key(key)?.array(|json| {
            for entry in entries {
                let entry = entry?;
                match entry.message() {
                    // A live stream could otherwise keep the export going for ever.
                    _ if entry.event().sequence > end => break,
                    Some(message) if message.kind() == Kind::Close => closed = Some(fields::date_time(message.time)),
                    Some(message) => json.object(|json| self.write_message(json, &entry, message))?,
                    None => {}
                }
            }
            Ok(())
        })?;
        Ok(closed)
    }

    fn write_message(&self, json: &mut Json<impl Write>, entry: &Entry, message: &Message) -> Result<(), Error> {
        let time = message.time.unwrap_or_default();
        json.field("time", time.seconds as f64 + f64::from(time.nanos / 1000) / 1e6)?;
        let binary = message.kind() == Kind::Binary;
        match message.kind() {
            Kind::Event => {
                json.field("eventName", self.selection.shareable_text(&message.event_name))?;
                json.field("eventId", self.selection.shareable_text(&message.event_id))?;
            }
            Kind::Error => {
                json.field("type", "error")?;
                json.field("opcode", -1)?;
                return json.field("data", self.selection.shareable_text(&message.text));
            }
            _ => {
                json.field("type", if message.sent { "send" } else { "receive" })?;
                json.field("opcode", if binary { 2 } else { 1 })?;
            }
        }
        let mut payload = Payload::of_message(self.selection.store, entry, message)?;
        if let Some(redactor) = &self.selection.redactor {
            payload.redact(redactor, Format::of_message(message))?;
        }
        if payload.write(json, "data", binary)? && !binary {
            json.field("_encoding", "base64")?;
        }
        Ok(())
    }
}
