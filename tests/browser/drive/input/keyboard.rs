//! Keys, text and lists.

use serde_json::json;

use super::{Case, case, check};

const VALUE: &str = "t.value";

fn fill(markup: &str, text: &str) -> Case {
    case(markup).doing(json!({"fill": {"text": text}})).gives(VALUE, text)
}

#[tokio::test]
async fn keys_are_those_of_a_real_keyboard() {
    let field = "<input id=t onkeydown=\"with (event) note([key, code, keyCode, location, +shiftKey].join(' '))\">";
    let press = |keys: &str| case(field).doing(json!({"key": {"keys": keys}}));
    let digits = "<input id=t onkeydown='return event.keyCode == 190 || (event.keyCode >= 48 && event.keyCode <= 57 && !event.shiftKey)'>";
    let printable: String = (' '..='~').chain("é☕😀".chars()).collect();
    check(&[
        case(digits).doing(json!({"type": "1!a.5"})).gives(VALUE, "1.5"),
        case(field)
            .doing(json!({"type": printable}))
            .gives(VALUE, printable.as_str()),
        case(field)
            .doing(json!({"type": "A?"}))
            .logs("A KeyA 65 0 1,? Slash 191 0 1"),
        case("<textarea id=t></textarea>")
            .doing(json!({"type": "a\r\nb"}))
            .gives(VALUE, "a\nb"),
        press("Numpad5").logs("5 Numpad5 101 3 0"),
        press("f5").logs("F5 F5 116 0 0"),
        press("ShiftRight+1").logs("Shift ShiftRight 16 2 1,! Digit1 49 0 1"),
        press("Control++").logs("Control ControlLeft 17 1 0,+ Equal 187 0 1"),
        press("Alt+a").gives(VALUE, ""),
        press("Control+").fails("is not a key"),
        case("<input id=t value=old>")
            .doing(json!([{"key": {"keys": "ControlOrMeta+A"}}, {"type": "new"}]))
            .gives(VALUE, "new"),
    ])
    .await;
}

#[tokio::test]
async fn text_is_pasted_and_composed() {
    let paste = || json!({"paste": "tea"});
    let composing = "<input id=t><script>
        for (const type of ['start', 'update', 'end']) t.addEventListener(`composition${type}`, ({ data }) => note(type + data))
    </script>";
    check(&[
        case("<input id=t onpaste=note(event.clipboardData.getData('text'))>")
            .doing(paste())
            .gives("log + t.value", "teatea"),
        case("<input id=t onpaste='return false'>")
            .doing(paste())
            .gives(VALUE, ""),
        case(composing).doing(json!({"compose": "日本"})).gives(
            "log + ' ' + t.value",
            "start,update日,update日本,update日本,end日本 日本",
        ),
    ])
    .await;
}

#[tokio::test]
async fn keys_go_to_no_thief_of_the_focus() {
    let thief = |when: &str| format!("<input id=t {when}><input id=thief>");
    let both = "t.value + '|' + thief.value";
    let once = thief("onfocus='this.onfocus=null;queueMicrotask(() => thief.focus())'");
    let later = thief("oninput='setTimeout(() => thief.focus())'");
    let boxes = "<p id=code oninput=event.target.nextSibling?.focus()><input id=t><input><input></p>";
    check(&[
        fill(&once, "secret").gives(both, "secret|"),
        case(&once).doing(json!({"type": "secret"})).gives(both, "secret|"),
        fill(&thief("onfocus=thief.focus()"), "secret")
            .fails("not taking the focus")
            .gives(both, "|"),
        case(&later)
            .doing(json!({"type": "x".repeat(200)}))
            .fails("would have gone to <input#thief>")
            .gives("thief.value", ""),
        case(boxes)
            .doing(json!({"type": "123"}))
            .gives("[...code.children].map((box) => box.value).join()", "1,2,3"),
        case("<p id=code oninput='setTimeout(() => event.target.nextSibling?.focus())'><input id=t maxlength=1><input maxlength=1><input maxlength=1></p>")
            .doing(json!({"type": "123"}))
            .gives("[...code.children].map((box) => box.value).join()", "1,2,3"),
        case("<div id=t tabindex=0 onfocus=inner.focus()>Tags <input id=inner></div>")
            .doing(json!({"type": "tea"}))
            .gives("inner.value", "tea"),
        case("<input id=t><script>for (const type of ['keydown', 'keypress', 'keyup', 'beforeinput', 'input']) addEventListener(type, (event) => event.stopImmediatePropagation(), true)</script>")
            .doing(json!({"type": "tea"}))
            .gives(VALUE, "tea"),
        case(&thief("")).doing(json!({"type": "a\tb"})).gives(both, "a|b"),
    ])
    .await;
}

#[tokio::test]
async fn a_fill_succeeds_only_if_its_text_goes_in() {
    check(&[
        fill("<input id=t onbeforeinput='return false'>", "tea").fails("did not keep it"),
        fill("<input id=t value=15 oninput=value=15>", "1.5").fails("did not keep it"),
        fill("<input id=t oninput='value = ``; replaceWith(cloneNode())'>", "tea").fails("did not keep it"),
        fill("<input id=t type=date onchange=value=``>", "2030-01-02").fails("did not keep it"),
        fill("<input id=t value=$5.00 oninput=value=`$${(+value).toFixed(2)}`>", "5").gives(VALUE, "$5.00"),
        fill("<input id=t oninput=value=`(___)`>", "tea").fails("did not keep it"),
        fill("<input id=t oninput=value=value.slice(0,3)>", "12345").fails("did not keep it"),
        fill("<input id=t maxlength=2>", "tea").fails("at most 2 characters"),
        fill("<input id=t type=number>", "tea").fails("no value for an input of type number"),
        fill("<input id=t type=week>", "tea").fails("no value for an input of type week"),
        fill("<input id=t readonly>", "tea").fails("read-only"),
        fill("<fieldset disabled><input id=t></fieldset>", "tea").fails("disabled"),
        fill("<input id=t type=number value=7>", "1.5"),
        fill("<input id=t type=datetime-local>", "2030-01-02T03:04"),
        fill("<input id=t value=old>", ""),
        fill("<input id=t value=same>", "same"),
        fill("<input id=t oninput=value=value.toUpperCase()>", "tea").gives(VALUE, "TEA"),
        fill(
            "<input id=t oninput=\"const text = value; value = ''; setTimeout(() => value = text, 50)\">",
            "tea",
        ),
        fill("<label><b id=t>Name</b><input id=f></label>", "tea").gives("f.value", "tea"),
        fill("<div id=editor contenteditable><p>one</p><p id=t>two</p></div>", "tea")
            .gives("editor.textContent", "onetea"),
    ])
    .await;
}

#[tokio::test]
async fn a_list_is_found_by_its_label_and_names_its_options() {
    let list = "<label id=t for=teas>Tea</label><select id=teas><option value=a>Assam<option>Oolong<optgroup disabled><option>Old</select>";
    let select = |label: &str| case(list).doing(json!({"select": {"labels": [label]}}));
    check(&[
        select("Oolong").gives("teas.value", "Oolong"),
        select("Old").fails(r#"it offers "Assam" (value "a"), "Oolong""#),
    ])
    .await;
}
