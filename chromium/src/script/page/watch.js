// Watching a document between a mark and its report.
//
// The daemon compares the outlines from both ends. A watch adds what neither of them shows: what came and went, what
// the browser refused to submit, and whether more is about to happen.

/* global idOf, walk, above, isVisible, isControl, roleOf, nameOf, brief, outlineOf, linesOf, lineOf */
/* exported pageTimerCount, Watch, setOwnTimer */

/** A watch that is never stopped must not cost without bound. */
const MOST_NOTED = 1000;
const MOST_LOOKING_MS = 3000;
const MOST_ADDED_NODES = 20;
/** The pause between a change and a look at it is this long, or this many times as long as the last look took. */
const SHORTEST_REST_MS = 20;
const REST_FACTOR = 8;
/** A page that has changed this recently is taken to be in the middle of something. */
const STEADY_MS = 200;

/** How many timers our script has set. It must set them all through `setOwnTimer`. */
let ownTimers = 0;

/** @param {() => void} callback @param {number} delay */
function setOwnTimer(callback, delay) {
  ownTimers++;
  return setTimeout(callback, delay);
}

/**
 * How many timers the page has set. All worlds of a document draw their timers' ids from one counter, so the id
 * of a new one tells that. Nothing short of a debugger or a trace tells when they are due.
 */
function pageTimerCount() {
  const id = setOwnTimer(() => {}, 0);
  clearTimeout(id);
  return id - ownTimers;
}

const glance = () => linesOf(outlineOf(document.documentElement, 'glance').top.children);

/** @param {Line} line */
const sayingOf = (line) => `${line.name}\n${line.text}`;

/** What a line says, but for its numbers. @param {Line} line */
const formOf = (line) => sayingOf(line).replace(/\d+/g, '');

/** Whether a line is the likes of a spinner or "Saving…". @param {Line} line */
function announcesMore(line) {
  if (line.role === 'progressbar') return !line.states.some((state) => state.startsWith('value='));
  if (line.states.includes('busy')) return true;
  const mayBeCommand = line.isActive && !(line.role === 'button' && line.states.includes('disabled'));
  return !mayBeCommand && /^(\S+ ){0,2}\S+ ?(…|\.\.\.)$/.test(line.name || line.text);
}

class Watch {
  /** @type {Set<Node>} */
  added = new Set();
  /** The lines that were on show at some time since the start, but not at the start. @type {Line[]} */
  glimpsed = [];
  /** The fields that failed the browser's validation, each with its message. @type {Map<Control, string>} */
  refused = new Map();
  /** What the user's input last made of each field. @type {Map<Control, string>} */
  entered = new Map();
  wasSubmitted = false;

  stopper = new AbortController();
  mutations = new MutationObserver((records) => this.noteMutations(records));
  /** @type {WeakSet<Node>} */
  watchedRoots = new WeakSet();
  /** The timer of the next look, or 0. */
  nextLook = 0;
  lastLookMs = 0;
  allLooksMs = 0;

  /** The last outline without its digits, so that a clock's ticking is no update. */
  shape = '';
  updatedAt = -Infinity;
  timersAtUpdate = pageTimerCount();
  /** Whether the page set a timer on its way to the last update. */
  hasSetTimer = false;
  isBusy = false;

  constructor() {
    const first = glance();
    this.shape = shapeOf(first);
    this.sayings = new Set(first.map(sayingOf));
    this.busyAtFirst = new Set(first.filter(announcesMore).map(sayingOf));
    this.watchNewRoots();
  }

  watchNewRoots() {
    walk(document, (node) => {
      if (node === document || node instanceof ShadowRoot) this.watchRoot(node);
    });
  }

  /** @param {Node} root */
  watchRoot(root) {
    if (this.watchedRoots.has(root)) return;
    this.watchedRoots.add(root);
    this.mutations.observe(root, { subtree: true, childList: true, characterData: true, attributes: true });
    // Most of these events stay inside their shadow root.
    for (const type of ['invalid', 'submit', 'input', 'toggle', 'transitionend', 'animationend']) {
      root.addEventListener(type, (event) => this.noteEvent(event), { capture: true, signal: this.stopper.signal });
    }
  }

  /** @param {MutationRecord[]} records */
  noteMutations(records) {
    for (const record of records) {
      if (this.added.size >= MOST_NOTED) break;
      for (const node of record.addedNodes) if (this.added.size < MOST_NOTED) this.added.add(node);
    }
    this.lookSoon();
  }

  /** @param {Event} event */
  noteEvent({ type, target, isTrusted }) {
    if (type === 'submit') this.wasSubmitted = true;
    if (target instanceof Node && isControl(target) && 'validationMessage' in target) {
      if (type === 'invalid' && isTrusted && this.refused.size < MOST_NOTED) {
        this.refused.set(target, target.validationMessage);
      }
      const isTyped = type === 'input' && isTrusted && !['checkbox', 'radio', 'file'].includes(target.type);
      if (isTyped && this.entered.size < MOST_NOTED) this.entered.set(target, target.value);
    }
    this.lookSoon();
  }

  lookSoon() {
    if (this.nextLook || this.allLooksMs > MOST_LOOKING_MS) return;
    this.nextLook = setOwnTimer(() => this.look(), Math.max(SHORTEST_REST_MS, REST_FACTOR * this.lastLookMs));
  }

  look() {
    clearTimeout(this.nextLook);
    this.nextLook = 0;
    const started = performance.now();
    this.watchNewRoots();
    const lines = glance();
    this.lastLookMs = performance.now() - started;
    this.allLooksMs += this.lastLookMs;
    for (const line of lines) {
      if (this.sayings.has(sayingOf(line)) || this.glimpsed.length >= MOST_NOTED) continue;
      this.sayings.add(sayingOf(line));
      this.glimpsed.push(line);
    }
    this.isBusy = lines.some((line) => announcesMore(line) && !this.busyAtFirst.has(sayingOf(line)));
    const shape = shapeOf(lines);
    if (shape === this.shape) return;
    const timers = pageTimerCount();
    this.shape = shape;
    this.updatedAt = performance.now();
    this.hasSetTimer = timers > this.timersAtUpdate;
    this.timersAtUpdate = timers;
  }

  /** @returns {'settled' | 'mayUpdate' | 'busy'} */
  outlook() {
    if (this.nextLook) this.look();
    if (this.isBusy) return 'busy';
    const hasTimer = this.hasSetTimer || pageTimerCount() > this.timersAtUpdate;
    return hasTimer || performance.now() - this.updatedAt < STEADY_MS ? 'mayUpdate' : 'settled';
  }

  /** All that the daemon cannot tell from the two outlines. */
  notes() {
    const stillRefused = [...this.refused].filter(([field]) => 'validity' in field && !field.validity.valid);
    const unaltered = [...this.entered].filter(([field, value]) => field.value === value);
    const elements = new Set([...this.added].map((node) => (node instanceof Element ? node : above(node))));
    const shown = [...elements].filter((node) => node instanceof Element).filter(isVisible);
    return {
      transient: this.transient(),
      refused: stillRefused.map(([field, message]) => refusalOf(field, message)),
      entered: unaltered.map(([field]) => idOf(field)),
      wasSubmitted: this.wasSubmitted,
      added: shown.slice(0, MOST_ADDED_NODES).map((element) => [idOf(element), brief(element).toWellFormed()]),
    };
  }

  /** What came and went. The earlier readings of a clock or a counter are not among it. */
  transient() {
    if (this.glimpsed.length === 0) return [];
    const said = new Set(glance().map((line) => formOf(line)));
    const gone = [];
    for (const line of this.glimpsed) {
      const shape = formOf(line);
      if (!line.isActive && !said.has(shape) && shape.trim()) gone.push(line);
      said.add(shape);
    }
    return gone;
  }

  stop() {
    this.mutations.disconnect();
    this.stopper.abort();
    clearTimeout(this.nextLook);
  }
}

/** @param {Line[]} lines */
function shapeOf(lines) {
  return lines.map((line) => formOf(line) + line.states.join()).join('\n');
}

/** A field can keep a form from being submitted even when it is hidden. @param {Control} field @param {string} message */
function refusalOf(field, message) {
  const role = roleOf(field) || field.localName;
  const name = nameOf(field) || (field.getAttribute('name') ?? '');
  const states = isVisible(field) ? [] : ['hidden'];
  const item = { element: field, role, name, text: '', states, children: [], isActive: true, isMessage: false };
  return { ...lineOf({ ...item, sign: '' }, 0), complaint: message.toWellFormed() };
}
