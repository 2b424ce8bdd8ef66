//! 16 sessions at once on one site, each with a cookie, a mock and a block of its own.

use anyhow::ensure;
use serde_json::json;
use wiremirror::api::v1::launch::NetLog;

use crate::audit::Audit;
use crate::support::{Daemon, Site, wiremirror};

const SESSIONS: u64 = 16;
const EACH: u64 = 500;

pub async fn run() -> anyhow::Result<String> {
    let (folder, site) = (tempfile::tempdir()?, Site::start().await?);
    let daemon = Daemon::start(wiremirror(folder.path())).await?;
    let sessions = futures::future::try_join_all((0..SESSIONS).map(|_| daemon.open(&site, NetLog::Headers))).await?;
    let each = || sessions.iter().zip(0..SESSIONS);
    futures::future::try_join_all(each().map(|(session, own)| {
        let mock = json!({ "match": { "urls": [format!("*/mocked/{own}")] }, "mock": { "body": { "text": "mock" } } });
        let rules = json!({ "rules": [mock], "blocklist": { "patterns": [format!("*/blocked/{own}")] } });
        session.set_rules(rules)
    }))
    .await?;
    futures::future::try_join_all(each().map(async |(session, own)| {
        let expression = format!(
            "(async () => {{
                document.cookie = 'of{own}=1';
                await burst({own} * {EACH}, {EACH}, 2000);
                const all = [...Array({SESSIONS}).keys()];
                const where = async (ask) => (await Promise.all(all.map(ask))).flatMap((yes, n) => yes ? [n] : []);
                return [await where((n) => fetch('/mocked/' + n).then((r) => r.text()).then((text) => text === 'mock')),
                    await where((n) => fetch('/blocked/' + n).then(() => false, () => true))].join(' ');
            }})()"
        );
        let ruled = session.evaluate(&expression).await?;
        ensure!(
            ruled == format!("{own} {own}"),
            "session {own} met the mocks and blocks of {ruled}"
        );
        Ok(())
    }))
    .await?;

    for (session, own) in each() {
        session.stop().await?;
        let audit = Audit::of(session).await?;
        let foreign = audit
            .whole
            .iter()
            .chain(&audit.declared)
            .find(|item| item.number / EACH != own);
        ensure!(foreign.is_none(), "session {own} recorded {foreign:?}");
        ensure!(
            audit.whole.len() as u64 == EACH,
            "session {own} has {} whole",
            audit.whole.len()
        );
    }
    for served in site.served() {
        ensure!(
            served.cookie == format!("of{}=1", served.item.number / EACH),
            "{:?} had {}",
            served.item,
            served.cookie
        );
    }
    Ok(format!(
        "{SESSIONS} with {EACH} exchanges each, all exact and apart; daemon {} MiB",
        daemon.peak_mib()?
    ))
}
