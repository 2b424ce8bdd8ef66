//! One-time codes, by RFC 6238.

use anyhow::{Context, bail, ensure};
use ring::hmac;
use url::Url;

pub(super) struct Totp {
    key: hmac::Key,
    digits: u32,
    /// In seconds.
    period: u64,
}

impl Totp {
    /// Reads a key in base32, or an `otpauth://` URI. No error quotes either.
    pub(super) fn parse(secret: &str) -> anyhow::Result<Self> {
        let secret = util::address::trim(secret);
        if !secret.contains(':') {
            return Self::new(secret, "SHA1", "6", "30");
        }
        let uri = Url::parse(secret).ok().filter(|uri| uri.scheme() == "otpauth");
        let uri = uri.context("it is neither base32 nor an otpauth://totp/ URI")?;
        match uri.host_str().unwrap_or_default().to_ascii_lowercase().as_str() {
            "totp" => {}
            "hotp" => bail!("it is for hotp, whose codes need a counter that is kept between runs; only totp works"),
            _ => bail!("the URI must start with otpauth://totp/"),
        }
        ensure!(
            parameter(&uri, "encoder").is_none(),
            "codes of letters are not supported"
        );
        let or_default = |name, default: &str| parameter(&uri, name).unwrap_or_else(|| default.to_owned());
        Self::new(
            &parameter(&uri, "secret").context("the URI has no secret")?,
            &or_default("algorithm", "SHA1"),
            &or_default("digits", "6"),
            &or_default("period", "30"),
        )
    }

    fn new(key: &str, algorithm: &str, digits: &str, period: &str) -> anyhow::Result<Self> {
        let algorithm = match algorithm.to_ascii_uppercase().replace('-', "").as_str() {
            "SHA1" => hmac::HMAC_SHA1_FOR_LEGACY_USE_ONLY,
            "SHA256" => hmac::HMAC_SHA256,
            "SHA512" => hmac::HMAC_SHA512,
            _ => bail!("the algorithm must be SHA1, SHA256 or SHA512"),
        };
        let key = decode_key(key).context("the key is not base32")?;
        let digits = digits.parse().ok().filter(|digits| (6..=10).contains(digits));
        let period = period.parse().ok().filter(|period| *period > 0);
        Ok(Self {
            key: hmac::Key::new(algorithm, &key),
            digits: digits.context("a code has 6 to 10 digits")?,
            period: period.context("the period must be a whole number of seconds, above 0")?,
        })
    }

    pub(super) fn code(&self, unix_seconds: u64) -> String {
        let tag = hmac::sign(&self.key, &(unix_seconds / self.period).to_be_bytes());
        let tag = tag.as_ref();
        let at = usize::from(tag[tag.len() - 1] & 15);
        let number = u32::from_be_bytes([tag[at], tag[at + 1], tag[at + 2], tag[at + 3]]) & 0x7fff_ffff;
        let code = u64::from(number) % 10_u64.pow(self.digits);
        format!("{code:0width$}", width = self.digits as usize)
    }
}

/// The key that a URI holds, which is a credential by itself.
pub(super) fn key_in_uri(secret: &str) -> Option<String> {
    parameter(&Url::parse(util::address::trim(secret)).ok()?, "secret")
}

fn parameter(uri: &Url, name: &str) -> Option<String> {
    // A URI that was copied from a page's source has `&amp;` between its parameters.
    let is_named = |key: &str| key.trim_start_matches("amp;").eq_ignore_ascii_case(name);
    let found = uri.query_pairs().find(|(key, _)| is_named(key));
    found.map(|(_, value)| value.into_owned())
}

/// Reads base32 as sites show it: in either letter case, in groups, with or without padding.
fn decode_key(key: &str) -> Option<Vec<u8>> {
    let mut base32 = data_encoding::BASE32_NOPAD.specification();
    base32.check_trailing_bits = false;
    base32.ignore.push_str(" -=\r\n");
    let decoded = base32.encoding().ok()?.decode(key.to_ascii_uppercase().as_bytes());
    decoded.ok().filter(|key| !key.is_empty())
}

#[cfg(test)]
mod tests {
    use super::Totp;

    #[test]
    fn the_vectors_of_the_rfc() {
        let times = [59, 1111111109, 1111111111, 1234567890, 2000000000, 20000000000];
        for (algorithm, length, codes) in [
            ("SHA1", 20, "94287082 07081804 14050471 89005924 69279037 65353130"),
            ("sha256", 32, "46119246 68084774 67062674 91819424 90698825 77737706"),
            ("SHA-512", 64, "90693936 25091201 99943326 93441116 38618901 47863826"),
        ] {
            let key = data_encoding::BASE32.encode(&b"1234567890".repeat(7)[..length]);
            let uri = format!("otpauth://totp/Shop:ann?secret={key}&issuer=Tea&algorithm={algorithm}&digits=8");
            let totp = Totp::parse(&uri).unwrap();
            assert_eq!(times.map(|time| totp.code(time)).join(" "), codes);
        }
    }

    #[test]
    fn a_bare_key_has_the_defaults_and_a_uri_its_period() {
        let bare = Totp::parse("gezd gnbv gy3t qojq GEZD GNBV GY3T QOJQ\n").unwrap();
        assert_eq!(bare.code(59), "287082");
        let slow = Totp::parse("otpauth://totp/a?secret=GEZDGNBVGY3TQOJQGEZDGNBVGY3TQOJQ&amp;period=60").unwrap();
        assert_eq!(slow.code(119), "287082");
    }

    #[test]
    fn what_would_give_wrong_codes_is_refused_without_quoting_the_key() {
        for (secret, words) in [
            ("otpauth://hotp/a?secret=GEZDGNBV&counter=1", "hotp"),
            ("otpauth://totp/a?secret=GEZDGNBV&period=0", "period"),
            ("otpauth://totp/a?secret=GEZDGNBV&digits=40", "digits"),
            ("otpauth://totp/a?secret=GEZDGNBV&algorithm=MD5", "algorithm"),
            ("otpauth://totp/a", "no secret"),
            ("otpauth-migration://offline?data=GEZDGNBV", "neither"),
            ("GEZDGNB1", "base32"),
        ] {
            let error = Totp::parse(secret).err().unwrap().to_string();
            assert!(error.contains(words) && !error.contains("GEZD"), "{error}");
        }
    }
}
