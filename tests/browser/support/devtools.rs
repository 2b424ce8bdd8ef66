//! A minimal DevTools client that shares no code with wiremirror, to act as the browser's user.

use futures::{SinkExt, StreamExt};
use serde_json::{Value, json};
use tokio::net::TcpStream;
use tokio_tungstenite::{MaybeTlsStream, WebSocketStream, connect_async};

use super::wait::patiently;

pub struct DevTools {
    socket: WebSocketStream<MaybeTlsStream<TcpStream>>,
    last_id: u64,
    unclaimed: Vec<Value>,
}

pub struct Tab {
    pub id: String,
    session: String,
}

impl DevTools {
    pub async fn connect(endpoint: &str) -> Self {
        Self {
            socket: connect_async(endpoint).await.unwrap().0,
            last_id: 0,
            unclaimed: Vec::new(),
        }
    }

    /// Opens a window of its own, since a tab that loses the front also loses its dialog.
    pub async fn open(&mut self, url: &str) -> Tab {
        let target = self
            .send(
                None,
                "Target.createTarget",
                json!({ "url": "about:blank", "newWindow": true }),
            )
            .await;
        let id = target["targetId"].as_str().unwrap().to_owned();
        let attached = self
            .send(
                None,
                "Target.attachToTarget",
                json!({ "targetId": id, "flatten": true }),
            )
            .await;
        let tab = Tab {
            id,
            session: attached["sessionId"].as_str().unwrap().to_owned(),
        };
        self.call(&tab, "Page.enable", json!({})).await;
        self.call(&tab, "Page.navigate", json!({ "url": url })).await;
        tab
    }

    /// Awaits the expression's value.
    pub async fn evaluate(&mut self, tab: &Tab, expression: &str) -> Value {
        let params = json!({ "expression": expression, "awaitPromise": true, "returnByValue": true });
        let answer = self.call(tab, "Runtime.evaluate", params).await;
        assert!(answer.get("exceptionDetails").is_none(), "{expression} threw: {answer}");
        answer["result"]["value"].clone()
    }

    pub async fn call(&mut self, tab: &Tab, method: &str, params: Value) -> Value {
        self.send(Some(tab), method, params).await
    }

    pub async fn event(&mut self, tab: &Tab, method: &str) -> Value {
        self.claim(method, |message| {
            message["method"] == method && message["sessionId"] == *tab.session
        })
        .await
    }

    pub async fn tab_urls(&mut self) -> Vec<String> {
        let targets = self
            .send(None, "Target.getTargets", json!({ "filter": [{ "type": "page" }] }))
            .await;
        targets["targetInfos"]
            .as_array()
            .unwrap()
            .iter()
            .map(|tab| tab["url"].as_str().unwrap().to_owned())
            .collect()
    }

    async fn send(&mut self, tab: Option<&Tab>, method: &str, params: Value) -> Value {
        self.last_id += 1;
        let id = self.last_id;
        let mut command = json!({ "id": id, "method": method, "params": params });
        if let Some(tab) = tab {
            command["sessionId"] = tab.session.as_str().into();
        }
        self.socket.send(command.to_string().into()).await.unwrap();
        let answer = self.claim(method, |message| message["id"] == id).await;
        answer
            .get("result")
            .unwrap_or_else(|| panic!("{method} failed: {answer}"))
            .clone()
    }

    async fn claim(&mut self, what: &str, wanted: impl Fn(&Value) -> bool) -> Value {
        loop {
            if let Some(index) = self.unclaimed.iter().position(&wanted) {
                return self.unclaimed.remove(index);
            }
            let message = patiently(self.socket.next())
                .await
                .unwrap_or_else(|| panic!("gave up waiting for {what}"));
            let message = message.and_then(Result::ok).expect("the browser closed its connection");
            self.unclaimed
                .push(serde_json::from_slice(&message.into_data()).unwrap());
        }
    }
}
