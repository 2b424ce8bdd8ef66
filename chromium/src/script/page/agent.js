// What the daemon calls. There is one agent for each document, shared by all subscribers.

/* global Dom, idOf, knownId, shadowOf, adoptShadow, closedRoots, kindOf, isFrame, above, walk, isPassword, passwordAttributes,
   View, OBSERVED_DEEPLY, Driver, elementAt, Observer, Finder */
/* global FileInputs */
/* exported Agent */

/** @typedef {import('./types').Step} Step */

class Agent {
  /** @type {Map<number, View>} */
  views = new Map();
  /** Whether the document has been in the back/forward cache. */
  restored = false;
  document = document;
  /** @type {WeakRef<Node> | undefined} */
  lastFound;

  /** @param {number} number sets this document's ids apart from all others */
  constructor(number) {
    this.number = number;
    this.files = new FileInputs(this);
    this.finder = new Finder(this);
    this.driver = new Driver(this);
    this.observer = new Observer(this);
    // The daemon counts on a document having the id 1.
    this.found(document);
    addEventListener('pagehide', (event) => {
      if (!event.isTrusted) return;
      this.restored = true;
      for (const key of this.views.keys()) this.close(key);
    });
    for (const type of ['input', 'change']) {
      addEventListener(
        type,
        (event) => {
          this.revision++;
          const field = /** @type {Node} */ (event.composedPath()[0]);
          // This notes a password field before the page can reveal it.
          isPassword(field);
          for (const view of this.views.values()) view.touch(field);
        },
        true,
      );
    }
  }

  describe() {
    return { number: this.number, restored: this.restored };
  }

  /**
   * Does one thing to a view, and returns its changes; null if the view has ended.
   * @param {number} key @param {Step} step
   */
  step(key, { op, id, depth, keep, live }) {
    if (op === 'open') this.views.set(key, new View(live));
    const view = this.views.get(key);
    if (!view) return null;
    const levels = depth < 0 || depth >= 2 ** 29 ? Infinity : depth;
    view.update(op !== 'pull');
    const shown = view.shown.get(id);
    let path = shown ? [shown.id] : [];
    if (op === 'open') {
      view.add(document, null, 0, levels, keep);
      view.fill([]);
    } else if (op === 'reveal') path = view.reveal(this.node(id) ?? new Text());
    else if (shown && op === 'expand') view.expand(shown, levels, keep);
    else if (shown && op === 'collapse') view.collapse(shown);
    return { report: view.take(), path, hasHosts: view.hosts.size > 0 };
  }

  /** @param {number} key */
  changed(key) {
    return this.views.get(key)?.changed();
  }

  /** @param {number} key */
  close(key) {
    this.views.get(key)?.close();
    this.views.delete(key);
  }

  /** @param {number} id */
  node(id) {
    for (const view of this.views.values()) {
      const node = view.shown.get(id)?.node;
      if (node) return node;
    }
    const last = this.lastFound?.deref();
    if (last && knownId(last) === id) return last;
    // A table of every id would keep nodes alive, or cost as much as sending them.
    return walk(document, (node) => knownId(node) === id);
  }

  /**
   * The elements that may have a closed root, or null if there are too many.
   * @param {{ kind: 'all' } | { kind: 'shown' | 'new', key: number } | { kind: 'one', id: number }} among
   * @param {number} most
   */
  hostCandidates(among, most) {
    /** @type {Node[]} */
    let nodes = [];
    if (among.kind === 'all') {
      walk(document, (node) => kindOf(Dom.name(node)).mayHost && nodes.push(node) > most);
    } else if (among.kind === 'one') {
      // A control has a root too, which is the browser's own.
      nodes = [this.node(among.id) ?? document].filter((node) => kindOf(Dom.name(node)).mayHost);
    } else {
      const view = this.views.get(among.key);
      const added = view?.newHosts.splice(0) ?? [];
      nodes = (among.kind === 'new' ? added : [...(view?.hosts ?? [])]).map((shown) => shown.node);
    }
    if (nodes.length > most) return null;
    return nodes.filter((node) => node instanceof Element && !shadowOf(node));
  }

  /** The id of a node with all shadow hosts in it. The head is left out if it can be, since its styles are often long. */
  holderOfHosts() {
    const hasOtherHosts = document.querySelector(
      'head :not(style, script, meta, link, title, base, noscript), :root > :not(head, body), body ~ body',
    );
    return this.found(hasOtherHosts || !document.body ? document : document.body);
  }

  knownClosedRoots() {
    let connected = 0;
    for (const reference of closedRoots) {
      const root = reference.deref();
      if (!root) closedRoots.delete(reference);
      else if (root.isConnected) connected++;
    }
    return connected;
  }

  /** @param {ShadowRoot[]} roots */
  adopt(...roots) {
    return roots.filter(adoptShadow).length;
  }

  /** Gives a node's id, and remembers the node, since it is about to be asked for by that id. @param {Node} node */
  found(node) {
    this.lastFound = new WeakRef(node);
    // The protocol can name a node inside closed roots that have not been found yet.
    for (let at = /** @type {Node | undefined} */ (node); at; at = above(at))
      if (at instanceof ShadowRoot) adoptShadow(at);
    return idOf(node);
  }

  /** @param {number} id */
  has(id) {
    const node = this.node(id);
    return node !== undefined && this.found(node) === id;
  }

  /** The innermost element at a point. @param {number} x @param {number} y */
  at(x, y) {
    const element = elementAt({ x, y });
    return element && { id: this.found(element), isFrame: isFrame(element) };
  }

  /** @param {number} id @param {boolean} withStyle @param {boolean} withPasswords */
  inspect(id, withStyle, withPasswords) {
    const node = this.node(id);
    const path = [];
    for (let at = node; at; at = above(at)) path.push(idOf(at));
    if (!node || path.at(-1) !== idOf(document)) return null;
    const view = new View(false);
    view.add(node, null, 0, 0, false);
    const range = new Range();
    range.selectNodeContents(node instanceof DocumentType ? new Text() : node);
    const { getClientRects, getBoundingClientRect } = node instanceof Element ? Element.prototype : Range.prototype;
    const measured = node instanceof Element ? node : range;
    const style = withStyle && node instanceof Element ? getComputedStyle(node) : null;
    return {
      report: view.take(),
      path: path.reverse(),
      box: getClientRects.call(measured).length ? getBoundingClientRect.call(measured).toJSON() : null,
      style: style ? Object.fromEntries([...style].map((name) => [name, style.getPropertyValue(name)])) : {},
      passwords: withPasswords ? passwordAttributes(node) : [],
    };
  }

  revision = 0;
  /** It lets go at the first change, so churn between two questions costs nothing. */
  revisionObserver = new MutationObserver(() => this.noteRevision());
  /** The shadow roots that count toward the revision. @type {WeakRef<Node>[] | undefined} */
  revisionRoots;
  isWatching = false;

  noteRevision() {
    this.revision++;
    this.revisionObserver.disconnect();
    this.isWatching = false;
  }

  currentRevision() {
    if (this.revisionObserver.takeRecords().length) this.noteRevision();
    const [wasWatching, isFirst] = [this.isWatching, !this.revisionRoots];
    for (const root of wasWatching ? [] : [document, ...(this.revisionRoots ??= []).map((root) => root.deref())]) {
      if (root) this.revisionObserver.observe(root, OBSERVED_DEEPLY);
    }
    this.isWatching = true;
    return { revision: this.revision, hasChanged: !wasWatching, isFirst };
  }

  /** Takes in the shadow roots that have appeared. They may have changed unseen, so they count as a change. */
  watchShadowRoots() {
    const known = new Set(this.revisionRoots?.map((root) => root.deref()));
    /** @type {Node[]} */
    const roots = [];
    walk(document, (node) => void (node instanceof ShadowRoot && roots.push(node)));
    this.revisionRoots = roots.map((root) => new WeakRef(root));
    if (roots.some((root) => !known.has(root))) this.noteRevision();
  }
}
