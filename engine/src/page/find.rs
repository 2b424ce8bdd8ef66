//! Giving out the matches of a locator in replies that every gRPC client takes.

use std::collections::VecDeque;
use std::sync::Mutex;

use prost::Message;
use proto::v1::find_response::Match;
use proto::v1::{FindRequest, FindResponse};
use util::sync::Lock;

use super::Page;
use crate::Error;

/// Stock clients take 4 MiB. The rest of that is room for the token.
const REPLY_BYTES: usize = 4_000_000;
/// A field's tag and its length take no more than this.
const FRAMING_BYTES: usize = 6;
/// A caller may never come back for its pages, so only those of the last few calls are kept.
const KEPT: usize = 8;

/// The replies that have not been asked for yet, with the token of the next one. The oldest call's come first.
#[derive(Default)]
pub(super) struct UnreadMatches(Mutex<VecDeque<(String, VecDeque<Vec<Match>>)>>);

impl Page {
    pub async fn find(&self, request: &FindRequest) -> Result<FindResponse, Error> {
        let mut replies = if request.page_token.is_empty() {
            into_replies(self.driver().find(request).await?, REPLY_BYTES)?
        } else {
            self.unread_matches.take(&request.page_token)?
        };
        Ok(FindResponse {
            matches: replies.pop_front().unwrap_or_default(),
            next_page_token: self.unread_matches.keep(replies),
        })
    }
}

impl UnreadMatches {
    /// Returns their token, which is empty if there is nothing to keep.
    fn keep(&self, replies: VecDeque<Vec<Match>>) -> String {
        if replies.is_empty() {
            return String::new();
        }
        let token = format!("{:016x}", rand::random::<u64>());
        let mut kept = self.0.locked();
        if kept.len() == KEPT {
            kept.pop_front();
        }
        kept.push_back((token.clone(), replies));
        token
    }

    fn take(&self, token: &str) -> Result<VecDeque<Vec<Match>>, Error> {
        let mut kept = self.0.locked();
        let index = kept.iter().position(|(known, _)| known == token);
        match index.and_then(|index| kept.remove(index)) {
            Some((_, replies)) => Ok(replies),
            None => Err(Error::Invalid(
                "the page token is unknown or used up: find again".into(),
            )),
        }
    }
}

fn into_replies(matches: Vec<Match>, budget: usize) -> Result<VecDeque<Vec<Match>>, Error> {
    let mut replies = VecDeque::new();
    let mut reply = Vec::new();
    let mut used = 0;
    for whole in matches {
        for part in into_parts(whole, budget / 2) {
            let size = part.encoded_len() + FRAMING_BYTES;
            if size > budget {
                let node = part.node_id;
                let complaint = format!("an attribute, a record or the fields of node {node} are over {budget} bytes");
                return Err(Error::Invalid(complaint));
            }
            if used + size > budget {
                replies.push_back(std::mem::take(&mut reply));
                used = 0;
            }
            used += size;
            reply.push(part);
        }
    }
    replies.push_back(reply);
    Ok(replies)
}

/// A match that is over twice `part_bytes` is cut. Its text and records then follow in parts of about that size.
fn into_parts(mut whole: Match, part_bytes: usize) -> Vec<Match> {
    if whole.encoded_len() + FRAMING_BYTES <= 2 * part_bytes {
        return vec![whole];
    }
    let text = std::mem::take(&mut whole.text);
    let records = std::mem::take(&mut whole.records);
    let blank = Match {
        node_id: whole.node_id,
        continued: true,
        ..Match::default()
    };
    let mut parts = vec![whole];
    let mut rest = text.as_str();
    while !rest.is_empty() {
        let (piece, after) = rest.split_at(rest.floor_char_boundary(part_bytes));
        parts.push(Match {
            text: piece.to_owned(),
            ..blank.clone()
        });
        rest = after;
    }
    let mut used = part_bytes;
    for record in records {
        let size = record.encoded_len() + FRAMING_BYTES;
        if used + size > part_bytes {
            parts.push(blank.clone());
            used = 0;
        }
        used += size;
        let last = parts.len() - 1;
        parts[last].records.push(record);
    }
    parts
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proto::v1::find_response::Record;

    use super::*;

    proptest! {
        #![proptest_config(util::seeded())]

        #[test]
        fn replies_fit_and_lose_nothing(
            contents in prop::collection::vec(("[aé😀]{0,90}", prop::collection::vec("[aé]{0,9}", 0..20)), 0..6),
        ) {
            let as_match = |(text, cells): (String, Vec<String>)| Match {
                text,
                records: cells.into_iter().map(|cell| Record { cells: vec![cell] }).collect(),
                ..Match::default()
            };
            let matches: Vec<_> = contents.into_iter().map(as_match).collect();
            let mut joined = FindResponse::default();
            for matches in into_replies(matches.clone(), 100).unwrap() {
                let reply = FindResponse { matches, ..FindResponse::default() };
                prop_assert!(reply.encoded_len() <= 100);
                joined.append(reply);
            }
            prop_assert_eq!(joined.matches, matches);
        }
    }
}
