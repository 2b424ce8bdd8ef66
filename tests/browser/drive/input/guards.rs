//! Pages that change while they are being pointed at.

use serde_json::json;

use super::{case, check};
use crate::support::{Stage, html, text};

const VEIL: &str =
    "<div id=veil hidden style=position:fixed;inset:0 onmousedown=note('down') onmouseup=note('up')></div>";

#[tokio::test]
async fn a_click_that_would_go_astray_is_stopped() {
    let block = "style=display:block;width:99px;height:40px";
    let delete = format!("<button id=delete {block} onmousedown=note('down')>Delete</button>");
    check(&[
        // The mouse makes two buttons change places, once.
        case(&format!("<button id=t {block} onmouseover='this.onmouseover=null;this.before(this.nextSibling)'>Go</button>{delete}")),
        case(&format!("<button id=t onmouseover=veil.hidden=false>Go</button>{VEIL}")).fails("covered by <div#veil>"),
        case(&format!("<button id=t onmouseover='this.onmouseover=null;veil.hidden=false;setTimeout(() => veil.remove(), 99)'>Go</button>{VEIL}")),
        case("<button id=t onmouseover=\"this.outerHTML='<button id=t>Go</button>'\">Go</button>"),
        case("<button id=t onmouseover=this.ariaDisabled=true>Go</button>").fails("disabled"),
        case("<p><template shadowrootmode=closed><button id=t onclick=note('go') onmouseover='this.onmouseover=null;this.before(this.nextSibling)'>Go</button><button onclick=note('no')>No</button></template></p>").logs("go,nothing"),
        // A field that loses the focus to the press spoils the click.
        case("<input id=f onblur=t.disabled=true><button id=t>Go</button><script>f.focus()</script>").fails("become disabled"),
        case("<input id=f onblur=p.innerHTML+=''><p id=p><button id=t>Go</button></p><script>f.focus()</script>").fails("would have gone to <button#t>"),
        // The first click of two puts another button there.
        case(&format!("<button id=t {block} onclick=this.hidden=true;this.style=''>Go</button>{delete}")).doing(json!({"click": {"count": 2}})).fails("would have gone to <button#delete>").logs("t"),
    ])
    .await;
}

#[tokio::test]
async fn a_page_may_answer_a_press() {
    check(&[
        case(&format!("<button id=t onmousedown=note('open');veil.hidden=false>Menu</button>{VEIL}")).logs("open,t"),
        case("<button id=t onmousedown='event.stopPropagation();this.style.marginTop=`99px`'>Go</button>"),
        case("<input autofocus id=f onblur=error.hidden=false><p id=error hidden style=height:99px>Wrong</p><br><button id=t>Go</button><script>f.focus()</script>"),
        case("<button id=t onmousedown=note('sent');this.disabled=true>Go</button>").logs("sent"),
        case("<input id=f onblur=t.remove()><button id=t onmousedown=note('chosen')>Tea</button><script>f.focus()</script>").gives("log[0]", "chosen"),
        case("<p><button id=t onmousedown=note('chosen');this.remove()>Tea</button></p>").gives("log[0]", "chosen"),
        case("<button id=t onclick=this.replaceWith(this.cloneNode(true)) ondblclick=note('twice')>Go</button>").doing(json!({"click": {"count": 2}})).logs("t,t,twice"),
        case("<div id=around onpointerdown=this.setPointerCapture(event.pointerId)><b id=t>Go</b></div>").logs("around"),
        case("<script>for (const type of ['pointerdown', 'pointerup']) addEventListener(type, (event) => event.stopImmediatePropagation(), true)</script><button id=t>Go</button>"),
        case(&format!("<button id=t onmouseover=note('over');veil.hidden=false>Go</button>{VEIL}")).doing(json!({"hover": {}})).logs("over"),
        case("<button id=t onclick=note([event.shiftKey,event.altKey,event.ctrlKey])>Go</button>")
            .doing(json!([{"click": {"modifiers": ["Shift", "alt"]}}, {"target": {"css": "#t"}, "click": {}}]))
            .logs("true,true,false,t,false,false,false,t"),
        case("<button id=t>Go</button>").doing(json!({"click": {"modifiers": ["a"]}})).fails("not a modifier"),
    ])
    .await;
}

#[tokio::test]
async fn buttons_that_keep_changing_places_get_only_their_own_clicks() {
    let markup = "<div id=row><button id=t onclick=good++>Go</button><button onclick=bad++>No</button></div><script>
        good = bad = 0;
        setInterval(() => (row.dir = row.dir == 'rtl' ? 'ltr' : 'rtl'), 15);
    </script><style>#row { display: flex; width: 200px } button { flex: 1 }</style>";
    let stage = Stage::new([("/", html(markup))]).await;
    let mut successes = 0;
    for _ in 0..40 {
        let click = json!({"actions": [{"target": {"css": "#t"}, "click": {}}]});
        successes += u32::from(stage.daemon.try_call("Action/Act", click).await.is_ok());
    }
    assert!(successes > 0);
    assert_eq!(
        stage.daemon.evaluate("`${good} ${bad}`").await,
        format!("{successes} 0")
    );
}

#[tokio::test]
async fn a_tap_is_a_touch() {
    let tap = || json!({"tap": {}});
    check(&[
        case("<button id=t onpointerdown=note(event.pointerType)>Go</button><script>t.addEventListener('touchend', (event) => note(event.isTrusted))</script>").doing(tap()).logs("touch,true,t"),
        case("<button id=t>Go</button><script>t.addEventListener('touchend', (event) => { event.preventDefault(); note('end') })</script>").doing(tap()).logs("end"),
        case("<b id=t oncontextmenu=note('menu')>Tea</b><script>getSelection().selectAllChildren(t)</script>").doing(tap()),
        case(&format!("<button id=t onpointerup=note('open');veil.hidden=false>Go</button>{VEIL}")).doing(tap()).logs("open"),
    ])
    .await;
}

#[tokio::test]
async fn a_drag_ends_on_its_target() {
    let to = || json!({"drag": {"to": {"css": "#to"}}});
    let native = |between: &str, start: &str| {
        format!(
            "<p id=t draggable=true ondragstart=\"{start}\">From</p>{between}
            <p id=to ondragover=event.preventDefault() ondrop=note('drop')>To</p>"
        )
    };
    let by_pointer = |between: &str| {
        format!(
            "<p id=t onmousedown=\"note('down');return false\">From</p>{between}<p id=to onmouseup=note('up')>To</p>"
        )
    };
    let far = "<div style=height:3000px></div>";
    check(&[
        case(&native("", "")).doing(to()).logs("drop"),
        case(&native(far, "")).doing(to()).logs("drop"),
        case(&native("<p id=gap hidden style=height:99px></p>", "gap.hidden=false"))
            .doing(to())
            .logs("drop"),
        case(&by_pointer(far))
            .doing(to())
            .gives("log.slice(0, 2).join()", "down,up"),
        case(&native("", "to.outerHTML += to.outerHTML"))
            .doing(to())
            .fails("the drag was started and then cancelled"),
        // A sortable list ignores the mouse for a moment after it has made room.
        case("<p id=t onmousedown='return false'>From</p><p id=to onmousemove=\"if (!window.isResting) note('over')\">To</p>
            <script>onmousemove = ({ buttons }) => { if (buttons && !('isResting' in window)) { isResting = true; to.onmouseover = () => setTimeout(() => isResting = false, 30) } }</script>")
            .doing(to())
            .gives("log.includes('over')", true),
        case("<p id=t onmousedown=note('down')>From</p>")
            .doing(to())
            .fails("absent"),
    ])
    .await;
}

#[tokio::test]
async fn a_cancelled_click_leaves_no_guard_and_sends_nothing_more() {
    let markup = "<button id=t onclick=seen.push('t') onmouseover=veil.hidden=false;fetch('/hovered')>Pay</button>
        <div id=veil hidden style=position:fixed;inset:0 onclick=seen.push('veil');this.remove()></div>
        <script>seen = []</script>";
    let stage = Stage::new([("/", html(markup)), ("/hovered", text(""))]).await;
    let click = json!({"actions": [{"target": {"css": "#t"}, "click": {}}]});
    tokio::select! {
        _ = stage.daemon.try_call("Action/Act", click) => panic!("the call ended by itself"),
        _ = stage.origin.requested("/hovered") => {}
    }
    let on_veil = json!({"target": {"point": {"x": 200, "y": 200}}, "click": {}});
    let gone = json!({"conditions": [{"locator": {"css": "#t"}}]});
    stage.daemon.call("Action/Act", json!({"actions": [on_veil]})).await;
    stage.daemon.call("Action/WaitFor", gone).await;
    assert_eq!(stage.daemon.evaluate("seen").await, json!(["veil"]));
}
