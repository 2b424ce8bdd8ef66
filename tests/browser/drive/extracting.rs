//! The text, the records and the fields that `Find` reads.

use proto::v1;
use serde_json::{Value, json};

use super::locators::showing;
use crate::support::Stage;

async fn find(stage: &Stage, selector: &str, mut request: Value) -> Value {
    request["locator"] = json!({"selector": selector});
    stage.daemon.call("Action/Find", request).await["matches"].take()
}

/// The names of the columns, and then the cells of each record.
async fn table(stage: &Stage, selector: &str) -> Value {
    let found = find(stage, selector, json!({"records": true})).await;
    let records = found[0]["records"].as_array().unwrap().iter();
    let mut lines = vec![found[0]["columns"].clone()];
    lines.extend(records.map(|record| record["cells"].clone()));
    lines.into()
}

#[tokio::test]
async fn text_keeps_cells_and_lines_apart() {
    let stage = showing(
        "<table><tr id=row><th><div>Flow tea</div><td>Green<td><td> 12 <td><img alt=True><tr><td><td>b</table>
        <div id=lines> One <b>bold</b>ly<br><br>two<p>three <span hidden>unseen</span></p><ul><li>a<li>b</ul></div>
        <div id=code>Run:<pre>  if a:\n\n    <b>b</b>\n</pre>Done</div>
        <div id=slots><template shadowrootmode=closed><p><slot name=a></slot></p><slot></slot></template>2<i slot=a>1</i></div>
        <div id=grid role=row><div role=cell>x</div><div role=cell>y</div></div>
        <div id=unseen hidden><p>a<p>b</div><select id=teas><option>Assam<option>Sencha</select>",
    )
    .await;
    for (selector, text) in [
        ("#row", "Flow tea\tGreen\t\t12\tTrue"),
        ("table", "Flow tea\tGreen\t\t12\tTrue\n\tb"),
        ("#lines", "One boldly\n\ntwo\nthree\na\nb"),
        ("#code", "Run:\n  if a:\n\n    b\nDone"),
        ("#slots", "1\n2"),
        ("#grid", "x\ty"),
        ("#unseen", "a\nb"),
        ("#teas", "Assam\nSencha"),
    ] {
        assert_eq!(find(&stage, selector, json!({})).await[0]["text"], text);
    }
    let nested = find(&stage, "#row, #row > *", json!({})).await;
    let texts: Vec<_> = nested.as_array().unwrap().iter().map(|found| &found["text"]).collect();
    assert_eq!(json!(texts[1..]), json!(["Flow tea", "Green", null, "12", "True"]));
}

#[tokio::test]
async fn tables_are_read_as_records() {
    let stage = showing(
        "<div id=admin><table><thead><tr><th><input type=checkbox><th><div><a href=#>Name</a></div><th>Stock<th hidden>Id</thead>
          <tr><td><input type=checkbox checked><th><a href=#>Assam</a><td><input value=12><td hidden>1
          <tr hidden><td>filtered<tr><td><input type=checkbox><th>Sencha<td><input type=password value=4711></table></div>
        <table id=spans><tr><td rowspan=2><th colspan=2>Price<th rowspan=2>Note<th rowspan=2>Note<tr><th>net<th>gross
          <tr><th scope=row rowspan=2>Tea<td>1<td>2<td colspan=2><table><tr><td>in<td>ner</table><tr><td>3</table>
        <table id=plain><tr><th>Colour<td>green</table>
        <div id=grid role=grid><div role=row><b role=columnheader>A</b><b role=columnheader>B</b></div>
          <div role=rowgroup><div role=row><div><i role=gridcell aria-colindex=2>b</i></div></div></div></div>",
    )
    .await;
    assert_eq!(
        table(&stage, "#admin").await,
        json!([
            ["column 1", "Name", "Stock"],
            ["checked", "Assam", "12"],
            ["", "Sencha", ""]
        ])
    );
    assert_eq!(
        table(&stage, "#spans").await,
        json!([
            ["column 1", "Price net", "Price gross", "Note", "Note 2"],
            ["Tea", "1", "2", "in\tner", "in\tner"],
            ["Tea", "3", "", "", ""]
        ])
    );
    assert_eq!(
        table(&stage, "#plain").await,
        json!([["column 1", "column 2"], ["Colour", "green"]])
    );
    assert_eq!(table(&stage, "role=grid").await, json!([["A", "B"], ["", "b"]]));
    let several = json!({"locator": {"css": "body"}, "records": true});
    let refusal = stage.daemon.try_call("Action/Find", several).await.unwrap_err();
    assert!(refusal.message().contains("exactly one"), "{refusal}");
}

#[tokio::test]
async fn fields_are_read_inside_each_match() {
    let stage = showing("<li id=a><a href=/1>Assam</a><b hidden>old</b><b>3</b><li id=b><a href=/2>Sencha</a>").await;
    let fields = json!([
        {"name": "link", "selector": "role=link", "attribute": "href"},
        {"name": "price", "selector": "b"},
        {"name": "id", "attribute": "id"},
    ]);
    let found = find(&stage, "li", json!({"fields": fields})).await;
    let values = |row: usize| json!([0, 1, 2].map(|field| &found[row]["fields"][field]["values"]));
    assert_eq!(values(0), json!([["/1"], ["3"], ["a"]]));
    assert_eq!(values(1), json!([["/2"], null, ["b"]]));
}

#[tokio::test]
async fn a_large_answer_comes_in_pages_of_one_moment() {
    let stage = showing("<p hidden id=large></p><p>last</p>").await;
    stage.run("large.textContent = 'é'.repeat(3e6)").await;
    let mut request = v1::FindRequest {
        locator: Some(client::locator::parse("p", false).unwrap()),
        ..Default::default()
    };
    let mut actions = stage.daemon.client.actions().max_decoding_message_size(4 << 20);
    let mut whole = v1::FindResponse::default();
    whole.append(actions.find(request.clone()).await.unwrap().into_inner());
    stage.run("document.body.remove()").await;
    while !whole.next_page_token.is_empty() {
        request.page_token.clone_from(&whole.next_page_token);
        whole.append(actions.find(request.clone()).await.unwrap().into_inner());
    }
    let texts: Vec<_> = whole.matches.into_iter().map(|found| found.text).collect();
    assert!(texts == ["é".repeat(3_000_000), "last".into()]);
}
