//! Rebuilds the body of a form that navigates with a file in it, of which CDP shows nothing.
//!
//! A script in each document sends a *report* of such a form: its entries, then its files in
//! pieces. The report and the navigation's request arrive in either order, and are paired here.

mod multipart;

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use proto::model::Header;
use serde_json::{Value, json};

use self::multipart::{Form, Written};
use super::assembler::{BodySource, FormPost, Query};
use super::headers::{content_length, is_network_url, url_as_sent};
use super::protocol::{ExtraInfo, RequestWillBeSent, Ticks};
use crate::cdp::{Cdp, SessionId};

const WORLD: &str = "wiremirror-forms";
const HEADER: &str = "wiremirror-form";
/// The page stands still while its files are read, and they wait in memory until they are stored.
const LARGEST_FILES: usize = 64 << 20;
/// How long after its request a form's report may begin.
const REPORT_TIMEOUT: Duration = Duration::from_millis(500);
/// A report and its request begin within this time of each other. Reading large files takes part of it.
const PAIRED_WITHIN: Duration = Duration::from_secs(20);
/// A form can be reported and then not be sent, so only this many reports are kept.
const REMEMBERED: usize = 16;

pub(super) struct Forms {
    /// Tells our script's reports from any that a page makes up.
    token: String,
    reports: VecDeque<Report>,
    waiting: Vec<Waiting>,
}

/// The body of a form's request.
pub(super) struct Rebuilt {
    pub bytes: Vec<u8>,
    /// Why it may not be what was sent.
    pub doubt: Option<String>,
}

struct Waiting {
    query: Query,
    asked: Instant,
    /// The request's `Content-Length`, once it has been sent.
    length: Option<u64>,
}

struct Report {
    id: String,
    frame_id: String,
    time: Ticks,
    seen: Instant,
    form: Form,
    contents: Vec<u8>,
    has_ended: bool,
    /// Whether another report could have been taken for this one.
    has_twin: bool,
}

/// Whether the script made this request, ours or that of another recorder on the same browser.
pub(super) fn is_from_script(event: &RequestWillBeSent) -> bool {
    !is_network_url(&event.request.url) && Header::find(&event.request.headers.0, HEADER).is_some()
}

/// Frees the script in a new document from the page's policy, which may forbid it to read files.
pub(super) fn exempt_from_csp(cdp: &Cdp, session: &SessionId, frame_id: &str) {
    let world = json!({ "frameId": frame_id, "worldName": WORLD, "contentSecurityPolicy": "connect-src blob: data:" });
    cdp.send(session, "Page.createIsolatedWorld", world);
}

impl Forms {
    pub(super) fn new() -> Self {
        Self {
            token: format!("{:032x}", rand::random::<u128>()),
            reports: VecDeque::new(),
            waiting: Vec::new(),
        }
    }

    /// The parameters of the command that puts the script into a target's documents.
    pub(super) fn script(&self) -> Value {
        let settings = json!({ "header": HEADER, "token": self.token, "largestFiles": LARGEST_FILES });
        let source = format!("{}\nreportForms({settings});", include_str!("report.js"));
        json!({ "source": source, "worldName": WORLD, "runImmediately": true })
    }

    /// Takes a request that the script made.
    pub(super) fn hear(&mut self, event: &RequestWillBeSent, now: Instant) {
        let header = |name| Header::find(&event.request.headers.0, name);
        let decoded = |name| base64_simd::STANDARD.decode_to_vec(header(name)?).ok();
        let Some(id) = header("report").filter(|_| header(HEADER) == Some(&self.token)) else {
            return;
        };
        if let Some(mut form) = decoded("form").and_then(|json| serde_json::from_slice::<Form>(&json).ok()) {
            form.url = url_as_sent(form.url);
            if self.reports.len() == REMEMBERED {
                self.reports.pop_front();
            }
            self.reports.push_back(Report {
                id: id.to_owned(),
                frame_id: event.frame_id.clone(),
                time: event.timestamp,
                seen: now,
                form,
                contents: Vec::new(),
                has_ended: false,
                has_twin: false,
            });
        } else if let Some(report) = self.reports.iter_mut().find(|report| report.id == id) {
            report.contents.append(&mut decoded("piece").unwrap_or_default());
            report.has_ended = header("end").is_some();
        }
    }

    /// Takes a query for `BodySource::Form`, which `answers` will return.
    pub(super) fn ask(&mut self, query: Query, now: Instant) {
        self.waiting.push(Waiting {
            query,
            asked: now,
            length: None,
        });
    }

    /// Takes the headers with which any request was sent.
    pub(super) fn sent(&mut self, info: &ExtraInfo) {
        for waiting in self
            .waiting
            .iter_mut()
            .filter(|waiting| waiting.query.request_id == info.request_id)
        {
            waiting.length = waiting.length.or(content_length(&info.headers.0));
        }
    }

    /// The moment after which a barrier would let `answers` go on.
    pub(super) fn deadline(&self, settled: Instant) -> Option<Instant> {
        let answers = self.waiting.iter().map(|waiting| waiting.asked + REPORT_TIMEOUT);
        let expiries = self.reports.iter().map(|report| report.seen + PAIRED_WITHIN);
        answers.chain(expiries).filter(|&deadline| deadline > settled).min()
    }

    /// Answers the queries that can be answered, given that all that the browser knew at `settled` has been heard.
    pub(super) fn answers(&mut self, settled: Instant) -> Vec<(Query, Option<Rebuilt>)> {
        self.reports.retain(|report| report.seen + PAIRED_WITHIN > settled);
        let mut answers = Vec::new();
        for Waiting { query, asked, length } in std::mem::take(&mut self.waiting) {
            let BodySource::Form(post) = &query.source else {
                continue;
            };
            let is_overdue = asked + REPORT_TIMEOUT <= settled;
            let nearest = self.nearest(post, length);
            // A report for another frame follows its request, so an earlier one may not be the nearest yet.
            let is_ready = |at: &usize| self.reports[*at].has_ended && (self.reports[*at].form.own_frame || is_overdue);
            if let Some(report) = nearest.filter(is_ready).and_then(|at| self.reports.remove(at)) {
                let rebuilt = self.rebuild(&report, post);
                answers.push((query, Some(rebuilt)));
            } else if nearest.is_none() && is_overdue {
                answers.push((query, None));
            } else {
                self.waiting.push(Waiting { query, asked, length });
            }
        }
        answers
    }

    /// Of several reports that may be a request's, the nearest in time among those of its length, if there are any.
    fn nearest(&self, post: &FormPost, length: Option<u64>) -> Option<usize> {
        let candidates = self
            .reports
            .iter()
            .enumerate()
            .filter(|(_, report)| report.may_be(post));
        let differs = |report: &Report| Some(report.write(post).bytes.len() as u64) != length;
        let nearest = candidates.min_by(|(_, a), (_, b)| {
            differs(a)
                .cmp(&differs(b))
                .then(a.distance(post).total_cmp(&b.distance(post)))
        });
        nearest.map(|(at, _)| at)
    }

    fn rebuild(&mut self, report: &Report, post: &FormPost) -> Rebuilt {
        let Written { bytes, lacks_file } = report.write(post);
        // The wire's length cannot tell two forms of one size apart, and only their frames could.
        let mut is_ambiguous = report.has_twin;
        for other in self
            .reports
            .iter_mut()
            .filter(|other| !other.form.own_frame && other.may_be(post))
        {
            let other_bytes = other.write(post).bytes;
            if other_bytes.len() == bytes.len() && other_bytes != bytes {
                other.has_twin = true;
                is_ambiguous = true;
            }
        }
        let doubt = if lacks_file {
            let limit = LARGEST_FILES >> 20;
            Some(format!(
                "a file is left out: it was unreadable, or past {limit} MiB of files"
            ))
        } else {
            is_ambiguous.then(|| "it may be that of another form, sent at once with the same size".to_owned())
        };
        Rebuilt { bytes, doubt }
    }
}

impl Report {
    fn write(&self, post: &FormPost) -> Written {
        self.form.write(&post.boundary, &self.contents)
    }

    fn distance(&self, post: &FormPost) -> f64 {
        (self.time - post.started).abs()
    }

    fn may_be(&self, post: &FormPost) -> bool {
        self.form.url == post.url
            && (self.frame_id == post.frame_id || !self.form.own_frame)
            && self.distance(post) < PAIRED_WITHIN.as_secs_f64()
    }
}
