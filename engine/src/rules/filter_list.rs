//! Reads filter lists, hosts files and lists of host names, which one file may mix.

use std::net::IpAddr;

use adblock::lists::{ParseOptions, ParsedLine, parse_filter};

/// Top-level names that private networks use, and that the public suffix list therefore lacks.
const PRIVATE_SUFFIXES: [&str; 9] = [
    "corp",
    "example",
    "home",
    "internal",
    "invalid",
    "lan",
    "local",
    "localhost",
    "test",
];
/// What a hosts file maps for the machine's own sake.
const OWN_HOSTS: [&str; 2] = ["localhost.localdomain", "0.0.0.0"];

/// Returns the network filters of a list, or `None` if the text is no list at all.
pub(super) fn filters(text: &str) -> Option<Vec<String>> {
    let text = text.trim_start_matches('\u{feff}');
    if text.contains('\0') || text.trim_start().starts_with('<') {
        return None;
    }
    Some(
        text.split(['\n', '\r'])
            .flat_map(|line| filters_of_line(line.trim()))
            .collect(),
    )
}

pub(super) fn is_host(text: &str) -> bool {
    let is_label = |label: &str| {
        !label.is_empty() && !label.starts_with('-') && label.chars().all(|c| c.is_alphanumeric() || "-_".contains(c))
    };
    text.contains('.') && text.split('.').all(is_label)
}

fn filters_of_line(line: &str) -> Vec<String> {
    let words: Vec<&str> = line
        .split_whitespace()
        .take_while(|word| !word.starts_with('#'))
        .collect();
    let hosts = match words[..] {
        [address, _, ..] if address.parse::<IpAddr>().is_ok() => &words[1..],
        [first, ..] if is_bare_host(first) => &words[..],
        _ if is_network_filter(line) => return vec![line.to_owned()],
        _ => return Vec::new(),
    };
    let blocked = hosts.iter().filter(|host| is_host(host) && !OWN_HOSTS.contains(host));
    blocked.map(|host| format!("||{}^", host.to_lowercase())).collect()
}

/// A word such as `_counter.js` or `banner.gif` looks like a host, but is a filter for any part of a URL.
fn is_bare_host(word: &str) -> bool {
    let word = word.to_lowercase();
    let last_label = word.rsplit('.').next().unwrap_or_default();
    let has_known_suffix = psl::suffix(word.as_bytes()).is_some_and(|suffix| suffix.is_known());
    let ends_like_a_host = has_known_suffix || PRIVATE_SUFFIXES.contains(&last_label) || word.parse::<IpAddr>().is_ok();
    is_host(&word) && !word.starts_with('_') && ends_like_a_host
}

fn is_network_filter(line: &str) -> bool {
    !line.starts_with(['#', '['])
        && matches!(
            parse_filter(line, false, ParseOptions::default()),
            Ok(ParsedLine::Network(_))
        )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lists_are_read_as_people_save_them() {
        let text = "\u{feff}[Adblock Plus 2.0]\r\n! comment\r\n# comment\r\n0.0.0.0 Ads.test\tb.test # both\r\n\r\n\
            127.0.0.1 localhost\r\nBare.co.uk\r||third.test^$third-party\n@@||ok.ads.test^\nsite.test##.banner\n";
        let expected = [
            "||ads.test^",
            "||b.test^",
            "||bare.co.uk^",
            "||third.test^$third-party",
            "@@||ok.ads.test^",
        ];
        assert_eq!(filters(text).unwrap(), expected);
    }

    #[test]
    fn a_file_name_stays_a_filter_for_any_part_of_a_url() {
        let names = [
            "_counter.js",
            "-counter.js",
            "banner.gif",
            "_ads.cgi",
            "_track.pl",
            "ad.min.js",
        ];
        assert_eq!(filters(&names.join("\n")).unwrap(), names);
    }

    #[test]
    fn what_the_engine_cannot_use_is_not_counted() {
        assert_eq!(filters("/bar$nonsense\n/foo$script").unwrap(), ["/foo$script"]);
        assert_eq!(filters("\u{feff}<!doctype html>"), None);
    }
}
