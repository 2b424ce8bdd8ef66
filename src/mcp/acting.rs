//! The tools that act on a page. Each answers with what it caused.

use std::time::Duration;

use proto::Reason;
use proto::v1::action::{self as message, Kind, click, download, drag};
use proto::v1::node_query::{By, Point};
use proto::v1::observation::PasswordField;
use proto::v1::observe_request::Form;
use proto::v1::{self, WaitUntil};
use tonic::Status;

use super::files::SharedFolder;
use super::tools::{Button, Click, Dialog, Entry};
use super::{CALL_TIMEOUT, ToolRunner, target};
use crate::page_client::{self, Destination, action};
use crate::report;

/// An action's target has this long to become ready. A model that expects it later calls `wait` first.
const ACTION_TIMEOUT: Duration = Duration::from_secs(5);
/// A server may take a while to prepare a file.
const DOWNLOAD_TIMEOUT: Duration = Duration::from_secs(25);

impl ToolRunner {
    pub(super) async fn navigate(&mut self, url: &str) -> Result<String, Status> {
        if !self.has_tab().await? {
            self.open_tab("").await?;
        }
        let mut actions = self.page.client.actions();
        let mark = v1::MarkRequest {
            session_id: self.page.session_id.clone(),
            page_id: self.page.page_id.clone(),
        };
        let since = actions.mark(mark).await?.into_inner();
        let destination = Destination::parse(url);
        let page = self.page.navigate(destination, WaitUntil::Load, CALL_TIMEOUT).await?;
        let request = v1::WhatHappenedRequest {
            session_id: self.page.session_id.clone(),
            page_id: self.page.page_id.clone(),
            since: Some(since),
            until: None,
            stop: true,
        };
        let mut happened = actions.what_happened(request).await?.into_inner();
        happened.document.get_or_insert(v1::happenings::Document {
            url: page.url,
            title: page.title,
            status: 0,
        });
        self.report(happened).await
    }

    pub(super) async fn click(&mut self, click: Click) -> Result<String, Status> {
        let button = match click.button {
            None | Some(Button::Left) => click::Button::Left,
            Some(Button::Middle) => click::Button::Middle,
            Some(Button::Right) => click::Button::Right,
        };
        let kind = Kind::Click(message::Click {
            button: button.into(),
            count: if click.double == Some(true) { 2 } else { 1 },
            modifiers: click.modifiers.unwrap_or_default(),
            ..Default::default()
        });
        let action = action(Some(target::in_any_frame(&click.target)?), kind);
        self.act(answering(action, click.dialog)).await
    }

    pub(super) async fn press(
        &mut self,
        keys: &str,
        target: Option<String>,
        dialog: Option<Dialog>,
    ) -> Result<String, Status> {
        let mut action = page_client::press(keys);
        action.target = target.as_deref().map(target::in_any_frame).transpose()?;
        self.act(answering(action, dialog)).await
    }

    /// Does something that gives the page none of the user's data.
    pub(super) async fn point_at(&mut self, target: &str, kind: Kind) -> Result<String, Status> {
        self.act(action(Some(target::in_any_frame(target)?), kind)).await
    }

    pub(super) async fn drag(&mut self, target: &str, to: &str) -> Result<String, Status> {
        let end = Some(drag::End::To(target::in_any_frame(to)?));
        self.point_at(target, Kind::Drag(message::Drag { end })).await
    }

    pub(super) async fn scroll(&mut self, by: Point, target: Option<String>) -> Result<String, Status> {
        let target = target.as_deref().map(target::in_any_frame).transpose()?;
        self.act(action(target, Kind::Scroll(by))).await
    }

    pub(super) async fn fill(&mut self, target: &str, text: &str) -> Result<String, Status> {
        let locator = target::in_main_frame(target)?;
        if self.is_select(target).await {
            return self.select(target, vec![text.to_owned()]).await;
        }
        self.enter(text, page_client::fill(locator, text)).await
    }

    /// Looks at the match that an action would take. Anything that is wrong with the target is left to that action.
    async fn is_select(&self, target: &str) -> bool {
        let Ok(visible) = target::visible_in_main_frame(target) else {
            return false;
        };
        let [only] = &self.page.find(visible, "").await.unwrap_or_default()[..] else {
            return false;
        };
        let inspection = self.page.inspect(By::NodeId(only.node_id), false).await;
        let node = inspection.unwrap_or_default().node;
        node.is_some_and(|node| node.local_name == "select")
    }

    pub(super) async fn select(&mut self, target: &str, labels: Vec<String>) -> Result<String, Status> {
        let kind = Kind::Select(message::Select {
            labels,
            ..Default::default()
        });
        self.act(action(Some(target::in_main_frame(target)?), kind)).await
    }

    pub(super) async fn type_text(
        &mut self,
        text: &str,
        target: Option<String>,
        by: Option<Entry>,
    ) -> Result<String, Status> {
        let target = target.as_deref().map(target::in_main_frame).transpose()?;
        let kind = match by {
            None | Some(Entry::Keys) => Kind::Type(text.to_owned()),
            Some(Entry::Paste) => Kind::Paste(text.to_owned()),
            Some(Entry::Ime) => Kind::Compose(text.to_owned()),
        };
        let entered = text.trim_end_matches(['\n', '\t']);
        self.enter(entered, action(target, kind)).await
    }

    pub(super) async fn upload(&mut self, target: &str, names: &[String]) -> Result<String, Status> {
        let folder = self.shared_folder()?;
        let paths = names.iter().map(|name| folder.file(name)).collect::<Result<_, _>>()?;
        let kind = Kind::Files(message::Files { paths });
        self.act(action(Some(target::in_main_frame(target)?), kind)).await
    }

    pub(super) async fn download(&mut self, target: &str) -> Result<String, Status> {
        let mut click = page_client::click(target::in_any_frame(target)?);
        click.download = Some(message::Download {
            to: Some(download::To::Folder(self.shared_folder()?.path())),
            overwrite: false,
        });
        let response = self.page.act_and_save(vec![click], DOWNLOAD_TIMEOUT, true).await?;
        let mut answer = String::new();
        for mut saved in response.downloads {
            self.hide(vec![&mut saved.path]).await?;
            answer += &format!("saved: {} ({} bytes)\n", report::quoted(&saved.path), saved.size);
        }
        Ok(answer + &self.report(response.happened.unwrap_or_default()).await?)
    }

    fn shared_folder(&self) -> Result<&SharedFolder, Status> {
        let advice = "no folder is shared: the user can start this server with `wiremirror mcp --files DIR`";
        self.shared_folder.as_ref().ok_or(Reason::Forbidden.with(advice))
    }

    async fn act(&mut self, action: v1::Action) -> Result<String, Status> {
        let happened = self.page.act(vec![action], ACTION_TIMEOUT, true).await?;
        self.report(happened).await
    }

    async fn report(&mut self, mut happened: v1::Happenings) -> Result<String, Status> {
        self.hide(report::texts(&mut happened)).await?;
        let lines = report::lines(&happened);
        if !lines.is_empty() {
            return Ok(lines.join("\n"));
        }
        match self.has_tab().await {
            Ok(false) => Ok("Done. The tab has closed; tabs lists the others.".into()),
            _ => Ok("Done. Nothing else changed.".into()),
        }
    }

    /// Text is a secret if entering it changes a password field, or takes one away.
    async fn enter(&mut self, entered: &str, action: v1::Action) -> Result<String, Status> {
        if self.privacy.is_none() {
            return self.act(action).await;
        }
        let before = self.password_fields().await;
        let happened = self.page.act(vec![action], ACTION_TIMEOUT, true).await;
        let after = self.password_fields().await;
        let has_changed = before.iter().any(|field| !after.contains(field));
        let length = entered.encode_utf16().count();
        let has_its_length = after.iter().any(|field| field.length as usize == length);
        if let Some(privacy) = &mut self.privacy
            && (has_changed || has_its_length)
        {
            privacy.redactor.learn_secret(entered);
        }
        self.report(happened?).await
    }

    async fn password_fields(&self) -> Vec<PasswordField> {
        // The fields are listed whatever the budget, so we ask for the least content.
        let seen = self.page.observe(Form::Interactive, None, 1, 0).await;
        let frames = seen.unwrap_or_default().frames;
        frames.into_iter().flat_map(|frame| frame.password_fields).collect()
    }
}

fn answering(action: v1::Action, dialog: Option<Dialog>) -> v1::Action {
    let dialog = dialog.map(|dialog| message::Dialog {
        accept: dialog.accept,
        prompt_text: dialog.text,
    });
    v1::Action { dialog, ..action }
}
