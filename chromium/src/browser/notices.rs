//! Console messages, errors, dialogs, new tabs, downloads and file choosers, as entries of the log.

use proto::model::Notice;
use proto::model::notice::Kind;
use serde::Deserialize;
use serde_json::{Value, json};

use super::Browser;
use super::awaited::Awaited;
use crate::cdp::{Event, Targets};

const LONGEST_TEXT: usize = 16 << 10;

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct NoticeParams {
    r#type: String,
    url: String,
    #[serde(alias = "message", alias = "suggestedFilename")]
    text: String,
    args: Vec<NoticeParams>,
    value: Option<Value>,
    description: Option<String>,
    #[serde(alias = "exceptionDetails", alias = "exception")]
    inner: Option<Box<NoticeParams>>,
}

impl NoticeParams {
    fn words(&self) -> String {
        match (&self.inner, &self.value, &self.description) {
            (Some(inner), ..) => inner.words(),
            (_, Some(Value::String(text)), _) | (_, None, Some(text)) => text.clone(),
            (_, Some(value), _) => value.to_string(),
            _ if self.args.is_empty() => self.text.clone(),
            _ => self.args.iter().map(Self::words).collect::<Vec<_>>().join(" "),
        }
    }
}

pub(super) fn notice_of(event: &Event, targets: &Targets, awaited: &Awaited) -> Option<Notice> {
    let kind = match event.method.as_str() {
        "Runtime.consoleAPICalled" => Kind::Console,
        "Runtime.exceptionThrown" => Kind::Error,
        "Page.javascriptDialogOpening" => Kind::Dialog,
        "Page.windowOpen" => Kind::NewTab,
        "Page.downloadWillBegin" => Kind::Download,
        "Page.fileChooserOpened" => Kind::FileChooser,
        _ => return None,
    };
    let page_id = targets.get(&event.session)?.page_id().to_owned();
    let mut params: NoticeParams = event.params.parse().ok()?;
    if kind == Kind::FileChooser {
        if awaited.has_chooser(&page_id) {
            return None;
        }
        params.text = "the page asked for files: to give it some, upload them to what was clicked".into();
    }
    Some(Notice {
        kind: kind.into(),
        time: Some(std::time::SystemTime::now().into()),
        page_id,
        text: params.words().chars().take(LONGEST_TEXT).collect(),
        level: params.r#type,
        url: params.url,
    })
}

impl Browser {
    pub(crate) fn log_notice(&self, notice: Notice) {
        // The job is queued at once, and nobody needs to know when it has run.
        drop(self.with_recorder(|recorder| recorder.policy_writer().notice(notice)));
    }

    /// Starts logging console messages. That is not done unasked, since it needs the Runtime domain, which pages can
    /// detect and which slows them.
    pub fn listen_to_consoles(&self) {
        self.0.hears_consoles.get_or_init(|| {
            let cdp = self.cdp().clone();
            let listen = move |target: &crate::cdp::Target| {
                if target.has_documents() {
                    cdp.send(&target.session, "Runtime.enable", json!({}));
                }
            };
            self.targets().apply("console", true, listen);
        });
    }
}
