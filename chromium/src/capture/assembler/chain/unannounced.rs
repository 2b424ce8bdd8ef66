//! Requests of which CDP shows a response or wire headers, but no start.

use proto::model::Header;

use super::Chain;
use crate::capture::assembler::SharedState;
use crate::capture::assembler::hop::{Hop, START_DELAY};
use crate::capture::assembler::wire::WireHop;
use crate::capture::headers::{self, url_as_sent};

/// Makes up the hop of a chain whose request was never announced: it began before we attached,
/// or its renderer died first.
pub(super) fn reconstruct(chain: &Chain, shared: &SharedState) -> Option<Hop> {
    let sent = chain.request_extras.front();
    let response = chain.response.as_ref().map(|page| &page.response);
    let started = sent
        .and_then(|extra| extra.started)
        .or(response.and_then(|response| Some(response.timing?.request_time)));
    let sent_headers = sent.map_or(&[][..], |extra| &extra.head.headers);
    let distance = |wire: &WireHop| started.map_or(f64::MAX, |started| (wire.started - started).abs());
    let on_wire = shared.wire.unclaimed().map(|(_, wire)| wire).filter(|wire| {
        let same_url = response
            .filter(|_| sent.is_none())
            .is_none_or(|response| response.url == wire.job.url);
        distance(wire) < START_DELAY
            && same_url
            && wire
                .request
                .as_ref()
                .is_some_and(|(_, on_wire)| headers::agree(sent_headers, on_wire))
    });
    let header = |name| Header::find(sent_headers, name);
    let (method, url) = match on_wire.min_by(|a, b| distance(a).total_cmp(&distance(b))) {
        Some(wire) => (wire.job.method.clone(), wire.job.url.clone()),
        None => {
            let from_pseudo_headers = || {
                Some(format!(
                    "{}://{}{}",
                    header(":scheme")?,
                    header(":authority")?,
                    header(":path")?
                ))
            };
            let url = response
                .map(|response| url_as_sent(response.url.clone()))
                .or_else(from_pseudo_headers);
            (
                header(":method").unwrap_or("UNKNOWN").to_owned(),
                url.or_else(|| Some(format!("unknown://{}/", header("host")?)))?,
            )
        }
    };
    let started = started.unwrap_or_default();
    Some(Hop {
        method,
        url,
        started,
        wall_time: shared.wall_time(started),
        ..Hop::default()
    })
}
