//! Which failures leave everything as it was, so that a model may try again.

use proto::Reason::{
    self, Ambiguous, BadArgument, BadFilter, BadRule, BadSelector, BadUrl, Forbidden, NoExchange, NoSession, NotReady,
    StaleNode,
};

use super::tools::Tool;

/// The reasons that a tool gives only before it has done anything. A page or a frame can be missing afterwards too.
pub(super) fn refusals_of(tool: &Tool) -> &'static [Reason] {
    match tool {
        // The click on a chooser's button comes before it is known which files the chooser takes.
        Tool::Upload { .. } => &[NotReady, Ambiguous, StaleNode, BadSelector, Forbidden],
        // The end of a drag is looked for again after the press.
        Tool::Drag { .. } => &[NotReady, BadSelector, Forbidden],
        Tool::Navigate { .. } | Tool::Tabs(_) => &[BadUrl, Forbidden],
        Tool::Evaluate { .. } => &[Forbidden],
        _ => &[
            NotReady,
            Ambiguous,
            StaleNode,
            BadArgument,
            BadSelector,
            BadFilter,
            BadRule,
            Forbidden,
            NoSession,
            NoExchange,
        ],
    }
}
