//! Finding a point on a target.

use serde_json::json;

use super::{case, check, check_with};

const GAP: &str = "<div style=height:1500px></div>";
const GO: &str = "<button id=t>Go</button>";

#[tokio::test]
async fn a_target_is_scrolled_clear_of_sticky_bars() {
    let header = |height: u32| format!("<div style='position:sticky;top:0;height:{height}px;background:gray'></div>");
    let footer =
        |height: u32| format!("<div style='position:sticky;bottom:0;height:{height}px;background:gray'></div>");
    let panel = |before: &str, after: &str| {
        case(&format!(
            "<div style=height:200px;overflow:auto>{before}{GAP}{GO}{GAP}{after}</div>"
        ))
    };
    check(&[
        case(&format!(
            "{}{GAP}{GO}{GAP}<script>t.scrollIntoView()</script>",
            header(80)
        )),
        panel(&header(120), ""),
        panel("", &footer(120)),
        panel(&header(120), &footer(40)),
        case(&format!(
            "<div style=width:500px;overflow:auto><div style=display:flex;width:3000px>
            <div style=position:sticky;left:0;width:300px;background:gray>Name</div><div style=width:1000px></div>{GO}"
        )),
        case(&format!(
            "<style>html {{ scroll-behavior: smooth }}</style>{GAP}{GO}{GAP}"
        )),
        case(&format!("{GO}<div id=veil style=position:fixed;inset:0></div>")).fails("covered by <div#veil>"),
    ])
    .await;
}

#[tokio::test]
async fn odd_shapes_are_hit() {
    let image =
        "<img usemap=#m width=200 height=100 src=\"data:image/svg+xml,<svg xmlns='http://www.w3.org/2000/svg'/>\">";
    let at_40_10 = json!({"click": {"position": {"x": 40, "y": 10}}});
    check(&[
        case(&format!("{GAP}<div id=t style=display:contents><p>Go</p></div>")),
        case(&format!("{GAP}<a id=t style=display:contents>Go</a>{GAP}{GAP}")),
        case("<div id=t><div style=float:right>Go</div></div>"),
        case("<div id=t style=height:0;overflow:hidden>Go</div>").fails("hidden"),
        case("<p style=width:10em>Some long words <a id=t href=#>go on</a> and on</p>"),
        case("<div id=t style='width:200px;height:200px;clip-path:polygon(0 0,30% 0,0 30%)'></div>"),
        case("<div id=t style='width:300px;height:6px;margin:150px;rotate:45deg'></div>"),
        case("<svg><circle id=t cx=70 cy=70 r=60 fill=none stroke=red stroke-width=2 /></svg>"),
        case("<svg><line id=t x1=0 x2=200 y1=50 y2=50 stroke=red stroke-width=4 /></svg>"),
        case("<svg><g id=t><rect width=4 height=4 x=0 y=0 /><rect width=4 height=4 x=290 y=140 /></g></svg>"),
        case(&format!("{GAP}{image}<map name=m><area id=t href=# shape=circle coords=170,70,10><area id=u href=# shape=default></map>")),
        case("<div id=t style=width:9000px;height:9000px></div>"),
        case("<div style=width:40px;height:40px;overflow:auto><div id=t style=width:9000px;height:9000px></div></div>"),
        case(&format!("<div style=zoom:2.5>{GAP}{GO}</div>")),
        case("<button id=b><i id=t style=pointer-events:none>Go</i></button>").logs("b"),
        case("<form id=t><input type=hidden name=matches><input type=hidden name=getClientRects><input type=hidden name=isConnected>Go</form>"),
        case("<div id=t style=width:90px;height:90px;border:solid onclick=note([event.offsetX,event.offsetY])></div>").doing(at_40_10).logs("40,10,t"),
        case("<div id=t style=height:9000px onclick=note(event.offsetY)></div>").doing(json!({"click": {"position": {"x": 5, "y": 8000}}})).logs("8000,t"),
        case(GO).doing(json!({"click": {"position": {"x": 500, "y": 5}}})).fails("covered by"),
    ])
    .await;
}

#[tokio::test]
async fn a_wrapper_is_clicked_beside_the_controls_in_it() {
    let centred = "display:grid;place-items:center;width:200px;height:90px";
    check(&[
        case(&format!("<div id=t style={centred}><button id=delete>Delete</button></div>")),
        case("<label id=t><input id=box type=checkbox>I <a id=terms href=#>accept all of the many terms</a>.</label>").gives("box.checked && !log.includes('terms')", true),
        case("<li id=t style=width:4em><a id=link href=#>Teapots</a></li>").logs("link"),
        case("<table><tr><td id=t style=padding:20px><input id=box type=checkbox></table>").logs("box"),
        case("<span id=thumb style=display:grid;place-items:center;width:20px;height:20px><input id=t type=range style=position:absolute;width:20px;clip:rect(0,0,0,0)></span>").logs("thumb"),
        case("<span id=t><button id=only>Go</button></span>").logs("only"),
        case("<div id=t style=display:flex;width:90px><button style=flex:1>A</button><button style=flex:1>B</button></div>").fails("covered by <button>"),
    ])
    .await;
}

#[tokio::test]
async fn styled_checkboxes_are_checked() {
    let mut cases = Vec::new();
    for style in [
        "position:absolute;z-index:-1;opacity:0",
        "position:absolute;opacity:0;width:0;height:0;margin:0",
        "position:absolute;width:1px;height:1px;margin:-1px;clip:rect(0,0,0,0)",
        "position:absolute;left:-9999px",
        "display:none",
    ] {
        cases.push(format!(
            "{GAP}<label><input id=t type=checkbox style={style}><span>Send news</span></label>"
        ));
        cases.push(format!(
            "<input id=t type=radio style={style}>{GAP}<label for=t>I <a href=/away>accept the terms</a> too</label>"
        ));
    }
    let on = || json!({"check": true});
    let mut cases: Vec<_> = cases
        .iter()
        .map(|markup| case(markup).doing(on()).gives("t.checked", true))
        .collect();
    cases.extend([
        case("<label><input id=box type=checkbox hidden><span id=t>News</span></label>").doing(on()).gives("box.checked", true),
        case("<input id=box type=checkbox style=position:absolute;opacity:0;margin:0;width:99px;height:30px><label id=t for=box>News</label>").doing(on()).gives("box.checked", true),
        case("<div id=t role=checkbox aria-checked=false onclick=\"setTimeout(() => t.ariaChecked = true, 100)\">News</div>").doing(on()).gives("t.ariaChecked", "true"),
        case("<p><template shadowrootmode=closed><label><input id=t type=checkbox hidden onchange=note('on')><slot></slot></label></template>News</p>").doing(on()).gives("log.includes('on')", true),
        case("<input id=t type=checkbox onclick='return false'>").doing(on()).fails("did not change its state").logs("t"),
        case("<input id=t type=radio checked>").doing(json!({"check": false})).fails("cannot be unchecked"),
    ]);
    check(&cases).await;
}

#[tokio::test]
async fn what_is_switched_off_is_not_clicked() {
    check(&[
        case("<fieldset disabled><button><b id=t>Go</b></button></fieldset>").fails("disabled"),
        case(&format!("<div inert>{GO}</div>")).fails("disabled"),
        case(&format!("<div aria-disabled=true>{GO}</div>")).fails("disabled"),
        case("<label id=t><input type=checkbox disabled>News</label>").fails("disabled"),
        case("<fieldset disabled><a id=t href=#>Help</a></fieldset>"),
        case(&format!("<fieldset disabled><legend>{GO}</legend></fieldset>")),
        case(&format!(
            "<div inert><dialog id=d>{GO}</dialog></div><script>d.showModal()</script>"
        )),
    ])
    .await;
}

#[tokio::test]
async fn a_zoomed_mobile_page_is_clicked_and_tapped() {
    let mut cases = Vec::new();
    for scale in ["0.3", "3"] {
        let markup = format!(
            "<meta name=viewport content=width=1200,initial-scale={scale}>{GAP}<div style=margin-left:900px>{GO}</div>{GAP}"
        );
        cases.push(case(&markup));
        cases.push(case(&markup).doing(json!({"tap": {}})));
    }
    let viewport = json!({"width": 400, "height": 700, "mobile": true});
    check_with(&cases, json!({"emulation": {"viewport": viewport}})).await;
}
