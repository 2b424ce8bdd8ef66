//! The tools as a model sees them: the comments here are their descriptions.

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

#[derive(Deserialize, JsonSchema)]
#[serde(tag = "name", content = "arguments", rename_all = "snake_case", deny_unknown_fields)]
pub(super) enum Tool {
    /// Open an http(s) URL, or pass "back", "forward" or "reload". Says what loading caused.
    Navigate { url: String },
    /// List what is visible in every frame, a line for each element: [node id] role "name" state. Use an id as the target "node=ID".
    Observe {
        form: Option<Form>,
        /// Where an earlier answer said to go on.
        from_line: Option<u32>,
    },
    /// Click an element, and say what that caused: requests, navigations, dialogs, errors and added nodes.
    Click {
        /// node=ID, text=WORDS, role=ROLE:NAME, at=X,Y or CSS.
        target: String,
    },
    /// Replace the text of a field, or choose the option of a select by its label.
    Fill {
        /// As for click.
        target: String,
        text: String,
    },
    /// Type text key by key into whatever has the focus.
    Type { text: String },
    /// Press a key or a chord, such as "Enter" or "Control+a".
    Press { keys: String },
    /// Turn the mouse wheel by this many pixels, over an element or else the page.
    Scroll { down: f64, target: Option<String> },
    /// Wait until an element is visible, for 10 seconds unless told otherwise.
    Wait { target: String, seconds: Option<u32> },
    /// Take a picture of the viewport.
    Screenshot {},
    /// Run a JavaScript expression in the page, await it, and give its JSON value.
    Evaluate { expression: String },
    /// List the tabs. Later tools use the one that you switch to.
    Tabs {
        switch_to: Option<String>,
        close: Option<String>,
    },
    /// List recorded requests, newest first.
    Exchanges {
        /// Terms that must all hold, such as: /api/ status-code:4xx method:POST type:fetch body:"text" -domain:*.cdn.test
        filter: Option<String>,
        page_token: Option<String>,
    },
    /// Give one exchange's headers, timings and initiator.
    Exchange { id: u64 },
    /// Read part of an exchange's response body, or of its request body.
    ReadBody {
        id: u64,
        request: Option<bool>,
        offset: Option<u64>,
        length: Option<u64>,
    },
    /// Give the HTML of an element, shadow roots included.
    ExpandDom {
        /// As for click.
        target: String,
        /// Where an earlier answer said to go on.
        offset: Option<u64>,
    },
    /// Make requests fail whose whole URL matches a pattern, in which * is any span.
    Block { url: String },
    /// Answer requests whose whole URL matches a pattern, in which * is any span.
    Mock {
        url: String,
        body: String,
        status: Option<u16>,
        content_type: Option<String>,
    },
}

#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub(super) enum Form {
    Elements,
    Interactive,
    Text,
}

pub(super) fn descriptions() -> serde_json::Result<Vec<rmcp::model::Tool>> {
    let settings =
        schemars::generate::SchemaSettings::draft2020_12().with(|settings| settings.inline_subschemas = true);
    let schema = settings.into_generator().into_root_schema_for::<Tool>().to_value();
    let describe = |tool: &serde_json::Value| {
        let name = &tool["properties"]["name"]["const"];
        let input = &tool["properties"]["arguments"];
        serde_json::from_value(json!({ "name": name, "description": tool["description"], "inputSchema": input }))
    };
    schema["oneOf"].as_array().into_iter().flatten().map(describe).collect()
}
