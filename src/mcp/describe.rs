//! Exchanges and the effects of an action, as lines for a model.
//!
//! These lines cut long texts, which could leave half of a secret. So each function that writes them
//! has a partner that lists the texts which it shows, and the caller hides those first.

use proto::v1::Happenings;

use crate::report;
pub(super) use crate::report::{exchange, exchange_texts, texts as effect_texts};

pub(super) fn effects(happened: &Happenings) -> String {
    let lines = report::lines(happened);
    if lines.is_empty() {
        return "Done. Nothing changed.".into();
    }
    lines.join("\n")
}

/// A page chooses its title, so it is quoted as JSON and cannot pass for a line of ours.
pub(super) fn url_and_title(page: &proto::v1::Page) -> String {
    format!("{} {}", page.url, serde_json::Value::from(page.title.as_str()))
}
