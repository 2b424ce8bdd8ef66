//! Reads HTTP/1 heads off the socket, since hyper keeps neither their order nor their case.

use std::io;
use std::pin::Pin;
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll, ready};

use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::net::TcpStream;
use wiremirror::model::Header;

use super::ledger::Ledger;

/// The heads of one connection. Chromium does not pipeline, so they strictly take turns.
#[derive(Clone, Default)]
pub struct Heads(Arc<Mutex<Turn>>);

#[derive(Default)]
struct Turn {
    request: Head,
    /// With the number of the row that it answers.
    response: Option<(usize, Head)>,
}

impl Heads {
    /// To be called once the request's body has been read: what comes next is another head.
    pub fn take_request(&self) -> Vec<Header> {
        std::mem::take(&mut self.0.lock().unwrap().request).headers()
    }

    /// Has the next head that is written noted in that row.
    pub fn expect_response(&self, row: usize) {
        self.0.lock().unwrap().response = Some((row, Head::default()));
    }
}

#[derive(Default)]
struct Head(Vec<u8>);

impl Head {
    fn feed(&mut self, bytes: &[u8]) {
        for &byte in bytes {
            if self.is_whole() {
                return;
            }
            self.0.push(byte);
        }
    }

    fn is_whole(&self) -> bool {
        self.0.ends_with(b"\r\n\r\n")
    }

    fn headers(&self) -> Vec<Header> {
        let latin1: String = self.0.iter().copied().map(char::from).collect();
        let fields = latin1.lines().skip(1).filter_map(|line| line.split_once(':'));
        fields
            .map(|(name, value)| Header::new(name, value.trim_matches(' ')))
            .collect()
    }
}

pub struct Tap {
    pub socket: TcpStream,
    pub heads: Heads,
    pub ledger: Ledger,
}

impl AsyncRead for Tap {
    fn poll_read(mut self: Pin<&mut Self>, cx: &mut Context, buffer: &mut ReadBuf) -> Poll<io::Result<()>> {
        let start = buffer.filled().len();
        ready!(Pin::new(&mut self.socket).poll_read(cx, buffer))?;
        self.heads.0.lock().unwrap().request.feed(&buffer.filled()[start..]);
        Poll::Ready(Ok(()))
    }
}

impl AsyncWrite for Tap {
    fn poll_write(mut self: Pin<&mut Self>, cx: &mut Context, bytes: &[u8]) -> Poll<io::Result<usize>> {
        let written = ready!(Pin::new(&mut self.socket).poll_write(cx, bytes))?;
        let response = &mut self.heads.0.lock().unwrap().response;
        if let Some((_, head)) = response {
            head.feed(&bytes[..written]);
        }
        if let Some((row, head)) = response.take_if(|(_, head)| head.is_whole()) {
            self.ledger.update(row, |row| row.response_headers = head.headers());
        }
        Poll::Ready(Ok(written))
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context) -> Poll<io::Result<()>> {
        Pin::new(&mut self.socket).poll_flush(cx)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context) -> Poll<io::Result<()>> {
        Pin::new(&mut self.socket).poll_shutdown(cx)
    }
}
