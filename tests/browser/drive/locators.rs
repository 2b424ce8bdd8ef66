//! Which elements a locator matches, and what is said when it matches none or several.

use proto::reason_of;
use serde_json::{Value, json};

use crate::support::{Stage, html};

const NOTE_CLICKS: &str = "<!doctype html><script>onclick = (event) => self.hit = event.composedPath()[0].id</script>";

pub(super) async fn showing(markup: &str) -> Stage {
    Stage::new([
        ("/", html(&format!("{NOTE_CLICKS}{markup}"))),
        ("/frame", html("<button id=framed>Pay</button><p id=terms>Terms")),
    ])
    .await
}

/// The `id` attributes of the matches, with spaces between them.
async fn ids(stage: &Stage, locator: Value) -> String {
    let request = json!({"locator": locator, "attribute": "id"});
    let found = stage.daemon.call("Action/Find", request).await;
    let matches = found["matches"].as_array().into_iter().flatten();
    let ids: Vec<_> = matches
        .map(|found| found["attribute"].as_str().unwrap_or("?"))
        .collect();
    ids.join(" ")
}

async fn assert_matches(stage: &Stage, cases: &[(&str, &str)]) {
    let mut wrong = Vec::new();
    for (selector, expected) in cases {
        let found = ids(stage, json!({"selector": selector})).await;
        if found != *expected {
            wrong.push(format!("{selector} gave {found:?}, not {expected:?}"));
        }
    }
    assert!(wrong.is_empty(), "{wrong:#?}");
}

/// Gives the id of the element that was clicked in the main frame.
async fn click(stage: &Stage, target: Value) -> Result<Value, tonic::Status> {
    let request = json!({"actions": [{"target": target, "click": {}}], "timeout": "1s"});
    stage.daemon.try_call("Action/Act", request).await?;
    Ok(stage.daemon.evaluate("self.hit").await)
}

async fn assert_refused(stage: &Stage, target: Value, reason: &str, parts: &[&str]) {
    let status = click(stage, target).await.unwrap_err();
    assert_eq!(reason_of(&status), reason, "{status}");
    for part in parts {
        assert!(
            status.message().contains(part),
            "{part} is not in: {}",
            status.message()
        );
    }
}

#[tokio::test]
async fn steps_search_and_filter() {
    let stage = showing(
        "<table><tr id=r1><td>Oolong<td><button id=b1>Buy</button>
          <tr id=r2><td>Oolong gold<td><button id=b2 disabled>Buy</button><img alt=New id=new></table>
        <label>E-mail <input id=mail placeholder='you@example.com' data-testid=mail></label>
        <input id=code aria-label='E-mail code' title='Six digits'><input type=submit id=send value='Send it'>
        <input type=checkbox id=on checked><input type=checkbox id=off><h1 id=h1>Tea</h1><h2 id=h2>Tea</h2>
        <form id=form><input name=parentNode><input name=matches><input name=lastChild><b id=bold>Bold</b></form>
        <iframe id=frame src=$B/frame></iframe>",
    )
    .await;
    let cases = [
        ("role=row >> has-text=gold >> role=button:Buy", "b2"),
        ("tr >> has-text=oolong", "r1 r2"),
        ("tr >> has-text=\"Oolong\" >> button", "b1"),
        ("tr >> has-not-text=gold", "r1"),
        ("role=row:oolong gold", "r2"),
        ("tr >> has=alt=new", "r2"),
        ("tr >> has-not=(td >> role=button[disabled])", "r1"),
        ("button >> nth=-1", "b2"),
        ("button >> nth=2", ""),
        ("#b1 >> xpath=ancestor::tr", "r1"),
        ("#form >> > b", "bold"),
        ("form >> text=bold", "bold"),
        ("label=e-mail", "mail"),
        ("label=/^E-mail/", "mail code"),
        ("label=\"e-mail\"", ""),
        ("placeholder=you@", "mail"),
        ("testid=mail", "mail"),
        ("testid=mai", ""),
        ("title=digits", "code"),
        ("text=send it", "send"),
        ("role=img", "new"),
        ("role=checkbox[checked]", "on"),
        ("role=checkbox[checked=false]", "off"),
        ("role=heading[level=2][name=\"Tea\"]", "h2"),
        ("js=r2 >> role=button", "b2"),
        ("iframe", "frame"),
        ("iframe >> role=button:Pay", "framed"),
        ("#frame >> * >> has-text=terms >> nth=-1", "terms"),
        ("role=button:Pay", ""),
    ];
    assert_matches(&stage, &cases).await;
    for selector in ["a[", "none >> a[[", "text=/(/i", "xpath=//[", "a:has-text('x')"] {
        assert_refused(&stage, json!({"selector": selector}), "BAD_SELECTOR", &[]).await;
    }
}

#[tokio::test]
async fn names_follow_the_standards() {
    let stage = showing(
        "<style>#css::before { content: 'Top ' } #icon::before { content: '\\e001' }</style>
        <button id=css>up</button><button id=icon>Save</button><button>Save all</button>
        <button id=by aria-labelledby='unseen'></button><span id=unseen hidden>Close</span>
        <label><input type=checkbox id=flash style='opacity:0;width:0'>Flash <input value=3> times</label>
        <input type=checkbox id=gone hidden><label for=gone>Agree</label>
        <a id=boxless href=# style=display:contents><img alt=Home></a>
        <button id=loud style=text-transform:uppercase>Send</button>
        <label>Photo <input type=file id=photo></label><label>Born <input type=date id=born></label>
        <div><template shadowrootmode=closed><button id=slotted>Pay <slot></slot></button></template>now</div>
        <nav aria-labelledby=head id=nav><b id=head style=text-transform:uppercase>Filter</b> by date</nav>
        <select multiple id=many></select>
        <div aria-hidden=true><button>Ghost</button></div><div inert><button>Ghost</button></div>
        <div style='content-visibility:auto;margin-top:9000px'><button id=far>Far</button></div>
        <table><tr><td id=cell>PIN <input id=pin type=password value=4711></table>",
    )
    .await;
    let cases = [
        ("role=button:\"Top up\"", "css"),
        ("role=button:save", "icon"),
        ("role=button:Close", "by"),
        ("role=checkbox:\"Flash 3 times\"", "flash"),
        ("role=checkbox:Agree", "gone"),
        ("role=link:\"Home\"", "boxless"),
        ("role=button:\"Send\"", "loud"),
        ("role=button:\"SEND\"", "loud"),
        ("role=button:\"Photo\"", "photo"),
        ("role=textbox:\"Born\"", "born"),
        ("role=button:\"Pay now\"", "slotted"),
        ("role=navigation:\"Filter\"", "nav"),
        ("role=navigation:\"filter\"", ""),
        ("role=listbox", "many"),
        ("role=button:Ghost", ""),
        ("role=button:Far", "far"),
    ];
    assert_matches(&stage, &cases).await;
    stage.run("pin.type = 'text'").await;
    assert_matches(&stage, &[("role=cell:PIN", "cell"), ("role=cell:4711", "")]).await;
}

#[tokio::test]
async fn hidden_text_is_never_matched() {
    let stage = showing(
        "<button id=wrong><span>Subscribe</span><span hidden>Cancel plan</span></button>
        <button id=right>Cancel plan now</button>
        <div><span style=visibility:hidden>secret <b id=shown style=visibility:visible>shown</b></span>
          <details><summary>More</summary>secret <i>secret</i></details><p style=content-visibility:hidden>secret</p>
          <canvas>secret</canvas><noscript>secret</noscript><select><option>open<option>secret</select>
          <label hidden for=field>secret</label><label><s hidden>secret</s>Name <input id=field></label>
          <span><template shadowrootmode=open></template>secret</span></div>",
    )
    .await;
    for target in [
        json!({"role": "button", "name": "Cancel plan"}),
        json!({"text": "Cancel plan"}),
        json!({"selector": "button >> has-text=cancel plan"}),
    ] {
        stage.run("self.hit = null").await;
        assert_eq!(click(&stage, target).await.unwrap(), "right");
    }
    let cases = [
        ("text=secret", ""),
        ("* >> has-text=secret", ""),
        ("label=secret", ""),
        ("role=textbox:secret", ""),
        ("text=shown", "shown"),
    ];
    assert_matches(&stage, &cases).await;
}

#[tokio::test]
async fn a_very_deep_document_is_searched() {
    let stage = showing("<button id=top>Top</button>").await;
    stage
        .run(
            "let inner = Object.assign(document.createElement('button'), { id: 'deep', textContent: 'Deep' });
            for (let level = 0; level < 10000; level++) {
              const outer = document.createElement('span');
              // Chromium itself crashes when it paints so many nested boxes.
              outer.style.display = 'contents';
              outer.append(inner);
              inner = outer;
            }
            document.body.append(inner)",
        )
        .await;
    let cases = [
        ("text=deep", "deep"),
        ("role=button:Deep", "deep"),
        ("span >> has-text=deep >> has=button >> button", "deep"),
    ];
    assert_matches(&stage, &cases).await;
}

#[tokio::test]
async fn a_document_too_deep_for_the_accessibility_tree_does_not_crash() {
    let stage = showing("<h1 id=title>Tea</h1><div hidden id=unseen></div>").await;
    let nest = "let inner = new Text();
        for (let level = 0; level < 20000; level++) {
          const outer = document.createElement('div');
          outer.append(inner);
          inner = outer;
        }
        unseen.append(inner)";
    stage.run(nest).await;
    assert_matches(&stage, &[("role=heading:Tea", "title")]).await;
}

#[tokio::test]
async fn an_action_refuses_to_choose_among_visible_matches() {
    let stage = showing(
        "<ul><li hidden><button>Buy</button><li>Assam <button id=assam>Buy</button><li>Sencha <button id=sencha>Buy</button></ul>
        <a class=menu style=display:none></a><a class=menu></a><a class=menu id=menu>Menu</a>
        <button id=pay>Pay</button><button>Pay later</button><iframe src=$B/frame></iframe>
        <p>Terms apply</p><iframe src=$C/frame style=visibility:hidden></iframe>
        <i>Open</i><div><template shadowrootmode=closed><i>Closed</i></template></div>",
    )
    .await;
    let parts = [
        "2 elements",
        "nth=1 node=",
        "<button#assam>",
        "Assam Buy",
        "nth=2 node=",
        "Sencha Buy",
    ];
    assert_refused(&stage, json!({"css": "li button"}), "AMBIGUOUS_LOCATOR", &parts).await;
    assert_refused(&stage, json!({"css": "i"}), "AMBIGUOUS_LOCATOR", &["Open", "Closed"]).await;
    let everywhere = json!({"text": "Pay", "allFrames": true});
    assert_refused(
        &stage,
        everywhere,
        "AMBIGUOUS_LOCATOR",
        &["2 elements", "#pay", "#framed"],
    )
    .await;
    assert!(stage.daemon.evaluate("self.hit ?? null").await.is_null());

    for (selector, id) in [
        ("li button >> nth=2", "sencha"),
        ("role=button:Buy >> nth=0", "assam"),
        (".menu", "menu"),
        ("text=Pay", "pay"),
    ] {
        assert_eq!(click(&stage, json!({"selector": selector})).await.unwrap(), id);
    }
    assert_eq!(ids(&stage, json!({"text": "Terms", "allFrames": true})).await, "terms");
    let wait = json!({"conditions": [{"text": "Buy"}]});
    let first = stage
        .daemon
        .call("Action/Find", json!({"locator": {"css": "#assam"}}))
        .await;
    assert_eq!(
        stage.daemon.call("Action/WaitFor", wait).await["nodeId"],
        first["matches"][0]["nodeId"]
    );
}

#[tokio::test]
async fn a_search_sees_what_has_changed_since_the_last() {
    let stage = showing("<div id=host></div><button id=first>Save</button>").await;
    for (change, expected) in [
        ("", "first"),
        (
            "host.attachShadow({ mode: 'open' }).innerHTML = '<button id=inner>Save</button>'",
            "inner first",
        ),
        ("host.shadowRoot.firstChild.remove()", "first"),
        (
            "first.textContent = 'Saved'; host.role = 'button'; host.ariaLabel = 'Save'",
            "host",
        ),
    ] {
        stage.run(change).await;
        assert_matches(&stage, &[("role=button:\"Save\"", expected)]).await;
    }
}

#[tokio::test]
async fn a_miss_names_what_comes_nearest() {
    let stage = showing(
        "<button id=save>Save changes</button><a href=#>Log in</a><button hidden>Delete</button>
        <ul><li>Assam <button>Buy</button></ul><iframe src=$B/frame></iframe>",
    )
    .await;
    for (selector, part) in [
        (
            "role=button:Safe changes",
            "Nearest: role=button:\"Save changes\" (node=",
        ),
        ("role=button:Log in", "Nearest: role=link:\"Log in\""),
        ("#sve", "[id=\"save\"]"),
        ("text=Delete", "hidden"),
        ("role=button:Pay", "Another frame has a match"),
        ("li >> has-text=Asam >> button", "Step 2 (has-text=Asam)"),
    ] {
        assert_refused(&stage, json!({"selector": selector}), "NOT_READY", &[part]).await;
    }
}

#[tokio::test]
async fn a_closed_root_that_comes_late_makes_a_locator_ambiguous() {
    let stage = showing("<button id=pay>Pay</button><div id=host></div>").await;
    let pay = json!({"text": "Pay"});
    assert_eq!(click(&stage, pay.clone()).await.unwrap(), "pay");
    let attach = "host.attachShadow({mode: 'closed'}).innerHTML = '<button>Pay</button>'";
    stage.daemon.evaluate(attach).await;
    assert_refused(&stage, pay, "AMBIGUOUS_LOCATOR", &["2 elements"]).await;
}
