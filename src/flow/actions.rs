//! The steps that act on the page.

use std::path::Path;

use anyhow::{Context, ensure};
use proto::v1::action::{self, Click, Dialog};
use proto::v1::flow::step::Kind;
use proto::v1::flow::{Download, download, select};
use proto::v1::{Action, Locator};
use util::file_name::split_extension;

use super::Run;
use super::values::{Data, Datum};
use crate::page_client;

/// The action of a step whose texts have been filled in, or `None` if it is a step of another sort.
pub(super) fn action_of(
    kind: &Kind,
    dialog: Option<&Dialog>,
    folder: &Path,
    locator: impl Fn(&str) -> anyhow::Result<Locator>,
) -> anyhow::Result<Option<Action>> {
    let on = |target: &str, kind| anyhow::Ok(page_client::action(Some(locator(target)?), kind));
    let mut action = match kind {
        Kind::Click(target) => page_client::click(locator(target)?),
        Kind::DoubleClick(target) => {
            let twice = Click {
                count: 2,
                ..Default::default()
            };
            on(target, action::Kind::Click(twice))?
        }
        Kind::Hover(target) => on(target, action::Kind::Hover(()))?,
        Kind::Tap(target) => on(target, action::Kind::Tap(()))?,
        Kind::Check(target) => on(target, action::Kind::Check(true))?,
        Kind::Uncheck(target) => on(target, action::Kind::Check(false))?,
        Kind::ScrollTo(target) => on(target, action::Kind::Scroll(Default::default()))?,
        Kind::Press(keys) => page_client::press(keys),
        Kind::Fill(fill) => {
            let text = fill.text.as_ref().context("fill needs a text; \"\" clears the field")?;
            page_client::fill(locator(&fill.target)?, text)
        }
        Kind::Type(typed) => {
            let text = typed.text.clone().context("type needs a text")?;
            on(&typed.target, action::Kind::Type(text))?
        }
        Kind::Select(select) => {
            let mut options = action::Select::default();
            match select.option.clone().context("select needs a `label` or a `value`")? {
                select::Option::Label(label) => options.labels.push(label),
                select::Option::Value(value) => options.values.push(value),
            }
            on(&select.target, action::Kind::Select(options))?
        }
        Kind::Upload(upload) => {
            ensure!(!upload.files.is_empty(), "upload needs `files`");
            let paths = upload.files.clone();
            on(&upload.target, action::Kind::Files(action::Files { paths }))?
        }
        Kind::Drag(drag) => {
            let end = Some(action::drag::End::To(locator(&drag.to)?));
            on(&drag.target, action::Kind::Drag(action::Drag { end }))?
        }
        Kind::Download(download) => Action {
            download: Some(destination(download, folder)),
            ..page_client::click(locator(&download.click)?)
        },
        Kind::Action(action) => {
            ensure!(action.kind.is_some(), "the action has no kind");
            action.clone()
        }
        _ => return Ok(None),
    };
    if let Some(dialog) = dialog {
        action.dialog = Some(dialog.clone());
    }
    Ok(Some(action))
}

fn destination(download: &Download, folder: &Path) -> action::Download {
    let to = match download.to.clone() {
        Some(download::To::File(file)) => action::download::To::File(file),
        Some(download::To::Folder(folder)) => action::download::To::Folder(folder),
        None => action::download::To::Folder(folder.to_string_lossy().into_owned()),
    };
    action::Download {
        to: Some(to),
        overwrite: download.overwrite,
    }
}

impl Run<'_> {
    /// The path of a download is kept under `name`, unless that is empty.
    pub(super) async fn perform(&mut self, action: Action, name: &str) -> anyhow::Result<()> {
        let to = action.download.as_ref().and_then(|download| download.to.as_ref());
        if let Some(action::download::To::File(path) | action::download::To::Folder(path)) = to {
            let chosen = Path::new(path)
                .strip_prefix(&self.plan.folder)
                .unwrap_or(Path::new(path));
            let has_credential = self.hidden.in_data.appear_in(chosen.as_os_str().as_encoded_bytes());
            ensure!(!has_credential, "a download's path may not hold a credential");
        }
        let response = self.act(action.clone()).await?;
        self.note_if_password(&action).await;
        for saved in response.downloads {
            let datum = Datum {
                value: self.rename_if_secret(saved.path)?.into(),
                is_download: true,
                ..Default::default()
            };
            if !name.is_empty() {
                self.keep(name, Data::One(datum), false);
            }
        }
        Ok(())
    }

    pub(super) async fn click(&mut self, target: &str) -> anyhow::Result<()> {
        self.act(page_client::click(self.locator(target)?)).await.map(drop)
    }

    async fn note_if_password(&mut self, action: &Action) {
        let text = match &action.kind {
            Some(action::Kind::Fill(fill)) => &fill.text,
            Some(action::Kind::Type(text) | action::Kind::InsertText(text) | action::Kind::Paste(text)) => text,
            _ => return,
        };
        if self.hidden.in_errors.appear_in(text.as_bytes()) && self.may_be_password_field(action).await {
            self.hidden.in_data.add(text.as_bytes());
        }
    }

    /// A page that has moved on and no longer answers for the field cannot tell, which counts as yes.
    async fn may_be_password_field(&self, action: &Action) -> bool {
        let Some(target) = action.target.clone() else {
            return true;
        };
        let find = self.page.find(target, "type");
        let Ok(Ok(matches)) = tokio::time::timeout(self.timeout(), find).await else {
            return true;
        };
        let mut types = matches.iter().map(|found| found.attribute());
        types.any(|kind| kind.eq_ignore_ascii_case("password"))
    }

    /// A server may name a file after a token. Returns the path that the file has now.
    fn rename_if_secret(&self, path: String) -> anyhow::Result<String> {
        let file = Path::new(&path);
        let name = file.file_name().unwrap_or_default().to_string_lossy();
        if !self.hidden.in_data.appear_in(name.as_bytes()) {
            return Ok(path);
        }
        let hidden_name = self.hidden.in_data.hide_text(&name);
        let (stem, extension) = split_extension(&hidden_name);
        let prefix = format!("{stem}-");
        let mut unused = tempfile::Builder::new();
        let unused = unused.prefix(&prefix).suffix(extension);
        let (_, renamed) = unused.tempfile_in(file.parent().unwrap_or(file))?.keep()?;
        std::fs::rename(file, &renamed)?;
        Ok(renamed.to_string_lossy().into_owned())
    }
}
