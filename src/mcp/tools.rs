//! The tools as a model sees them: the comments here are their descriptions.

use schemars::JsonSchema;
use serde::Deserialize;

#[derive(Deserialize, JsonSchema)]
#[serde(tag = "name", content = "arguments", rename_all = "snake_case", deny_unknown_fields)]
pub(super) enum Tool {
    /// Open an http(s) URL, or pass "back", "forward" or "reload". Says what loading caused.
    Navigate { url: String },
    /// Show what is visible in every frame, as a tree of lines: [id] role "name" state. An id can be a target.
    Observe(Observe),
    /// Read the text or an attribute of every match, or a table as rows.
    Extract(Extract),
    /// Click an element, and say what that caused: changed text, alerts, navigations, dialogs, errors and requests.
    Click(Click),
    /// Replace the text of a field, or choose the option of a select by its label.
    Fill { target: String, text: String },
    /// Choose the options of a select by their labels.
    Select { target: String, options: Vec<String> },
    /// Set a checkbox, a switch or a radio button.
    Check {
        target: String,
        /// Defaults to true.
        checked: Option<bool>,
    },
    /// Type text into the target, or else into whatever has the focus.
    Type {
        text: String,
        target: Option<String>,
        /// Defaults to keys.
        by: Option<Entry>,
    },
    /// Press a key or a chord, such as "Enter" or "Control+a", in the target or else where the focus is.
    Press {
        keys: String,
        target: Option<String>,
        dialog: Option<Dialog>,
    },
    /// Move the mouse over an element.
    Hover { target: String },
    /// Touch an element with a finger.
    Tap { target: String },
    /// Drag an element onto another.
    Drag { target: String, to: String },
    /// Turn the mouse wheel by this many pixels, over an element or else the page.
    Scroll {
        down: f64,
        right: Option<f64>,
        target: Option<String>,
    },
    /// Give files to a file input, or to whatever opens a file chooser.
    Upload {
        target: String,
        /// Their names in the folder that the user has shared.
        files: Vec<String>,
    },
    /// Click an element, and save the download that starts in the folder that the user has shared.
    Download { target: String },
    /// Wait until an element is visible, for 10 seconds unless told otherwise.
    Wait { target: String, seconds: Option<u32> },
    /// Take a picture of the viewport, or of one element.
    Screenshot { target: Option<String> },
    /// Run a JavaScript expression in the page, await it, and give its JSON value.
    Evaluate { expression: String },
    /// List the tabs. Later tools use the one that you switch to or open.
    Tabs(Tabs),
    /// Give the HTML of an element, shadow roots included.
    ExpandDom {
        target: String,
        /// Where an earlier answer said to go on.
        offset: Option<u64>,
    },
    /// List console messages and uncaught errors, oldest first.
    Console {
        only_errors: Option<bool>,
        /// Where an earlier answer said to go on.
        after: Option<u64>,
        session: Option<String>,
    },
    /// List recorded requests, newest first.
    Exchanges {
        /// Terms that must all hold, such as: /api/ status-code:4xx method:POST type:fetch body:"text" -domain:*.cdn.test
        filter: Option<String>,
        page_token: Option<String>,
        session: Option<String>,
    },
    /// Give one exchange's headers, timings and initiator.
    Exchange { id: u64, session: Option<String> },
    /// Read part of an exchange's response body, of its request body, or of one of its messages.
    ReadBody(ReadBody),
    /// List the WebSocket messages or server-sent events of an exchange, oldest first.
    Messages {
        id: u64,
        page_token: Option<String>,
        session: Option<String>,
    },
    /// List recorded sessions, newest first. A tool that takes a `session` reads that one in place of your own.
    Sessions { page_token: Option<String> },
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

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Observe {
    pub form: Option<Form>,
    /// Show only this target and what is inside it.
    pub within: Option<String>,
    /// Show only the lines with these words, with their ancestors and children.
    pub containing: Option<String>,
    /// Where an earlier answer said to go on.
    pub from_line: Option<u32>,
}

#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub(super) enum Form {
    Elements,
    Interactive,
    Text,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Extract {
    pub target: String,
    pub attribute: Option<String>,
    /// Read a table or a grid: a JSON list of its columns, and then one for each row.
    pub table: Option<bool>,
    /// Where an earlier answer said to go on.
    pub offset: Option<u64>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Click {
    /// An id from observe, or text=WORDS, role=ROLE:NAME, label=, placeholder=, testid=, at=X,Y or CSS. Words in double quotes match exactly. Steps joined by >> search inside one another and inside frames, as in: role=row >> has-text=oolong >> role=button:Buy. It must match one element; nth=0 takes the first.
    pub target: String,
    pub double: Option<bool>,
    pub button: Option<Button>,
    /// Keys to hold, such as "Shift".
    pub modifiers: Option<Vec<String>>,
    pub dialog: Option<Dialog>,
}

#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub(super) enum Button {
    Left,
    Middle,
    Right,
}

/// The answer to the confirm or prompt dialog that this opens. Without it, a dialog is dismissed.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Dialog {
    pub accept: bool,
    /// For a prompt.
    pub text: Option<String>,
}

#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub(super) enum Entry {
    Keys,
    Paste,
    Ime,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Tabs {
    pub switch_to: Option<String>,
    pub close: Option<String>,
    /// A URL to open in a new tab.
    pub open: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct ReadBody {
    pub id: u64,
    pub request: Option<bool>,
    /// A number that the messages tool gave.
    pub message: Option<u64>,
    pub offset: Option<u64>,
    pub length: Option<u64>,
    pub session: Option<String>,
}
