//! Each scenario is a set of lanes. The browser keeps the order within a lane and none between
//! lanes, so every interleaving must give the same exchanges.

use std::collections::{HashMap, VecDeque};
use std::time::{Duration, Instant};

use proptest::prelude::*;
use proto::model::{Exchange, Source, body, headers};
use serde_json::{Value, from_value, json};
use storage::Extent;

use super::*;
use crate::capture::headers::{ResponseHead, parse_line};
use crate::capture::netlog::{Job, Step};

#[derive(Clone, Debug)]
#[expect(clippy::large_enum_variant)]
enum Fact {
    Cdp(Input),
    Wire(RequestEvent),
}

type Lane = Vec<Fact>;

fn url(path: &str) -> String {
    format!("http://a.test{path}")
}

fn response(path: &str, status: u32, at: f64, headers: Value) -> Value {
    json!({"url": url(path), "status": status, "headers": headers, "remoteIPAddress": "127.0.0.1", "timing": {"requestTime": at}})
}

fn request(id: &str, path: &str, at: f64, more: Value) -> Fact {
    let mut event = json!({"requestId": id, "timestamp": at, "wallTime": 1000.0 + at, "type": "Fetch", "request": {"url": url(path), "method": "GET"}});
    event
        .as_object_mut()
        .unwrap()
        .extend(more.as_object().cloned().unwrap_or_default());
    Fact::Cdp(Input::Request(from_value(event).unwrap(), EventOrigin::default()))
}

fn responded(id: &str, response: Value, has_extra: bool) -> Fact {
    let event = json!({"requestId": id, "response": response, "hasExtraInfo": has_extra});
    Fact::Cdp(Input::Response(from_value(event).unwrap(), EventOrigin::default()))
}

fn data(id: &str, len: u64) -> Fact {
    Fact::Cdp(Input::Data(
        from_value(json!({"requestId": id, "dataLength": len})).unwrap(),
    ))
}

fn ended(id: &str, at: f64, error: &str) -> Fact {
    Fact::Cdp(Input::Ended(
        from_value(json!({"requestId": id, "timestamp": at, "errorText": error})).unwrap(),
    ))
}

fn sent_extra(id: &str, at: f64, cookie: &str) -> Fact {
    let event = json!({"requestId": id, "headers": {"Cookie": cookie}, "connectTiming": {"requestTime": at}});
    Fact::Cdp(Input::RequestExtra(from_value(event).unwrap(), EventOrigin::default()))
}

fn answer_extra(id: &str, status: u32, headers: Value) -> Fact {
    Fact::Cdp(Input::ResponseExtra(
        from_value(json!({"requestId": id, "statusCode": status, "headers": headers})).unwrap(),
    ))
}

fn wire(source: u64, time: f64, steps: Vec<Step>) -> Lane {
    steps
        .into_iter()
        .map(|step| Fact::Wire(RequestEvent { source, time, step }))
        .collect()
}

fn job(path: &str) -> Step {
    Step::Started(Job {
        url: url(path),
        method: "GET".into(),
        from_web: true,
        ..Job::default()
    })
}

fn sent(cookie: &str) -> Step {
    Step::Sent {
        protocol: "http/1.1",
        headers: parse_line(&format!("Cookie: {cookie}")).into_iter().collect(),
    }
}

fn answered(status: u32, header: &str) -> Step {
    Step::Answered(ResponseHead::parse(
        [format!("HTTP/1.1 {status}"), header.into()].into_iter(),
    ))
}

/// Plays the lanes in the order that `picks` gives. `kept` has the size of each durable message.
fn play(lanes: &[Lane], kept: &[(&str, u64)], picks: &[usize]) -> Vec<Exchange> {
    let mut now = Instant::now();
    let has = |wanted: fn(&Step) -> bool| {
        lanes
            .iter()
            .flatten()
            .any(|fact| matches!(fact, Fact::Wire(event) if wanted(&event.step)))
    };
    let netlog = match (has(|_| true), has(|step| matches!(step, Step::Bytes(..)))) {
        (false, _) => Mode::Off,
        (true, false) => Mode::Headers,
        (true, true) => Mode::Bytes,
    };
    let mut assembler = Assembler::new(netlog, now);
    // The last lane is for answers.
    let mut lanes: Vec<VecDeque<Fact>> = lanes
        .iter()
        .chain([&Vec::new()])
        .map(|lane| lane.clone().into())
        .collect();
    let mut picks = picks.iter().cycle();
    let mut completed = HashMap::new();
    loop {
        let mut open: Vec<_> = lanes.iter_mut().filter(|lane| !lane.is_empty()).collect();
        let pick = picks.next().unwrap() % open.len().max(1);
        match (
            open.get_mut(pick).and_then(|lane| lane.pop_front()),
            assembler.deadline(),
        ) {
            (Some(Fact::Cdp(input)), _) => assembler.input(input, now),
            (Some(Fact::Wire(event)), _) => assembler.wire([event], now),
            (None, Some(deadline)) => {
                now = now.max(deadline);
                assembler.settle(now, now);
            }
            (None, None) => break,
        }
        now += Duration::from_micros(10);
        for output in assembler.take_outputs() {
            match output {
                Output::Query(Query { request_id, source, .. }) => {
                    let size = kept
                        .iter()
                        .find(|(id, _)| source == BodySource::Network(id.to_string()))
                        .map(|(_, size)| *size);
                    let stored = |size| Stored {
                        extent: Extent {
                            len: size,
                            ..Extent::default()
                        },
                        ..Stored::default()
                    };
                    let missing = if request_id == "old" {
                        Answer::Closed("too old for durable messages")
                    } else {
                        Answer::Missing
                    };
                    let answer = size.map_or(missing, |size| Answer::Stored(stored(size)));
                    lanes.last_mut().unwrap().push_back(Fact::Cdp(Input::Answer {
                        request_id,
                        source,
                        answer,
                    }));
                }
                Output::Completed(done) => {
                    assert!(
                        completed.insert(done.exchange.id, done.exchange).is_none(),
                        "completed twice"
                    )
                }
                Output::Amended(done) => {
                    assert!(
                        completed.insert(done.exchange.id, done.exchange).is_some(),
                        "amended too soon"
                    )
                }
                Output::Pending(_) | Output::Gap(_) | Output::Grow { .. } | Output::Logged { .. } => {}
            }
        }
    }
    assert_eq!(assembler.in_flight(), 0);
    renumbered(completed.into_values().collect())
}

/// Ids follow the order of arrival, so they are replaced by ones that do not.
fn renumbered(mut exchanges: Vec<Exchange>) -> Vec<Exchange> {
    exchanges.sort_by_key(outline);
    let ids: HashMap<u64, u64> = exchanges.iter().map(|exchange| exchange.id).zip(1..).collect();
    for exchange in &mut exchanges {
        for id in [&mut exchange.id, &mut exchange.previous_hop, &mut exchange.next_hop] {
            *id = ids.get(id).copied().unwrap_or(*id);
        }
    }
    exchanges
}

/// Path, cookie, status, body and error, with `?` for provisional headers.
fn outline(exchange: &Exchange) -> String {
    let is_wire = exchange.headers(Side::Request).unwrap().state() == headers::State::Wire;
    let cookie = if is_wire {
        exchange.header(Side::Request, "cookie").unwrap()
    } else {
        "?"
    };
    let body = exchange
        .body(Side::Response)
        .map_or("-".into(), |body| match body.state() {
            body::State::Complete => body.size.to_string(),
            state => state.as_str_name().to_lowercase(),
        });
    format!(
        "{} {cookie} {} {body} {}",
        &exchange.url()[url("").len()..],
        exchange.status(),
        exchange.error
    )
    .trim_end()
    .to_owned()
}

/// Checks the outlines, and that no ordering changes anything else either.
fn check(lanes: &[Lane], kept: &[(&str, u64)], expected: &[&str]) -> Vec<Exchange> {
    let reference = play(lanes, kept, &[0]);
    assert_eq!(reference.iter().map(outline).collect::<Vec<_>>(), expected);
    proptest!(util::seeded(), |(picks in prop::collection::vec(0..60usize, 1..60))| {
        prop_assert_eq!(&play(lanes, kept, &picks), &reference);
    });
    reference
}

fn links(exchanges: &[Exchange]) -> Vec<(u64, u64)> {
    exchanges
        .iter()
        .map(|exchange| (exchange.previous_hop, exchange.next_hop))
        .collect()
}

#[test]
fn redirects_pair_their_extra_info_past_a_cached_hop() {
    let mut cached = response("/2", 301, 2.0, json!({}));
    cached["fromDiskCache"] = true.into();
    let renderer = vec![
        request("r", "/1", 1.0, json!({})),
        request(
            "r",
            "/2",
            2.0,
            json!({"redirectResponse": response("/1", 302, 1.0, json!({})), "redirectHasExtraInfo": true}),
        ),
        request("r", "/3", 3.0, json!({"redirectResponse": cached})),
        responded("r", response("/3", 200, 3.0, json!({})), true),
        data("r", 5),
        ended("r", 4.0, ""),
    ];
    let requests = vec![sent_extra("r", 1.0, "a"), sent_extra("r", 3.0, "c")];
    let responses = vec![
        answer_extra("r", 302, json!({"Content-Length": "0"})),
        answer_extra("r", 304, json!({})),
    ];
    let netlog = [
        wire(1, 1.0, vec![job("/1"), sent("a"), answered(302, "Content-Length: 0")]),
        wire(1, 2.0, vec![job("/2")]),
        wire(
            1,
            3.0,
            vec![job("/3"), sent("c"), answered(304, "ETag: 1"), Step::Ended],
        ),
    ];
    for netlog in [Vec::new(), netlog.concat()] {
        let lanes = [renderer.clone(), requests.clone(), responses.clone(), netlog];
        let exchanges = check(
            &lanes,
            &[("r", 5)],
            &["/1 a 302 0", "/2 ? 301 unavailable", "/3 c 304 5"],
        );
        assert_eq!(links(&exchanges), [(0, 2), (1, 3), (2, 0)]);
        assert_eq!(
            exchanges.iter().map(Exchange::source).collect::<Vec<_>>(),
            [Source::Network, Source::DiskCache, Source::Revalidated]
        );
    }
}

#[test]
fn logged_bytes_fill_only_what_cdp_lacks() {
    let fetch = |id, path, at| {
        vec![
            request(id, path, at, json!({})),
            responded(id, response(path, 200, at, json!({})), false),
            data(id, 5),
            ended(id, 9.0, ""),
        ]
    };
    let logged = |source, at, path, header, last| {
        wire(
            source,
            at,
            vec![
                job(path),
                sent("a"),
                answered(200, header),
                Step::Bytes(Side::Response, vec![0; 3]),
                last,
            ],
        )
    };
    let netlog = [
        logged(1, 1.0, "/kept", "A: 1", Step::Ended),
        logged(2, 2.0, "/lost", "A: 1", Step::Ended),
        logged(3, 3.0, "/unseen", "A: 1", Step::Ended),
        logged(4, 4.0, "/unseen-cut", "A: 1", Step::Failed("net::ERR_FAILED".into())),
        logged(5, 5.0, "/unseen-longer", "Content-Length: 2", Step::Ended),
    ];
    let expected = [
        "/kept a 200 5",
        "/lost a 200 3",
        "/unseen a 200 3",
        "/unseen-cut a 200 partial net::ERR_FAILED",
        "/unseen-longer a 200 unavailable",
    ];
    check(
        &[fetch("k", "/kept", 1.0), fetch("l", "/lost", 2.0), netlog.concat()],
        &[("k", 5)],
        &expected,
    );
}

#[test]
fn a_browser_without_durable_messages_is_named_as_the_cause() {
    let page = vec![
        request("old", "/", 1.0, json!({})),
        responded("old", response("/", 200, 1.0, json!({})), false),
        ended("old", 2.0, ""),
    ];
    let exchanges = check(&[page], &[], &["/ ? 200 unavailable"]);
    assert!(
        exchanges[0]
            .body(Side::Response)
            .unwrap()
            .reason
            .contains("too old for durable messages")
    );
}

#[test]
fn a_request_whose_answer_netlog_lost_in_a_crash_is_reported_once() {
    let page = vec![
        request("r", "/", 1.0, json!({})),
        responded("r", response("/", 200, 1.0, json!({})), false),
        data("r", 5),
        ended("r", 2.0, ""),
    ];
    let netlog = wire(1, 1.0, vec![job("/"), sent("a")]);
    check(&[page, netlog], &[("r", 5)], &["/ a 200 5"]);
}

#[test]
fn a_worker_script_shows_the_redirect_that_the_renderer_hides() {
    let page = vec![request("w", "/old.js", 1.0, json!({"type": "Script"}))];
    let network = vec![
        sent_extra("w", 1.0, "a"),
        answer_extra("w", 302, json!({"Location": "/new.js"})),
        sent_extra("w", 2.0, "b"),
        answer_extra("w", 200, json!({})),
    ];
    let worker = vec![
        responded("w", json!({"url": url("/new.js"), "status": 200}), true),
        data("w", 9),
        ended("w", 3.0, ""),
    ];
    let exchanges = check(
        &[page, network, worker],
        &[("w", 9)],
        &["/new.js b 200 9", "/old.js a 302 unavailable"],
    );
    assert_eq!(links(&exchanges), [(2, 0), (0, 1)]);
}

#[test]
fn equal_requests_without_extra_info_are_told_apart_by_their_responses() {
    let fetch = |id, tag| {
        vec![
            request(id, "/x", 1.0, json!({})),
            responded(id, response("/x", 200, 1.0, json!({"Tag": tag})), false),
            ended(id, 2.0, ""),
        ]
    };
    let on_wire = |source, cookie, tag| {
        wire(
            source,
            1.0,
            vec![job("/x"), sent(cookie), answered(200, tag), Step::Ended],
        )
    };
    let lanes = [
        fetch("p", "1"),
        fetch("q", "2"),
        on_wire(1, "second", "Tag: 2"),
        on_wire(2, "first", "Tag: 1"),
    ];
    check(&lanes, &[("p", 1), ("q", 2)], &["/x first 200 1", "/x second 200 2"]);
}

#[test]
fn a_request_aborted_before_it_left_does_not_take_the_wire_hop_of_its_retry() {
    let renderer = vec![
        request("p", "/x", 1.0, json!({})),
        ended("p", 1.001, ABORTED),
        request("q", "/x", 1.002, json!({})),
        responded("q", response("/x", 200, 1.003, json!({})), true),
        ended("q", 2.0, ""),
    ];
    let network = vec![sent_extra("q", 1.003, "a"), answer_extra("q", 200, json!({}))];
    let netlog = wire(1, 1.003, vec![job("/x"), sent("a"), answered(200, "A: b"), Step::Ended]);
    check(
        &[renderer, network, netlog],
        &[("q", 3)],
        &["/x ? 0 - net::ERR_ABORTED", "/x a 200 3"],
    );
}

#[test]
fn a_login_challenge_and_a_beacon_come_from_netlog_alone() {
    let renderer = vec![
        request("r", "/in", 1.0, json!({})),
        responded("r", response("/in", 200, 1.0, json!({})), true),
        ended("r", 2.0, ""),
    ];
    let network = vec![sent_extra("r", 1.0, "a"), answer_extra("r", 200, json!({}))];
    let login = wire(
        1,
        1.0,
        vec![
            job("/in"),
            sent("a"),
            answered(401, "A: b"),
            sent("a"),
            answered(200, "A: b"),
            Step::Ended,
        ],
    );
    let beacon = wire(
        2,
        1.5,
        vec![job("/ping"), sent("b"), answered(204, "A: b"), Step::Ended],
    );
    let exchanges = check(
        &[renderer, network, login, beacon],
        &[("r", 2)],
        &["/in a 200 2", "/in a 401 unavailable", "/ping b 204 0"],
    );
    assert_eq!(links(&exchanges), [(2, 0), (0, 1), (0, 0)]);
}

#[test]
fn a_body_that_the_page_dropped_is_whole_only_if_the_wire_says_so() {
    for (last_step, expected) in [
        (Step::Ended, "/x a 404 7"),
        (Step::Failed(ABORTED.into()), "/x a 404 partial net::ERR_ABORTED"),
    ] {
        let renderer = vec![
            request("r", "/x", 1.0, json!({})),
            responded("r", response("/x", 404, 1.0, json!({})), true),
            ended("r", 2.0, ABORTED),
        ];
        let network = vec![sent_extra("r", 1.0, "a"), answer_extra("r", 404, json!({}))];
        let netlog = wire(1, 1.0, vec![job("/x"), sent("a"), answered(404, "A: b"), last_step]);
        check(&[renderer, network, netlog], &[("r", 7)], &[expected]);
    }
}

#[test]
fn a_fetch_that_the_page_never_reads_still_completes() {
    let renderer = vec![
        request("r", "/x", 1.0, json!({})),
        responded("r", response("/x", 200, 1.0, json!({})), true),
    ];
    check(
        &[
            renderer,
            vec![sent_extra("r", 1.0, "a")],
            vec![answer_extra("r", 200, json!({}))],
        ],
        &[("r", 4)],
        &["/x a 200 4"],
    );
}

#[test]
fn extra_info_that_never_comes_leaves_the_headers_provisional() {
    let renderer = vec![
        request("r", "/x", 1.0, json!({})),
        responded("r", response("/x", 200, 1.0, json!({})), true),
        ended("r", 2.0, ""),
    ];
    let exchanges = check(&[renderer], &[], &["/x ? 200 unavailable"]);
    assert!(exchanges[0].lacks_wire_headers());
}
