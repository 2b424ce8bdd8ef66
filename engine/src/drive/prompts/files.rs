//! The `files` action.

use std::path::Path;
use std::time::Duration;

use chromium::{Chooser, FileInput};
use proto::v1::action::Kind;
use proto::v1::{Action, Locator};

use crate::deadline::within;
use crate::drive::attempts::Attempts;
use crate::drive::input::Gesture;
use crate::drive::{Driver, Error};
use crate::error::{Miss, Problem, PromptError};
use crate::lookup::Found;

/// A page may open a chooser only while a click counts as recent, which is for 5 s.
const CHOOSER_TIMEOUT: Duration = Duration::from_secs(6);

enum Target {
    Input(FileInput),
    /// Anything else, which has to be clicked.
    Opener {
        frame_id: String,
    },
}

impl Driver {
    pub(super) async fn give_files(
        &self,
        target: Option<&Locator>,
        paths: &[String],
        gesture: &mut Gesture<'_>,
    ) -> Result<(), Error> {
        let target = target.ok_or_else(|| Error::Invalid("this action needs a target".into()))?;
        let mut folders = 0;
        for path in paths {
            folders += usize::from(is_folder(path).await?);
        }
        let attempts = Attempts::new(self.timeout);
        let found = loop {
            if let Some(found) = attempts.make(self.look_at(target)).await? {
                break found;
            }
        };
        let input = match found {
            Target::Input(input) => {
                check_fit(&input, paths.len(), folders)?;
                input
            }
            Target::Opener { .. } if paths.is_empty() => return Err(PromptError::NothingToClear.into()),
            Target::Opener { frame_id } => {
                let input = self.open_chooser(target, &frame_id, gesture).await?;
                check_fit(&input, paths.len(), folders).map_err(Miss::UnfitFiles)?;
                input
            }
        };
        let choice = within(self.work_timeout(), async { Ok(input.choose(paths).await?) });
        // Many pages submit their form as soon as a file is chosen.
        self.awaiting_navigation(&self.tab.main_frame_id()?, choice).await
    }

    async fn look_at(&self, target: &Locator) -> Result<Target, Error> {
        let Found { agent, local } = self.locate(target).await?;
        let frame_id = agent.frame_id.clone();
        match FileInput::of_node(agent, local).await? {
            Some(input) if input.is_disabled() => Err(Problem::Disabled.into()),
            Some(input) => Ok(Target::Input(input)),
            None => Ok(Target::Opener { frame_id }),
        }
    }

    async fn open_chooser(
        &self,
        target: &Locator,
        frame_id: &str,
        gesture: &mut Gesture<'_>,
    ) -> Result<FileInput, Error> {
        let setting = async { Ok(self.tab.trap_choosers(frame_id).await?) };
        let mut trap = within(self.work_timeout(), setting).await?;
        let click = Action {
            target: Some(target.clone()),
            kind: Some(Kind::Click(Default::default())),
            ..Default::default()
        };
        self.perform(&click, gesture).await?;
        let Ok(chooser) = tokio::time::timeout(CHOOSER_TIMEOUT.min(self.work_timeout()), trap.next()).await else {
            return Err(Miss::NoChooser.into());
        };
        match chooser? {
            Chooser::OfInput(input) => Ok(input),
            Chooser::WithoutInput => Err(Miss::ChooserWithoutInput.into()),
        }
    }
}

/// Fails unless the path names a folder, or an ordinary file that can be read.
async fn is_folder(path: &str) -> Result<bool, Error> {
    if !Path::new(path).is_absolute() {
        return Err(Error::Invalid(format!("{path:?} is not the absolute path of a file")));
    }
    let unreadable = |cause| Error::Invalid(format!("cannot read {path:?}: {cause}"));
    let metadata = tokio::fs::metadata(path).await.map_err(unreadable)?;
    if metadata.is_dir() {
        return Ok(true);
    }
    if !metadata.is_file() {
        return Err(Error::Invalid(format!("{path:?} is not an ordinary file")));
    }
    tokio::fs::File::open(path).await.map_err(unreadable)?;
    Ok(false)
}

/// The browser would drop the extra files without a word, and pass a folder off as a file.
fn check_fit(input: &FileInput, paths: usize, folders: usize) -> Result<(), PromptError> {
    if input.takes_folder() {
        if paths > 1 || folders != paths {
            return Err(PromptError::TakesOneFolder);
        }
    } else if folders > 0 {
        return Err(PromptError::TakesNoFolder);
    } else if paths > 1 && !input.takes_several() {
        return Err(PromptError::TakesOneFile(paths));
    }
    Ok(())
}
