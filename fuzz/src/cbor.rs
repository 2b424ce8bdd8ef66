//! The browser's pipe: framing, and decoding as any value and as the events of capture.
#![no_main]

use chromium::internals::protocol::{DataReceived, ExtraInfo, RequestWillBeSent, ResponseReceived};
use chromium::internals::{Framer, Incoming, cbor};
use serde_json::Value;

fn written(value: &Value) -> Vec<u8> {
    let mut bytes = Vec::new();
    cbor::encode(value, &mut bytes);
    bytes
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    if let Ok(value) = cbor::decode::<Value>(bytes) {
        let again: Value = cbor::decode(&written(&value)).expect("what we write can be read");
        assert_eq!(written(&again), written(&value));
    }
    let mut framer = Framer::new(std::env::temp_dir());
    for piece in bytes.chunks(bytes.last().map_or(1, |&last| usize::from(last) + 1)) {
        framer.buffer().extend_from_slice(piece);
        while let Some(message) = framer.next_message().transpose() {
            let Ok(Incoming::Event(event)) = message else { return };
            drop((
                event.params.parse::<RequestWillBeSent>(),
                event.params.parse::<ResponseReceived>(),
            ));
            drop((event.params.parse::<ExtraInfo>(), event.params.parse::<DataReceived>()));
        }
    }
});
