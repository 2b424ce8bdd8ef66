//! The calls on one page that the commands, flows and MCP tools have in common.
//! The daemon ends each of them within its timeout, or within a default.

use std::time::Duration;

use client::Client;
use proto::Reason;
use proto::v1::navigate_request::History;
use proto::v1::observe_request::Form;
use proto::v1::{self, WaitUntil};
use tonic::Status;

pub(crate) struct PageClient {
    pub client: Client,
    pub session_id: String,
    /// An empty id means the session's oldest page.
    pub page_id: String,
}

pub(crate) enum Destination {
    Url(String),
    History(History),
}

impl Destination {
    /// Reads `back`, `forward` or `reload` in any letter case, and takes anything else for a URL.
    pub(crate) fn parse(text: &str) -> Self {
        match History::from_str_name(&text.trim().to_uppercase()) {
            Some(history) => Self::History(history),
            None => Self::Url(text.to_owned()),
        }
    }
}

impl PageClient {
    pub(crate) fn oldest(client: &Client, session_id: String) -> Self {
        Self {
            client: client.clone(),
            session_id,
            page_id: String::new(),
        }
    }

    /// Lists every page of the session, oldest first.
    pub(crate) async fn list_pages(&self) -> Result<Vec<v1::Page>, Status> {
        let request = v1::ListPagesRequest {
            session_id: self.session_id.clone(),
        };
        Ok(self.client.pages().list_pages(request).await?.into_inner().pages)
    }

    pub(crate) async fn session(&self) -> Result<v1::Session, Status> {
        let request = v1::GetSessionRequest {
            session_id: self.session_id.clone(),
        };
        Ok(self.client.sessions().get_session(request).await?.into_inner())
    }

    pub(crate) async fn stop_session(&self) -> Result<v1::Session, Status> {
        let request = v1::StopSessionRequest {
            session_id: self.session_id.clone(),
            now: false,
        };
        Ok(self.client.sessions().stop_session(request).await?.into_inner())
    }

    pub(crate) async fn navigate(
        &self,
        destination: Destination,
        wait_until: WaitUntil,
        timeout: Duration,
    ) -> Result<v1::Page, Status> {
        let mut request = v1::NavigateRequest {
            session_id: self.session_id.clone(),
            page_id: self.page_id.clone(),
            wait_until: wait_until.into(),
            timeout: Some(as_message(timeout)?),
            ..Default::default()
        };
        match destination {
            Destination::Url(url) => request.url = url,
            Destination::History(history) => request.history = history.into(),
        }
        Ok(self.client.pages().navigate(request).await?.into_inner())
    }

    /// Runs the expression among the page's own scripts.
    pub(crate) async fn evaluate(
        &self,
        expression: &str,
        all_frames: bool,
        timeout: Duration,
    ) -> Result<v1::EvaluateResponse, Status> {
        let request = v1::EvaluateRequest {
            session_id: self.session_id.clone(),
            page_id: self.page_id.clone(),
            expression: expression.to_owned(),
            all_frames,
            timeout: Some(as_message(timeout)?),
            ..Default::default()
        };
        Ok(self.client.pages().evaluate(request).await?.into_inner())
    }

    /// What happened is empty unless `report` is set.
    pub(crate) async fn act(
        &self,
        actions: Vec<v1::Action>,
        timeout: Duration,
        report: bool,
    ) -> Result<v1::Happenings, Status> {
        let response = self.act_and_save(actions, timeout, report).await?;
        Ok(response.happened.unwrap_or_default())
    }

    /// Like `act`, and also says where the actions' downloads were saved.
    pub(crate) async fn act_and_save(
        &self,
        actions: Vec<v1::Action>,
        timeout: Duration,
        report: bool,
    ) -> Result<v1::ActResponse, Status> {
        let request = v1::ActRequest {
            session_id: self.session_id.clone(),
            page_id: self.page_id.clone(),
            actions,
            timeout: Some(as_message(timeout)?),
            report,
        };
        Ok(self.client.actions().act(request).await?.into_inner())
    }

    pub(crate) async fn wait_for(
        &self,
        conditions: Vec<v1::Condition>,
        timeout: Duration,
    ) -> Result<v1::WaitForResponse, Status> {
        let request = v1::WaitForRequest {
            session_id: self.session_id.clone(),
            page_id: self.page_id.clone(),
            conditions,
            timeout: Some(as_message(timeout)?),
        };
        Ok(self.client.actions().wait_for(request).await?.into_inner())
    }

    /// Reads `attribute` of each match, unless it is empty.
    pub(crate) async fn find(
        &self,
        locator: v1::Locator,
        attribute: &str,
    ) -> Result<Vec<v1::find_response::Match>, Status> {
        let request = v1::FindRequest {
            locator: Some(locator),
            attribute: attribute.to_owned(),
            ..Default::default()
        };
        self.find_all(request).await
    }

    /// Follows the pages of the answer. The ids of the session and the page are filled in.
    pub(crate) async fn find_all(&self, mut request: v1::FindRequest) -> Result<Vec<v1::find_response::Match>, Status> {
        request.session_id.clone_from(&self.session_id);
        request.page_id.clone_from(&self.page_id);
        let mut whole = v1::FindResponse::default();
        loop {
            whole.append(self.client.actions().find(request.clone()).await?.into_inner());
            if whole.next_page_token.is_empty() {
                return Ok(whole.matches);
            }
            request.page_token.clone_from(&whole.next_page_token);
        }
    }

    pub(crate) async fn inspect(&self, node: v1::node_query::By, outer_html: bool) -> Result<v1::Inspection, Status> {
        let request = v1::InspectRequest {
            session_id: self.session_id.clone(),
            page_id: self.page_id.clone(),
            node: Some(v1::NodeQuery { by: Some(node) }),
            outer_html,
            computed_style: false,
        };
        Ok(self.client.dom().inspect(request).await?.into_inner())
    }

    pub(crate) async fn observe(
        &self,
        form: Form,
        within: Option<v1::Locator>,
        budget: u32,
        from_line: u32,
    ) -> Result<v1::Observation, Status> {
        let request = v1::ObserveRequest {
            session_id: self.session_id.clone(),
            page_id: self.page_id.clone(),
            form: form.into(),
            budget,
            from_line,
            within,
        };
        Ok(self.client.actions().observe(request).await?.into_inner())
    }

    /// The picture is of the viewport, unless `of` says otherwise.
    pub(crate) async fn screenshot(
        &self,
        of: Option<v1::screenshot_request::Of>,
        timeout: Duration,
    ) -> Result<Vec<u8>, Status> {
        let request = v1::ScreenshotRequest {
            session_id: self.session_id.clone(),
            page_id: self.page_id.clone(),
            of,
            timeout: Some(as_message(timeout)?),
        };
        let picture = self.client.actions().screenshot(request).await?;
        Ok(picture.into_inner().data.into())
    }
}

pub(crate) fn action(target: Option<v1::Locator>, kind: v1::action::Kind) -> v1::Action {
    v1::Action {
        target,
        kind: Some(kind),
        ..Default::default()
    }
}

pub(crate) fn fill(target: v1::Locator, text: &str) -> v1::Action {
    let fill = v1::action::Fill {
        text: text.to_owned(),
        append: false,
    };
    action(Some(target), v1::action::Kind::Fill(fill))
}

pub(crate) fn click(target: v1::Locator) -> v1::Action {
    action(Some(target), v1::action::Kind::Click(Default::default()))
}

pub(crate) fn press(keys: &str) -> v1::Action {
    let keys = v1::action::Keys {
        keys: keys.to_owned(),
        ..Default::default()
    };
    action(None, v1::action::Kind::Key(keys))
}

/// The rows of a table that was found with `records`, as objects whose keys are the names of its columns.
pub(crate) fn records(table: &v1::find_response::Match) -> Vec<serde_json::Value> {
    let as_object = |record: &v1::find_response::Record| {
        let cells = record.cells.iter().map(String::as_str);
        table.columns.iter().map(String::as_str).zip(cells).collect()
    };
    table.records.iter().map(as_object).collect()
}

/// The condition that an element is visible, and has stopped moving.
pub(crate) fn visible(target: v1::Locator) -> v1::Condition {
    v1::Condition {
        kind: Some(v1::condition::Kind::Locator(target)),
        ..Default::default()
    }
}

/// The condition that an element is there, visible or not.
pub(crate) fn present(target: v1::Locator) -> v1::Condition {
    v1::Condition {
        allow_hidden: true,
        steady_for: Some(prost_types::Duration::default()),
        ..visible(target)
    }
}

fn as_message(timeout: Duration) -> Result<prost_types::Duration, Status> {
    timeout
        .try_into()
        .map_err(|_| Reason::BadArgument.with("the timeout is too long"))
}
