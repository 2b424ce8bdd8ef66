//! Figures for Prometheus, in its text format.

use std::collections::BTreeMap;
use std::sync::Mutex;
use std::time::Duration;

use engine::Registry;
use proto::code_name;
use proto::model::Totals;
use util::sync::Lock;

/// The number of calls, and how long they took together.
type Calls = (u64, Duration);
type Reading = fn(&Totals) -> u64;

const OF_SESSIONS: [(&str, &str, &str, Reading); 6] = [
    ("exchanges_total", "counter", "Exchanges completed.", |totals| {
        totals.exchanges
    }),
    ("exchanges_in_flight", "gauge", "Exchanges in flight.", |totals| {
        totals.in_flight
    }),
    ("body_bytes_total", "counter", "Bytes of bodies recorded.", |totals| {
        totals.body_bytes
    }),
    (
        "incomplete_bodies",
        "gauge",
        "Bodies that are partial, transcoded or unavailable.",
        |totals| totals.incomplete_bodies,
    ),
    (
        "messages_total",
        "counter",
        "WebSocket messages and server-sent events.",
        |totals| totals.messages,
    ),
    ("losses_total", "counter", "Losses logged.", |totals| totals.losses),
];

pub(super) struct Metrics {
    registry: Registry,
    /// The key is the method and the status code.
    calls: Mutex<BTreeMap<(&'static str, i32), Calls>>,
}

impl Metrics {
    pub(super) fn new(registry: Registry) -> Self {
        Self {
            registry,
            calls: Mutex::default(),
        }
    }

    pub(super) fn count_call(&self, method: &'static str, code: tonic::Code, elapsed: Duration) {
        let mut calls = self.calls.locked();
        let (count, time) = calls.entry((method, code.into())).or_default();
        *count += 1;
        *time += elapsed;
    }

    pub(super) fn render(&self) -> String {
        let mut text = String::new();
        let mut family = |name: &str, kind: &str, help: &str, samples: Vec<(String, f64)>| {
            text += &format!("# HELP wiremirror_{name} {help}\n# TYPE wiremirror_{name} {kind}\n");
            text.extend(
                samples
                    .iter()
                    .map(|(labels, value)| format!("wiremirror_{name}{labels} {value}\n")),
            );
        };
        let sessions: Vec<_> = self
            .registry
            .running()
            .iter()
            .map(|session| session.store().manifest())
            .collect();
        family(
            "sessions_running",
            "gauge",
            "Sessions that are recording.",
            vec![(String::new(), sessions.len() as f64)],
        );
        for (name, kind, help, read) in OF_SESSIONS {
            let samples = sessions.iter().map(|session| {
                (
                    format!("{{session=\"{}\"}}", session.id),
                    read(&session.progress.totals) as f64,
                )
            });
            family(name, kind, help, samples.collect());
        }
        let calls = self.calls.locked().clone();
        let of_calls = |read: fn(&Calls) -> f64| {
            let labels =
                |&(method, code): &(&str, i32)| format!("{{method=\"{method}\",code=\"{}\"}}", code_name(code.into()));
            calls
                .iter()
                .map(|(key, figures)| (labels(key), read(figures)))
                .collect()
        };
        family(
            "calls_total",
            "counter",
            "Calls answered; a stream counts when it starts.",
            of_calls(|(count, _)| *count as f64),
        );
        family(
            "call_seconds_total",
            "counter",
            "Time until calls were answered.",
            of_calls(|(_, time)| time.as_secs_f64()),
        );
        text
    }
}
