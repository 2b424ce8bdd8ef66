//! No answer has a password in it, however the page shows or masks the field.

use serde_json::json;

use super::locators::showing;
use super::{act, css};

const PASSWORD: &str = "hunter2";

#[tokio::test]
async fn a_password_stays_hidden_when_the_page_reveals_it() {
    let stage = showing(
        "<input id=plain value=Oolong autocomplete=new-password>
        <input id=toggled type=password><input id=given type=password value=hunter2>
        <p id=box><input name=pin type=password></p>
        <input id=masked style=-webkit-text-security:disc><input id=marked autocomplete=current-password>
        <b id=caption>Secret</b><input id=named type=password aria-labelledby='caption named'>
        <div role=button id=host><template shadowrootmode=open><input id=inner type=password></template></div>
        <button id=show>Show</button>
        <script>show.onclick = () => {
            box.innerHTML = `<input name=pin value=${box.firstChild.value}>`;
            for (const field of [toggled, given, named, host.shadowRoot.firstChild]) field.type = 'text';
            toggled.select();
        }</script>",
    )
    .await;
    for field in ["#toggled", "[name=pin]", "#masked", "#marked", "#named", "#inner"] {
        act(&stage, json!([{"target": css(field), "fill": {"text": PASSWORD}}])).await;
    }
    act(&stage, json!([{"target": css("#show"), "click": {}}])).await;

    let seen = stage.daemon.call("Action/Observe", json!({})).await.to_string();
    assert!(!seen.contains(PASSWORD), "{seen}");
    assert_eq!(seen.matches("password(7)").count(), 7, "{seen}");
    assert!(seen.contains("Oolong"), "{seen}");

    let request = json!({"locator": css("#given"), "attribute": "VALUE"});
    let found = stage.daemon.call("Action/Find", request).await;
    assert_eq!(found["matches"][0]["attribute"], "•••••••");

    let request = json!({"actions": [{"target": {"role": "button", "name": "Hide"}, "click": {}}], "timeout": "0.1s"});
    let miss = stage.daemon.try_call("Action/Act", request).await.unwrap_err();
    assert!(miss.message().contains(r#"role=button:"•••""#), "{miss}");
}
