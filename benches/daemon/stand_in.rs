//! This program in the role of a browser that plays back a recording of both taps.

use std::fs::File;
use std::io::{BufReader, Read, Write};
use std::path::Path;
use std::sync::{Arc, Mutex};

use anyhow::Context;
use chromium::internals::cbor;
use serde_json::{Value, json};

/// Set to the recording's folder when the daemon starts this program as its browser.
pub const RECORDING: &str = "WIREMIRROR_BENCH_RECORDING";
/// The taps are played in this many alternating slices, so that neither runs far ahead.
const SLICES: usize = 100;

fn next_message(input: &mut impl Read) -> Option<Vec<u8>> {
    let mut message = vec![0; cbor::ENVELOPE_HEAD];
    input.read_exact(&mut message).ok()?;
    let len = u32::from_be_bytes(*message.last_chunk()?);
    input.take(len.into()).read_to_end(&mut message).ok()?;
    Some(message)
}

pub fn run(folder: &Path) -> anyhow::Result<()> {
    let (mut events, mut session) = (Vec::new(), Value::Null);
    let mut recorded = BufReader::new(File::open(folder.join("cdp"))?);
    while let Some(message) = next_message(&mut recorded) {
        let mut parsed: Value = cbor::decode(&message)?;
        if parsed["method"]
            .as_str()
            .is_some_and(|method| method.starts_with("Network."))
        {
            session = parsed["sessionId"].take();
            events.push(message);
        }
    }
    let slices: Arc<Vec<Vec<u8>>> = Arc::new(
        events
            .chunks(events.len().div_ceil(SLICES))
            .map(<[_]>::concat)
            .collect(),
    );
    let netlog = Arc::new(std::fs::read(folder.join("netlog"))?);
    let fifo = std::env::args()
        .find_map(|argument| Some(argument.strip_prefix("--log-net-log=")?.to_owned()))
        .context("no NetLog")?;
    let out = Arc::new(Mutex::new(File::options().write(true).open("/dev/fd/4")?));
    let write = |out: &Mutex<File>, bytes: &[u8]| out.lock().expect("no writer panics").write_all(bytes);

    let (mut commands, mut replies) = (BufReader::with_capacity(1 << 20, File::open("/dev/fd/3")?), Vec::new());
    while let Some(command) = next_message(&mut commands) {
        let command: Value = cbor::decode(&command)?;
        let result = match command["method"].as_str().unwrap_or_default() {
            "Browser.getVersion" => json!({"product": "stand-in"}),
            "Browser.close" => break,
            "Target.setAutoAttach" if command["sessionId"].is_null() => {
                let params = json!({"sessionId": session, "targetInfo": {"targetId": "page", "type": "page"}});
                cbor::encode(
                    &json!({"method": "Target.attachedToTarget", "params": params}),
                    &mut replies,
                );
                json!({})
            }
            "Target.attachToTarget" => json!({"sessionId": "second"}),
            "Network.getResponseBody" => {
                json!({"body": format!("{:x<2048}", command["params"]["requestId"].to_string())})
            }
            "Runtime.evaluate" => {
                let (slices, netlog, out, mut fifo) =
                    (slices.clone(), netlog.clone(), out.clone(), File::create(&fifo)?);
                std::thread::spawn(move || {
                    let mut lines = netlog.chunks(netlog.len().div_ceil(slices.len()));
                    slices
                        .iter()
                        .try_for_each(|slice| fifo.write_all(lines.next().unwrap_or_default()).and(write(&out, slice)))
                });
                json!({"result": {"type": "undefined"}})
            }
            _ => json!({}),
        };
        cbor::encode(&json!({"id": command["id"], "result": result}), &mut replies);
        if commands.buffer().is_empty() {
            write(&out, &std::mem::take(&mut replies))?;
        }
    }
    Ok(())
}
