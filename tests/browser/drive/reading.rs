use serde_json::{Value, json};

use super::{act, css, nested};

#[tokio::test]
async fn observing_gives_live_state_within_a_budget() {
    let stage = nested(
        "<h1>Shop</h1><p>Some <b>bold</b> words</p><p hidden>unseen</p><label>Secret <input id=secret type=password></label>
        <div><template shadowrootmode=closed><button><slot></slot></button></template>Pay</div><select aria-label=Tea><option>Assam</select>",
    )
    .await;
    act(&stage, json!([{"target": css("#secret"), "fill": {"text": "hunter2"}}])).await;
    let observe = async |request: Value| stage.daemon.call("Action/Observe", request).await;
    let interactive = observe(json!({"form": "INTERACTIVE"})).await;
    let lines: Vec<_> = interactive["frames"][2]["content"]
        .as_str()
        .unwrap()
        .lines()
        .map(|line| line.split_once("] ").unwrap().1)
        .collect();
    assert_eq!(
        lines,
        [
            r#"textbox "Secret" password(7)"#,
            r#"button "Pay""#,
            r#"combobox "Tea" selected=["Assam"] options=["Assam"]"#
        ]
    );
    let text = observe(json!({"form": "TEXT"})).await;
    assert!(
        text["frames"][2]["content"]
            .as_str()
            .unwrap()
            .starts_with("Shop\nSome bold words\nSecret\nPay\n"),
        "{text}"
    );

    let content = |seen: &Value| {
        seen["frames"]
            .as_array()
            .unwrap()
            .iter()
            .filter_map(|frame| frame["content"].as_str())
            .collect::<String>()
    };
    let (whole, first) = (observe(json!({})).await, observe(json!({"budget": 80})).await);
    assert!(content(&first).len() <= 80 && !whole.to_string().contains("hunter2"));
    assert_eq!(
        content(&first) + &content(&observe(json!({"fromLine": first["nextLine"]})).await),
        content(&whole)
    );
}

#[tokio::test]
async fn pictures() {
    let stage = nested("<canvas width=70 height=30 style=width:140px;height:60px></canvas><p id=blink>x</p><script>blink.animate({ opacity: [0, 1] }, 1e6)</script>").await;
    let take = async |request: Value| {
        let reply = stage.daemon.call("Action/Screenshot", request).await;
        base64_simd::STANDARD
            .decode_to_vec(reply["data"].as_str().unwrap())
            .unwrap()
    };
    let size = |png: Vec<u8>| [16, 20].map(|at| u32::from_be_bytes(png[at..at + 4].try_into().unwrap()));
    assert_eq!(size(take(json!({"canvas": css("canvas")})).await), [70, 30]);
    assert_eq!(size(take(json!({"element": css("canvas")})).await), [140, 60]);
    assert!(size(take(json!({})).await)[1] < 1500 && size(take(json!({"fullPage": {}})).await)[1] > 1800);
    assert!(take(json!({"pdf": {}})).await.starts_with(b"%PDF"));
}

#[tokio::test]
async fn an_action_says_what_it_caused() {
    let stage = nested(
        "<button onclick=\"console.warn('n', 1); confirm('Sure?'); fetch('/api').then(() => { document.body.append(Object.assign(document.createElement('p'), { textContent: 'Saved' })); throw new Error('late') })\">Save</button>
        <a href=/api download=a.txt>Get</a>",
    )
    .await;
    let actions = ["button", "a"].map(|selector| json!({"target": css(selector), "click": {}}));
    let happened = stage
        .daemon
        .call("Action/Act", json!({"actions": actions, "report": true}))
        .await["happened"]
        .take();
    let list = |name: &str| happened[name].as_array().unwrap_or_else(|| panic!("{happened}")).iter();
    assert!(list("exchanges").any(|exchange| exchange["request"]["url"].as_str().unwrap().ends_with("/api")));
    for (kind, text) in [
        ("CONSOLE", "n 1"),
        ("DIALOG", "Sure?"),
        ("ERROR", "Error: late"),
        ("DOWNLOAD", "a.txt"),
    ] {
        assert!(
            list("notices").any(|notice| notice["kind"] == kind && notice["text"].as_str().unwrap().starts_with(text)),
            "{kind}: {happened}"
        );
    }
    assert!(list("addedNodes").any(|node| node.as_str().unwrap().ends_with(r#"<p> "Saved""#)));
}

#[tokio::test]
async fn evaluation_in_every_frame_and_world() {
    let stage = nested("<a href=/x>link</a>").await;
    let evaluate = async |request: Value| stage.daemon.call("Page/Evaluate", request).await;
    for (isolated, expected) in [(false, 1), (true, 0)] {
        let all = evaluate(json!({"expression": "'seen' in self", "allFrames": true, "isolated": isolated})).await;
        let values: Vec<_> = all["frames"]
            .as_object()
            .unwrap()
            .values()
            .map(|frame| frame["value"].as_bool().unwrap())
            .collect();
        assert_eq!(
            (values.len(), values.iter().filter(|seen| **seen).count()),
            (3, expected)
        );
    }
    assert_eq!(
        evaluate(json!({"expression": "document.querySelector('iframe')"})).await["element"]["box"]["width"].as_f64(),
        Some(504.)
    );
    let found = stage
        .daemon
        .call("Action/Find", json!({"locator": css("a"), "attribute": "href"}))
        .await;
    assert_eq!(
        [&found["matches"][0]["text"], &found["matches"][0]["attribute"]],
        ["link", "/x"]
    );
}
