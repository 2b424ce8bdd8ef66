//! The subscription against a made-up page, on a clock that skips ahead whenever all tasks wait.

use std::sync::atomic::{AtomicU32, Ordering};

use chromium::Error;
use proto::tree::{DOCUMENT, ELEMENT, Tree};
use proto::v1::Node;
use proto::v1::dom_change::{Attribute, Insert, Reset};
use tokio::sync::watch;

use super::*;
use crate::mirror::Mirrors;
use crate::mirror::backlog::MOST_MESSAGES;
use crate::mirror::documents::Update;
use crate::mirror::report::Item;

/// Each document has one element. In the main document that is an iframe.
const ELEMENT_ID: u32 = 2;
const MAIN_DOCUMENT: u32 = 1;
const FRAME_DOCUMENT: u32 = 100;
const LONG_WHILE: Duration = Duration::from_secs(60);

#[derive(Clone, Default)]
struct Facts {
    main_document: u32,
    /// The `title` attribute of the iframe.
    title: String,
    frozen_document: Option<u32>,
    has_crashed: bool,
    has_closed: bool,
}

#[derive(Clone)]
struct FakePage {
    facts: watch::Sender<Facts>,
    /// How many commands of the subscriber have reached the page.
    commands: Arc<AtomicU32>,
}

struct FakeView {
    page: FakePage,
    document: u32,
    /// The title that this view has last reported.
    reported: std::sync::Mutex<String>,
}

impl FakePage {
    fn new() -> Self {
        Self {
            facts: watch::Sender::new(Facts {
                main_document: MAIN_DOCUMENT,
                ..Facts::default()
            }),
            commands: Arc::default(),
        }
    }

    fn until(&self, holds: impl Fn(&Facts) -> bool + Send + 'static) -> BoxFuture<'static, ()> {
        let mut facts = self.facts.subscribe();
        Box::pin(async move { drop(facts.wait_for(holds).await) })
    }

    fn view(&self, document: u32) -> BoxFuture<'_, Result<Arc<dyn View>, Error>> {
        let view: Arc<dyn View> = Arc::new(FakeView {
            page: self.clone(),
            document,
            reported: Default::default(),
        });
        std::future::ready(Ok(view)).boxed()
    }
}

impl Documents for FakePage {
    fn main_view(&self) -> BoxFuture<'_, Result<Arc<dyn View>, Error>> {
        self.view(self.facts.borrow().main_document)
    }

    fn crashed(&self) -> BoxFuture<'_, ()> {
        self.until(|facts| facts.has_crashed)
    }

    fn closed(&self) -> BoxFuture<'_, ()> {
        self.until(|facts| facts.has_closed)
    }

    fn spare_id(&self) -> NodeId {
        node_id(999, NodeId::DOCUMENT)
    }
}

impl FakeView {
    fn update(&self, op: Op) -> Result<Update, Error> {
        let facts = self.page.facts.borrow().clone();
        let is_main = self.document != FRAME_DOCUMENT;
        if facts.has_crashed || is_main && facts.main_document != self.document {
            return Err(Error::DocumentGone);
        }
        let element = node_id(self.document, ELEMENT_ID);
        let mut update = Update::default();
        if let Op::Open { depth, keep, .. } = op {
            let node = |node_id, parent_id, node_type| Node {
                node_id,
                parent_id,
                node_type,
                expanded: true,
                ..Node::default()
            };
            let root = node_id(self.document, NodeId::DOCUMENT).0;
            let nodes = vec![node(root, 0, DOCUMENT), node(element.0, root, ELEMENT)];
            update.items.push(Item::Change(Kind::Insert(Insert { nodes })));
            if is_main {
                let owner = element;
                update.items.push(Item::OpenFrame { owner, depth, keep });
            }
        }
        if let Some(node) = op.node() {
            self.page.commands.fetch_add(1, Ordering::Relaxed);
            update.path = vec![node.0];
        }
        // A command reports the title again, so that it always makes a batch.
        let mut reported = self.reported.lock().unwrap();
        if is_main && (*reported != facts.title || op.node().is_some()) {
            reported.clone_from(&facts.title);
            update.items.push(Item::Change(Kind::Attribute(Attribute {
                node_id: element.0,
                name: "title".into(),
                value: Some(facts.title),
                ..Attribute::default()
            })));
        }
        Ok(update)
    }
}

impl View for FakeView {
    fn document(&self) -> NodeId {
        node_id(self.document, NodeId::DOCUMENT)
    }

    fn holds(&self, node: NodeId) -> bool {
        node.0 / 10 == u64::from(self.document)
    }

    fn key(&self) -> u64 {
        self.document.into()
    }

    fn is_restored(&self) -> bool {
        false
    }

    fn run(&self, op: Op) -> BoxFuture<'_, Result<Update, Error>> {
        let document = self.document;
        let thawed = self.page.until(move |facts| facts.frozen_document != Some(document));
        thawed.map(move |()| self.update(op)).boxed()
    }

    fn changed(&self) -> BoxFuture<'static, ()> {
        let is_main = self.document != FRAME_DOCUMENT;
        let reported = self.reported.lock().unwrap().clone();
        self.page.until(move |facts| is_main && facts.title != reported)
    }

    fn child_view(&self, _: NodeId) -> BoxFuture<'_, Result<Arc<dyn View>, Error>> {
        self.page.view(FRAME_DOCUMENT)
    }
}

struct Subscriber {
    mirrors: Mirrors,
    batches: mpsc::Receiver<DomBatch>,
    tree: Tree,
    first: DomBatch,
}

impl Subscriber {
    async fn of(page: &FakePage, live: bool) -> Self {
        let options = Options {
            depth: -1,
            keep: true,
            live,
        };
        let mirrors = Mirrors::default();
        let mut subscriber = Self {
            batches: mirrors.start(Arc::new(page.clone()), options),
            mirrors,
            tree: Tree::default(),
            first: DomBatch::default(),
        };
        subscriber.first = subscriber.next().await.unwrap();
        subscriber
    }

    /// Applies the next message. `None` if the mirror has ended or has nothing to say.
    async fn next(&mut self) -> Option<DomBatch> {
        let batch = timeout(LONG_WHILE, self.batches.recv()).await.ok()??;
        self.tree.apply(batch.clone()).unwrap();
        Some(batch)
    }

    /// `None` if the caller gave up.
    async fn command(&self) -> Option<MirrorAnswer> {
        let answer = self.mirrors.command(&self.first.mirror_id, Op::Reveal(iframe()));
        Some(timeout(LONG_WHILE, answer).await.ok()?.unwrap())
    }

    fn title(&self) -> Option<&str> {
        self.tree.get(iframe().0)?.attribute("title")
    }
}

fn node_id(document: u32, local: u32) -> NodeId {
    NodeId(u64::from(document * 10 + local))
}

fn iframe() -> NodeId {
    node_id(MAIN_DOCUMENT, ELEMENT_ID)
}

fn reset_of(batch: &DomBatch) -> Option<Reset> {
    match batch.changes[0].kind {
        Some(Kind::Reset(reason)) => reason.try_into().ok(),
        _ => None,
    }
}

#[tokio::test(start_paused = true)]
async fn a_snapshot_is_one_batch_with_all_frames() {
    let mut subscriber = Subscriber::of(&FakePage::new(), false).await;
    assert_eq!(reset_of(&subscriber.first), Some(Reset::Subscribed));
    assert_eq!(subscriber.tree.len(), 4);
    assert_eq!(subscriber.first.mirror_id, "");
    assert!(subscriber.batches.recv().await.is_none());
}

#[tokio::test(start_paused = true)]
async fn a_frozen_frame_is_named_and_comes_later() {
    let page = FakePage::new();
    page.facts
        .send_modify(|facts| facts.frozen_document = Some(FRAME_DOCUMENT));
    let mut subscriber = Subscriber::of(&page, true).await;
    assert_eq!(subscriber.first.unanswered_frames, [iframe().0]);

    page.facts.send_modify(|facts| facts.title = "meanwhile".into());
    subscriber.next().await.unwrap();
    assert_eq!((subscriber.title(), subscriber.tree.len()), (Some("meanwhile"), 2));

    page.facts.send_modify(|facts| facts.frozen_document = None);
    assert!(subscriber.next().await.unwrap().unanswered_frames.is_empty());
    assert_eq!(subscriber.tree.len(), 4);
}

#[tokio::test(start_paused = true)]
async fn a_slow_reader_gets_merged_batches() {
    let page = FakePage::new();
    let mut subscriber = Subscriber::of(&page, true).await;
    for number in 1..=100 {
        page.facts.send_modify(|facts| facts.title = number.to_string());
        tokio::time::sleep(Duration::from_secs(1)).await;
    }
    let mut batches = 0;
    while subscriber.next().await.is_some() {
        batches += 1;
    }
    // One was in the channel and one in the backlog. The last has all the rest.
    assert_eq!((subscriber.title(), batches), (Some("100"), 3));
}

#[tokio::test(start_paused = true)]
async fn commands_wait_while_too_much_is_unread() {
    for (title_size, most_answered) in [(1, MOST_MESSAGES + 1), (4 << 20, 5)] {
        let page = FakePage::new();
        let mut subscriber = Subscriber::of(&page, true).await;
        page.facts.send_modify(|facts| facts.title = "t".repeat(title_size));
        let mut answered = 0;
        while subscriber.command().await.is_some() {
            answered += 1;
            assert!(answered <= most_answered);
        }
        assert!(answered > most_answered / 2);
        while subscriber.next().await.is_some() {}
        let answer = subscriber.command().await.unwrap();
        assert_eq!(answer.path, [iframe().0]);
        assert_eq!(subscriber.next().await.unwrap().sequence, answer.sequence);
    }
}

#[tokio::test(start_paused = true)]
async fn commands_whose_callers_have_left_do_not_pile_up_in_a_frozen_page() {
    let page = FakePage::new();
    let subscriber = Subscriber::of(&page, true).await;
    page.facts
        .send_modify(|facts| facts.frozen_document = Some(MAIN_DOCUMENT));
    // By now a poll is stuck in the page.
    tokio::time::sleep(LONG_WHILE).await;
    for _ in 0..10 {
        assert_eq!(subscriber.command().await, None);
    }
    page.facts.send_modify(|facts| facts.frozen_document = None);
    subscriber.command().await.unwrap();
    assert_eq!(page.commands.load(Ordering::Relaxed), 1);
}

#[tokio::test(start_paused = true)]
async fn a_navigation_and_a_crash_each_reset_the_tree() {
    let page = FakePage::new();
    let mut subscriber = Subscriber::of(&page, true).await;
    page.facts.send_modify(|facts| facts.main_document = 2);
    assert_eq!(reset_of(&subscriber.next().await.unwrap()), Some(Reset::Navigated));
    assert!(subscriber.command().await.unwrap().path.is_empty());

    page.facts.send_modify(|facts| facts.has_crashed = true);
    assert_eq!(reset_of(&subscriber.next().await.unwrap()), Some(Reset::Crashed));
    assert_eq!(subscriber.tree.len(), 1);
    assert_eq!(subscriber.next().await, None);

    page.facts.send_modify(|facts| facts.has_crashed = false);
    assert_eq!(reset_of(&subscriber.next().await.unwrap()), Some(Reset::Navigated));
    assert_eq!(subscriber.tree.len(), 4);
}

#[tokio::test(start_paused = true)]
async fn nothing_stays_once_the_subscriber_leaves_or_the_page_closes() {
    for page_closes in [false, true] {
        let page = FakePage::new();
        let mut subscriber = Subscriber::of(&page, true).await;
        assert!(subscriber.mirrors.has(&subscriber.first.mirror_id));
        if page_closes {
            page.facts.send_modify(|facts| facts.has_closed = true);
        } else {
            subscriber.batches.close();
        }
        tokio::time::sleep(LONG_WHILE).await;
        assert!(!subscriber.mirrors.has(&subscriber.first.mirror_id));
        // Each view holds a clone of the page.
        assert_eq!(Arc::strong_count(&page.commands), 1);
    }
}
