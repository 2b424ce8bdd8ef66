use std::collections::BTreeSet;

use serde_json::{Value, json};
use tonic::{Request, Status};

use super::v1::{self, state};
use super::{Reason, Reply, Services, error, reply};
use crate::cdp::SessionId;
use crate::session::{Evaluated, Session, WaitUntil};

const ITEMS: &str = "[...Array(localStorage.length).keys()].map((at) => localStorage.key(at)).sort().map((key) => [key, localStorage.getItem(key)])";
const OPEN_PAGE_PATIENCE: std::time::Duration = std::time::Duration::from_secs(1);

#[tonic::async_trait]
impl v1::state_service_server::StateService for Services {
    async fn get_state(&self, request: Request<v1::StateRequest>) -> Reply<v1::State> {
        let session = self.running(&request, &request.get_ref().session_id).await?;
        let jar = browser(&session, "Storage.getCookies", json!({})).await?;
        let cookies = jar["cookies"].as_array().into_iter().flatten().map(cookie).collect();
        let mut origins = Vec::new();
        for origin in known_origins(&session, request.get_ref()).await? {
            let items = match items_in_open_tab(&session, &origin).await {
                Some(items) => items,
                None => self.in_origin(&session, &origin, ITEMS).await?,
            };
            let item = |pair: &Value| state::Item { name: text(&pair[0]), value: text(&pair[1]) };
            origins.push(state::Origin {
                origin,
                local_storage: items.as_array().into_iter().flatten().map(item).collect(),
            });
        }
        origins.retain(|origin| !origin.local_storage.is_empty());
        reply(v1::State { cookies, origins })
    }

    async fn set_state(&self, request: Request<v1::SetStateRequest>) -> Reply<()> {
        let session = self.running(&request, &request.get_ref().session_id).await?;
        let state = request.into_inner().state.unwrap_or_default();
        let origins = state.origins.iter().map(|origin| named_origin(&origin.origin)).collect::<Result<Vec<_>, _>>()?;
        browser(
            &session,
            "Storage.setCookies",
            json!({ "cookies": state.cookies.iter().map(parameter).collect::<Vec<_>>() }),
        )
        .await?;
        for (origin, stored) in origins.iter().zip(&state.origins) {
            let pairs: Vec<_> = stored.local_storage.iter().map(|item| [item.name(), item.value()]).collect();
            self.in_origin(
                &session,
                origin,
                &format!("{}.forEach((pair) => localStorage.setItem(...pair))", json!(pairs)),
            )
            .await?;
        }
        reply(())
    }

    async fn clear_state(&self, request: Request<v1::StateRequest>) -> Reply<()> {
        let session = self.running(&request, &request.get_ref().session_id).await?;
        for origin in known_origins(&session, request.get_ref()).await? {
            self.in_origin(&session, &origin, "localStorage.clear()").await?;
        }
        reply(browser(&session, "Storage.clearCookies", json!({})).await.map(drop)?)
    }
}

impl Services {
    /// The protocol reaches localStorage only through a document, so a spare tab gets an empty one, with no network.
    async fn in_origin(&self, session: &Session, origin: &str, script: &str) -> Result<Value, Status> {
        let page = session.open_page().await?;
        session.cdp().send_raw(&page.session, "Network.setBypassServiceWorker", json!({ "bypass": true }));
        let run = async {
            let url = crate::session::parse_url(&format!("{origin}/.wiremirror-state"))?;
            self.show_html(session, &page, &url, "<link rel=icon href=data:,>".into()).await?;
            Ok::<_, Status>(session.run_script(&session.page(page.page_id())?, "", script, true).await?)
        };
        let result = run.await;
        // The browser drops session cookies when its last window closes.
        match session.targets().pages().len() {
            1 => session.navigate(&page, &crate::session::parse_url("about:blank")?, WaitUntil::Commit).await?,
            _ => session.close_page(&page).await?,
        }
        Ok(if let Evaluated::Json(value) = result? { value } else { Value::Null })
    }
}

/// Many times quicker than a spare tab, but the page may be leaving, sandboxed or held up by a dialog.
async fn items_in_open_tab(session: &Session, origin: &str) -> Option<Value> {
    let script = format!("self.origin === {} && {ITEMS}", json!(origin));
    for page in session.targets().pages() {
        if origin_of(&session.url_and_title(&page).await.0).as_deref() == Some(origin)
            && let Ok(Ok(Evaluated::Json(items @ Value::Array(_)))) =
                tokio::time::timeout(OPEN_PAGE_PATIENCE, session.run_script(&page, "", &script, true)).await
        {
            return Some(items);
        }
    }
    None
}

async fn browser(session: &Session, method: &str, params: Value) -> Result<Value, Status> {
    Ok(session.cdp().call_raw(&SessionId::browser(), method, params).await?)
}

fn origin_of(url: &str) -> Option<String> {
    Some(url::Url::parse(url).ok().filter(|url| url.scheme().starts_with("http"))?.origin().ascii_serialization())
}

fn named_origin(text: &str) -> Result<String, Status> {
    origin_of(text).ok_or_else(|| Reason::BadUrl.with(format!("{text:?} is not an http:// or https:// origin")))
}

async fn known_origins(session: &Session, request: &v1::StateRequest) -> Result<BTreeSet<String>, Status> {
    if request.cookies_only {
        return Ok(BTreeSet::new());
    }
    let mut origins = request.origins.iter().map(|text| named_origin(text)).collect::<Result<BTreeSet<_>, _>>()?;
    origins.extend(session.store().visits().map_err(error::stored)?.iter().filter_map(|visit| origin_of(&visit.url)));
    for page in session.targets().pages() {
        origins.extend(origin_of(&session.url_and_title(&page).await.0));
    }
    Ok(origins)
}

fn text(value: &Value) -> Option<String> {
    value.as_str().map(str::to_owned)
}

fn cookie(cookie: &Value) -> state::Cookie {
    state::Cookie {
        name: text(&cookie["name"]),
        value: text(&cookie["value"]),
        domain: text(&cookie["domain"]).unwrap_or_default(),
        path: text(&cookie["path"]).unwrap_or_default(),
        expires: cookie["expires"].as_f64(),
        http_only: cookie["httpOnly"].as_bool(),
        secure: cookie["secure"].as_bool(),
        same_site: text(&cookie["sameSite"]),
        partition_key: text(&cookie["partitionKey"]["topLevelSite"]),
        has_cross_site_ancestor: cookie["partitionKey"]["hasCrossSiteAncestor"].as_bool(),
    }
}

fn parameter(cookie: &state::Cookie) -> Value {
    let partition =
        |site| json!({ "topLevelSite": site, "hasCrossSiteAncestor": cookie.has_cross_site_ancestor.unwrap_or(true) });
    let mut parameter = json!({
        "name": cookie.name(), "value": cookie.value(), "domain": cookie.domain,
        "path": if cookie.path.is_empty() { "/" } else { &cookie.path },
        "httpOnly": cookie.http_only(), "secure": cookie.secure(), "sameSite": cookie.same_site,
        "expires": cookie.expires.filter(|time| *time >= 0.), "partitionKey": cookie.partition_key.as_ref().map(partition),
    });
    parameter.as_object_mut().into_iter().for_each(|fields| fields.retain(|_, value| !value.is_null()));
    parameter
}
