// Watching where real input lands. A page can change between the aiming and the input, so a guard stops the events that
// go astray before the page's own listeners get them, and tells the daemon what became of the input.

/* global Dom, Ui, brief, focusedElement, pageTimerCount, setOwnTimer */
/* exported FrameGuard, InputGuard, KEY_EVENTS, MOUSE_EVENTS, TOUCH_EVENTS, comesTrue, hasNewTimers, isRenderedAgain,
   nextPicture, pendingTasks */

/** @typedef {import('./types').Landing} Landing */

const MOUSE_EVENTS = [
  'pointerdown',
  'pointerup',
  'mousedown',
  'mouseup',
  'click',
  'auxclick',
  'dblclick',
  'contextmenu',
];
/** Only a tap is guarded with these, since a listener for touches makes the browser paint the whole page again. */
const TOUCH_EVENTS = [...MOUSE_EVENTS, 'touchstart', 'touchend'];
const KEY_EVENTS = ['keydown', 'keypress', 'keyup', 'beforeinput', 'input'];
/** A guard whose daemon has died stops guarding after this many milliseconds. */
const GUARD_LIFETIME = 60_000;

/** Unlike timers, the scheduler also runs in a frame whose sandbox forbids scripts. @param {number} delay */
const pause = (delay) => scheduler.postTask(() => {}, { delay });

let timersCounted = 0;

/** Whether the page has set a timer since the last call. */
function hasNewTimers() {
  const earlier = timersCounted;
  timersCounted = pageTimerCount();
  return timersCounted > earlier;
}

/**
 * Lets the page run what it has put off for a moment, which may start a navigation. After input the browser holds
 * timers back until it has drawn, so this waits only if there can be such work.
 */
async function pendingTasks() {
  const isScriptLink = Ui.matches(focusedElement(), 'a[href^="javascript:" i]');
  if (!hasNewTimers() && !isScriptLink) return;
  await Promise.race([new Promise((resolve) => setOwnTimer(() => resolve(undefined), 0)), pause(50)]);
}

/** Resolves once the browser has drawn the page as it is now. */
function nextPicture() {
  const drawn = new Promise((resolve) => requestAnimationFrame(() => requestAnimationFrame(resolve)));
  return Promise.race([drawn, pause(200)]);
}

/** @param {() => boolean} holds @param {number} timeout in milliseconds */
async function comesTrue(holds, timeout) {
  const end = performance.now() + timeout;
  while (!holds()) {
    if (performance.now() > end) return false;
    await pause(5);
  }
  return true;
}

/** Whether `other` is what a page that renders again would put in an element's place. @param {Element} element @param {Element} other */
function isRenderedAgain(element, other) {
  if (Ui.isConnected(element) || Dom.name(element) !== Dom.name(other)) return false;
  const isSame = (/** @type {string} */ name) => Dom.attribute(element, name) === Dom.attribute(other, name);
  if (!isSame('id') || !isSame('name')) return false;
  return Boolean(Dom.attribute(element, 'id')) || Ui.textContent(element) === Ui.textContent(other);
}

class InputGuard {
  /** @type {Landing} */
  landing = 'unseen';
  listeners = new AbortController();
  expiry = performance.now() + GUARD_LIFETIME;
  /** The input may replace the document, so the daemon hears of its first event at once. @type {((landing: Landing) => void) | undefined} */
  tell;

  /** @param {string[]} types */
  constructor(types) {
    for (const type of types) this.listen(window, type, true, (event) => this.see(event));
    // The daemon cannot reach a document in the back/forward cache to end its guard.
    this.listen(window, 'pagehide', true, () => this.end());
  }

  /** @param {EventTarget} node @param {string} type @param {boolean} capture @param {(event: Event) => void} listener */
  listen(node, type, capture, listener) {
    const options = { capture, passive: false, signal: this.listeners.signal };
    EventTarget.prototype.addEventListener.call(node, type, (event) => event.isTrusted && listener(event), options);
  }

  /** Calls `then` when the page's listeners have had an event that is now on its way. @param {Event} event @param {() => void} then */
  afterListeners(event, then) {
    const listeners = new AbortController();
    const signal = AbortSignal.any([listeners.signal, this.listeners.signal]);
    const check = (/** @type {Event} */ passing) => {
      if (passing !== event || !(event.cancelBubble || event.currentTarget === window)) return;
      listeners.abort();
      then();
    };
    // Any listener may stop the event, so each node on its path could be the last.
    for (const node of event.composedPath()) {
      EventTarget.prototype.addEventListener.call(node, event.type, check, { signal });
    }
  }

  /** @param {Event} event */
  see(event) {
    if (performance.now() > this.expiry) return this.end();
    if (!this.hasMissed()) this.judge(event);
    if (this.landing !== 'unseen') this.tell?.(this.landing);
    if (this.hasMissed()) this.stop(event);
  }

  /** Each kind of guard sets `landing` here. @param {Event} event */
  judge(event) {
    this.miss(event.target instanceof Element ? event.target : null);
  }

  /** @param {Element | null} other what the input went to */
  miss(other) {
    const name = other ? brief(other).toWellFormed() : 'nothing';
    this.landing = this.landing === 'unseen' ? { astray: name } : { slipped: name };
  }

  hasMissed() {
    return typeof this.landing === 'object';
  }

  /** @param {Event} event */
  stop(event) {
    event.stopImmediatePropagation();
    // A cancelled pointerdown has no mousedown, and only cancelling that keeps the focus where it is.
    if (event.type !== 'pointerdown') event.preventDefault();
  }

  /** @param {number} sent how many presses or keys have been sent @returns {Promise<Landing>} */
  async report(sent) {
    this.expiry = performance.now() + GUARD_LIFETIME;
    if (!this.hasMissed()) this.account(sent);
    return this.landing;
  }

  /** Each kind of guard explains here the input that it has not seen. @type {(sent: number) => void} */
  account() {}

  /** Like `report`, once all of the input has been sent. @param {number} sent */
  async finalReport(sent) {
    await pendingTasks();
    return this.report(sent);
  }

  end() {
    this.listeners.abort();
    this.tell?.(this.landing);
  }
}

/** Guards a document around the target's frame, where no input should land. */
class FrameGuard extends InputGuard {
  /** @param {import('./types').Device} device */
  constructor(device) {
    super({ mouse: MOUSE_EVENTS, finger: TOUCH_EVENTS, keyboard: KEY_EVENTS }[device]);
  }
}
