//! A running `wiremirror serve`, and a client of it.

use rustix::process::Signal;
use serde_json::Value;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::process::Child;
use tonic::Streaming;
use wiremirror::api::v1::subscribe_response::Kind as SubscribeItem;
use wiremirror::api::v1::{self};
use wiremirror::api::{Client, dynamic, reason_of};
use wiremirror::model::event::Kind;
use wiremirror::model::{Event, Exchange};

use super::processes::{self, Process};
use super::sandbox::Sandbox;
use super::wait::patiently;

pub struct Daemon {
    child: Child,
    pub address: String,
    pub token: String,
    pub client: Client,
}

impl Daemon {
    pub async fn start(sandbox: &Sandbox, options: &[&str]) -> Self {
        let mut command = sandbox.wiremirror(if options.contains(&"--listen") {
            &["serve"]
        } else {
            &["serve", "--listen", "127.0.0.1:0"]
        });
        let mut child = command
            .args(options)
            .stderr(std::fs::File::create(sandbox.path("log")).unwrap())
            .spawn()
            .unwrap();
        let line = patiently(BufReader::new(child.stdout.take().unwrap()).lines().next_line()).await;
        let address = line
            .unwrap()
            .unwrap()
            .expect("the daemon did not start")
            .replace("Listening on ", "");
        let token = std::fs::read_to_string(sandbox.path("data/token"))
            .unwrap()
            .trim()
            .to_owned();
        Self {
            client: Client::connect(&address, &token).await.unwrap(),
            child,
            address,
            token,
        }
    }

    /// Calls a method with JSON, and gives its first response.
    pub async fn try_call(&self, method: &str, request: Value) -> Result<Value, tonic::Status> {
        let requests = Box::pin(futures::stream::iter([Ok(request.to_string())]));
        let call = async {
            let mut responses = dynamic::call(
                self.client.channel(),
                &dynamic::method(method)?,
                Default::default(),
                requests,
            )
            .await?;
            Ok(serde_json::from_str(&futures::StreamExt::next(&mut responses).await.unwrap()?).unwrap())
        };
        patiently(call).await.unwrap_or_else(|| panic!("{method} hangs"))
    }

    pub async fn call(&self, method: &str, request: Value) -> Value {
        self.try_call(method, request)
            .await
            .unwrap_or_else(|status| panic!("{method}: {}", status.message()))
    }

    /// Gives the new session's id.
    pub async fn create(&self, request: Value) -> String {
        self.call("Session/CreateSession", request).await["id"]
            .as_str()
            .unwrap()
            .to_owned()
    }

    /// In the oldest page of the only running session.
    pub async fn evaluate(&self, expression: &str) -> Value {
        self.call("Page/Evaluate", serde_json::json!({ "expression": expression }))
            .await["value"]
            .take()
    }

    pub async fn subscribe(&self, request: v1::SubscribeRequest) -> Subscription {
        let mut stream = self.client.capture().subscribe(request).await.unwrap().into_inner();
        let Some(SubscribeItem::Subscribed(state)) = stream.message().await.unwrap().unwrap().kind else {
            panic!("no confirmation")
        };
        Subscription { stream, state }
    }

    /// Sends one raw HTTP/1.1 request, and gives the whole response.
    pub async fn http(&self, request_line: &str, headers: &[&str], body: &str) -> String {
        let authority = self.address.trim_start_matches("http://");
        let host = if headers.iter().any(|header| header.starts_with("Host:")) {
            String::new()
        } else {
            format!("Host: {authority}\r\n")
        };
        let headers: String = headers.iter().map(|header| format!("{header}\r\n")).collect();
        let request = format!(
            "{request_line} HTTP/1.1\r\n{host}{headers}Connection: close\r\nContent-Length: {}\r\n\r\n{body}",
            body.len()
        );
        let (mut socket, mut response) = (tokio::net::TcpStream::connect(authority).await.unwrap(), String::new());
        socket.write_all(request.as_bytes()).await.unwrap();
        patiently(socket.read_to_string(&mut response)).await.unwrap().unwrap();
        response
    }

    pub fn pid(&self) -> u32 {
        self.child.id().unwrap()
    }

    pub fn descendants(&self) -> Vec<Process> {
        processes::descendants(self.child.id().unwrap())
    }

    pub async fn stop_with(mut self, signal: Signal) -> std::process::ExitStatus {
        processes::signal(self.child.id().unwrap(), signal);
        patiently(self.child.wait()).await.unwrap().unwrap()
    }
}

impl Drop for Daemon {
    /// Its browsers must be gone before the sandbox is deleted.
    fn drop(&mut self) {
        let browsers = self.child.id().map(processes::descendants).unwrap_or_default();
        browsers
            .iter()
            .filter(|process| !process.command_line.contains("janitor"))
            .for_each(Process::kill);
    }
}

pub struct Subscription {
    pub stream: Streaming<v1::SubscribeResponse>,
    pub state: v1::CaptureState,
}

impl Subscription {
    pub async fn next(&mut self) -> SubscribeItem {
        patiently(self.stream.message())
            .await
            .expect("no event came")
            .unwrap()
            .unwrap()
            .kind
            .unwrap()
    }

    /// The events up to and including the first that is `last`.
    pub async fn until(&mut self, last: impl Fn(&Kind) -> bool) -> Vec<Event> {
        let mut events: Vec<Event> = Vec::new();
        while !events.last().is_some_and(|event| last(event.kind.as_ref().unwrap())) {
            let SubscribeItem::Event(event) = self.next().await else {
                panic!("the session ended first")
            };
            events.push(event);
        }
        events
    }

    pub async fn completed(&mut self, url_end: &str) -> Exchange {
        let events = self
            .until(|kind| matches!(kind, Kind::Completed(exchange) if exchange.url().ends_with(url_end)))
            .await;
        events.last().unwrap().exchange().unwrap().clone()
    }

    pub async fn rest(mut self) -> (Vec<Event>, v1::Session) {
        let mut events = Vec::new();
        loop {
            match self.next().await {
                SubscribeItem::Event(event) => events.push(event),
                SubscribeItem::Ended(session) => return (events, session),
                SubscribeItem::Subscribed(_) => panic!("confirmed twice"),
            }
        }
    }
}

#[track_caller]
pub fn assert_reason<T>(result: Result<T, tonic::Status>, reason: &str) {
    assert_eq!(result.err().map(|status| reason_of(&status)).as_deref(), Some(reason));
}
