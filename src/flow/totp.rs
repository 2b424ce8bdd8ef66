//! One-time codes, by RFC 6238.

use ring::hmac;

/// Reads base32 as sites show it: in either letter case, in groups, with or without padding.
pub(super) fn key(secret: &str) -> Option<Vec<u8>> {
    let mut base32 = data_encoding::BASE32_NOPAD.specification();
    base32.check_trailing_bits = false;
    base32.ignore.push_str(" -=\r\n");
    base32
        .encoding()
        .ok()?
        .decode(secret.to_ascii_uppercase().as_bytes())
        .ok()
        .filter(|key| !key.is_empty())
}

pub(super) fn code(key: &[u8], unix_seconds: u64) -> String {
    let tag = hmac::sign(
        &hmac::Key::new(hmac::HMAC_SHA1_FOR_LEGACY_USE_ONLY, key),
        &(unix_seconds / 30).to_be_bytes(),
    );
    let at = usize::from(tag.as_ref()[19] & 15);
    let number = tag.as_ref()[at..at + 4]
        .iter()
        .fold(0, |number, byte| number << 8 | u32::from(*byte));
    format!("{:06}", (number & 0x7fff_ffff) % 1_000_000)
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_vectors_of_the_rfc() {
        let key = super::key("gezd gnbv gy3t qojq GEZD GNBV GY3T QOJQ").unwrap();
        let times = [59, 1111111109, 1111111111, 1234567890, 2000000000, 20000000000];
        assert_eq!(
            times.map(|time| super::code(&key, time)),
            ["287082", "081804", "050471", "005924", "279037", "353130"]
        );
    }
}
