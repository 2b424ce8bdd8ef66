//! Input reaches its target or fails, whatever the page does meanwhile.

mod aiming;
mod frames;
mod guards;
mod keyboard;
mod navigation;

use serde_json::{Value, json};

use crate::support::{Daemon, Origin, Sandbox, Stage, html};

/// `log` gets the id of each clicked element, or of the nearest one around it that has an id.
const PRELUDE: &str = "<script>
    log = [];
    note = (what) => log.push(what);
    addEventListener('click', (event) => note(event.target.closest('[id]')?.id ?? 'nothing'));
</script>";

/// A page, what is done to it, and what must come of that.
struct Case {
    markup: String,
    actions: Value,
    /// A part of the error's message. It is empty if the actions must succeed.
    error: &'static str,
    /// It is evaluated afterwards.
    expression: &'static str,
    expected: Value,
}

/// One click on `#t`, which must be all that the page gets.
fn case(markup: &str) -> Case {
    Case {
        markup: markup.to_owned(),
        actions: json!([{"click": {}}]),
        error: "",
        expression: "log.join()",
        expected: "t".into(),
    }
}

impl Case {
    /// The first action's target is `#t` unless it names one.
    fn doing(self, actions: Value) -> Self {
        let actions = if actions.is_array() { actions } else { json!([actions]) };
        Self { actions, ..self }
    }

    fn logs(self, expected: &str) -> Self {
        self.gives("log.join()", expected)
    }

    fn gives(self, expression: &'static str, expected: impl Into<Value>) -> Self {
        Self {
            expression,
            expected: expected.into(),
            ..self
        }
    }

    /// The log must then be empty, unless `logs` or `gives` follows.
    fn fails(self, error: &'static str) -> Self {
        Self { error, ..self }.logs("")
    }
}

async fn check(cases: &[Case]) {
    check_with(cases, json!({})).await;
}

/// Runs the cases in a session that is created with this request.
async fn check_with(cases: &[Case], session: Value) {
    let paths: Vec<_> = (0..cases.len()).map(|index| format!("/{index}")).collect();
    let pages = cases.iter().map(|case| html(&format!("{PRELUDE}{}", case.markup)));
    let routes = paths.iter().map(String::as_str).zip(pages).chain(frames::routes());
    let sandbox = Sandbox::new().await;
    let stage = Stage {
        daemon: Daemon::start(&sandbox, &[]).await,
        origin: Origin::serve(routes).await,
        sandbox,
    };
    stage.daemon.create(session).await;
    stage.navigate("/blank").await;
    let mut wrong = Vec::new();
    for (path, case) in paths.iter().zip(cases) {
        // The mouse would otherwise hover over the next page from the start.
        let away = json!({"actions": [{"target": {"point": {"x": -1, "y": -1}}, "hover": {}}]});
        stage.daemon.call("Action/Act", away).await;
        stage.navigate(path).await;
        let mut actions = case.actions.clone();
        if actions[0]["target"].is_null() {
            actions[0]["target"] = json!({"css": "#t"});
        }
        let timeout = if case.error.is_empty() { "20s" } else { "1s" };
        let request = json!({"actions": actions, "timeout": timeout});
        let failure = stage.daemon.try_call("Action/Act", request).await.err();
        let error = failure.as_ref().map_or("", |status| status.message());
        let value = stage.daemon.evaluate(case.expression).await;
        if value != case.expected || error.is_empty() != case.error.is_empty() || !error.contains(case.error) {
            wrong.push(format!("{}\n  {actions}\n  gave {value} and {error:?}", case.markup));
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}
