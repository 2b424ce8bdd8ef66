//! Translates CDP's events into what the recorder acts on.

use std::collections::{HashMap, HashSet};
use std::time::{SystemTime, UNIX_EPOCH};

use proto::model::message::Kind;
use proto::model::{Message, Requester, Visit};
use serde::Deserialize;

use super::assembler::{Assembler, EventOrigin, Input, timestamp};
use super::headers::is_network_url;
use super::protocol::{self, Download, ExtraInfo, LoadingEnded, RequestWillBeSent, ResponseReceived, SocketEvent};
use super::visits::Visits;
use crate::cdp::{Error, Event, Payload, SessionId, Target, TargetKind};

/// The browser's PDF viewer. It draws in a frame that it navigates to the PDF's URL. That is
/// reported like a request, though the viewer is handed the response that opened it.
const PDF_VIEWER: &str = "chrome-extension://mhjfbmdgcfjbbpaeojofohoefgiehjai/";

pub(super) enum DecodedEvent {
    Input(Input),
    /// A request with which our script reports a form.
    FormReport(RequestWillBeSent),
    /// The id of something that is reported like a request, but is none.
    Phantom(String),
    Message(Message),
    Visit(Visit),
    Navigated {
        frame_id: String,
        loader_id: String,
    },
    FrameRemoved(String),
    /// A page ran before capture was on in it. The browser does not hold back a tab that is opened by
    /// Ctrl-click, or by a tool with a URL. A popup without an opener has no renderer until it commits,
    /// and the browser passes our commands on only after that.
    StartedUnseen,
    Crashed,
}

#[derive(Default)]
pub(super) struct Decoder {
    visits: Visits,
    /// The targets that run `PDF_VIEWER`.
    viewers: HashSet<SessionId>,
    /// The exchange and the target of each WebSocket whose handshake has succeeded.
    sockets: HashMap<String, (u64, SessionId)>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct PageEvent {
    frame: Frame,
    frame_id: String,
    r#type: String,
    reason: String,
    timestamp: f64,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Frame {
    id: String,
    loader_id: String,
    url: String,
    unreachable_url: Option<String>,
}

impl Frame {
    /// For an error page, the URL that failed.
    fn address(&self) -> &str {
        self.unreachable_url.as_ref().unwrap_or(&self.url)
    }
}

impl Decoder {
    pub(super) fn decode(
        &mut self,
        event: &Event,
        target: Option<&Target>,
        assembler: &Assembler,
        decoded: &mut Vec<DecodedEvent>,
    ) -> Result<(), Error> {
        let params = &event.params;
        let Some((domain, name)) = event.method.split_once('.') else {
            return Ok(());
        };
        let input = match (domain, name, target) {
            ("Network", "requestWillBeSent", Some(target)) => {
                let mut request: RequestWillBeSent = params.parse()?;
                if super::forms::is_from_script(&request) {
                    decoded.push(DecodedEvent::FormReport(request));
                    return Ok(());
                }
                let is_viewers_frame = request.r#type == "Document" && self.viewers.contains(&target.session);
                if is_viewers_frame || request.request.url == super::headers::DEAD_END_URL {
                    decoded.push(DecodedEvent::Phantom(request.request_id));
                    return Ok(());
                }
                localise(&mut request.request_id, target);
                let mut origin = self.origin(target, &request.frame_id);
                if target.kind == TargetKind::Page
                    && request.frame_id == target.id
                    && request.request_id == request.loader_id
                {
                    if request.redirect_response.is_some() && !self.visits.saw_navigation(&target.id) {
                        decoded.push(DecodedEvent::StartedUnseen);
                    }
                    self.visits
                        .navigating(&target.id, &request.loader_id, request.wall_time);
                    origin.requester.visit_id.clone_from(&request.loader_id);
                }
                Input::Request(request, origin)
            }
            ("Network", "requestWillBeSentExtraInfo", Some(target)) => {
                Input::RequestExtra(params.parse()?, self.origin(target, ""))
            }
            ("Network", "responseReceivedExtraInfo", _) => Input::ResponseExtra(params.parse()?),
            ("Network", "responseReceived", Some(target)) => {
                let mut response: ResponseReceived = params.parse()?;
                localise(&mut response.request_id, target);
                if response.response.mime_type == "text/html" {
                    self.visits
                        .answered(&target.id, &response.request_id, &response.response.url);
                }
                Input::Response(response, self.origin(target, ""))
            }
            ("Network", "requestServedFromCache", _) => Input::ServedFromMemory {
                request_id: params.parse::<ExtraInfo>()?.request_id,
            },
            ("Network", "dataReceived", _) => Input::Data(params.parse()?),
            ("Network", "loadingFinished" | "loadingFailed", Some(target)) => {
                let mut end: LoadingEnded = params.parse()?;
                localise(&mut end.request_id, target);
                if name == "loadingFailed" && end.error_text.is_empty() && end.blocked_reason.is_empty() {
                    end.error_text = "net::ERR_FAILED".into();
                }
                Input::Ended(end)
            }
            ("Network", _, Some(target)) if name.starts_with("webSocket") || name == "eventSourceMessageReceived" => {
                self.socket_event(name, params.parse()?, target, assembler, decoded);
                return Ok(());
            }
            // Only the browser's own event names the file, and only a page's names the page
            // (content/browser/devtools/protocol/browser_handler.cc).
            ("Page", "downloadWillBegin", Some(target)) => {
                let download = Download {
                    wall_time: now(),
                    ..params.parse()?
                };
                let origin = self.origin(target, &download.frame_id);
                Input::DownloadBegan(
                    Download {
                        url: super::headers::url_as_sent(download.url.clone()),
                        ..download
                    },
                    origin,
                )
            }
            ("Browser" | "Page", "downloadProgress", _) => match params.parse::<Download>()? {
                download if download.state == "inProgress" => return Ok(()),
                download => Input::DownloadEnded(download),
            },
            ("Page", "frameNavigated" | "frameDetached" | "domContentEventFired" | "loadEventFired", Some(target)) => {
                self.page_event(name, params.parse()?, target, assembler, decoded);
                return Ok(());
            }
            ("Page", "frameStoppedLoading", Some(target)) if params.parse::<PageEvent>()?.frame_id == target.id => {
                decoded.extend(
                    self.visits
                        .missed(&target.id, target.page_id())
                        .into_iter()
                        .flat_map(|visit| [DecodedEvent::Visit(visit), DecodedEvent::StartedUnseen]),
                );
                return Ok(());
            }
            ("Inspector", "targetCrashed", _) => {
                decoded.push(DecodedEvent::Crashed);
                return Ok(());
            }
            _ => return Ok(()),
        };
        decoded.push(DecodedEvent::Input(input));
        Ok(())
    }

    /// Takes the reply to the `Page.getFrameTree` that follows a new page's set-up. It shows a
    /// document that was committed too early for its event to be sent.
    pub(super) fn first_frame_tree(&mut self, page: &Target, reply: &Payload) -> Result<Vec<DecodedEvent>, Error> {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Reply {
            frame_tree: PageEvent,
        }
        let mut decoded = Vec::new();
        if !self.visits.saw_navigation(&page.id) {
            let frame = reply.parse::<Reply>()?.frame_tree.frame;
            if is_network_url(frame.address()) {
                self.committed(page, frame.loader_id.clone(), &frame, &mut decoded);
            }
        }
        Ok(decoded)
    }

    fn committed(&mut self, page: &Target, id: String, frame: &Frame, decoded: &mut Vec<DecodedEvent>) {
        let visit = Visit {
            id,
            page_id: page.page_id().to_owned(),
            url: frame.address().to_owned(),
            ..Visit::default()
        };
        let Some(visit) = self.visits.committed(&page.id, visit, now()) else {
            return;
        };
        if page.is_new_page && is_network_url(&visit.url) && !self.visits.saw_navigation(&page.id) {
            decoded.push(DecodedEvent::StartedUnseen);
        }
        decoded.push(DecodedEvent::Visit(visit));
    }

    pub(super) fn target_ended(&mut self, target: &Target) {
        self.visits.forget(&target.id);
        self.viewers.remove(&target.session);
        self.sockets.retain(|_, (_, session)| *session != target.session);
    }

    fn origin(&self, target: &Target, frame_id: &str) -> EventOrigin {
        let worker_type = match target.kind {
            TargetKind::Worker => "worker",
            TargetKind::SharedWorker => "shared_worker",
            TargetKind::ServiceWorker => "service_worker",
            _ => "",
        };
        let requester = Requester {
            page_id: target.page_id().to_owned(),
            frame_id: frame_id.to_owned(),
            worker_id: if worker_type.is_empty() {
                String::new()
            } else {
                target.id.clone()
            },
            worker_type: worker_type.to_owned(),
            visit_id: target
                .enclosing(TargetKind::Page)
                .map_or("", |page| self.visits.current_id(&page.id))
                .to_owned(),
        };
        EventOrigin {
            session: target.session.clone(),
            requester,
        }
    }

    fn page_event(
        &mut self,
        name: &str,
        event: PageEvent,
        target: &Target,
        assembler: &Assembler,
        decoded: &mut Vec<DecodedEvent>,
    ) {
        let time = assembler.wall_time(event.timestamp);
        let visit = match name {
            "frameNavigated" => {
                let frame = event.frame;
                decoded.push(DecodedEvent::Navigated {
                    frame_id: frame.id.clone(),
                    loader_id: frame.loader_id.clone(),
                });
                if target.kind == TargetKind::Iframe && frame.url.starts_with(PDF_VIEWER) {
                    self.viewers.insert(target.session.clone());
                }
                if target.kind == TargetKind::Page && frame.id == target.id {
                    let id = match event.r#type.as_str() {
                        "BackForwardCacheRestore" => self.visits.id_for_restored(&target.id, &frame.loader_id),
                        _ => frame.loader_id.clone(),
                    };
                    self.committed(target, id, &frame, decoded);
                }
                return;
            }
            "domContentEventFired" => self
                .visits
                .loaded(&target.id, time, |visit| &mut visit.content_loaded_ms),
            "loadEventFired" => self.visits.loaded(&target.id, time, |visit| &mut visit.loaded_ms),
            _ => return decoded.extend((event.reason != "swap").then_some(DecodedEvent::FrameRemoved(event.frame_id))),
        };
        decoded.extend(visit.map(DecodedEvent::Visit));
    }

    /// A WebSocket's handshake has events of its own, which are retold here as those of a request.
    fn socket_event(
        &mut self,
        name: &str,
        event: SocketEvent,
        target: &Target,
        assembler: &Assembler,
        decoded: &mut Vec<DecodedEvent>,
    ) {
        let SocketEvent {
            request_id,
            timestamp: ticks,
            response,
            ..
        } = event;
        let origin = || self.origin(target, if target.has_documents() { &target.id } else { "" });
        let end = |error_text| {
            Input::Ended(LoadingEnded {
                request_id: request_id.clone(),
                timestamp: ticks,
                error_text,
                ..Default::default()
            })
        };
        let extra = ExtraInfo {
            request_id: request_id.clone(),
            ..Default::default()
        };
        let is_open = self.sockets.contains_key(&request_id);
        let exchange_id = self
            .sockets
            .get(&request_id)
            .map(|(id, _)| *id)
            .or_else(|| assembler.exchange_id(&request_id));
        let message = |kind: Kind| Message {
            exchange_id: exchange_id.unwrap_or_default(),
            time: Some(timestamp(assembler.wall_time(ticks))),
            kind: kind.into(),
            sent: name == "webSocketFrameSent",
            ..Message::default()
        };
        let message = match name {
            "webSocketCreated" => {
                let request = protocol::Request {
                    url: event.url,
                    method: "GET".into(),
                    ..Default::default()
                };
                let (r#type, initiator) = ("WebSocket".into(), event.initiator);
                let request = RequestWillBeSent {
                    request_id,
                    request,
                    wall_time: now(),
                    initiator,
                    r#type,
                    ..Default::default()
                };
                return decoded.push(DecodedEvent::Input(Input::Request(request, origin())));
            }
            "webSocketWillSendHandshakeRequest" => {
                return decoded.push(DecodedEvent::Input(Input::RequestExtra(
                    ExtraInfo {
                        headers: event.request.headers,
                        ..extra
                    },
                    origin(),
                )));
            }
            "webSocketHandshakeResponseReceived" => {
                let protocol::SocketResponse {
                    status,
                    status_text,
                    headers,
                    headers_text,
                    ..
                } = response;
                let response = protocol::Response {
                    status,
                    status_text,
                    headers: headers.clone(),
                    ..Default::default()
                };
                let response = ResponseReceived {
                    request_id: request_id.clone(),
                    timestamp: ticks,
                    response,
                    has_extra_info: true,
                    ..Default::default()
                };
                let extra = ExtraInfo {
                    headers,
                    headers_text,
                    status_code: status,
                    ..extra
                };
                decoded.extend(
                    [
                        Input::ResponseExtra(extra),
                        Input::Response(response, origin()),
                        end(String::new()),
                    ]
                    .map(DecodedEvent::Input),
                );
                return self
                    .sockets
                    .extend(exchange_id.map(|id| (request_id, (id, target.session.clone()))));
            }
            "webSocketFrameError" if !is_open => {
                // For a refused handshake, neither CDP nor NetLog shows more than this error text.
                let status = event
                    .error_message
                    .split_once("response code: ")
                    .and_then(|(_, code)| code.parse().ok());
                let refusal = status.map(|status| {
                    let response = protocol::Response {
                        status,
                        ..Default::default()
                    };
                    Input::Response(
                        ResponseReceived {
                            request_id: request_id.clone(),
                            timestamp: ticks,
                            response,
                            ..Default::default()
                        },
                        origin(),
                    )
                });
                return decoded.extend(
                    refusal
                        .into_iter()
                        .chain([end(event.error_message)])
                        .map(DecodedEvent::Input),
                );
            }
            "webSocketClosed" if !is_open => {
                return decoded.push(DecodedEvent::Input(end("closed before the handshake ended".into())));
            }
            "webSocketFrameError" => Message {
                text: event.error_message,
                ..message(Kind::Error)
            },
            "webSocketClosed" => {
                self.sockets.remove(&request_id);
                message(Kind::Close)
            }
            "eventSourceMessageReceived" => Message {
                text: event.data,
                event_name: event.event_name,
                event_id: event.event_id,
                ..message(Kind::Event)
            },
            _ if response.opcode == 1.0 => Message {
                text: response.payload_data,
                ..message(Kind::Text)
            },
            _ => Message {
                binary: base64_simd::STANDARD
                    .decode_to_vec(response.payload_data)
                    .unwrap_or_default(),
                ..message(Kind::Binary)
            },
        };
        decoded.push(match exchange_id {
            Some(_) => DecodedEvent::Message(message),
            None => DecodedEvent::Input(Input::StrayMessage { request_id }),
        });
    }
}

/// Each service worker counts its navigation preloads from the same start.
fn localise(request_id: &mut String, target: &Target) {
    if request_id.starts_with("preload-") {
        request_id.push_str(&format!("@{}", target.serial));
    }
}

fn now() -> f64 {
    SystemTime::now()
        .duration_since(UNIX_EPOCH)
        .unwrap_or_default()
        .as_secs_f64()
}
