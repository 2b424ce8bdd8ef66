//! What interception asks of the rules in force, and what they answer.

use std::time::Duration;

use bytes::Bytes;
use proto::model::{Exchange, Header, Miss};
use proto::v1;
use serde::Serialize;

use super::request::Paused;

/// The browser takes a command of 100 MiB at most, in which a body is base64.
pub const LARGEST_BODY: u64 = 64 << 20;

/// Everything that is in force at one moment.
pub trait Rules: Send + Sync {
    /// The patterns of every URL that a rule may apply to. Only requests to those are paused.
    fn url_patterns(&self) -> Vec<&str>;

    fn decide(&self, paused: &Paused, earlier: &mut EarlierPauses, requester: &dyn Fn() -> Requester) -> Decision;

    /// Whether `decide` may read from disk for this request. It is then called on a thread that may block.
    fn reads_disk(&self, paused: &Paused) -> bool;

    /// Whether a decision depends on the files in a form's body, which take time to get.
    fn compares_files(&self, paused: &Paused) -> bool;

    /// Whether a decision may depend on the `Accept-Language` that the browser adds.
    fn needs_language(&self) -> bool;

    /// Whether one URL can get another verdict in the next document, so that no copy in memory may stand in for it.
    fn may_change_its_verdict(&self) -> bool;

    /// Takes a request that has failed because a rule might apply to its URL, and returns that rule's id.
    fn count_cut_off(&self, url: &str) -> Option<&str>;

    /// `None` if no rule can match a WebSocket.
    fn socket_rules(&self) -> Option<SocketRules<'_>>;

    fn count_blocked_socket(&self, rule_id: &str);

    /// The browser pauses no WebSocket, so a replay's miss is worked out from its exchange.
    fn miss_of_socket(&self, socket: &Exchange) -> Option<Miss>;

    fn throttle(&self) -> Option<v1::Throttle>;
}

pub enum Requester {
    /// It is the navigation of a whole tab.
    Tab,
    /// The origin of the document or worker that asks. It is empty if unknown.
    Page(String),
}

/// What the rules remember of a request from one pause to the next.
#[derive(Default, PartialEq)]
pub struct EarlierPauses {
    /// The ids of the rules that have matched a hop, each with the origin of the first such hop.
    pub origins: Vec<(String, String)>,
    /// The ids of the `modify` rules that a web font has matched. Chromium asks for it from the cache
    /// alone and then again from the network, and both are paused.
    pub font_rules: Vec<String>,
}

#[derive(Default)]
pub struct Decision {
    /// The ids of the rules that had a part in it.
    pub rules: Vec<String>,
    /// With `None`, the request goes on to the server.
    pub answer: Option<Answer>,
    pub delay: Duration,
    /// The request's headers, if a rule has changed them.
    pub request_headers: Option<Vec<Header>>,
    /// Present if the server's response is to be changed.
    pub response_edit: Option<Box<dyn ResponseEdit>>,
    /// Why a replay did not answer.
    pub miss: Option<Miss>,
}

pub trait ResponseEdit: Send + Sync {
    /// Whether it removes or replaces the `Set-Cookie` headers.
    fn drops_server_cookies(&self) -> bool;

    /// Changes the response to `paused`, and also returns whether its body has been replaced.
    fn apply(&self, response: Answer, paused: &Paused) -> (Answer, bool);
}

/// Each character of a header's value stands for one byte.
#[derive(Clone, Debug, PartialEq)]
pub enum Answer {
    Respond {
        status: u32,
        headers: Vec<Header>,
        body: Bytes,
    },
    Fail(v1::mock::Failure),
}

/// What `sockets.js` decides by.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct SocketRules<'a> {
    /// Each entry comes with the id of its rule.
    pub patterns: Vec<(&'a str, &'a str)>,
    /// A table of the hosts that filter lists name.
    pub hosts: &'a str,
    /// The id of the rule that the hosts belong to.
    pub list_rule: &'a str,
}
