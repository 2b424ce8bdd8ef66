//! The sample site's WebSocket, which answers each message.

use axum::extract::{Request, State};
use axum::http::StatusCode;
use axum::response::Response;
use futures::{SinkExt, StreamExt};
use hyper::upgrade::OnUpgrade;
use hyper_util::rt::TokioIo;
use tokio_tungstenite::WebSocketStream;
use tokio_tungstenite::tungstenite::Message;
use tokio_tungstenite::tungstenite::handshake::server::create_response_with_body;
use tokio_tungstenite::tungstenite::protocol::Role;
use tokio_util::sync::CancellationToken;

pub(super) async fn accept(State(stop): State<CancellationToken>, request: Request) -> Result<Response, StatusCode> {
    let response = create_response_with_body(&request, Default::default).map_err(|_| StatusCode::BAD_REQUEST)?;
    tokio::spawn(stop.run_until_cancelled_owned(answer(hyper::upgrade::on(request))));
    Ok(response)
}

async fn answer(upgrade: OnUpgrade) -> anyhow::Result<()> {
    let mut socket = WebSocketStream::from_raw_socket(TokioIo::new(upgrade.await?), Role::Server, None).await;
    while let Some(message) = socket.next().await {
        match message? {
            Message::Text(text) => socket.send(format!("Noted: {text}").into()).await?,
            binary @ Message::Binary(_) => socket.send(binary).await?,
            _ => {}
        }
    }
    Ok(())
}
