//! Answers one request from the routes, and notes both halves in the ledger.

use std::collections::HashMap;
use std::io;
use std::sync::Arc;

use bytes::Bytes;
use http::{HeaderMap, Request, Response};
use http_body_util::{BodyExt, StreamBody};
use hyper::body::{Frame, Incoming};
use tokio::sync::mpsc;
use tokio_stream::wrappers::ReceiverStream;
use wiremirror::model::{Header, Side};

use super::echo;
use super::ledger::{Ledger, ROW_HEADER, Row};
use super::payload::Payload;
use super::reply::{Ending, Reply, Step, status, text};
use super::tap::Heads;

type Piece = io::Result<Frame<Bytes>>;
type Body = StreamBody<ReceiverStream<Piece>>;

pub struct Responder {
    pub routes: HashMap<String, Reply>,
    pub sites: Vec<(&'static str, String)>,
    pub ledger: Ledger,
}

impl Responder {
    pub fn fill_in_sites(&self, template: &str) -> String {
        self.sites
            .iter()
            .fold(template.to_owned(), |text, (name, site)| text.replace(name, site))
    }

    /// `heads` is the tap of an HTTP/1 connection.
    pub async fn respond(
        self: Arc<Self>,
        mut request: Request<Incoming>,
        heads: Option<Heads>,
    ) -> io::Result<Response<Body>> {
        let row = read_request(&mut request, heads.as_ref()).await?;
        let reply = self.choose_reply(&row, &mut request);
        let number = self.ledger.add(Row {
            response_ends: reply.ending == Ending::Whole,
            body_may_be_withheld: reply.body_may_be_withheld,
            request_body_may_be_withheld: reply.request_body_may_be_withheld,
            ..row
        });
        if let Some(path) = &reply.held_until {
            self.ledger.first(|row| row.path == *path).await;
        }
        if reply.ending == Ending::HangUp {
            return Err(io::ErrorKind::ConnectionAborted.into());
        }
        let (pieces, body) = mpsc::channel(1);
        let response = self.head(&reply, number).body(StreamBody::new(body.into())).unwrap();
        self.ledger.update(number, |row| row.status = reply.status);
        match heads {
            Some(heads) => heads.expect_response(number),
            None => self
                .ledger
                .update(number, |row| row.response_headers = parsed_headers(response.headers())),
        }
        let is_whole = reply.ending == Ending::Whole;
        let mut sending = Box::pin(self.send_body(reply, number, pieces));
        // A body's start goes out with its head: the browser drops the reply to a page that has gone without waiting for more.
        if !is_whole || futures::poll!(&mut sending).is_pending() {
            tokio::spawn(sending);
        }
        Ok(response)
    }

    fn choose_reply(&self, row: &Row, request: &mut Request<Incoming>) -> Reply {
        let route = self
            .routes
            .get(&format!("{} {}", row.method, row.path))
            .or_else(|| self.routes.get(&row.path));
        let mut reply = match (route, row.header(Side::Request, "Sec-WebSocket-Key"), row.path.as_str()) {
            (
                Some(Reply {
                    alternative: Some((header, other)),
                    ..
                }),
                ..,
            ) if request.headers().contains_key(header) => (**other).clone(),
            (Some(reply), ..) => reply.clone(),
            (None, Some(key), _) => echo::accept(key, hyper::upgrade::on(request)),
            (None, _, "/done") => status(204),
            (None, _, "/when-requested") => status(204).held_until(request.uri().query().unwrap()),
            (None, ..) => text(&format!("reply to {}", row.url)),
        };
        for step in &mut reply.steps {
            if let Step::Template(template) = step {
                *step = Step::Send(Payload::Literal(self.fill_in_sites(template).into()));
            }
        }
        reply
    }

    fn head(&self, reply: &Reply, number: usize) -> http::response::Builder {
        let mut head = Response::builder().status(reply.status).header(ROW_HEADER, number);
        for (name, value) in &reply.headers {
            head = head.header(name, self.fill_in_sites(value).into_bytes());
        }
        if !reply.headers.iter().any(|(name, _)| name == "Cache-Control") {
            head = head.header("Cache-Control", "no-store");
        }
        match (reply.status, reply.ending, reply.steps.as_slice()) {
            (101 | 204 | 304, ..) => head,
            (_, Ending::Whole, []) => head.header("Content-Length", 0),
            (_, Ending::Whole, [Step::Send(payload)]) => head.header("Content-Length", payload.size()),
            _ => head,
        }
    }

    /// Gives up when the browser does.
    async fn send_body(self: Arc<Self>, reply: Reply, number: usize, pieces: mpsc::Sender<Piece>) -> Option<()> {
        for step in reply.steps {
            match step {
                Step::Send(payload) => {
                    let decoded = reply.decoded.clone().map_or_else(|| payload.clone(), Payload::Literal);
                    self.ledger.update(number, |row| row.response_body.push(decoded));
                    for chunk in payload.chunks() {
                        pieces.send(Ok(Frame::data(chunk))).await.ok()?;
                    }
                }
                Step::AwaitRequest(path) => drop(self.ledger.first(|row| row.path == path).await),
                Step::Template(_) => unreachable!("filled in when the reply was chosen"),
            }
        }
        match reply.ending {
            Ending::Endless => pieces.closed().await,
            Ending::Cut => pieces.send(Err(io::ErrorKind::ConnectionAborted.into())).await.ok()?,
            Ending::Whole | Ending::HangUp => {}
        }
        Some(())
    }
}

async fn read_request(request: &mut Request<Incoming>, heads: Option<&Heads>) -> io::Result<Row> {
    let request_body = request.body_mut().collect().await.map_err(io::Error::other)?.to_bytes();
    let request_headers = heads.map_or_else(|| parsed_headers(request.headers()), Heads::take_request);
    let scheme = if request.headers().contains_key("Sec-WebSocket-Key") {
        "ws"
    } else {
        "http"
    };
    let url = match Header::find(&request_headers, "Host") {
        Some(host) => format!("{scheme}://{host}{}", request.uri()),
        None => request.uri().to_string(),
    };
    let (method, path) = (request.method().to_string(), request.uri().path().to_owned());
    Ok(Row {
        method,
        url,
        path,
        http2: heads.is_none(),
        request_headers,
        request_body,
        ..Row::default()
    })
}

fn parsed_headers(headers: &HeaderMap) -> Vec<Header> {
    let latin1 = |bytes: &[u8]| bytes.iter().copied().map(char::from).collect::<String>();
    headers
        .iter()
        .map(|(name, value)| Header::new(name.as_str(), latin1(value.as_bytes())))
        .collect()
}
