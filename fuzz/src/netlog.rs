//! NetLog's lines do not depend on how reads cut them, and the assembler takes whatever they say.
#![no_main]

use std::time::Instant;

use chromium::internals::assembler::Assembler;
use chromium::internals::netlog::{Line, Mode, Parser};

fn lines(log: &[u8], piece: usize) -> Vec<Line> {
    let (mut parser, mut lines) = (Parser::default(), Vec::new());
    log.chunks(piece)
        .for_each(|bytes| parser.feed(bytes, |line| lines.push(line)));
    lines
}

libfuzzer_sys::fuzz_target!(|log: &[u8]| {
    let whole = lines(log, usize::MAX);
    // As text, since a time can be NaN.
    assert_eq!(format!("{whole:?}"), format!("{:?}", lines(log, 61)));
    let now = Instant::now();
    let mut assembler = Assembler::new(Mode::Bytes, now);
    assembler.wire(
        whole.into_iter().filter_map(|line| {
            if let Line::Request(event) = line {
                Some(event)
            } else {
                None
            }
        }),
        now,
    );
    assembler.finish("the log ended", now);
});
