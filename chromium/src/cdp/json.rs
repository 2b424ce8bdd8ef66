//! The protocol as JSON, which an attached browser speaks.

/// Rewrites each escaped lone surrogate as U+FFFD. Pages can put them in any string, and a JSON
/// parser would refuse the whole message.
pub(super) fn replace_lone_surrogates(json: &mut [u8]) {
    const ESCAPE: usize = r"\u0000".len();
    let unit_at = |json: &[u8], at: usize| {
        let digits = json.get(at..at + ESCAPE)?.strip_prefix(br"\u")?;
        u16::from_str_radix(str::from_utf8(digits).ok()?, 16).ok()
    };
    let mut at = 0;
    while let Some(skipped) = json.get(at..).and_then(|rest| memchr::memchr(b'\\', rest)) {
        at += skipped;
        at += match (unit_at(json, at), unit_at(json, at + ESCAPE)) {
            (Some(0xd800..0xdc00), Some(0xdc00..0xe000)) => 2 * ESCAPE,
            (Some(0xd800..0xe000), _) => {
                json[at..at + ESCAPE].copy_from_slice(br"\ufffd");
                ESCAPE
            }
            _ => 2,
        };
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_lone_surrogates_are_replaced() {
        let mut json = br#""\ud83d\ude00 \ud83d \\ud83d \ude00\ud83d""#.to_vec();
        super::replace_lone_surrogates(&mut json);
        assert_eq!(
            serde_json::from_slice::<String>(&json).unwrap(),
            "😀 \u{fffd} \\ud83d \u{fffd}\u{fffd}"
        );
    }
}
