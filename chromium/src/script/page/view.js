// One subscriber's view of one document.
//
// An observer only marks nodes as dirty. When the daemon pulls, those are compared with what was
// sent, so any amount of churn in between costs one comparison.

/* global Dom, idOf, knownId, shadowOf, kindOf, isFrame, isControl, attachedTo, above, attributeOf, formStateOf,
   Changes, Op */
/* exported View, OBSERVED_DEEPLY */

/** @typedef {import('./types').Shown} Shown */

const OBSERVED = { childList: true, attributes: true, characterData: true };
const OBSERVED_DEEPLY = { ...OBSERVED, subtree: true };
/** Shared, and so never changed. @type {Shown[]} */
const NO_CHILDREN = [];
/** @type {string[]} */
const NO_NAMES = [];
const TEXT = kindOf('#text');

class View {
  /** @type {Map<number, Shown>} */
  shown = new Map();
  /** Changes that raise no mutation are polled for, in these two. @type {Set<Shown>} */
  hosts = new Set();
  /** Those not yet checked for a closed root. @type {Shown[]} */
  newHosts = [];
  /** @type {Set<Shown>} */
  controls = new Set();
  /**
   * Whether children or text changed, and which attributes.
   * @type {Map<Shown, { content: boolean, names: Set<string> }>}
   */
  dirty = new Map();
  /** Nodes whose children are still to be sent. @type {Shown[]} */
  unfilled = [];
  report = new Changes();
  observer = new MutationObserver((records) => this.note(records));
  url = document.URL + document.baseURI;
  /** @type {(() => void) | undefined} */
  wake;

  /** @param {boolean} live whether it will be pulled from again */
  constructor(live) {
    this.live = live;
  }

  /** @param {MutationRecord[]} records */
  note(records) {
    for (const record of records) {
      const { target, attributeName } = record;
      const shown = this.shown.get(knownId(target) ?? 0);
      if (!shown) continue;
      const marks = this.dirty.get(shown) ?? { content: false, names: new Set() };
      this.dirty.set(shown, marks);
      if (attributeName) marks.names.add(attributeName);
      else marks.content = true;
      // A node that leaves an observed subtree could change unseen, and be back before the next pull.
      for (const node of shown.covered && !attributeName ? record.removedNodes : []) {
        if (this.shown.has(knownId(node) ?? 0)) this.observer.observe(node, OBSERVED_DEEPLY);
      }
    }
    if (this.dirty.size) this.wake?.();
  }

  /** Resolves when there is something to pull. @returns {Promise<void>} */
  changed() {
    return new Promise((resolve) => (this.dirty.size ? resolve() : (this.wake = resolve)));
  }

  /** An event has hinted at a change that only polling finds. @param {Node} node */
  touch(node) {
    const shown = this.shown.get(knownId(node) ?? 0);
    if (shown && !this.dirty.has(shown)) this.dirty.set(shown, { content: false, names: new Set() });
    if (shown) this.wake?.();
  }

  close() {
    this.observer.disconnect();
    this.wake?.();
  }

  /**
   * Sends a node that is new to this view.
   * @param {Node} node
   * @param {Shown | null} parent
   * @param {number} previousId
   * @param {number} depth
   * @param {boolean} keep
   */
  add(node, parent, previousId, depth, keep) {
    const type = Dom.type(node);
    const element = type === Node.ELEMENT_NODE ? /** @type {Element} */ (node) : null;
    const isRoot = type === Node.DOCUMENT_NODE || type === Node.DOCUMENT_FRAGMENT_NODE;
    const kind = type === Node.TEXT_NODE ? TEXT : kindOf(Dom.name(node));
    const mayHost = element !== null && kind.mayHost;
    const isSpecial = element !== null && kind.isSpecial;
    const frame = isSpecial && isFrame(node);
    const opens = depth > 0 && (isRoot || element !== null);
    /** @type {Shown} */
    const shown = {
      node,
      id: idOf(node),
      parent,
      children: opens ? NO_CHILDREN : null,
      attached: null,
      count: frame ? 1 : opens || !(isRoot || element) ? 0 : Dom.count(node),
      names: element && Dom.hasAttributes(element) ? Dom.attributeNames(element) : NO_NAMES,
      form: isSpecial && isControl(node) ? formStateOf(node) : null,
      isFrame: frame,
      depth,
      keep,
      covered: !isRoot && parent !== null && parent.covered,
      index: -1,
    };
    this.shown.set(shown.id, shown);
    this.report.node(shown, type, kind, previousId);
    this.observe(shown);
    if (shown.form) this.controls.add(shown);
    if (opens) this.unfilled.push(shown);
    if ((mayHost || isSpecial) && !this.attach(shown) && mayHost) {
      this.hosts.add(shown);
      this.newHosts.push(shown);
    }
    return shown;
  }

  /**
   * Observing node by node keeps churn below a collapsed one free, but costs too much for a whole tree.
   * @param {Shown} shown
   */
  observe(shown) {
    if (shown.covered || !this.live) return;
    shown.covered = shown.depth === Infinity && !shown.isFrame;
    this.observer.observe(shown.node, shown.covered ? OBSERVED_DEEPLY : OBSERVED);
  }

  /** An observer cannot let go of single nodes, so it starts afresh. */
  observeAgain() {
    this.note(this.observer.takeRecords());
    this.observer.disconnect();
    this.visit(this.shown.get(idOf(document)), (shown) => {
      shown.covered = shown.parent !== null && shown.parent.covered && shown.parent.attached !== shown;
      this.observe(shown);
    });
  }

  /**
   * Parents come before their children.
   * @param {Shown | null | undefined} top
   * @param {(shown: Shown) => void} action
   */
  visit(top, action) {
    const left = top ? [top] : [];
    for (let shown; (shown = left.pop());) {
      action(shown);
      if (shown.attached) left.push(shown.attached);
      // A child that has moved away stays listed until its old parent is compared.
      if (shown.children) for (const child of shown.children) if (child.parent === shown) left.push(child);
    }
  }

  /** Sends an element's shadow root or template content, if it has one. @param {Shown} shown */
  attach(shown) {
    const fragment = attachedTo(/** @type {Element} */ (shown.node));
    if (fragment) shown.attached = this.add(fragment, shown, 0, shown.depth, shown.keep);
    return fragment !== undefined;
  }

  /** @param {Shown} top */
  forget(top) {
    this.visit(top, (shown) => {
      if (shown.isFrame && shown.children) this.report.add(Op.CLOSE_FRAME, shown.node);
      this.shown.delete(shown.id);
      this.hosts.delete(shown);
      this.controls.delete(shown);
    });
  }

  /**
   * Sends the children of nodes that have just been opened. It is a loop, since trees can be deeper than the stack.
   * @param {Shown[]} strays
   */
  fill(strays) {
    for (let shown; (shown = this.unfilled.pop());) {
      if (shown.isFrame)
        this.report.add(Op.OPEN_FRAME, shown.node, [Math.min(shown.depth - 1, 2 ** 30), Number(shown.keep)]);
      else this.compareChildren(shown, shown.depth - 1, strays);
    }
  }

  /**
   * Sends the fewest inserts and moves that make a node's children right. Those that have left go
   * to `strays`, since they may turn up elsewhere.
   * @param {Shown} parent @param {number} depth for new children @param {Shown[]} strays
   */
  compareChildren(parent, depth, strays) {
    const before = parent.children?.length ? parent.children.filter((child) => child.parent === parent) : NO_CHILDREN;
    const children = (parent.children = /** @type {Shown[]} */ ([]));
    const staying = before.length ? this.unmoved(parent, before) : undefined;
    let previousId = 0;
    for (let node = Dom.first(parent.node); node; node = Dom.next(node)) {
      const id = knownId(node);
      let child = id === undefined ? undefined : this.shown.get(id);
      if (!child) child = this.add(node, parent, previousId, depth, parent.keep);
      else if (!staying?.has(child)) this.move(child, parent, previousId, depth);
      child.index = -1;
      children.push(child);
      previousId = child.id;
    }
    for (const child of before) if (child.index !== -1) strays.push(child);
    // A list that was pushed to has room for 17, and most nodes have one or two children.
    if (children.length < 8) parent.children = children.slice();
  }

  /** The longest run of children that are in the same order as before. @param {Shown} parent @param {Shown[]} before */
  unmoved(parent, before) {
    before.forEach((child, index) => (child.index = index));
    /** @typedef {{ child: Shown, earlier: Run | undefined }} Run */
    /** The best run of each length, by its last child. @type {Run[]} */
    const runs = [];
    for (let node = Dom.first(parent.node); node; node = Dom.next(node)) {
      const child = this.shown.get(knownId(node) ?? 0);
      if (!child || before[child.index] !== child) continue;
      let [low, high] = [0, runs.length];
      if (high && runs[high - 1].child.index < child.index) low = high;
      while (low < high) {
        const middle = (low + high) >> 1;
        if (runs[middle].child.index < child.index) low = middle + 1;
        else high = middle;
      }
      runs[low] = { child, earlier: runs[low - 1] };
    }
    const staying = new Set();
    for (let run = runs.at(-1); run; run = run.earlier) staying.add(run.child);
    return staying;
  }

  /** @param {Shown} child @param {Shown} parent @param {number} previousId @param {number} depth */
  move(child, parent, previousId, depth) {
    this.report.add(Op.MOVE, child.node, [parent.id, previousId]);
    if (child.parent === parent) return;
    child.parent = parent;
    if (depth > child.depth) this.arrivals.push([child, depth, parent.keep]);
  }

  /** Nodes that moved to where new ones are opened further than they are. @type {[Shown, number, boolean][]} */
  arrivals = [];

  /** Brings what was sent up to date. @param {boolean} poll whether to look for changes that raise no mutation */
  update(poll) {
    this.note(this.observer.takeRecords());
    const dirty = [...this.dirty];
    this.dirty.clear();
    /** @type {Shown[]} */
    const strays = [];
    // From the top down, so that a node only ever moves under one that is in its right place.
    const lists = dirty.filter(([shown, { content }]) => content && shown.children && !shown.isFrame);
    const byLevel = lists.map(([shown]) => ({ shown, level: levelOf(shown.node) })).sort((a, b) => a.level - b.level);
    for (const { shown } of byLevel) {
      if (!isInPlace(shown)) continue;
      this.compareChildren(shown, shown.keep ? shown.depth - 1 : 0, strays);
      this.fill(strays);
    }
    for (const stray of strays) {
      if (!this.shown.has(stray.id) || Dom.parent(stray.node) === stray.parent?.node) continue;
      this.forget(stray);
      this.report.add(Op.REMOVE, stray.node);
    }
    for (const [shown, marks] of dirty) if (this.shown.get(shown.id) === shown) this.compareSelf(shown, marks);
    for (const [shown, depth, keep] of this.arrivals.splice(0))
      if (this.shown.has(shown.id)) this.expand(shown, depth, keep);
    // Checking one radio button unchecks others, so any input makes all controls suspect.
    if (poll || dirty.some(([shown]) => shown.form)) for (const shown of this.controls) this.compareForm(shown);
    if (poll) this.pollRest();
    if (this.newHosts.length > this.hosts.size) this.newHosts = this.newHosts.filter((shown) => this.hosts.has(shown));
  }

  pollRest() {
    for (const shown of this.hosts) {
      if (!shadowOf(/** @type {Element} */ (shown.node))) continue;
      this.hosts.delete(shown);
      this.attach(shown);
      this.fill([]);
    }
    const url = document.URL + document.baseURI;
    if (url !== this.url) this.report.add(Op.URL, document, [], [document.URL, document.baseURI]);
    this.url = url;
  }

  /** @param {Shown} shown @param {{ content: boolean, names: Set<string> }} marks */
  compareSelf(shown, { content, names: changed }) {
    const { node } = shown;
    if (content && node instanceof CharacterData) this.report.add(Op.TEXT, node, [], [node.data]);
    else if (content && !shown.children && !shown.isFrame && shown.count !== Dom.count(node)) {
      this.report.add(Op.CHILDREN, node, [0, (shown.count = Dom.count(node))]);
    }
    if (!changed.size) return;
    const element = /** @type {Element} */ (node);
    const names = Dom.attributeNames(element);
    // One that was removed and set again has gone to the end, and is sent in the same way.
    let kept = 0;
    for (const name of shown.names) {
      if (name === names[kept]) kept++;
      else this.report.add(Op.UNSET, node, [], [name]);
    }
    names.forEach((name, at) => {
      const isChanged = at >= kept || changed.has(name) || changed.has(name.slice(name.indexOf(':') + 1));
      if (isChanged) this.report.add(Op.SET, node, [], [name, attributeOf(element, name)]);
    });
    shown.names = names;
  }

  /** @param {Shown} shown */
  compareForm(shown) {
    const state = formStateOf(/** @type {HTMLInputElement} */ (shown.node));
    if (state.every((part, at) => part === shown.form?.[at])) return;
    this.report.add(Op.FORM, shown.node);
    this.report.formState((shown.form = state));
  }

  /** The view must be up to date. @param {Shown} top @param {number} depth @param {boolean} keep */
  expand(top, depth, keep) {
    /** @type {[Shown, number][]} */
    const left = depth > 0 ? [[top, depth]] : [];
    for (let next; (next = left.pop());) {
      const [shown, levels] = next;
      if (shown.node instanceof CharacterData || shown.node instanceof DocumentType) continue;
      // Expanding never closes anything, nor ends an earlier wish to keep it open.
      const asked = { depth: levels, keep };
      const stands = shown.keep && (!keep || shown.depth > levels) ? { depth: shown.depth, keep: true } : asked;
      Object.assign(shown, asked);
      shown.covered ||= shown.parent !== null && shown.parent.covered && shown.parent.attached !== shown;
      this.observe(shown);
      if (shown.attached) left.push([shown.attached, levels]);
      if (!shown.children) this.report.add(Op.CHILDREN, shown.node, [1, shown.isFrame ? 1 : 0]);
      if (!shown.children || shown.isFrame) this.unfilled.push(Object.assign(shown, { children: [] }));
      else if (levels > 1) for (const child of shown.children) left.push([child, levels - 1]);
      this.fill([]);
      Object.assign(shown, stands);
    }
  }

  /** @param {Shown} top */
  collapse(top) {
    this.newHosts = [];
    for (const shown of [top.attached, top]) {
      if (!shown?.children) continue;
      if (shown.isFrame) this.report.add(Op.CLOSE_FRAME, shown.node);
      for (const child of shown.children) this.forget(child);
      Object.assign(shown, { children: null, depth: 0, keep: false, count: shown.isFrame ? 1 : Dom.count(shown.node) });
      this.report.add(Op.CHILDREN, shown.node, [0, shown.count]);
    }
    // Its ancestors can no longer be observed as a whole, though what is new in them still opens.
    for (let shown = top.parent; shown; shown = shown.parent) if (shown.depth === Infinity) shown.depth = 2 ** 30;
    this.observeAgain();
  }

  /** Expands a node's ancestors, and returns the ids from the document down. @param {Node} node */
  reveal(node) {
    const path = [];
    for (let at = /** @type {Node | undefined} */ (node); at; at = above(at)) path.push(at);
    if (path.at(-1) !== document) return [];
    for (const ancestor of path.slice(1).reverse()) {
      const shown = this.shown.get(idOf(ancestor));
      if (shown && !shown.children) this.expand(shown, 1, false);
    }
    return this.shown.has(idOf(node)) ? path.reverse().map(idOf) : [];
  }

  /** Hands over what has been reported since the last call. */
  take() {
    const report = this.report.toString();
    this.report = new Changes();
    return report;
  }
}

/** @param {Node} node */
function levelOf(node) {
  let level = 0;
  for (let at = above(node); at; at = above(at)) level++;
  return level;
}

/** Whether it and all its ancestors are where the subscriber has them. @param {Shown} shown */
function isInPlace(shown) {
  for (let at = shown; at.parent; at = at.parent) if (above(at.node) !== at.parent.node) return false;
  return true;
}
