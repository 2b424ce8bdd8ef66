//! The `page` commands that are one action each.

use std::io;
use std::path::{Path, PathBuf};

use anyhow::Context;
use proto::v1::action::{Click, Dialog, Download, Drag, Files, Kind, Select, click, download, drag};
use proto::v1::node_query::Point;
use proto::v1::{Action, Locator};
use tonic::Status;

use crate::page_client;

#[derive(clap::Subcommand)]
pub(super) enum Command {
    /// Click an element
    Click(ClickArgs),
    /// Double-click an element
    #[command(alias = "dblclick")]
    DoubleClick(ClickArgs),
    /// Move the mouse over an element
    Hover { locator: String },
    /// Touch an element with a finger
    Tap { locator: String },
    /// Drag an element onto another, or by some pixels
    Drag {
        locator: String,
        #[arg(required_unless_present = "by")]
        to: Option<String>,
        #[arg(long, value_name = "X,Y", conflicts_with = "to", allow_hyphen_values = true, value_parser = point)]
        by: Option<Point>,
    },
    /// Replace a field's text; - reads it from standard input
    Fill { locator: String, text: String },
    /// Type into an element, key by key; - reads the text from standard input
    Type { locator: String, text: String },
    /// Paste into an element; - reads the text from standard input
    Paste { locator: String, text: String },
    /// Press keys, such as Enter or Control+a
    Press {
        keys: String,
        /// Focus this element first
        locator: Option<String>,
    },
    /// Choose the options of a <select> by their labels
    Select {
        locator: String,
        #[arg(required_unless_present_any = ["value", "index"])]
        labels: Vec<String>,
        /// Choose the option with this value
        #[arg(long)]
        value: Vec<String>,
        /// Choose the option in this place, from 0
        #[arg(long, value_name = "N")]
        index: Vec<u32>,
    },
    /// Tick a checkbox or a radio button
    Check { locator: String },
    /// Clear a checkbox
    Uncheck { locator: String },
    /// Bring an element into view, or turn the wheel over it or the page
    Scroll {
        #[arg(required_unless_present = "by")]
        locator: Option<String>,
        /// Pixels to the right and down
        #[arg(long, value_name = "X,Y", allow_hyphen_values = true, value_parser = point)]
        by: Option<Point>,
    },
    /// Give files to a file input, its label, or whatever opens a file chooser
    Upload {
        locator: String,
        #[arg(required = true)]
        files: Vec<PathBuf>,
    },
    /// Click an element, save the download that starts, and print its path
    Download {
        locator: String,
        /// A file, or a folder that exists or ends in /
        #[arg(default_value = ".")]
        to: PathBuf,
        /// Replace a file of the same name
        #[arg(long)]
        overwrite: bool,
    },
}

#[derive(clap::Args)]
#[group(skip)]
pub(super) struct ClickArgs {
    locator: String,
    #[arg(long, value_enum, default_value = "left", ignore_case = true)]
    button: Button,
    /// Hold this key meanwhile: Alt, Control, Meta, Shift or ControlOrMeta
    #[arg(long, value_name = "KEY")]
    modifier: Vec<String>,
    /// Pixels from the element's top left corner
    #[arg(long, value_name = "X,Y", value_parser = point)]
    position: Option<Point>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Button {
    Left,
    Middle,
    Right,
}

#[derive(clap::Args)]
#[group(skip)]
pub(super) struct DialogArgs {
    /// Accept the dialog that an action opens; a prompt gets TEXT
    #[arg(long, global = true, value_name = "TEXT", require_equals = true)]
    accept: Option<Option<String>>,
    /// Dismiss the dialog that an action opens
    #[arg(long, global = true, conflicts_with = "accept")]
    dismiss: bool,
}

impl DialogArgs {
    pub(super) fn answer(self) -> Option<Dialog> {
        let accept = self.accept.is_some();
        let prompt_text = self.accept.flatten();
        (accept || self.dismiss).then_some(Dialog { accept, prompt_text })
    }
}

impl Command {
    pub(super) fn into_action(self, parse: impl Fn(&str) -> Result<Locator, Status>) -> anyhow::Result<Action> {
        let on = |locator: &str, kind| anyhow::Ok(page_client::action(Some(parse(locator)?), kind));
        let if_given = |locator: Option<String>| locator.as_deref().map(&parse).transpose();
        match self {
            Self::Click(args) => on(&args.locator, args.kind(1)),
            Self::DoubleClick(args) => on(&args.locator, args.kind(2)),
            Self::Hover { locator } => on(&locator, Kind::Hover(())),
            Self::Tap { locator } => on(&locator, Kind::Tap(())),
            Self::Drag { locator, to, by } => {
                let end = if_given(to)?.map(drag::End::To).or(by.map(drag::End::By));
                on(&locator, Kind::Drag(Drag { end }))
            }
            Self::Fill { locator, text } => Ok(page_client::fill(parse(&locator)?, &text_or_input(text)?)),
            Self::Type { locator, text } => on(&locator, Kind::Type(text_or_input(text)?)),
            Self::Paste { locator, text } => on(&locator, Kind::Paste(text_or_input(text)?)),
            Self::Press { keys, locator } => Ok(Action {
                target: if_given(locator)?,
                ..page_client::press(&keys)
            }),
            Self::Select {
                locator,
                labels,
                value: values,
                index: indexes,
            } => on(
                &locator,
                Kind::Select(Select {
                    values,
                    labels,
                    indexes,
                }),
            ),
            Self::Check { locator } => on(&locator, Kind::Check(true)),
            Self::Uncheck { locator } => on(&locator, Kind::Check(false)),
            Self::Scroll { locator, by } => {
                let kind = Kind::Scroll(by.unwrap_or_default());
                Ok(page_client::action(if_given(locator)?, kind))
            }
            Self::Upload { locator, files } => {
                let paths = files.iter().map(|file| absolute(file)).collect::<Result<_, _>>()?;
                on(&locator, Kind::Files(Files { paths }))
            }
            Self::Download { locator, to, overwrite } => {
                let to = Some(destination(&to)?);
                Ok(Action {
                    download: Some(Download { to, overwrite }),
                    ..page_client::click(parse(&locator)?)
                })
            }
        }
    }
}

impl ClickArgs {
    fn kind(&self, count: u32) -> Kind {
        let button = match self.button {
            Button::Left => click::Button::Left,
            Button::Middle => click::Button::Middle,
            Button::Right => click::Button::Right,
        };
        Kind::Click(Click {
            button: button.into(),
            count,
            modifiers: self.modifier.clone(),
            position: self.position,
            ..Default::default()
        })
    }
}

/// Makes the paths of an action that was written as JSON start at the working directory.
pub(super) fn resolve_paths(action: &mut Action) -> anyhow::Result<()> {
    if let Some(Kind::Files(files)) = &mut action.kind {
        for path in &mut files.paths {
            *path = absolute(Path::new(path))?;
        }
    }
    let to = action.download.as_mut().and_then(|download| download.to.as_mut());
    if let Some(download::To::File(path) | download::To::Folder(path)) = to {
        *path = absolute(Path::new(path))?;
    }
    Ok(())
}

fn destination(path: &Path) -> anyhow::Result<download::To> {
    let whole = absolute(path)?;
    if path.is_dir() || whole.ends_with('/') {
        return Ok(download::To::Folder(whole));
    }
    Ok(download::To::File(whole))
}

/// A daemon has a working directory of its own.
fn absolute(path: &Path) -> anyhow::Result<String> {
    let whole = std::path::absolute(path)?.into_os_string();
    whole.into_string().ok().context("a path is not UTF-8")
}

fn point(text: &str) -> Result<Point, &'static str> {
    let form = "write it as X,Y";
    let (x, y) = text.split_once(',').ok_or(form)?;
    Ok(Point {
        x: x.trim().parse().map_err(|_| form)?,
        y: y.trim().parse().map_err(|_| form)?,
    })
}

fn text_or_input(argument: String) -> io::Result<String> {
    if argument != "-" {
        return Ok(argument);
    }
    let text = io::read_to_string(io::stdin())?;
    Ok(text
        .trim_start_matches('\u{feff}')
        .trim_end_matches(['\r', '\n'])
        .to_owned())
}
