//! A page that is slow, but answers, is not taken for a frozen one.

use serde_json::json;

use crate::support::{Stage, html};

#[tokio::test]
async fn typing_goes_on_while_the_page_keeps_handling_keys() {
    // All keys together take longer than the 5 s for which a page may be silent.
    let markup = "<input onkeydown='for (const end = Date.now() + 100; Date.now() < end;);'>";
    let stage = Stage::new([("/", html(markup))]).await;
    let text = "a".repeat(60);
    let actions = json!([{"target": {"css": "input"}, "type": text}]);
    let request = json!({"timeout": "5s", "actions": actions});
    stage.daemon.call("Action/Act", request).await;
    assert_eq!(
        stage.daemon.evaluate("document.querySelector('input').value").await,
        text
    );
}
