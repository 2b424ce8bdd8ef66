use serde_json::{Value, json};

use crate::support::{Stage, assert_reason, html};

async fn stage(markup: &str) -> Stage {
    Stage::new([("/", html(&format!("<!doctype html>{markup}")))]).await
}

/// The lines of all frames, without their ids.
async fn observe(stage: &Stage, request: Value) -> String {
    let seen = stage.daemon.call("Action/Observe", request).await;
    let mut lines = Vec::new();
    for frame in seen["frames"].as_array().unwrap() {
        assert_eq!(frame["error"], Value::Null);
        for line in frame["content"].as_str().unwrap_or_default().lines() {
            let (indent, rest) = line.split_once('[').unwrap();
            lines.push(format!("{indent}{}", rest.split_once("] ").unwrap().1));
        }
    }
    lines.join("\n")
}

async fn elements(markup: &str) -> String {
    observe(&stage(markup).await, json!({})).await
}

async fn interactive(markup: &str) -> String {
    observe(&stage(markup).await, json!({"form": "INTERACTIVE"})).await
}

#[tokio::test]
async fn a_page_is_a_tree_that_says_each_thing_once() {
    let seen = elements(
        "<main><div><div><h2>Tea</h2></div></div><p>Some <b>bold</b> words</p><p>Read <a href=/t>the terms</a> first.</p>
        <label for=n>Name:</label><input id=n value=Ann aria-invalid=true>
        <fieldset><legend>Milk</legend><label><input type=checkbox id=m> Oat</label></fieldset>
        <ul><li><a href=/a><span>About</span></a></li></ul><button disabled aria-expanded=true>More</button>
        <table><thead><tr><th>Name<th>Price<th>Note<th>Act</thead><tr><td>Assam<td><td>strong<td><a href=/b>Buy</a></table></main>
        <script>m.indeterminate = true</script>",
    );
    let expected = r#"main
  heading "Tea" level=2
  paragraph "Some bold words"
  text "Read"
  link "the terms"
  text "first."
  textbox "Name:" invalid value="Ann"
  group "Milk"
    checkbox "Oat" mixed
  link "About"
  button "More" disabled expanded
  table
    row "Name | Price | Note | Act"
    row "Assam |  | strong"
      link "Buy""#;
    assert_eq!(seen.await, expected);
}

#[tokio::test]
async fn hidden_text_is_left_out() {
    let seen = elements(
        "<p hidden>a</p><p style=visibility:hidden>b <span style=visibility:visible>shown</span></p><p style=opacity:0>c</p>
        <div style=height:0;overflow:hidden><p>d</p><a href=/>e</a></div><p style=font-size:0>f</p>
        <div style=content-visibility:hidden>g<p>h</p></div><noscript>i</noscript><dialog>j</dialog><div popover>k</div>
        <iframe hidden srcdoc=l></iframe><input type=hidden value=m><button>Go<span hidden>n</span></button>
        <details>o<p>p</p><summary hidden></summary></details>",
    );
    assert_eq!(seen.await, "text \"shown\"\nbutton \"Go\"");
}

#[tokio::test]
async fn what_script_made_clickable_is_listed_but_not_what_delegates() {
    let stage = stage(
        "<div id=root><h1>App</h1><p id=a>Property</p><div id=b>Listener</div><p>Plain</p>
        <div style=cursor:pointer><span>Pointer</span></div>
        <div role=menu><div role=menuitemcheckbox tabindex=-1 aria-checked=true>Ticked</div></div>
        <label><input type=checkbox hidden checked>Styled</label></div>
        <script>a.onclick = f = () => {}; for (const each of [b, root]) each.addEventListener('click', f)</script>",
    )
    .await;
    let expected = r#"paragraph "Property" clickable
text "Listener" clickable
text "Pointer" clickable
menu
  menuitemcheckbox "Ticked" checked
checkbox "Styled" checked"#;
    let request = json!({"form": "INTERACTIVE"});
    assert_eq!(observe(&stage, request.clone()).await, expected);
    stage.run("b.removeEventListener('click', f)").await;
    let without = expected.replace("text \"Listener\" clickable\n", "");
    assert_eq!(observe(&stage, request).await, without);
}

#[tokio::test]
async fn a_listener_in_a_shadow_root_is_found() {
    let seen = interactive(
        "<div id=host></div><script>
          const root = host.attachShadow({ mode: 'open' });
          root.innerHTML = '<div>Plain</div><div>Inner</div>';
          root.lastChild.addEventListener('click', () => {});
        </script>",
    );
    assert_eq!(seen.await, "text \"Inner\" clickable");
}

#[tokio::test]
async fn things_of_one_name_or_of_none_can_be_told_apart() {
    let seen = interactive(
        "<div><span>New</span><h3>Assam</h3><div><button>Buy</button></div></div>
        <div><span>New</span><h3>Oolong</h3><div><button>Buy</button></div></div>
        <div><button><svg width=9 height=9><use href=#trash /></svg></button></div>
        <div><a href=/cart><svg width=9 height=9></svg></a></div>",
    );
    let expected = r#"button "Buy" in "Assam"
button "Buy" in "Oolong"
button hint="trash"
link href="/cart""#;
    assert_eq!(seen.await, expected);
}

#[tokio::test]
async fn a_scope_takes_in_its_own_frames_only() {
    let stage = Stage::new([
        (
            "/",
            html("<iframe src=$B/other></iframe><div id=part>Here<iframe title=Pay src=$B/pay></iframe></div>"),
        ),
        ("/other", html("Other")),
        ("/pay", html("<button>Pay</button>")),
    ])
    .await;
    let request = json!({"within": {"css": "#part"}});
    let seen = observe(&stage, request.clone()).await;
    assert_eq!(seen, "text \"Here\"\niframe \"Pay\"\nbutton \"Pay\"");
    let frames = stage.daemon.call("Action/Observe", request).await["frames"].take();
    let owner_line = format!("[{}] iframe", frames[1]["ownerId"]);
    assert!(frames[0]["content"].as_str().unwrap().contains(&owner_line));
}

#[tokio::test]
async fn a_very_deep_page_is_read() {
    let stage = stage("<body>").await;
    let nest = "let at = document.body;
        for (let n = 0; n < 1500; n++) at = at.appendChild(document.createElement('div'));
        at.append('Bottom')";
    stage.run(nest).await;
    assert_eq!(observe(&stage, json!({})).await, "text \"Bottom\"");
}

#[tokio::test]
async fn ids_stay_short_and_are_never_given_again() {
    let stage = stage("<button>Go</button>").await;
    let mut ids = Vec::new();
    for _ in 0..5 {
        stage.navigate("/").await;
        let found = stage
            .daemon
            .call("Action/Find", json!({"locator": {"css": "button"}}))
            .await;
        let id = found["matches"][0]["nodeId"].as_u64().unwrap();
        let seen = stage.daemon.call("Action/Observe", json!({})).await;
        assert_eq!(seen["frames"][0]["content"], format!("[{id}] button \"Go\"\n"));
        assert!(id < 100 && !ids.contains(&id), "{id} after {ids:?}");
        ids.push(id);
    }
    let click = json!({"actions": [{"target": {"nodeId": ids[0]}, "click": {}}]});
    assert_reason(stage.daemon.try_call("Action/Act", click).await, "STALE_NODE");
}

#[tokio::test]
async fn the_words_of_a_label_are_never_lost() {
    let markup = "<label><input type=checkbox checked style='opacity:0;pointer-events:none'>Remember me</label>
        <p><label for=sum>Total</label><output id=sum>7</output><p><label>Used <meter value=0.5></meter></label>";
    let expected = [
        r#"checkbox "Remember me" checked"#,
        r#"status "Total" "7""#,
        r#"meter "Used" value="0.5""#,
    ];
    assert_eq!(elements(markup).await, expected.join("\n"));
}
