use serde_json::{Value, json};

use crate::support::{Stage, html, status, text};

async fn stage(markup: &str) -> Stage {
    Stage::new([("/", html(&format!("<!doctype html>{markup}")))]).await
}

async fn act(stage: &Stage, action: Value) -> Value {
    let request = json!({"actions": [action], "report": true});
    stage.daemon.call("Action/Act", request).await["happened"].take()
}

async fn click(stage: &Stage, css: &str) -> Value {
    act(stage, json!({"target": {"css": css}, "click": {}})).await
}

/// Each change as the values of its fields.
fn changes(happened: &Value) -> Vec<String> {
    let describe = |change: &Value| {
        let fields = ["kind", "oldText", "text", "oldState", "state", "message"];
        let mut words: Vec<_> = fields.iter().filter_map(|field| change[field].as_str()).collect();
        words.extend(change["transient"].as_bool().map(|_| "transient"));
        words.join("/")
    };
    happened["changes"]
        .as_array()
        .into_iter()
        .flatten()
        .map(describe)
        .collect()
}

#[tokio::test]
async fn text_that_changes_in_any_way_is_reported() {
    let stage = Stage::new([
        (
            "/",
            html(
                "<style>.off { display: none } #tick:not(:checked) + p { display: none }</style>
                <p id=a>Order placed</p><h2>One</h2><div id=b><p>Old child</p></div><h2>Two</h2><p id=c class=off>By class</p>
                <h2>Three</h2><p id=d>Going</p><div id=host></div><dialog id=e>In a dialog</dialog>
                <input type=checkbox id=tick aria-label=Tick><p>By style alone</p><iframe src=$B/frame></iframe>
                <button onclick=go()>Go</button>
                <script>
                  const root = host.attachShadow({ mode: 'closed' });
                  root.innerHTML = '<h3>Shadow</h3>';
                  function go() {
                    a.firstChild.data = 'Something went wrong'; b.innerHTML = '<p>New child</p>'; c.className = '';
                    d.hidden = true; root.firstChild.textContent = 'Light'; e.show(); frames[0].postMessage('', '*');
                  }
                </script>",
            ),
        ),
        ("/frame", html("<p id=p>Framed</p><script>onmessage = () => p.textContent = 'Told'</script>")),
    ])
    .await;
    let expected = [
        "CHANGED/Order placed/Something went wrong",
        "CHANGED/Old child/New child",
        "CHANGED/Shadow/Light",
        "CHANGED/Framed/Told",
        "ADDED/By class",
        "ADDED/In a dialog",
        "REMOVED/Going",
    ];
    assert_eq!(changes(&click(&stage, "button").await), expected);
    let ticked = changes(&click(&stage, "#tick").await);
    assert_eq!(ticked, ["CHANGED/Tick/checked", "ADDED/By style alone"]);
}

#[tokio::test]
async fn a_toast_that_came_and_went_is_reported() {
    let stage = stage("<div id=toasts aria-live=polite></div>").await;
    let since = stage.daemon.call("Action/Mark", json!({})).await;
    let toast = "toasts.innerHTML = '<p>Copied</p>'; await new Promise((done) => setTimeout(done, 1000)); toasts.innerHTML = ''";
    stage.run(toast).await;
    let happened = stage.daemon.call("Action/WhatHappened", json!({"since": since})).await;
    assert_eq!(changes(&happened), ["ALERT/Copied/transient"]);
}

#[tokio::test]
async fn a_report_waits_for_a_debounced_update_and_does_not_echo_what_was_typed() {
    let stage = stage(
        "<input id=q oninput=\"clearTimeout(self.t); t = setTimeout(() => out.textContent = 'Found ' + q.value, 900)\">
        <p id=out>Nothing yet</p>",
    )
    .await;
    let happened = act(&stage, json!({"target": {"css": "#q"}, "fill": {"text": "tea"}})).await;
    assert_eq!(changes(&happened), ["CHANGED/Nothing yet/Found tea"]);
}

#[tokio::test]
async fn fields_say_why_a_form_was_not_sent() {
    let stage = stage(
        "<form><input aria-label=Code id=code><button id=native>Send</button></form>
        <form onsubmit=\"event.preventDefault(); age.ariaInvalid = true; why.hidden = false\">
          <input id=age aria-label=Age aria-describedby=why><p id=why hidden>Too young</p><button id=own>Send</button></form>
        <script>code.setCustomValidity('No such code')</script>",
    )
    .await;
    for _ in 0..2 {
        assert_eq!(changes(&click(&stage, "#native").await), ["INVALID/Code/No such code"]);
    }
    for _ in 0..2 {
        let reported = changes(&click(&stage, "#own").await);
        assert!(reported.contains(&"INVALID/Age/Too young".into()), "{reported:?}");
        assert!(!reported.contains(&"ADDED/Too young".into()), "{reported:?}");
    }
}

#[tokio::test]
async fn a_form_that_comes_back_says_what_is_new_on_it() {
    let page = |complaints: &str| {
        html(&format!(
            "<title>Add</title><script src=/a.js></script><img src=/missing.png alt=''><h1>Add tea</h1>{complaints}
            <form method=post action=/sent><label>Name <input></label><button>Save</button></form>"
        ))
    };
    let rejected = page("<p>Nothing was saved.</p><ul class=errors><li>A name is required.</ul>");
    let stage = Stage::new([
        ("/", page("")),
        ("/sent", rejected),
        ("/a.js", text("")),
        ("/missing.png", status(404)),
    ])
    .await;
    let happened = click(&stage, "button").await;
    assert_eq!(
        changes(&happened),
        ["ALERT/A name is required.", "ADDED/Nothing was saved."]
    );
    let document = json!({"url": stage.origin.url("/sent"), "title": "Add", "status": 200});
    assert_eq!(happened["document"], document);
    let is_static = |path: &str| {
        let mut exchanges = happened["exchanges"].as_array().unwrap().iter();
        let exchange = exchanges.find(|exchange| exchange["request"]["url"] == stage.origin.url(path));
        happened["staticExchangeIds"]
            .as_array()
            .unwrap()
            .contains(&exchange.unwrap()["id"])
    };
    assert_eq!(["/a.js", "/missing.png", "/sent"].map(is_static), [true, false, false]);
    assert_eq!(changes(&click(&stage, "button").await), ["ALERT/A name is required."]);
}

#[tokio::test]
async fn no_change_is_lost_in_a_long_text_in_a_complaint_or_outside_the_body() {
    let stage = stage(
        "<input id=amount aria-label=Amount aria-describedby=why><p id=why></p><p id=count>0</p><pre id=log></pre>
        <button onclick=go()>Go</button>
        <script>
          log.append('step\\n'.repeat(3000));
          function go() {
            amount.ariaInvalid = true; why.textContent = 'At least 10'; count.textContent = 1; log.append('Failed');
            document.documentElement.appendChild(document.createElement('p')).append('Chat');
          }
        </script>",
    )
    .await;
    let changes = changes(&click(&stage, "button").await);
    assert_eq!(changes[0], "INVALID/Amount/At least 10");
    assert!(changes[1].ends_with("step\nFailed"), "{changes:?}");
    assert_eq!(changes[2..], ["ADDED/Chat", "CHANGED/0/1"]);
}
