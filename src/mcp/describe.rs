//! Exchanges and the effects of an action, as lines for a model.
//!
//! These lines cut long texts, which could leave half of a secret. So each function that writes them
//! has a partner that lists the texts which it shows, and the caller hides those first.

use proto::model::{Exchange, Notice, Side};
use proto::v1::Happenings;

/// A report lists this many things of each kind.
const LISTED: usize = 30;

pub(super) fn exchange_texts(exchange: &mut Exchange) -> Vec<&mut String> {
    let mut texts = vec![&mut exchange.error];
    if let Some(request) = &mut exchange.request {
        texts.extend([&mut request.method, &mut request.url]);
    }
    texts
}

pub(super) fn exchange(exchange: &Exchange) -> String {
    let outcome = match exchange.status() {
        0 if exchange.error.is_empty() => "in flight".to_owned(),
        0 => exchange.error.clone(),
        status => format!("{status}, {} bytes", exchange.body_size(Side::Response)),
    };
    format!(
        "exchange {}: {} {:.500} ({outcome})",
        exchange.id,
        exchange.method(),
        exchange.url()
    )
}

pub(super) fn effect_texts(happened: &mut Happenings) -> Vec<&mut String> {
    let mut texts = Vec::new();
    texts.extend(happened.navigations.iter_mut().map(|visit| &mut visit.url));
    texts.extend(happened.exchanges.iter_mut().flat_map(exchange_texts));
    for notice in &mut happened.notices {
        texts.extend([&mut notice.text, &mut notice.url]);
    }
    texts.extend(&mut happened.added_nodes);
    texts
}

pub(super) fn effects(happened: &Happenings) -> String {
    let report = [
        list("navigations", &happened.navigations, |visit| {
            format!("navigated: {}", visit.url)
        }),
        list("exchanges", &happened.exchanges, exchange),
        list("notices", &happened.notices, notice),
        list("added nodes", &happened.added_nodes, |node| format!("added: {node}")),
    ]
    .concat();
    if report.is_empty() {
        return "Done. It caused no request, navigation or new node.".into();
    }
    report
}

fn notice(notice: &Notice) -> String {
    let kind = notice.kind().as_str_name().to_lowercase();
    format!("{kind}: {:.300} {}", notice.text, notice.url)
}

fn list<T>(name: &str, items: &[T], describe: impl Fn(&T) -> String) -> String {
    let mut lines: String = items.iter().take(LISTED).map(|item| describe(item) + "\n").collect();
    if items.len() > LISTED {
        lines += &format!("[{} more {name}.]\n", items.len() - LISTED);
    }
    lines
}

/// A page chooses its title, so it is quoted as JSON and cannot pass for a line of ours.
pub(super) fn url_and_title(page: &proto::v1::Page) -> String {
    format!("{} {}", page.url, serde_json::Value::from(page.title.as_str()))
}
