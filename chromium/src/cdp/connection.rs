//! Commands out; replies and events in, in the browser's order.

use std::collections::{HashMap, HashSet};
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering};
use std::sync::{Arc, Condvar, Mutex};
use std::time::Duration;

use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tokio::sync::{mpsc, oneshot};
use util::sync::Lock;

use super::transport::Source;
use super::{CallId, Error, Event, Incoming, Payload, SessionId, Transport, addressing};

/// How the commands begin that the browser process answers by itself, and so also for a crashed page.
const ANSWERED_AFTER_CRASH: [&str; 8] = [
    "Fetch.",
    "IO.",
    "Page.bringToFront",
    "Page.getNavigationHistory",
    "Page.navigate",
    "Page.reload",
    "Storage.",
    "Target.",
];

/// Sends commands. They reach the browser in the order of the calls, awaited or not.
#[derive(Clone)]
pub struct Cdp(Arc<Shared>);

struct Shared {
    last_id: AtomicU32,
    outgoing: mpsc::UnboundedSender<Value>,
    /// `None` once the connection has closed.
    callers: Mutex<Option<HashMap<CallId, Caller>>>,
    /// The commands that nobody awaits, until their replies are read.
    unawaited: Mutex<HashMap<CallId, Command>>,
    /// The sessions of the pages and frames whose renderers have crashed.
    crashed: Mutex<HashSet<SessionId>>,
    /// Signalled by each call, to end `Reader::block_to_batch`.
    called: Condvar,
    low_latency: AtomicBool,
    listeners: Mutex<Vec<Listener>>,
    /// The sessions whose events go to one receiver, and not to the `Reader`.
    diverted: Mutex<HashMap<SessionId, mpsc::UnboundedSender<Event>>>,
}

/// What was sent, and to whom.
#[derive(Debug)]
pub struct Command {
    pub session: SessionId,
    pub method: String,
}

struct Listener {
    methods: &'static [&'static str],
    events: mpsc::UnboundedSender<Event>,
}

struct Caller {
    session: SessionId,
    reply: oneshot::Sender<Result<Payload, Error>>,
}

/// Forgets a call whose future is dropped, as by a timeout. A frozen page would never answer it.
struct CallGuard {
    cdp: Cdp,
    id: CallId,
}

impl Drop for CallGuard {
    fn drop(&mut self) {
        self.cdp.take_caller(self.id);
    }
}

/// Receives everything that no caller awaits. Calls return only while it is being read.
pub struct Reader {
    source: Source,
    cdp: Cdp,
}

impl Cdp {
    pub fn new(Transport { source, mut sink }: Transport) -> (Self, Reader) {
        let (outgoing, mut queue) = mpsc::unbounded_channel();
        crate::task::spawn(async move {
            let mut commands = Vec::new();
            while queue.recv_many(&mut commands, usize::MAX).await > 0 && sink.write(&commands).await.is_ok() {
                commands.clear();
            }
        });
        let cdp = Self(Arc::new(Shared {
            last_id: 0.into(),
            outgoing,
            callers: Mutex::new(Some(HashMap::new())),
            unawaited: Mutex::default(),
            crashed: Mutex::default(),
            called: Condvar::new(),
            low_latency: false.into(),
            listeners: Mutex::default(),
            diverted: Mutex::default(),
        }));
        (cdp.clone(), Reader { source, cdp })
    }

    /// Sends a command whose reply, if anyone wants it, comes from the `Reader` in order with events.
    pub fn send(&self, session: &SessionId, method: &str, params: Value) -> CallId {
        let id = self.next_id();
        self.0.unawaited.locked().insert(
            id,
            Command {
                session: session.clone(),
                method: method.to_owned(),
            },
        );
        self.write(id, session, method, params);
        id
    }

    /// The command that a reply from the `Reader` answers, if it was sent rather than called.
    pub fn take_command(&self, call: CallId) -> Option<Command> {
        self.0.unawaited.locked().remove(&call)
    }

    /// Sends a command at once, and gives the fields of its reply that `R` has.
    pub fn call<R: DeserializeOwned>(
        &self,
        session: &SessionId,
        method: &str,
        params: Value,
    ) -> impl Future<Output = Result<R, Error>> + use<R> {
        let id = self.next_id();
        let (reply, replied) = oneshot::channel();
        let is_hopeless = self.0.crashed.locked().contains(session)
            && !ANSWERED_AFTER_CRASH.iter().any(|start| method.starts_with(start));
        if is_hopeless {
            // The browser would hold the command until the page is loaded again
            // (content/browser/devtools/devtools_session.cc).
            drop(reply.send(Err(Error::Crashed)));
        } else if let Some(callers) = &mut *self.0.callers.locked() {
            let session = session.clone();
            callers.insert(id, Caller { session, reply });
        }
        // A setting should reach the page that is loaded next, but a script or an input must not.
        let acts = method.starts_with("Runtime.") || method.starts_with("Input.");
        if !(is_hopeless && acts) {
            self.write(id, session, method, params);
        }
        self.0.called.notify_one();
        let guard = CallGuard { cdp: self.clone(), id };
        async move {
            let _guard = guard;
            replied.await.map_err(|_| Error::Closed)??.parse()
        }
    }

    /// Like `call`, for a command whose success is all that matters.
    pub fn run(
        &self,
        session: &SessionId,
        method: &str,
        params: Value,
    ) -> impl Future<Output = Result<(), Error>> + use<> {
        let reply = self.call::<serde::de::IgnoredAny>(session, method, params);
        async { reply.await.map(drop) }
    }

    /// The events of these methods from now on, from every target, until the connection closes.
    pub fn listen(&self, methods: &'static [&'static str]) -> mpsc::UnboundedReceiver<Event> {
        let (events, receiver) = mpsc::unbounded_channel();
        let mut listeners = self.0.listeners.locked();
        listeners.retain(|listener| !listener.events.is_closed());
        if self.0.callers.locked().is_some() {
            listeners.push(Listener { methods, events });
        }
        receiver
    }

    /// Takes a session's events away from the recorder and from all listeners, until its calls are failed.
    pub(crate) fn divert(&self, session: &SessionId) -> mpsc::UnboundedReceiver<Event> {
        let (events, receiver) = mpsc::unbounded_channel();
        self.0.diverted.locked().insert(session.clone(), events);
        receiver
    }

    /// Turns `Reader::block_to_batch` off or on. While the browser may pause requests, each wait there would delay one.
    pub fn set_low_latency(&self, low_latency: bool) {
        self.0.low_latency.store(low_latency, Ordering::Relaxed);
    }

    /// Hands an event to those who listen for it.
    pub fn publish(&self, event: &Event) {
        self.0.listeners.locked().retain(|listener| {
            !listener.methods.contains(&&*event.method) || listener.events.send(event.clone()).is_ok()
        });
    }

    /// Fails the calls that a session has not answered. The browser drops them without a word when the session
    /// detaches or its target crashes.
    pub(crate) fn fail_calls(&self, session: &SessionId, error: &Error) {
        self.0.diverted.locked().remove(session);
        self.0
            .unawaited
            .locked()
            .retain(|_, command| command.session != *session);
        if let Some(callers) = &mut *self.0.callers.locked() {
            for (_, caller) in callers.extract_if(|_, caller| caller.session == *session) {
                drop(caller.reply.send(Err(error.clone())));
            }
        }
    }

    /// While a session counts as crashed, the calls that need its renderer fail at once.
    pub(super) fn set_crashed(&self, session: &SessionId, has_crashed: bool) {
        let mut crashed = self.0.crashed.locked();
        if has_crashed {
            crashed.insert(session.clone());
        } else {
            crashed.remove(session);
        }
    }

    fn take_caller(&self, id: CallId) -> Option<Caller> {
        self.0.callers.locked().as_mut()?.remove(&id)
    }

    fn next_id(&self) -> CallId {
        // The browser takes ids as positive 32-bit signed integers.
        CallId(self.0.last_id.fetch_add(1, Ordering::Relaxed) % i32::MAX as u32 + 1)
    }

    fn write(&self, id: CallId, session: &SessionId, method: &str, params: Value) {
        let mut command = json!({ "id": id, "method": method });
        command["params"] = params;
        // A closed connection is reported by the reader.
        drop(self.0.outgoing.send(addressing::address(command, session.as_str())));
    }
}

impl Reader {
    /// Safe to cancel.
    pub async fn next(&mut self) -> Result<Incoming, Error> {
        loop {
            let message = self.source.next().await.inspect_err(|_| self.close())?;
            if let Some(message) = self.unless_awaited(message) {
                return Ok(message);
            }
        }
    }

    /// A message that has arrived already.
    pub fn ready(&mut self) -> Result<Option<Incoming>, Error> {
        while let Some(message) = self.source.ready().inspect_err(|_| self.close())? {
            if let Some(message) = self.unless_awaited(message) {
                return Ok(Some(message));
            }
        }
        Ok(None)
    }

    /// Whether the last read left the browser's side empty.
    pub fn is_caught_up(&self) -> bool {
        self.source.is_caught_up()
    }

    /// Blocks the thread while messages gather, unless or until someone awaits a reply.
    ///
    /// The browser writes each event by itself, and waking up for each costs both sides more than
    /// handling it. An async sleep would not help: the runtime wakes for every write.
    pub fn block_to_batch(&self, longest: Duration) {
        if self.cdp.0.low_latency.load(Ordering::Relaxed) {
            return;
        }
        let nobody_waits = |callers: &mut Option<HashMap<_, _>>| callers.as_ref().is_some_and(HashMap::is_empty);
        drop(
            self.cdp
                .0
                .called
                .wait_timeout_while(self.cdp.0.callers.locked(), longest, nobody_waits),
        );
    }

    fn unless_awaited(&self, message: Incoming) -> Option<Incoming> {
        let (id, result) = match message {
            Incoming::Reply(id, result) => (id, result),
            Incoming::Event(event) => {
                if let Some(receiver) = self.cdp.0.diverted.locked().get(&event.session) {
                    drop(receiver.send(event));
                    return None;
                }
                return addressing::reply_in(&event)
                    .map_or(Some(Incoming::Event(event)), |reply| self.unless_awaited(reply));
            }
        };
        let Some(caller) = self.cdp.take_caller(id) else {
            return Some(Incoming::Reply(id, result));
        };
        drop(caller.reply.send(result));
        None
    }

    /// Fails every call, now and from now on.
    pub fn close(&self) {
        self.cdp.0.callers.locked().take();
        self.cdp.0.listeners.locked().clear();
        self.cdp.0.diverted.locked().clear();
    }
}

impl Drop for Reader {
    fn drop(&mut self) {
        self.close();
    }
}

#[cfg(test)]
impl Cdp {
    /// A connection to a browser that never answers. The last part keeps it open.
    pub(crate) fn unanswered() -> (Self, Reader, impl Sized) {
        use tokio::net::unix::pipe::pipe;
        let (commands, browser_input) = pipe().unwrap();
        let (browser_output, messages) = pipe().unwrap();
        let (cdp, reader) = Self::new(Transport::pipes(messages, commands, std::env::temp_dir()));
        (cdp, reader, (browser_input, browser_output))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_dropped_call_leaves_nothing_behind() {
        let (cdp, _reader, _browser) = Cdp::unanswered();
        let waiting = || cdp.0.callers.locked().as_ref().unwrap().len();

        let call = cdp.run(&"frozen".into(), "Runtime.evaluate", json!({}));
        assert_eq!(waiting(), 1);
        drop(call);
        assert_eq!(waiting(), 0);
    }

    #[tokio::test]
    async fn calls_and_listeners_end_with_the_connection() {
        let (cdp, reader, _browser) = Cdp::unanswered();
        let call = || cdp.run(&SessionId::browser(), "Browser.getVersion", json!({}));
        let earlier = call();
        let mut events = cdp.listen(&["Page.loadEventFired"]);

        drop(reader);
        assert!(matches!(earlier.await, Err(Error::Closed)));
        assert!(matches!(call().await, Err(Error::Closed)));
        assert!(events.recv().await.is_none());
    }
}
