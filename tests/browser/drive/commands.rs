//! The `page` commands.

use std::fs;

use serde_json::json;

use crate::support::{Stage, html, text};

const FORM: &str = "<script>seen = []; note = (what) => seen.push(what)</script>
    <select onchange=note(value)><option>Assam<option value=o>Oolong</select>
    <input type=checkbox onchange=note(checked)><textarea onpaste=note('paste') onkeypress=note(event.key)></textarea>
    <p id=twice ondblclick=note(event.shiftKey)>Twice</p><p id=touch ontouchend=note('tap')>Touch</p>
    <p id=from draggable=true>From</p><p id=to ondragover=event.preventDefault() ondrop=note('drop')>To</p>
    <button id=ask onclick=note(prompt())>Ask</button><a href=/list download=list.csv>List</a>
    <label>Sheet<input type=file hidden onchange=note(files[0].name)></label>
    <table><tr><th>Tea<th>Price<tr><td>Assam<td>3<tr><td>Oolong<td>4</table><div style=height:5000px></div>";

async fn page(stage: &Stage, arguments: &[&str]) -> String {
    let outcome = stage.sandbox.run(&[&["page"], arguments].concat()).await;
    outcome.assert_success().text().to_owned()
}

#[tokio::test]
async fn each_action_is_a_command() {
    let stage = Stage::new([("/", html(FORM)), ("/list", text("assam"))]).await;
    fs::write(stage.sandbox.path("sheet.txt"), "x").unwrap();
    let commands: [&[&str]; 13] = [
        &["select", "select", "Oolong"],
        &["select", "select", "--index", "0"],
        &["check", "role=checkbox"],
        &["uncheck", "role=checkbox"],
        &["type", "textarea", "ab"],
        &["paste", "textarea", "cd"],
        &["double-click", "#twice", "--modifier", "Shift"],
        &["tap", "#touch"],
        &["drag", "#from", "#to"],
        &["click", "#ask", "--accept=tea"],
        &["click", "--dismiss", "#ask"],
        &["upload", "text=Sheet", "sheet.txt"],
        &["hover", "#to"],
    ];
    for command in commands {
        page(&stage, command).await;
    }
    let seen = json!([
        "o",
        "Assam",
        true,
        false,
        "a",
        "b",
        "paste",
        true,
        "tap",
        "drop",
        "tea",
        null,
        "sheet.txt"
    ]);
    assert_eq!(stage.daemon.evaluate("seen").await, seen);

    for (to, saved) in [
        ("out/", "out/list.csv"),
        ("out", "out/list (1).csv"),
        ("mine.csv", "mine.csv"),
    ] {
        let printed = page(&stage, &["download", "text=List", to]).await;
        assert!(printed.trim_end().ends_with(saved), "{printed}");
        assert_eq!(fs::read_to_string(stage.sandbox.path(saved)).unwrap(), "assam");
    }
    page(&stage, &["scroll", "--by", "0,300"]).await;
    stage
        .run("while (scrollY < 300) await new Promise(requestAnimationFrame)")
        .await;
}

#[tokio::test]
async fn find_prints_text_attributes_and_records() {
    let stage = Stage::new([("/", html(FORM))]).await;
    assert_eq!(page(&stage, &["find", "tr"]).await, "Tea\tPrice\nAssam\t3\nOolong\t4\n");
    assert_eq!(page(&stage, &["find", "option", "--attribute", "value"]).await, "o\n");
    let records: serde_json::Value = serde_json::from_str(&page(&stage, &["find", "table", "--table"]).await).unwrap();
    assert_eq!(
        records,
        json!([{"Tea": "Assam", "Price": "3"}, {"Tea": "Oolong", "Price": "4"}])
    );
    let missing = stage.sandbox.run(&["page", "find", "#none", "--timeout", "0s"]).await;
    assert!(!missing.status.success() && missing.stdout.is_empty());
}
