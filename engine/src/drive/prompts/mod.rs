//! What the browser would ask a person during an action: which files, where to save, and yes or no.

mod downloads;
mod files;
mod saving;

use chromium::DialogAnswer;
use proto::v1::act_response::Download;
use proto::v1::action::Kind;
use proto::v1::{Action, Locator};

use self::saving::Destination;
use super::attempts::Attempts;
use super::input::Gesture;
use super::{Driver, Error};
use crate::error::PromptError;

/// Refuses what can be seen to be wrong before any action runs. Files are not looked for yet, since an earlier action
/// may download them.
pub(super) fn check(action: &Action) -> Result<(), Error> {
    if let Some(download) = &action.download {
        Destination::of(download)?;
    }
    if let Some(dialog) = &action.dialog
        && dialog.prompt_text.is_some()
        && !dialog.accept
    {
        return Err(Error::Invalid("a prompt takes its text only with `accept`".into()));
    }
    Ok(())
}

impl Driver {
    /// Performs an action, answers its dialog and saves its download.
    pub(super) async fn perform_with_prompts(
        &self,
        action: &Action,
        gesture: &mut Gesture<'_>,
    ) -> Result<Option<Download>, Error> {
        if let Some(target) = &action.target
            && (action.dialog.is_some() || action.download.is_some())
        {
            // What the page does while the target is still absent is not the action's doing.
            self.await_presence(target).await?;
        }
        let download = match &action.download {
            Some(download) => Some(self.await_download(Destination::of(download)?).await?),
            None => None,
        };
        let dialog = action.dialog.as_ref().map(|dialog| {
            let answer = DialogAnswer {
                accept: dialog.accept,
                prompt_text: dialog.prompt_text.clone(),
            };
            self.tab.browser().await_dialog(self.tab.id(), answer)
        });
        match &action.kind {
            Some(Kind::Files(files)) => self.give_files(action.target.as_ref(), &files.paths, gesture).await?,
            _ => self.perform(action, gesture).await?,
        }
        if let Some(dialog) = dialog {
            let answered = tokio::time::timeout(self.timeout, dialog.answered()).await;
            answered.map_err(|_| PromptError::NoDialog(self.timeout))?;
        }
        match download {
            Some(download) => Ok(Some(download.save(self.work_timeout()).await?)),
            None => Ok(None),
        }
    }

    async fn await_presence(&self, target: &Locator) -> Result<(), Error> {
        let attempts = Attempts::new(self.timeout);
        while attempts.make(self.locate(target)).await?.is_none() {}
        Ok(())
    }
}
