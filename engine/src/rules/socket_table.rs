//! A page must decide about a WebSocket at once and by itself, so the lists are asked beforehand.
//!
//! The table has a line for each host that a filter names, and one with `*` for all other hosts:
//!
//! ```text
//! chat.example.co.uk 3 01 shop.test=00
//! ```
//!
//! The number tells how many of the host's labels name its site, by the public suffix list. A verdict is
//! two digits: whether the socket is blocked for a page of that site, and for a page of another. The first
//! verdict is for all pages but those under the domains that follow, which are ordered longest first.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;

use super::filter_list::is_host;

const ANY_HOST: &str = "*";
/// Two hosts on different sites that no list names.
const OTHER_PAGE: &str = "other-page.invalid";
const OTHER_SOCKET: &str = "other-socket.invalid";

/// What the filters that name one host have in their text.
#[derive(Default)]
struct Mentions {
    domains: BTreeSet<String>,
    has_exception: bool,
    /// Whether one of the host's filters is `||host^` with no option.
    blocks_all: bool,
    /// Whether one of them is neither `||host^` nor `||host^$third-party`.
    has_other: bool,
}

/// `is_blocked` takes the hosts of a socket and of a page. The table is empty if no socket can be blocked.
pub(super) fn build(filters: &[String], is_blocked: impl Fn(&str, &str) -> bool) -> String {
    let hosts = mentions(filters);
    let mut table = String::new();
    let mut blocks_any = false;
    for (host, mentions) in &hosts {
        let is_any = host == ANY_HOST;
        let socket = if is_any { OTHER_SOCKET } else { host };
        // A filter for a host also holds for the hosts below it.
        let parents = std::iter::successors(Some(host.as_str()), |host| Some(host.split_once('.')?.1));
        let relevant: Vec<&Mentions> = parents.filter_map(|parent| hosts.get(parent)).collect();
        let verdicts = match plain_verdict(&relevant) {
            Some(verdict) => vec![("", verdict)],
            None => {
                let mut verdicts = vec![("", [is_blocked(socket, socket), is_blocked(socket, OTHER_PAGE)])];
                for domain in domains_of(&relevant) {
                    let other = is_blocked(socket, domain);
                    // A named host is either on that domain's site or not, so both digits are the same.
                    let own = if is_any { is_blocked(domain, domain) } else { other };
                    verdicts.push((domain, [own, other]));
                }
                verdicts
            }
        };
        let blocks = verdicts.iter().any(|(_, verdict)| verdict.contains(&true));
        blocks_any |= blocks;
        if !blocks && !mentions.has_exception {
            continue;
        }
        _ = write!(table, "\n{host} {}", labels_of_site(socket));
        for (domain, [own, other]) in verdicts {
            let separator = if domain.is_empty() { "" } else { "=" };
            _ = write!(table, " {domain}{separator}{}{}", u8::from(own), u8::from(other));
        }
    }
    if blocks_any { table + "\n" } else { String::new() }
}

fn mentions(filters: &[String]) -> BTreeMap<String, Mentions> {
    let mut hosts = BTreeMap::<String, Mentions>::new();
    for filter in filters {
        let (pattern, options) = filter.rsplit_once('$').unwrap_or((filter, ""));
        let exception = pattern.strip_prefix("@@");
        let host = match exception.unwrap_or(pattern) {
            "" | "*" | "|ws://" | "|wss://" => ANY_HOST,
            pattern => match pattern.strip_prefix("||").map(|host| host.trim_end_matches(['^', '/'])) {
                Some(host) if is_host(host) => host,
                _ => continue,
            },
        };
        let mentions = hosts.entry(host.to_lowercase()).or_default();
        mentions.has_exception |= exception.is_some() || options.contains("badfilter");
        let is_plain = exception.is_none() && host != ANY_HOST && matches!(options, "" | "third-party");
        mentions.blocks_all |= is_plain && options.is_empty();
        mentions.has_other |= !is_plain;
        let listed = options.split(',').filter_map(|option| option.strip_prefix("domain="));
        let domains = listed
            .flat_map(|domains| domains.split('|'))
            .map(|domain| domain.trim_start_matches('~'));
        mentions
            .domains
            .extend(domains.filter(|domain| is_host(domain)).map(str::to_lowercase));
    }
    hosts
}

/// Nearly all of a list's 50,000 hosts have only the two plain forms, and asking about each would take seconds.
fn plain_verdict(relevant: &[&Mentions]) -> Option<[bool; 2]> {
    let any = |has: fn(&Mentions) -> bool| relevant.iter().any(|mentions| has(mentions));
    if any(|mentions| mentions.blocks_all) && !any(|mentions| mentions.has_exception) {
        return Some([true, true]);
    }
    (!any(|mentions| mentions.has_other)).then_some([false, true])
}

fn domains_of<'a>(relevant: &[&'a Mentions]) -> Vec<&'a str> {
    let mut domains: Vec<&str> = relevant
        .iter()
        .flat_map(|mentions| &mentions.domains)
        .map(String::as_str)
        .collect();
    domains.sort_by_key(|domain| (std::cmp::Reverse(domain.len()), *domain));
    domains.dedup();
    domains
}

fn labels_of_site(host: &str) -> usize {
    let labels = |name: &str| name.split('.').count();
    if host.parse::<std::net::IpAddr>().is_ok() {
        return labels(host);
    }
    labels(psl::suffix_str(host).unwrap_or(host)) + 1
}
