//! The loops, conditions and downloads of flows.

use std::fs;

use serde_json::{Value, json};

use crate::support::{Origin, Reply, Sandbox, html, patiently, text};

const TOKEN: &str = "tk9f8e7d6c5b4a39281706";

struct Ran {
    sandbox: Sandbox,
    origin: Origin,
    result: Value,
}

async fn run(routes: Vec<(&str, Reply)>, flow: &str) -> Ran {
    let sandbox = Sandbox::new().await;
    let origin = Origin::serve(routes).await;
    fs::write(sandbox.path("flow.yaml"), format!("url: {}\n{flow}", origin.url("/"))).unwrap();
    let mut command = sandbox.wiremirror(&["run", "flow.yaml"]);
    let output = patiently(command.env("TOKEN", TOKEN).output()).await.unwrap().unwrap();
    let printed = String::from_utf8([output.stdout.clone(), output.stderr].concat()).unwrap();
    assert!(!printed.contains(&TOKEN[..10]), "{printed}");
    let result: Value = serde_json::from_slice(&output.stdout).expect(&printed);
    assert_eq!(result["ok"], output.status.success(), "{printed}");
    Ran {
        sandbox,
        origin,
        result,
    }
}

fn table(teas: [u32; 2], pager: &str) -> Reply {
    let rows = teas.map(|tea| format!("<tr><td><a href=tea?{tea}>Tea {tea}</a><td>{tea}"));
    html(&format!(
        "<table><thead><tr><th>Name<th>Price<tbody>{}</table>{pager}",
        rows.concat()
    ))
}

fn three_pages(last_pager: &str) -> Vec<(&'static str, Reply)> {
    vec![
        ("/", table([1, 2], "<a href=/two/>Next</a>")),
        ("/two/", table([3, 4], "<a href=/three/>Next</a>")),
        ("/three/", table([5, 6], last_pager)),
    ]
}

const PAGING: &str = "steps:
- forEachPage: {next: text=Next}
  steps:
  - extract: {name: teas, from: table, table: true}
";

fn prices(result: &Value) -> String {
    let teas = result["values"]["teas"].as_array().unwrap();
    teas.iter().map(|tea| tea["Price"].as_str().unwrap()).collect()
}

#[tokio::test]
async fn paging_by_navigation_ends_at_a_next_that_is_absent_or_disabled() {
    for last_pager in [
        "",
        "<li class=\"page disabled\"><a href=#>Next</a>",
        "<button disabled>Next</button>",
    ] {
        let Ran { result, .. } = run(three_pages(last_pager), PAGING).await;
        assert_eq!(
            (&result["ok"], prices(&result).as_str()),
            (&json!(true), "123456"),
            "{result}"
        );
    }
}

#[tokio::test]
async fn paging_fails_rather_than_cut_or_repeat_rows() {
    let capped = format!("{PAGING}  max: 2");
    let hasty = format!("timeout: 4s\n{PAGING}");
    for (last_pager, flow, cause, iteration, kept) in [
        ("", capped.as_str(), "`max` of 2", "page 2", "1234"),
        ("<a href=/>Next</a>", PAGING, "an earlier page", "page 4", "123456"),
        ("<a href=/three/>Next</a>", &hasty, "no new rows", "page 4", "123456"),
    ] {
        let Ran { result, .. } = run(three_pages(last_pager), flow).await;
        assert!(result["error"]["cause"].as_str().unwrap().contains(cause), "{result}");
        assert_eq!(result["error"]["iteration"], iteration);
        assert_eq!(prices(&result), kept);
    }
}

/// The script turns the page well after the network has gone idle.
fn scripted(meanwhile: &str, draw: &str) -> Vec<(&'static str, Reply)> {
    let pager = format!(
        "<button id=next>Next</button><script>
        let last = 2;
        const body = document.querySelector('tbody');
        next.onclick = async () => {{
            {meanwhile};
            await fetch('/rows');
            await new Promise((done) => setTimeout(done, 1500));
            body.ariaBusy = null;
            const rows = [++last, ++last].map((tea) => `<tr><td>Tea ${{tea}}<td>${{tea}}`).join('');
            {draw};
            next.disabled = last === 6;
        }};</script>"
    );
    vec![("/", table([1, 2], &pager))]
}

#[tokio::test]
async fn paging_by_script_waits_for_the_new_rows() {
    let redrawn = scripted(
        "body.innerHTML = body.innerHTML; next.disabled = true",
        "body.innerHTML = rows",
    );
    let placeholder = scripted(
        "body.innerHTML = '<tr><td>Loading'; body.ariaBusy = true",
        "body.innerHTML = rows",
    );
    let message = scripted(
        "body.innerHTML = '<tr><td colspan=2>Un instant'; next.disabled = true",
        "body.innerHTML = rows",
    );
    let added = scripted(
        "body.insertRow().innerHTML = '<td colspan=2>Loading'",
        "body.lastChild.outerHTML = rows",
    );
    for routes in [redrawn, placeholder, message, added] {
        let Ran { result, .. } = run(routes, PAGING).await;
        assert_eq!(
            (&result["ok"], prices(&result).as_str()),
            (&json!(true), "123456"),
            "{result}"
        );
    }
}

#[tokio::test]
async fn a_next_that_never_matches_fails_unless_it_may_be_absent() {
    let mistyped = format!("timeout: 4s\n{}", PAGING.replace("Next", "Nxet"));
    let Ran { result, .. } = run(three_pages(""), &mistyped).await;
    assert!(
        result["error"]["cause"].as_str().unwrap().contains("mayBeAbsent"),
        "{result}"
    );

    let lenient = PAGING.replace("Next", "Next, mayBeAbsent: true");
    let Ran { result, .. } = run(vec![("/", table([1, 2], ""))], &lenient).await;
    assert_eq!(
        (&result["ok"], prices(&result).as_str()),
        (&json!(true), "12"),
        "{result}"
    );
}

#[tokio::test]
async fn rows_that_a_pass_has_changed_are_not_the_next_page() {
    let pager = "<button id=mark>Mark</button><button id=next>Next</button><script>
        const body = document.querySelector('tbody');
        mark.onclick = () => body.rows[0].cells[0].append('!');
        next.onclick = () => setTimeout(() => { body.innerHTML = '<tr><td>Tea<td>3'; next.remove() }, 1500);</script>";
    let flow = format!("{PAGING}  - click: text=Mark");
    let Ran { result, .. } = run(vec![("/", table([1, 2], pager))], &flow).await;
    assert_eq!(
        (&result["ok"], prices(&result).as_str()),
        (&json!(true), "123"),
        "{result}"
    );
}

#[tokio::test]
async fn a_credential_is_withheld_at_any_depth_of_a_response() {
    let reply = json!({"a": [{"b": [TOKEN, "tea"]}], "by": {TOKEN: 1}});
    let routes = vec![
        ("/", html("<input><script>fetch('/me')</script>")),
        ("/me", text(&format!("\u{feff}{reply}"))),
    ];
    let flow = "steps:\n- fill: {target: input, text: '${TOKEN}'}\n- extract: {name: me, response: '*/me'}";
    let Ran { result, .. } = run(routes, flow).await;
    let withheld = json!({"a": [{"b": ["REDACTED", "tea"]}], "by": "REDACTED"});
    assert_eq!(result["values"]["me"], withheld, "{result}");
}

#[tokio::test]
async fn a_while_loop_waits_for_new_rows_too() {
    let flow = "steps:
- extract: {name: teas, from: table, table: true, append: true}
- while: {enabled: text=Next}
  steps:
  - click: text=Next
  - extract: {name: teas, from: table, table: true}";
    let Ran { result, .. } = run(scripted("", "body.innerHTML = rows"), flow).await;
    assert_eq!(
        (&result["ok"], prices(&result).as_str()),
        (&json!(true), "123456"),
        "{result}"
    );
}

#[tokio::test]
async fn links_from_several_pages_are_followed_from_where_they_were_found() {
    let flow = "steps:
- forEachPage: {next: text=Next}
  steps:
  - extract: {name: teas, from: tbody tr, all: true, fields: {link: a @href, price: td >> nth=1, 'cells[]': td, note: i}}
- forEach: {list: teas, as: tea}
  steps:
  - if: {value: '${tea.price}', matches: '^[25]$'}
    then:
    - goto: ${tea.link}
- assert: {value: '${teas.length}', equals: '6'}";
    let Ran { result, origin, .. } = run(three_pages(""), flow).await;
    assert_eq!(result["ok"], true, "{result}");
    let first = json!({"link": "tea?1", "price": "1", "cells": ["Tea 1", "1"], "note": null});
    assert_eq!(result["values"]["teas"][0], first);
    let visited = origin.rows().into_iter().filter(|row| row.path.ends_with("tea"));
    let visited: Vec<_> = visited.map(|row| row.url).collect();
    assert_eq!(visited, [origin.url("/tea?2"), origin.url("/three/tea?5")]);
}

#[tokio::test]
async fn each_row_has_its_turn_while_the_list_shrinks_and_reuses_its_elements() {
    let page = r#"<ul></ul><p id=gone></p><script>
        const teas = ['a >> nth=0', 'keep', 'b"]', 'b"]'];
        const list = document.querySelector('ul');
        list.innerHTML = '<li><span></span> <button>Delete</button>'.repeat(teas.length);
        const draw = () => [...list.children].forEach((row, at) => teas[at] ? row.firstChild.textContent = teas[at] : row.remove());
        list.onclick = ({ target }) => {
            if (confirm()) gone.append(teas.splice([...list.children].indexOf(target.parentNode), 1), ';');
            draw();
        };
        draw();</script>"#;
    let flow = "steps:
- forEach: {rows: li, as: row}
  steps:
  - extract: {name: names, from: '${row} >> span'}
  - assert: {visible: 'li >> has-text=${names}'}
  - if: {text: '${row} >> span', equals: keep}
    else:
    - click: ${row} >> button
      dialog: {accept: true}
- extract: {name: gone, from: '#gone'}";
    let Ran { result, .. } = run(vec![("/", html(page))], flow).await;
    let values = json!({"names": ["a >> nth=0", "keep", "b\"]", "b\"]"], "gone": "a >> nth=0;b\"];b\"];"});
    assert_eq!(result["values"], values, "{result}");
}

#[tokio::test]
async fn an_assertion_waits_and_says_what_it_found_without_a_secret() {
    let page = "<input oninput=\"setTimeout(() => echo.textContent = 'x'.repeat(185) + value, 300)\"><p id=echo>Empty";
    let flow = "timeout: 4s\nsteps:
- fill: {target: input, text: '${TOKEN}'}
- forEach: {items: [xxx, tea]}
  steps:
  - assert: {text: '#echo', contains: '${item}'}";
    let Ran { result, .. } = run(vec![("/", html(page))], flow).await;
    let error = &result["error"];
    assert_eq!(
        [&error["step"], &error["iteration"]],
        ["steps[1].steps[0]", "item 2"],
        "{result}"
    );
    let found = "x".repeat(185) + "REDACTED";
    let cause = format!("expected the text of #echo to contain \"tea\", but found \"{found}\"");
    assert_eq!(error["cause"], cause);
}

#[tokio::test]
async fn a_download_can_be_uploaded_and_keeps_secrets_out_of_its_name() {
    let page = "<h1>../Teas</h1><input id=token oninput=\"link.download = value + '.csv'; cell.append(value)\">
        <a id=link href=/list download>List</a><ul><li><b id=cell></b></ul><p id=echo></p>
        <input type=file hidden onchange=\"files[0].text().then((text) => echo.append(text))\">";
    let flow = "steps:
- extract: {name: title, from: h1}
- download: {click: text=List, name: list, file: 'out/${title}.csv'}
- upload: {target: '[type=file]', files: ['${list}']}
- assert: {text: '#echo', equals: assam}
- fill: {target: '#token', text: '${TOKEN}'}
- download: {click: text=List, folder: out}
- extract: {name: rows, from: li, all: true, fields: {'cells[]': b}}
- download: {click: text=List, file: 'out/${TOKEN}'}";
    let Ran { result, sandbox, .. } = run(vec![("/", html(page)), ("/list", text("assam"))], flow).await;
    assert_eq!(result["error"]["step"], "steps[7]", "{result}");
    assert_eq!(result["values"]["rows"], json!([{"cells": ["REDACTED"]}]));
    let files = fs::read_dir(sandbox.path("out")).unwrap();
    let mut names: Vec<_> = files
        .map(|file| file.unwrap().file_name().into_string().unwrap())
        .collect();
    names.sort();
    assert!(
        matches!(&names[..], [secret, title] if secret.starts_with("REDACTED-") && title == "_Teas.csv"),
        "{names:?}"
    );
}

#[tokio::test]
async fn a_flow_has_its_own_http_login() {
    let challenge = crate::support::status(401).header("WWW-Authenticate", "Basic realm=\"vault\"");
    let routes = vec![("/", challenge.or_if_sent("Authorization", html("<p>come in")))];
    let flow = "httpLogins: [{username: ada, password: '${TOKEN}'}]\nsteps:\n- extract: {name: said, from: p}";
    let Ran { result, .. } = run(routes, flow).await;
    assert_eq!(result["values"]["said"], "come in", "{result}");
}

#[tokio::test]
async fn a_failure_after_a_challenge_names_it() {
    let challenge = crate::support::status(401).header("WWW-Authenticate", "Basic realm=\"vault\"");
    let Ran { result, .. } = run(vec![("/", challenge)], "steps:\n- assert: {value: a, equals: b}").await;
    let cause = result["error"]["cause"].as_str().unwrap();
    assert!(cause.contains("no HTTP login for \"vault\""), "{cause}");
}
