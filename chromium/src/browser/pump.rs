//! The task that owns a session: it feeds both taps to the recorder, from start to end.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures::FutureExt;
use serde::Deserialize;
use serde_json::json;
use storage::Catalog;
use tokio::sync::{mpsc, oneshot, watch};
use wire::Relay;

use super::dialogs::Dialogs;
use super::downloads::{DownloadPlace, Downloads};
use super::{Browser, BrowserSource, Config, Controls, End, Error, Handle, Job, Status};
use crate::capture::netlog::Mode;
use crate::capture::{PolicyWriter, Recorder, Taps};
use crate::cdp::{self, Cdp, Incoming, Reader, SessionId, TargetKind, Targets, Transport};
use crate::launch::{self, LogPipe, Process};

const START_TIMEOUT: Duration = Duration::from_secs(30);
/// A browser that has hung cannot hold up a stop for longer than this.
const STOP_SILENCE: Duration = Duration::from_secs(10);
/// The most messages handled between two writes to the store.
const BATCH: usize = 1024;
/// How long messages are left to gather under load. Longer waits saved no more CPU.
const BATCH_WAIT: Duration = Duration::from_millis(8);
pub(super) const PANICKED: &str = "the recorder failed, through a fault in wiremirror";

struct Pump {
    cdp: Cdp,
    reader: Reader,
    targets: Targets,
    recorder: Recorder,
    browser: Option<Process>,
    relay: Option<Arc<Relay>>,
    netlog: Option<LogPipe>,
    headed: bool,
    dialogs: Dialogs,
    downloads: Downloads,
    status: watch::Sender<Status>,
}

/// Why the pump's loop ended.
enum Exit {
    Stopped,
    LastPageClosed,
    Disconnected(cdp::Error),
    Failed(String),
}

pub(super) async fn run(config: Config, catalog: Catalog, mut started: oneshot::Sender<Result<Browser, Error>>) {
    let connected = tokio::select! {
        connected = Pump::connect(&config, &catalog) => connected,
        () = started.closed() => return,
    };
    let mut pump = match connected {
        Ok(pump) => pump,
        Err(error) => return drop(started.send(Err(error))),
    };
    let controls = Controls::default();
    let (jobs, queued_jobs) = mpsc::unbounded_channel();
    let session = Browser(Arc::new(Handle {
        store: pump.recorder.policy_writer().writer.store().clone(),
        process_id: pump.browser.as_ref().and_then(Process::process_id),
        cdp_endpoint: pump.browser.as_ref().and_then(Process::debugging_endpoint),
        jobs,
        cdp: pump.cdp.clone(),
        targets: pump.targets.clone(),
        status: pump.status.subscribe(),
        controls: controls.clone(),
        rule_outcomes: pump.recorder.policy_writer().rule_outcomes.clone(),
        runtime: tokio::runtime::Handle::current(),
        conduct: config.conduct.clone(),
        is_watched: pump.dialogs.is_watched,
        actions: pump.dialogs.actions.clone(),
        awaited: pump.dialogs.awaited.clone(),
        downloads: pump.downloads.clone(),
        relay: config.relay.clone(),
        hears_consoles: Default::default(),
        next_document: Arc::default(),
        node_ids: Arc::default(),
        own_tabs: Default::default(),
    }));
    let handle = session.0.clone();
    let emulation = config.emulation.clone();
    let arming = crate::task::spawn(async move {
        let follow = async {
            session.0.targets.follow().await?;
            emulation
                .hold_popups(&session.0.cdp, &session.0.targets, &session.0.own_tabs)
                .await
        };
        let armed = match tokio::time::timeout(START_TIMEOUT, follow).await {
            Ok(Ok(())) => Ok(session.clone()),
            Ok(Err(error)) => Err(error.into()),
            Err(_) => Err(Error::NoStart("it does not answer".into())),
        };
        let failed = armed.is_err();
        if started.send(armed).is_err() || failed {
            session.abort();
        }
    });
    let exit = tokio::select! {
        biased;
        () = crate::task::panicked() => None,
        exit = AssertUnwindSafe(pump.run(&controls, queued_jobs)).catch_unwind() => exit.ok(),
    };
    pump.finish(exit.unwrap_or_else(|| Exit::Failed(PANICKED.into()))).await;
    drop(arming.await);
    handle.targets.forget_setups();
}

impl Pump {
    async fn connect(config: &Config, catalog: &Catalog) -> Result<Self, Error> {
        let (mut browser, transport, netlog, headed) = match &config.browser {
            BrowserSource::Launch(options) => {
                let mut flags = options.flags.clone();
                flags.extend(config.emulation.flags(options.headed));
                flags.extend(config.relay.iter().flat_map(|relay| relay.browser_flags()));
                let options = launch::Options {
                    flags,
                    ..options.clone()
                };
                let launched = launch::launch(&options, config.data_dir.clone())?;
                if let Some((relay, group)) = config.relay.as_ref().zip(launched.process.process_id()) {
                    relay.admit(group);
                }
                (
                    Some(launched.process),
                    launched.transport,
                    launched.netlog,
                    options.headed,
                )
            }
            BrowserSource::Attach { endpoint } => (None, Transport::attach(endpoint).await?, None, true),
        };
        let (cdp, mut reader) = Cdp::new(transport);
        let product = match (
            tokio::time::timeout(START_TIMEOUT, greet(&cdp, &mut reader)).await,
            &mut browser,
        ) {
            (Ok(Ok(product)), _) => product,
            (Ok(Err(_)), Some(browser)) => {
                let status = browser
                    .exit()
                    .await
                    .map_or("it hung up".into(), |status| format!("it ended with {status}"));
                return Err(Error::NoStart(
                    browser
                        .complaint()
                        .map_or(status.clone(), |words| format!("{status}: {words}")),
                ));
            }
            (Ok(Err(error)), None) => return Err(error.into()),
            (Err(_), _) => return Err(Error::NoStart("it does not answer".into())),
        };
        let download_folder = browser.as_ref().map(|browser| browser.scratch().join("downloads"));
        let download_place = match download_folder.clone() {
            Some(folder) if headed => DownloadPlace::Users(folder),
            Some(folder) => DownloadPlace::Ours(folder),
            None => DownloadPlace::Owners,
        };
        let downloads = Downloads::new(&cdp, download_place);
        let mut writer = catalog.create(&config.label)?;
        writer.set_browser(product)?;
        let targets = Targets::new(cdp.clone());
        let taps = match &config.browser {
            BrowserSource::Launch(options) => Taps {
                netlog: options.netlog,
                launched: true,
            },
            BrowserSource::Attach { .. } => Taps {
                netlog: Mode::Off,
                launched: false,
            },
        };
        let recorder = Recorder::new(
            cdp.clone(),
            targets.clone(),
            PolicyWriter::new(writer, config.policy.clone()),
            taps,
            config.relay.clone(),
            download_folder.filter(|_| !headed),
        );
        config.emulation.install(&cdp, &targets);
        let is_watched = headed || matches!(&config.browser, BrowserSource::Launch(options) if options.debugging_port);
        let status = watch::Sender::default();
        let relay = config.relay.clone();
        Ok(Self {
            cdp,
            reader,
            targets,
            recorder,
            browser,
            relay,
            netlog,
            headed,
            dialogs: Dialogs::new(config.conduct.clone(), is_watched),
            downloads,
            status,
        })
    }

    async fn run(&mut self, controls: &Controls, mut jobs: mpsc::UnboundedReceiver<Job>) -> Exit {
        let mut stopping = None;
        let mut last_heard = Instant::now();
        loop {
            let give_up = stopping.as_ref().map(|_| last_heard + STOP_SILENCE);
            let deadline = self.recorder.deadline().into_iter().chain(give_up).min();
            let mut pages_closed = false;
            tokio::select! {
                message = self.reader.next() => {
                    last_heard = Instant::now();
                    match self.handle_batch(message, last_heard) {
                        Ok(closed) => pages_closed = closed,
                        Err(error) => return Exit::Disconnected(error),
                    }
                }
                Some(()) = async { self.netlog.as_mut()?.due().await; Some(()) } => {}
                Some(()) = async { tokio::time::sleep_until(deadline?.into()).await; Some(()) } => {}
                () = controls.stop.cancelled(), if stopping.is_none() => {
                    stopping = Some(Exit::Stopped);
                    last_heard = Instant::now();
                }
                () = controls.abort.cancelled() => return Exit::Stopped,
                Some(job) = jobs.recv() => job(&mut self.recorder),
                Some(()) = self.recorder.stored() => last_heard = Instant::now(),
            }
            let now = Instant::now();
            if self.recorder.is_storing() {
                // The browser is not asked anything meanwhile, so its silence is no sign of a hang.
                last_heard = now;
            }
            if pages_closed && self.headed && self.browser.is_some() {
                stopping.get_or_insert(Exit::LastPageClosed);
            }
            if stopping.is_some() {
                self.recorder.stop(now);
            }
            self.read_netlog(now);
            match self.recorder.commit(now) {
                Ok(progress) => {
                    let grown_bytes = self.recorder.policy_writer().writer.grown_bytes();
                    self.publish(Status {
                        progress,
                        grown_bytes,
                        end: None,
                    });
                }
                Err(error) => return Exit::Failed(format!("the store failed: {error}")),
            }
            if let Some(exit) = stopping.take_if(|_| self.recorder.is_drained() || now >= last_heard + STOP_SILENCE) {
                return exit;
            }
            // Lets the queued commands be written.
            tokio::task::yield_now().await;
            if self.reader.is_caught_up() && self.recorder.is_loaded() {
                self.reader.block_to_batch(BATCH_WAIT);
            }
        }
    }

    /// Handles a message and those that came with it. Returns whether the last page has closed.
    fn handle_batch(&mut self, first: Result<Incoming, cdp::Error>, now: Instant) -> Result<bool, cdp::Error> {
        let mut tab_closed = self.handle(first?, now)?;
        for _ in 1..BATCH {
            let Some(message) = self.reader.ready()? else { break };
            tab_closed |= self.handle(message, now)?;
        }
        Ok(tab_closed && self.targets.pages().is_empty())
    }

    /// Returns whether a page closed.
    fn handle(&mut self, message: Incoming, now: Instant) -> Result<bool, cdp::Error> {
        let event = match message {
            Incoming::Event(event) => event,
            Incoming::Reply(call, reply) => {
                self.dialogs.replied(call, reply.is_ok(), &self.cdp);
                self.recorder.reply(call, reply, now);
                return Ok(false);
            }
        };
        let ended = self.targets.observe(&event)?;
        ended.iter().for_each(|target| self.recorder.target_ended(target, now));
        self.recorder.event(&event, now);
        if let Some(relay) = &self.relay {
            ended
                .iter()
                .for_each(|target| relay.in_flight().holder_ended(target.session.as_str()));
            super::relay::observe_sockets(relay.in_flight(), &event);
        }
        self.cdp.publish(&event);
        self.dialogs.observe(&event, &self.cdp, &self.targets);
        if let Some(notice) = super::notices::notice_of(&event, &self.targets, &self.dialogs.awaited) {
            if notice.kind() == proto::model::notice::Kind::Console {
                // The page would otherwise keep every object that it has logged.
                self.cdp.send(
                    &event.session,
                    "Runtime.releaseObjectGroup",
                    json!({ "objectGroup": "console" }),
                );
            }
            self.recorder.policy_writer().notice(notice);
        }
        Ok(ended.iter().any(|target| target.kind == TargetKind::Page))
    }

    fn read_netlog(&mut self, now: Instant) {
        if let Some(log) = &mut self.netlog {
            log.read(|bytes| self.recorder.netlog(bytes, now));
        }
    }

    fn publish(&self, status: Status) {
        self.status
            .send_if_modified(|published| std::mem::replace(published, status.clone()) != status);
    }

    async fn finish(mut self, exit: Exit) {
        let had_pages = !self.targets.pages().is_empty();
        self.read_netlog(Instant::now());
        let mut exit_status = None;
        if let Some(browser) = &mut self.browser {
            self.cdp.send(&SessionId::browser(), "Browser.close", json!({}));
            // Both pipes are drained meanwhile, or a browser with more to say could not exit.
            let drain = async {
                let messages = async { while self.reader.next().await.is_ok() {} };
                let netlog = async {
                    while let Some(log) = &mut self.netlog {
                        log.due().await;
                        log.read(|_| {});
                    }
                };
                tokio::join!(messages, netlog, std::future::pending::<()>())
            };
            tokio::select! {
                status = browser.exit() => exit_status = status,
                _ = drain => {}
            }
        }
        self.reader.close();
        let was_launched = self.browser.take().is_some();
        let cut_off = match exit {
            Exit::Stopped => "the recording stopped first",
            _ => "the browser went away first",
        };
        let (mut reason, mut is_failure) = match exit {
            Exit::Stopped => ("stopped".into(), false),
            Exit::LastPageClosed => ("its last page was closed".into(), false),
            Exit::Failed(reason) => (reason, true),
            Exit::Disconnected(cdp::Error::Closed) => match exit_status {
                Some(status) if !status.success() => (format!("the browser died ({status})"), true),
                None if was_launched || had_pages => ("the browser went away".into(), true),
                _ => ("the browser was closed".into(), false),
            },
            Exit::Disconnected(error) => (error.to_string(), true),
        };
        if is_failure {
            self.recorder.policy_writer().loss(reason.clone());
        }
        // The store must be closed even if the recorder panics, perhaps for a second time.
        let finished = AssertUnwindSafe(self.recorder.finish(cut_off)).catch_unwind().await;
        if finished.is_err() {
            reason = PANICKED.into();
            is_failure = true;
        }
        let writer = self.recorder.into_writer();
        let store = writer.store().clone();
        let closed = if is_failure {
            writer.fail(&reason)
        } else {
            writer.finish(&reason)
        };
        let end = match closed {
            Ok(_) => End { reason, is_failure },
            Err(error) => End {
                reason: format!("the store failed: {error}"),
                is_failure: true,
            },
        };
        tracing::info!(session = store.manifest().id, end.reason, "session ended");
        self.status.send_replace(Status {
            progress: store.progress(),
            end: Some(end),
            ..Status::default()
        });
    }
}

/// Returns the browser's name and version.
async fn greet(cdp: &Cdp, reader: &mut Reader) -> Result<String, cdp::Error> {
    #[derive(Deserialize)]
    struct Version {
        product: String,
    }
    let call = cdp.send(&SessionId::browser(), "Browser.getVersion", json!({}));
    loop {
        if let Incoming::Reply(id, reply) = reader.next().await?
            && id == call
        {
            return Ok(reply?.parse::<Version>()?.product);
        }
    }
}
