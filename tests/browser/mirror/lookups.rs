use serde_json::{Value, json};
use wiremirror::api::v1::node_query::{By, Point};

use super::{Stage, html};

#[tokio::test]
async fn a_position_leads_through_frames_and_closed_roots_to_a_box_in_the_page() {
    let frame = "<body style=margin:0><iframe src=$B/in style='position:absolute;left:100px;top:50px;border:2px solid;padding:3px'></iframe>";
    let inner = "<body style=margin:0><div><template shadowrootmode=closed>\
        <b style='position:absolute;left:10px;top:20px;width:30px;height:40px;color:rgb(1,2,3)'>hit</b></template></div>";
    let stage = Stage::new([("/", html(frame)), ("/in", html(inner))]).await;

    let query = json!({"node": {"position": {"x": 120, "y": 80}}, "outerHtml": true, "computedStyle": true});
    let found = stage.daemon.call("Dom/Inspect", query).await;
    assert_eq!(
        found["box"],
        json!({"x": 115.0, "y": 75.0, "width": 30.0, "height": 40.0})
    );
    assert_eq!(
        (&found["node"]["nodeName"], &found["computedStyle"]["color"]),
        (&json!("B"), &json!("rgb(1, 2, 3)"))
    );
    assert!(found["outerHtml"].as_str().unwrap().ends_with(">hit</b>"));

    let mut live = stage.mirror(0).await;
    assert_eq!(
        json!(live.reveal(By::Position(Point { x: 120.0, y: 80.0 })).await.unwrap()),
        found["path"]
    );
    let by_id = stage
        .daemon
        .call("Dom/Inspect", json!({"node": {"nodeId": found["node"]["nodeId"]}}))
        .await;
    assert_eq!((&by_id["path"], &by_id["box"]), (&found["path"], &found["box"]));
    assert_eq!(
        stage
            .daemon
            .call("Dom/Inspect", json!({"node": {"selector": "video"}}))
            .await,
        json!({})
    );
}

#[tokio::test]
async fn hash_and_revision_change_when_the_document_does() {
    let markup = "<p id=x></p><div id=host></div><iframe src=$B/in></iframe><script>const kept = host.attachShadow({ mode: 'closed' })</script>";
    let stage = Stage::new([("/", html(markup)), ("/in", html("in"))]).await;
    let marks = async || -> [Value; 2] {
        [
            stage.daemon.call("Dom/GetDomHash", json!({})).await,
            stage.daemon.call("Dom/GetRevision", json!({})).await,
        ]
    };
    let first = marks().await;
    assert_eq!(marks().await, first);

    let mut last = first.clone();
    for edit in ["x.title = 1", "kept.append('hidden')", "kept.firstChild.data = 'other'"] {
        stage.run(edit).await;
        let now = marks().await;
        assert!(now[0] != last[0] && now[1] != last[1], "{edit}");
        last = now;
    }
    stage.navigate("/").await;
    let reloaded = marks().await;
    assert!(reloaded[0] == first[0] && reloaded[1] != first[1]);
}
