//! Which requests a rule is for.

use chromium::intercept::Paused;
use proto::v1;
use util::pattern::Patterns;

use super::BadRule;

pub(super) struct Matcher {
    asked: v1::Match,
    urls: Patterns,
    headers: Vec<(String, Patterns)>,
    body: Option<Patterns>,
}

impl Matcher {
    pub(super) fn new(asked: v1::Match) -> Result<Self, BadRule> {
        let one = |pattern: &str, place: &str| Patterns::new(&[pattern]).map_err(|error| BadRule::at(place, error));
        let headers = asked.headers.iter().enumerate().map(|(at, header)| {
            Ok((
                header.name.clone(),
                one(
                    if header.value.is_empty() { "*" } else { &header.value },
                    &format!("headers[{at}]"),
                )?,
            ))
        });
        Ok(Self {
            urls: url_patterns(&asked.urls, "urls")?,
            headers: headers.collect::<Result<_, _>>()?,
            body: (!asked.body.is_empty()).then(|| one(&asked.body, "body")).transpose()?,
            asked,
        })
    }

    /// Never empty: a rule without patterns is for `*`.
    pub(super) fn url_patterns(&self) -> Vec<&str> {
        if self.asked.urls.is_empty() {
            vec!["*"]
        } else {
            self.asked.urls.iter().map(String::as_str).collect()
        }
    }

    pub(super) fn has_headers(&self) -> bool {
        !self.headers.is_empty()
    }

    pub(super) fn matches_url(&self, url: &str) -> bool {
        self.urls.is_empty() || self.urls.matches(url)
    }

    /// All that a preflight tells of the request that is to follow.
    pub(super) fn matches_target(&self, method: &str, url: &str) -> bool {
        (self.asked.method.is_empty() || self.asked.method.eq_ignore_ascii_case(method)) && self.matches_url(url)
    }

    /// Whether it matches every request that `other` does. That one's patterns are matched as texts.
    pub(super) fn covers(&self, other: &Self) -> bool {
        let asked = &other.asked;
        let covers_header = |(name, value): &(String, Patterns)| {
            let mut named = asked.headers.iter().filter(|header| header.is(name));
            named.any(|header| value.matches(if header.value.is_empty() { "*" } else { &header.value }))
        };
        let body = if asked.body.is_empty() { "*" } else { &asked.body };
        other
            .url_patterns()
            .iter()
            .all(|url| self.matches_target(&asked.method, url))
            && self.headers.iter().all(covers_header)
            && self.body.as_ref().is_none_or(|own| own.matches(body))
    }

    pub(super) fn matches(&self, paused: &Paused) -> bool {
        self.matches_target(paused.method(), paused.url())
            && self
                .headers
                .iter()
                .all(|(name, value)| paused.header(name).is_some_and(|sent| value.matches(sent)))
            && self
                .body
                .as_ref()
                .is_none_or(|body| body.matches(&String::from_utf8_lossy(&paused.body().bytes)))
    }
}

/// Refuses a pattern such as `ads.test/*`, which looks right but that no URL can match.
pub(super) fn url_patterns(patterns: &[String], place: &str) -> Result<Patterns, BadRule> {
    let can_start_a_url = |pattern: &str| {
        let start = pattern.split('*').next().unwrap_or_default();
        ["http://", "https://", "ws://", "wss://", "file://"]
            .iter()
            .any(|scheme| start.starts_with(scheme) || scheme.starts_with(start) && pattern.contains('*'))
    };
    match patterns.iter().position(|pattern| !can_start_a_url(pattern)) {
        Some(at) => Err(BadRule::at(
            &format!("{place}[{at}]"),
            format!(
                "{:?} matches no URL: a pattern is for the whole URL, so start it with * or a scheme in lower case",
                patterns[at]
            ),
        )),
        None => Patterns::new(patterns).map_err(|error| BadRule::at(place, error)),
    }
}
