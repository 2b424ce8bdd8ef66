//! Input in frames, however they are drawn.

use serde_json::{Value, json};

use super::{Case, case, check};
use crate::support::{Reply, Stage, html, typed};

const TRANSFORMS: [&str; 8] = [
    "transform:scale(.5)",
    "padding:40px;border:15px solid",
    "zoom:.6",
    "rotate:90deg",
    "rotate:33deg;margin:80px",
    "transform:scaleX(-1)",
    "transform:perspective(400px) rotateY(50deg) rotateX(20deg);margin:60px",
    "margin-top:1500px",
];
/// Messages from one frame keep their order, so the answer to a ping comes after all earlier ones.
const HEARD: &str = "new Promise((done) => {
    addEventListener('message', ({ data }) => data == 'pong' && done(log.join()));
    frames[0].postMessage('ping', '*');
})";
const LISTEN: &str = "<script>onmessage = ({ data }) => data != 'pong' && note(data)</script>";

pub(super) fn routes<'a>() -> Vec<(&'a str, Reply)> {
    let buttons: String = (0..9)
        .map(|n| format!("<button id=b{n} style=width:100px;height:100px;float:left>{n}</button>"))
        .collect();
    let grid = format!(
        "<body style=margin:0;overflow:hidden>{buttons}<script>
        onmousedown = (event) => event.target.id == 'b8' || top.postMessage('stray press', '*');
        onclick = (event) => top.postMessage(event.target.id, '*');
        onmessage = () => top.postMessage('pong', '*');
        </script>"
    );
    let middle = |site: &str| {
        html(&format!(
            "<body style=margin:0><iframe src={site}/grid width=300 height=300 style='zoom:.8;rotate:180deg;border:9px solid'></iframe>
            <script>onmessage = () => frames[0].postMessage('ping', '*')</script>"
        ))
    };
    vec![
        // It has no doctype, so it is in quirks mode.
        ("/grid", typed("text/html", grid)),
        ("/around-a", middle("$A")),
        ("/around-b", middle("$B")),
        ("/field", html("<input id=f>")),
    ]
}

fn frame(source: &str, style: &str) -> String {
    format!("{LISTEN}<iframe id=f src={source} width=300 height=300 style='{style}'></iframe>")
}

fn last_button() -> Value {
    json!({"css": "#b8", "allFrames": true})
}

fn on_last_button(markup: &str, kind: &str) -> Case {
    let action = json!({"target": last_button(), kind: {}});
    case(markup).doing(action).gives(HEARD, "b8")
}

#[tokio::test]
async fn a_click_lands_under_any_transform() {
    let mut cases = Vec::new();
    for style in TRANSFORMS {
        for source in ["$A/grid", "$B/grid", "$A/around-a", "$B/around-b"] {
            cases.push(on_last_button(&frame(source, style), "click"));
        }
    }
    check(&cases).await;
}

#[tokio::test]
async fn the_documents_around_a_frame_get_none_of_its_input() {
    let mut cases = Vec::new();
    for source in ["$A/grid", "$B/grid"] {
        let frame = frame(source, "border:0;position:absolute;left:0;top:0");
        let veil = |style: &str| format!("{frame}<div id=veil style='position:fixed;{style}'></div>");
        cases.push(on_last_button(&veil("left:0;top:0;width:275px;height:400px"), "click"));
        cases.push(on_last_button(&veil("inset:0"), "click").fails("covered by <div#veil>"));
        cases.push(on_last_button(&frame, "tap"));
        // A frame that the mouse brings up over the target.
        let trap = format!(
            "{LISTEN}<button id=t onmouseover=f.hidden=false>Go</button>
            <iframe id=f hidden src={source} style=position:fixed;left:0;top:0></iframe>"
        );
        cases.push(case(&trap).fails("covered by <iframe#f>").gives(HEARD, ""));
    }
    let scriptless = "<iframe sandbox srcdoc='<input id=box type=checkbox>'></iframe>";
    cases.push(
        case(scriptless)
            .doing(json!({"target": {"css": "#box", "allFrames": true}, "check": true}))
            .logs(""),
    );
    check(&cases).await;
}

#[tokio::test]
async fn a_point_is_inspected_through_transformed_frames() {
    let page = html(&frame("$B/around-b", "rotate:90deg;zoom:.7;padding:20px"));
    let stage = Stage::new(routes().into_iter().chain([("/", page)])).await;
    let found = stage
        .daemon
        .call("Action/Find", json!({"locator": last_button()}))
        .await;
    let id = &found["matches"][0]["nodeId"];
    let inspected = stage.daemon.call("Dom/Inspect", json!({"node": {"nodeId": id}})).await;
    let side = |name: &str| inspected["box"][name].as_f64().unwrap();
    assert!((side("width") - 100. * 0.8 * 0.7).abs() < 1., "{inspected}");
    let middle = json!({"x": side("x") + side("width") / 2., "y": side("y") + side("height") / 2.});
    let there = stage
        .daemon
        .call("Dom/Inspect", json!({"node": {"position": middle}}))
        .await;
    assert_eq!(there["path"], inspected["path"]);
    // The button is the last of the grid, which has been turned by three quarters in all.
    assert!(side("x") > 150. && side("y") < 50., "{inspected}");
}
