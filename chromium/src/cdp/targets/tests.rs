//! Feeds `Targets` the events of a browser that answers no command.

use futures::FutureExt;
use serde_json::{Value, json};

use super::*;
use crate::cdp::Incoming;

/// Returns the ids of the targets that the event ended, sorted.
fn hear(targets: &Targets, session: &str, method: &str, params: Value) -> Vec<String> {
    let message = json!({ "sessionId": session, "method": method, "params": params });
    let Ok(Incoming::Event(event)) = Incoming::from_json(&message.to_string().into()) else {
        panic!("{message} is no event")
    };
    let mut ended = ids(targets.observe(&event).unwrap());
    ended.sort();
    ended
}

/// Each target's session has the target's id.
fn attach(targets: &Targets, parent: &str, id: &str, kind: &str) {
    let params = json!({ "sessionId": id, "targetInfo": { "targetId": id, "type": kind } });
    hear(targets, parent, "Target.attachedToTarget", params);
}

fn detach(targets: &Targets, id: &str) -> Vec<String> {
    hear(targets, "", "Target.detachedFromTarget", json!({ "sessionId": id }))
}

fn ids(targets: Vec<Arc<Target>>) -> Vec<String> {
    targets.iter().map(|target| target.id.clone()).collect()
}

fn two_tabs(cdp: &Cdp) -> Targets {
    let targets = Targets::new(cdp.clone());
    attach(&targets, "", "tab1", "tab");
    attach(&targets, "", "tab2", "tab");
    attach(&targets, "tab2", "page2", "page");
    attach(&targets, "tab1", "page1", "page");
    attach(&targets, "page1", "frame", "iframe");
    attach(&targets, "frame", "worker", "worker");
    targets
}

#[tokio::test]
async fn frames_and_workers_belong_to_their_tab_and_end_with_it() {
    let (cdp, _reader, _browser) = Cdp::unanswered();
    let targets = two_tabs(&cdp);
    assert_eq!(ids(targets.pages()), ["page1", "page2"]);
    assert_eq!(ids(targets.documents_of(&targets.pages()[0])), ["page1", "frame"]);
    assert_eq!(targets.get(&"worker".into()).unwrap().page_id(), "tab1");
    let in_frame = cdp.run(&"frame".into(), "Runtime.evaluate", json!({}));
    let in_other_tab = cdp.run(&"page2".into(), "Runtime.evaluate", json!({}));

    assert_eq!(detach(&targets, "tab1"), ["frame", "page1", "tab1", "worker"]);
    assert_eq!(ids(targets.all()), ["tab2", "page2"]);
    assert!(matches!(in_frame.now_or_never(), Some(Err(Error::Detached))));
    assert!(in_other_tab.now_or_never().is_none());
}

#[tokio::test]
async fn a_prerendered_page_is_listed_once_its_tab_shows_it() {
    let (cdp, _reader, _browser) = Cdp::unanswered();
    let targets = two_tabs(&cdp);
    let info = |subtype| json!({ "targetId": "next", "type": "page", "subtype": subtype });

    let attached = json!({ "sessionId": "next", "targetInfo": info("prerender") });
    hear(&targets, "tab1", "Target.attachedToTarget", attached);
    assert_eq!(ids(targets.pages()), ["page1", "page2"]);

    hear(
        &targets,
        "tab1",
        "Target.targetInfoChanged",
        json!({ "targetInfo": info("") }),
    );
    detach(&targets, "page1");
    assert_eq!(ids(targets.pages()), ["next", "page2"]);
}

#[tokio::test]
async fn further_sessions_on_a_target_are_no_new_targets() {
    let (cdp, _reader, _browser) = Cdp::unanswered();
    let targets = two_tabs(&cdp);
    let before = ids(targets.all());

    let second = json!({ "sessionId": "second", "targetInfo": { "targetId": "page1", "type": "page" } });
    hear(&targets, "tab1", "Target.attachedToTarget", second);
    attach(&targets, "page1", "service", "service_worker");
    assert_eq!(ids(targets.all()), before);
    assert!(detach(&targets, "second").is_empty());
}

#[tokio::test]
async fn a_crashed_page_fails_its_calls_until_it_is_loaded_again() {
    let (cdp, _reader, _browser) = Cdp::unanswered();
    let targets = two_tabs(&cdp);
    let call = |method| cdp.run(&"page1".into(), method, json!({}));
    let earlier = call("Runtime.evaluate");

    hear(&targets, "page1", "Inspector.targetCrashed", json!({}));
    assert!(targets.pages()[0].has_crashed());
    assert!(matches!(earlier.now_or_never(), Some(Err(Error::Crashed))));
    assert!(matches!(
        call("Runtime.evaluate").now_or_never(),
        Some(Err(Error::Crashed))
    ));
    assert!(call("Page.reload").now_or_never().is_none());

    hear(&targets, "page1", "Inspector.targetReloadedAfterCrash", json!({}));
    assert!(!targets.pages()[0].has_crashed());
    assert!(call("Runtime.evaluate").now_or_never().is_none());
}

#[tokio::test]
async fn every_target_but_a_tab_is_set_up_without_any_reply() {
    let (cdp, _reader, _browser) = Cdp::unanswered();
    let targets = two_tabs(&cdp);
    let (sender, mut set_up) = tokio::sync::mpsc::unbounded_channel();
    targets.on_each("test", move |target| sender.send(target.id.clone()).unwrap());

    for expected in ["page2", "page1", "frame", "worker"] {
        assert_eq!(set_up.recv().await.unwrap(), expected);
    }
}
