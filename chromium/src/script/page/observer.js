// What the daemon calls to learn what a document shows, and what has changed in it.

/* global idOf, currentCensus, formStateOf, isPassword, focusedElement, textsOf, isVisible, outlineOf, linesOf,
   activeLinesOf, Watch */
/* exported Observer */

/** Marks that are never stopped must not cost without bound. */
const MOST_WATCHES = 16;

/** Long answers are JSON in a string, which the browser passes on much faster than objects. */
class Observer {
  /** @type {Map<number, Watch>} */
  watches = new Map();
  /** The nodes that listen for clicks, by the browser's ids. @type {Map<number, WeakRef<Node> | null>} */
  listeners = new Map();

  /** @param {Agent} agent */
  constructor(agent) {
    this.agent = agent;
  }

  hasShadowRoots() {
    return currentCensus().roots.length > 1;
  }

  /**
   * Takes the browser's ids of all nodes that listen for clicks, and returns those that have to be introduced.
   * @param {number[]} ids
   */
  setListeners(ids) {
    const unknown = ids.filter((id) => !this.listeners.has(id));
    const known = ids.filter((id) => this.listeners.has(id));
    this.listeners = new Map(known.map((id) => [id, this.listeners.get(id) ?? null]));
    return unknown;
  }

  /** A node that has gone comes as null. @param {number[]} ids @param {(Node | null)[]} nodes */
  introduceListeners(ids, ...nodes) {
    nodes.forEach((node, at) => this.listeners.set(ids[at], node && new WeakRef(node)));
    return true;
  }

  /**
   * @param {'ELEMENTS' | 'INTERACTIVE' | 'TEXT'} form
   * @param {number} rootId 0 for the whole document
   */
  observe(form, rootId) {
    const node = rootId ? this.agent.node(rootId) : document;
    if (!node) return null;
    const root = node instanceof Element ? node : (node.parentElement ?? document.documentElement);
    const listening = new Set([...this.listeners.values()].flatMap((listener) => listener?.deref() ?? []));
    // The browser may count everything in an editor as clickable.
    for (const inner of listening) if (inner instanceof HTMLElement && inner.isContentEditable) listening.delete(inner);
    const outline = outlineOf(root, form === 'TEXT' ? 'glance' : 'observation', listening);
    const fields = outline.items.map((item) => item.element).filter((element) => element instanceof HTMLInputElement);
    const passwords = fields.map((field) => [idOf(field), formStateOf(field)[1]]).filter(([, length]) => length >= 0);
    /** @type {Line[]} */
    let lines = [];
    if (form === 'ELEMENTS') lines = linesOf(outline.top.children);
    else if (form === 'INTERACTIVE') lines = activeLinesOf(outline);
    return JSON.stringify({
      title: document.title.toWellFormed(),
      scrollX,
      scrollY,
      selection: isPassword(focusedElement()) ? '' : String(getSelection()).toWellFormed(),
      lines,
      text: form === 'TEXT' ? readableText(root) : '',
      passwords: form === 'TEXT' ? [] : passwords,
      frames: outline.frames.map(idOf),
    });
  }

  /** Starts a watch, and gives the outline at its start. @param {number} key */
  watch(key) {
    if (this.watches.size === MOST_WATCHES) this.unwatch(Math.min(...this.watches.keys()));
    const sight = currentSight();
    this.watches.set(key, new Watch());
    return JSON.stringify(sight);
  }

  /** A document that has come since the mark has no watch. @param {number} key */
  outlook(key) {
    return this.watches.get(key)?.outlook() ?? 'settled';
  }

  /** Gives the outline as it is now, and what a watch has noted. @param {number} key @param {boolean} stop */
  review(key, stop) {
    const notes = this.watches.get(key)?.notes() ?? {};
    if (stop) this.unwatch(key);
    return JSON.stringify({ ...currentSight(), ...notes });
  }

  /** @param {number} key */
  unwatch(key) {
    this.watches.get(key)?.stop();
    this.watches.delete(key);
  }
}

/** @param {Element | null} root */
function readableText(root) {
  const [text] = root && isVisible(root) ? textsOf([root], false) : [];
  return text ? `${text}\n` : '';
}

/** Reports do without the browser's list of listeners, so that a new listener is no change. */
function currentSight() {
  const outline = outlineOf(document.documentElement, 'report');
  return {
    title: document.title.toWellFormed(),
    lines: linesOf(outline.top.children),
    frames: outline.frames.map(idOf),
  };
}
