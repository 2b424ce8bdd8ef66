//! Fills in from NetLog's bytes the bodies that CDP did not give whole.

use proto::model::body::State;
use proto::model::{Body, Header, Side};

use super::io::{Content, Finished, WireKey};
use super::wire::{Logged, WireHop};
use crate::capture::headers;
use crate::capture::netlog::Mode;

/// NetLog's copies of one hop's bodies.
pub(super) struct Copies {
    key: WireKey,
    request: Option<Body>,
    response: Option<Body>,
}

impl Copies {
    pub(super) fn of(wire: &WireHop, netlog: Mode) -> Option<Self> {
        let why_cut = wire
            .end
            .as_ref()
            .and_then(|end| end.error.as_deref())
            .unwrap_or("it had not ended");
        let describe = |Logged { len, is_whole }: Logged, declared: Option<u64>| match declared {
            Some(declared) if len > declared => None,
            _ if is_whole || declared == Some(len) => Some(Body::complete(len)),
            _ => (len > 0).then(|| Body::cut(len, format!("NetLog shows no more of it: {why_cut}"))),
        };
        let sent = wire.request.as_ref().map_or(&[][..], |(_, headers)| headers);
        let head = wire.response.as_ref().map(|(_, head)| head);
        // The cache joins a range from several requests, whose bytes are all logged as one.
        let head = head.filter(|head| head.status != 304 || Header::find(sent, "range").is_none());
        (netlog == Mode::Bytes).then(|| Self {
            key: wire.key,
            request: describe(wire.sent, headers::content_length(sent)),
            response: head.and_then(|head| {
                describe(
                    wire.received,
                    headers::decoded_length(&head.headers).filter(|_| head.status != 304),
                )
            }),
        })
    }

    pub(super) fn fill(self, finished: &mut Finished) {
        let sides = [
            (self.request, &mut finished.request),
            (self.response, &mut finished.response),
        ];
        for (side, (copy, content)) in Side::BOTH.into_iter().zip(sides) {
            let Some((copy, body)) = copy.zip(finished.exchange.body_mut(side)) else {
                continue;
            };
            if body.is_incomplete() && (copy.state() == State::Complete || copy.size > body.size) {
                *content = if copy.size == 0 {
                    Content::Nowhere
                } else {
                    Content::Logged(self.key)
                };
                *body = copy;
            }
        }
    }
}
