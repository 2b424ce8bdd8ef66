use serde_json::json;

use super::{act, css, inner, nested};
use crate::support::{Stage, assert_reason, html};

#[tokio::test]
async fn the_mouse_reaches_nested_frames_and_closed_roots() {
    let stage = nested(
        "<div id=a onmouseenter=note('hover')>a</div>
        <button id=b onclick=note('click'+event.detail+event.isTrusted) oncontextmenu=\"note('menu');return false\">b</button>
        <div style=height:40px;overflow:auto><p style=height:400px></p><div><template shadowrootmode=closed><button onclick=note('closed')>Go on</button></template></div></div>
        <div id=from draggable=true>from</div><div id=to ondragover=event.preventDefault() ondrop=note('drop')>to</div>
        <input id=slider type=range value=50><div id=list style=height:40px;overflow:auto><p style=height:400px>list</p></div>",
    )
    .await;
    let actions = json!([
        {"target": css("#a"), "hover": {}},
        {"target": css("#b"), "click": {"count": 2}},
        {"target": css("#b"), "click": {"button": "RIGHT"}},
        {"target": css("#b"), "click": {"only": "PRESS"}},
        {"target": css("#b"), "click": {"only": "RELEASE"}},
        {"target": {"role": "button", "name": "go ON", "allFrames": true}, "click": {}},
        {"target": css("#slider"), "drag": {"by": {"x": 100}}},
        {"target": css("#from"), "drag": {"to": css("#to")}},
        {"target": css("#list"), "scroll": {"y": 100}},
    ]);
    act(&stage, actions).await;
    let seen = "new Promise(function look(done) { list.scrollTop >= 100 ? done([...new Set(seen), slider.value]) : requestAnimationFrame(() => look(done)) })";
    assert_eq!(
        inner(&stage, seen).await,
        json!(["hover", "click1true", "click2true", "menu", "closed", "drop", "100"])
    );
}

#[tokio::test]
async fn forms_in_nested_frames() {
    let stage = nested(
        "<label>Name <input id=who value=old onkeydown=\"event.key=='Enter'&&note('enter')\"></label><input id=mail type=email value=a@b>
        <input id=day type=date><input id=gone value=x><div id=rich contenteditable>old</div><input id=box type=checkbox><input id=file type=file>
        <select id=teas multiple><option value=a>Assam<option>Oolong<option>Sencha<option>Other</select>",
    )
    .await;
    std::fs::write(stage.sandbox.path("tea.txt"), "tea").unwrap();
    let actions = json!([
        {"target": {"role": "textbox", "name": "Name", "allFrames": true}, "fill": {"text": "replaced"}},
        {"key": {"keys": "Control+a"}}, {"type": "Zoë 1\n"}, {"insertText": "☕"},
        {"target": css("#mail"), "fill": {"text": ".test", "append": true}},
        {"target": css("#day"), "fill": {"text": "2030-01-02"}},
        {"target": css("#gone"), "fill": {}},
        {"target": css("#rich"), "fill": {"text": "<b>"}},
        {"target": css("#box"), "check": true}, {"target": css("#box"), "check": true},
        {"target": css("#teas"), "select": {"values": ["a"], "labels": ["Oolong"], "indexes": [3]}},
        {"target": css("#file"), "files": {"paths": [stage.sandbox.path("tea.txt")]}},
    ]);
    act(&stage, actions).await;
    let state = "[who.value, mail.value, day.value, gone.value, rich.textContent, box.checked, [...teas.selectedOptions].map((o) => o.value).join(), file.files[0].name, ...seen]";
    assert_eq!(
        inner(&stage, state).await,
        json!([
            "Zoë 1☕",
            "a@b.test",
            "2030-01-02",
            "",
            "<b>",
            true,
            "a,Oolong,Other",
            "tea.txt",
            "enter"
        ])
    );
}

#[tokio::test]
async fn failures_name_their_cause_and_a_reaction_clears_a_banner() {
    let stage = Stage::new([(
        "/",
        html(
            "<button id=buy onclick=self.bought=true>Buy</button><p id=hidden hidden>x</p>
            <style>@keyframes slide { to { left: 300px } }</style><p id=moving style='position:fixed;top:200px;left:0;animation:slide 600s linear'>x</p>
            <div id=banner style='position:fixed;inset:0;height:100px' onclick=this.remove()>Cookies?</div>",
        ),
    )])
    .await;
    let click = json!({"target": {"css": "#buy"}, "click": {}});
    let failure = stage
        .daemon
        .try_call("Action/Act", json!({"actions": [{"type": ""}, click], "timeout": "0s"}))
        .await
        .unwrap_err();
    assert_eq!(
        failure.message(),
        r#"actions[1]: after 0s: the target is covered by <div#banner> "Cookies?""#
    );
    let conditions = ["#none", "#hidden", "#buy", "#moving"].map(|css| json!({"locator": {"css": css}}));
    let failure = stage
        .daemon
        .try_call("Action/WaitFor", json!({"conditions": conditions, "timeout": "0s"}))
        .await
        .unwrap_err();
    for part in ["0 is absent", "1 is hidden", "2 is covered", "3 is moving"] {
        assert!(failure.message().contains(part), "{failure}");
    }
    assert_reason(
        stage
            .daemon
            .try_call(
                "Action/Act",
                json!({"actions": [{"target": {"css": "a["}, "click": {}}]}),
            )
            .await,
        "BAD_SELECTOR",
    );
    assert_reason(
        stage
            .daemon
            .try_call(
                "Action/Act",
                json!({"actions": [{"target": {"css": "#buy"}, "fill": {}}]}),
            )
            .await,
        "BAD_ARGUMENT",
    );
    assert_eq!(stage.daemon.evaluate("self.bought ?? false").await, false);

    stage
        .daemon
        .call("Action/SetReactions", json!({"click": [{"text": "cookies?"}]}))
        .await;
    act(&stage, json!([click])).await;
    assert_eq!(stage.daemon.evaluate("self.bought").await, true);

    let conditions = json!([{"url": "*/other"}, {"locator": {"expression": "document.querySelector('#buy')"}}]);
    let met = stage
        .daemon
        .call("Action/WaitFor", json!({"conditions": conditions}))
        .await;
    assert_eq!(met["index"], 1);
    stage.navigate("/?again").await;
    let stale = json!({"actions": [{"target": {"nodeId": met["nodeId"]}, "click": {}}]});
    assert_reason(stage.daemon.try_call("Action/Act", stale).await, "STALE_NODE");
}
