//! Which page a paused request belongs to, for filters such as `$third-party` and `$domain=`.
//!
//! A request's `Referer` cannot tell: a page may send none, and that of a stylesheet's image is the stylesheet.

use std::collections::HashMap;
use std::sync::Mutex;

use futures::future::join_all;
use serde::Deserialize;
use serde_json::json;
use url::Url;
use util::sync::Lock;

use super::Requester;
use super::request::Paused;
use crate::browser::Browser;
use crate::cdp::{Event, SessionId, TargetKind, Targets};

/// Real pages nest far fewer frames without an origin of their own.
const DEEPEST_INHERITANCE: usize = 32;

/// By the id of a frame, or of a worker's target.
#[derive(Default)]
pub(super) struct Frames(HashMap<String, Frame>);

#[derive(Default)]
struct Frame {
    session: SessionId,
    parent_id: String,
    is_main: bool,
    /// `None` for a document such as `about:blank`, which belongs to its parent.
    origin: Option<String>,
    /// The origin of the document before, whose last requests come after the next has committed.
    previous_origin: Option<String>,
    /// The renderer's word of a commit can be overtaken by the new document's first requests. The browser's
    /// word of the response cannot, so this holds the navigation's id and origin from then on.
    arriving: Option<(String, String)>,
}

/// The fields that matter here, of all the events that `observe` takes.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Params {
    session_id: SessionId,
    target_info: Subject,
    frame: Subject,
    response: Subject,
    frame_id: String,
    parent_frame_id: String,
    request_id: String,
    r#type: String,
    reason: String,
}

/// A target, a frame or a response.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Subject {
    #[serde(alias = "targetId")]
    id: String,
    /// A frame names its parent in this field, and a target in the next one.
    parent_id: String,
    parent_frame_id: String,
    url: String,
}

impl Frames {
    pub(super) fn observe(&mut self, event: &Event, targets: &Targets) {
        let Ok(params) = event.params.parse::<Params>() else {
            return;
        };
        match event.method.as_str() {
            "Target.attachedToTarget" => {
                self.0.retain(|_, frame| targets.get(&frame.session).is_some());
                self.add(params.target_info, &params.session_id, targets);
            }
            "Page.frameAttached" => {
                let frame = Subject {
                    id: params.frame_id,
                    parent_id: params.parent_frame_id,
                    ..Subject::default()
                };
                self.add(frame, &event.session, targets);
            }
            "Page.frameNavigated" => {
                let id = params.frame.id.clone();
                let origin = origin_of(&params.frame.url);
                self.add(params.frame, &event.session, targets);
                if let Some(frame) = self.0.get_mut(&id) {
                    frame.previous_origin = std::mem::replace(&mut frame.origin, origin);
                    frame.arriving = None;
                }
            }
            "Page.frameDetached" if params.reason != "swap" => drop(self.0.remove(&params.frame_id)),
            "Network.responseReceived" if params.r#type == "Document" => {
                if let Some(frame) = self.0.get_mut(&params.frame_id) {
                    frame.arriving = origin_of(&params.response.url).map(|origin| (params.request_id, origin));
                }
            }
            // A download or an empty response leaves the old document in place.
            "Network.loadingFailed" if params.r#type == "Document" => {
                for frame in self.0.values_mut() {
                    frame
                        .arriving
                        .take_if(|(navigation, _)| *navigation == params.request_id);
                }
            }
            _ => {}
        }
    }

    /// Adds a frame or a worker. What events have already told of it stays.
    fn add(&mut self, subject: Subject, session: &SessionId, targets: &Targets) {
        let Some(target) = targets.get(session).filter(|target| target.kind != TargetKind::Tab) else {
            return;
        };
        let is_main = target.kind == TargetKind::Page && target.id == subject.id;
        let frame = self.0.entry(subject.id).or_insert_with(|| Frame {
            is_main,
            origin: origin_of(&subject.url),
            ..Frame::default()
        });
        frame.session = session.clone();
        if frame.parent_id.is_empty() {
            frame.parent_id = if subject.parent_frame_id.is_empty() {
                subject.parent_id
            } else {
                subject.parent_frame_id
            };
        }
    }

    /// The session of the target that a frame or worker runs in.
    pub(super) fn session_of(&self, frame_id: &str) -> Option<SessionId> {
        self.0.get(frame_id).map(|frame| frame.session.clone())
    }

    /// The origins of the documents around a request, the outermost last. `None` for a worker or an unknown frame.
    pub(super) fn embedders(&self, paused: &Paused) -> Option<Vec<String>> {
        let frames = std::iter::successors(self.0.get(&paused.frame_id), |frame| self.0.get(&frame.parent_id));
        let frames: Vec<&Frame> = frames.take(DEEPEST_INHERITANCE).collect();
        frames.last().filter(|outermost| outermost.is_main)?;
        // A navigation replaces its own frame's document.
        let around = frames.iter().skip(usize::from(paused.resource_type == "Document"));
        let origin = |frame: &&Frame| {
            frame
                .arriving
                .clone()
                .map(|(_, origin)| origin)
                .or_else(|| frame.origin.clone())
        };
        Some(around.filter_map(origin).collect())
    }

    pub(super) fn requester(&self, paused: &Paused) -> Requester {
        let claimed = paused
            .header("referer")
            .and_then(origin_of)
            .or_else(|| origin_of(paused.header("origin")?));
        let frame = self.0.get(&paused.frame_id);
        let asking_frame = match frame {
            Some(frame) if paused.resource_type == "Document" && frame.is_main => return Requester::Tab,
            Some(frame) if paused.resource_type == "Document" => self.0.get(&frame.parent_id),
            frame => frame,
        };
        let origin = asking_frame.and_then(|frame| self.origin_in(frame, paused, claimed.as_ref()));
        Requester::Page(origin.or(claimed).unwrap_or_default())
    }

    /// Around a navigation a frame has several documents. Then the request's own claim chooses among them.
    fn origin_in(&self, frame: &Frame, paused: &Paused, claimed: Option<&String>) -> Option<String> {
        let arriving = frame.arriving.as_ref().map(|(_, origin)| origin);
        let can_outlive_document = matches!(paused.resource_type.as_str(), "Ping" | "XHR" | "Fetch");
        let previous = frame.previous_origin.as_ref().filter(|_| can_outlive_document);
        if claimed.is_some() && [frame.origin.as_ref(), previous].contains(&claimed) {
            return claimed.cloned();
        }
        let ancestors = std::iter::successors(Some(frame), |frame| self.0.get(&frame.parent_id));
        arriving
            .or_else(|| {
                ancestors
                    .take(DEEPEST_INHERITANCE)
                    .find_map(|frame| frame.origin.as_ref())
            })
            .cloned()
    }
}

/// Adds the frames and workers that were there before events were followed.
pub(super) async fn add_existing(browser: &Browser, frames: &Mutex<Frames>) {
    #[derive(Default, Deserialize)]
    #[serde(default, rename_all = "camelCase")]
    struct Reply {
        target_infos: Vec<Subject>,
    }
    let targets = browser.targets();
    // The browser process answers this, also for a frozen page.
    let reply = browser
        .cdp()
        .call::<Reply>(&SessionId::browser(), "Target.getTargets", json!({}))
        .await;
    let all = targets.all();
    for subject in reply.unwrap_or_default().target_infos {
        if let Some(target) = all.iter().find(|target| target.id == subject.id) {
            frames.locked().add(subject, &target.session, targets);
        }
    }
    let pages = targets.pages();
    for frame in join_all(pages.iter().map(|page| browser.frames(page)))
        .await
        .into_iter()
        .flatten()
    {
        let subject = Subject {
            id: frame.id,
            parent_id: frame.parent_id,
            url: frame.url,
            ..Subject::default()
        };
        frames.locked().add(subject, &frame.target.session, targets);
    }
}

fn origin_of(url: &str) -> Option<String> {
    let origin = Url::parse(url).ok()?.origin();
    origin.is_tuple().then(|| origin.ascii_serialization())
}
