// Watching where real input lands. A page can change between the aiming and the input, so a guard stops the events that
// go astray before the page's own listeners get them, and tells the daemon what became of the input.

/* global setOwnTimer, pageTimerCount, Dom, Ui, drawnLine, elementAt, isSwitchedOff, PointerTarget, isFrame, isVisible, brief, hasFocus,
   focusedElement, OBSERVED_DEEPLY */
/* exported MouseGuard, TouchGuard, HoverGuard, KeyGuard, PickGuard, FrameGuard, hasNewTimers, pendingTasks, nextPicture */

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
/** The click of a tap can be held back for 300 ms, in case a second tap follows. */
const TAP_PATIENCE = 500;
/** A page that keeps a field's text in a store of its own has this long to show it. */
const TEXT_PATIENCE = 1000;
/** The browser counts an event once it has drawn the next picture, which may take this long. */
const COUNT_PATIENCE = 2000;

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

/** @param {() => boolean} holds @param {number} patience in milliseconds */
async function comesTrue(holds, patience) {
  const end = performance.now() + patience;
  while (!holds()) {
    if (performance.now() > end) return false;
    await pause(5);
  }
  return true;
}

/** How many keys this document has had, whether or not a listener has stopped them. */
const keysCounted = () => performance.eventCounts.get('keydown') ?? 0;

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

class PointerGuard extends InputGuard {
  /** @param {string[]} types @param {PointerTarget} target @param {Point} point */
  constructor(types, target, point) {
    super(types);
    this.target = target;
    this.point = point;
  }

  /** @param {Event} event */
  receiver(event) {
    const [first] = event.composedPath();
    // The path that the window sees ends at the host of a closed root.
    return first instanceof Element ? elementAt(this.point, first) : null;
  }

  /** @param {Event} event */
  isOnTarget(event) {
    return this.target.accepts(this.receiver(event), this.point);
  }

  /** Whether the browser has the mouse over the target, and the target has not changed places since. */
  isHovered() {
    const hit = elementAt(this.point);
    if (!hit || !this.target.accepts(hit, this.point)) return false;
    // A frame keeps the mouse to itself. In quirks mode a bare `:hover` matches only links.
    return isFrame(hit) || Ui.matches(hit, ':nth-child(n):hover');
  }

  /** @type {(sent: number) => void} */
  account() {
    // A listener that is older than the guard may have kept the events from it.
    if (this.landing === 'unseen' && this.isHovered()) this.landing = 'landed';
  }
}

/** It stops nothing, since a mouse that passes over other elements does no harm. */
class HoverGuard extends PointerGuard {
  /** @param {PointerTarget} target @param {Point} point */
  constructor(target, point) {
    super(['pointerover', 'pointermove'], target, point);
  }

  /** @param {Event} event */
  judge(event) {
    if (this.isOnTarget(event)) this.landing = 'landed';
  }

  /** The page may answer the mouse by covering the target. */
  isHovered() {
    return this.landing === 'landed' || super.isHovered();
  }
}

class MouseGuard extends PointerGuard {
  presses = 0;
  /** The id of the pointer while its button is down. @type {number | undefined} */
  pointerId;
  /** Whether the page's own listeners answered the press by removing, hiding or disabling the target. */
  wasTakenAway = false;
  /** A timer can move the target between the press and the release. */
  changes = new MutationObserver(() => this.followTarget());

  /** @param {PointerTarget} target @param {Point} point @param {boolean} isClick whether a release follows at once */
  constructor(target, point, isClick) {
    super(isClick ? [...MOUSE_EVENTS, 'focusout', 'focusin'] : MOUSE_EVENTS, target, point);
    this.isClick = isClick;
  }

  /** @param {Event} event */
  judge(event) {
    if (event.type === 'pointerdown') this.judgePress(/** @type {PointerEvent} */ (event));
    if (event.type === 'pointerup' && this.pointerId !== undefined) this.judgeRelease(event, this.pointerId);
    if (this.isClick && this.pointerId !== undefined) {
      this.afterListeners(event, () => {
        // What a field does when it loses the focus is no answer to the press.
        if (!(event instanceof FocusEvent)) {
          this.wasTakenAway ||= !this.target.surfaces().length || isSwitchedOff(this.target.element);
        }
        this.followTarget();
      });
    }
  }

  /** @param {PointerEvent} event */
  judgePress(event) {
    const receiver = this.receiver(event);
    // The first click of a double click often has its target rendered again.
    const successor = this.presses > 0 && this.successorAround(receiver);
    if (successor) this.target = new PointerTarget(successor, this.target.needs);
    if (!this.isOnTarget(event) || (this.presses === 0 && isSwitchedOff(this.target.element))) {
      return this.miss(receiver);
    }
    this.landing = 'landed';
    this.presses++;
    this.pointerId = event.pointerId;
    if (!this.isClick) return;
    for (const at of drawnLine(this.target.element)) this.changes.observe(Ui.root(at), OBSERVED_DEEPLY);
  }

  /** @param {Element | null} element */
  successorAround(element) {
    return element && drawnLine(element).find((at) => isRenderedAgain(this.target.element, at));
  }

  /**
   * A press can move its target, as when a field that loses the focus shows an error, or cover it with a menu.
   * Capturing the pointer then takes the release and the click to the target.
   */
  followTarget() {
    const { element } = this.target;
    const { pointerId } = this;
    if (pointerId === undefined || this.target.isAt(this.point)) return;
    const surface = this.target.surfaces()[0];
    const isCaptured = drawnLine(element).some((at) => Element.prototype.hasPointerCapture.call(at, pointerId));
    if (surface && !isCaptured) Element.prototype.setPointerCapture.call(surface.element, pointerId);
  }

  /** @param {Event} event @param {number} pointerId */
  judgeRelease(event, pointerId) {
    this.pointerId = undefined;
    this.changes.disconnect();
    const receiver = this.receiver(event);
    if (!this.isClick || this.wasTakenAway) return;
    if (isSwitchedOff(this.target.element)) {
      this.landing = { slipped: 'a control that has become disabled' };
      return;
    }
    if (this.isOnTarget(event)) return;
    const path = event.composedPath().filter((node) => node instanceof Element);
    if (path.some((at) => Element.prototype.hasPointerCapture.call(at, pointerId))) return;
    // A page may take a moment to close the menu in which it has taken the press.
    const isGone = !this.target.surfaces().length && !this.successorAround(receiver);
    if (!isGone) this.miss(receiver);
  }

  /** @param {Event} event */
  stop(event) {
    if (!(event instanceof FocusEvent)) super.stop(event);
  }

  /** @param {number} sent */
  account(sent) {
    if (this.presses > 0 && this.presses < sent) this.miss(elementAt(this.point));
    else super.account(sent);
  }

  end() {
    this.changes.disconnect();
    super.end();
  }
}

class TouchGuard extends PointerGuard {
  /** Whether the tap's click has come, or the page has prevented it. */
  isOver = false;

  /** @param {PointerTarget} target @param {Point} point */
  constructor(target, point) {
    super(TOUCH_EVENTS, target, point);
  }

  /** @param {Event} event */
  judge(event) {
    if (event.type === 'touchstart' || event.type === 'touchend') {
      this.afterListeners(event, () => (this.isOver ||= event.defaultPrevented));
    }
    // The browser opens its context menu for a tap on selected text, and for a second tap that selects a word.
    if (event.type === 'contextmenu') return this.stop(event);
    // A finger's events stay with the element that it touched, but the mouse events that follow are aimed anew.
    const isAimed = this.landing === 'unseen' || ['mousedown', 'mouseup', 'click'].includes(event.type);
    if (!isAimed || this.isOver) return;
    this.isOver = event.type === 'click';
    if (this.isOnTarget(event)) this.landing = 'landed';
    // The page has answered the touch by putting something else there, which must not be clicked.
    else if (this.landing === 'landed' && !this.target.isAt(this.point)) this.stop(event);
    else this.miss(this.receiver(event));
  }

  /** @param {number} sent */
  async finalReport(sent) {
    await comesTrue(() => this.isOver, TAP_PATIENCE);
    return super.finalReport(sent);
  }

  /** @param {Event} event */
  stop(event) {
    this.isOver ||= event.type === 'touchend' || event.type === 'click';
    super.stop(event);
  }
}

class KeyGuard extends InputGuard {
  keys = 0;
  keysCountedBefore = keysCounted();
  /** The last field that has been given time to pass the focus on. @type {Element | undefined} */
  lastFull;
  /** Whether a key such as Tab or Enter has given the page a reason to put the focus anywhere. */
  isFree = false;

  /** @param {Element} element it has the focus @param {() => boolean} [hasText] whether the text to fill is in place */
  constructor(element, hasText) {
    super(KEY_EVENTS);
    /** The element that keys should go to. */
    this.holder = element;
    this.hasText = hasText;
  }

  /** @param {Event} event */
  judge(event) {
    if (this.isFree) return;
    if (!this.isFocusInPlace()) {
      if (event.type === 'keydown' || event.type === 'beforeinput') this.miss(focusedElement());
      return;
    }
    const key = event instanceof KeyboardEvent && event.type === 'keydown' ? event.key : undefined;
    // A modifier does nothing by itself, so the chord can still be sent again.
    if (key && ['Alt', 'Control', 'Meta', 'Shift'].includes(key)) return;
    if (key !== undefined) this.keys++;
    this.landing = 'landed';
    this.isFree = key === 'Tab' || key === 'Enter';
    // A page may move the focus in answer to a key, as the boxes of a one-time code do.
    if (!this.hasText) this.afterListeners(event, () => (this.holder = focusedElement()));
  }

  isFocusInPlace() {
    const { holder } = this;
    if (hasFocus(holder)) return true;
    const focused = focusedElement();
    const hasMovedOn =
      this.landing === 'landed' && ((this.isFull() && !isFrame(focused)) || isRenderedAgain(holder, focused));
    if (hasMovedOn) this.holder = focused;
    return hasMovedOn;
  }

  isFull() {
    const { holder } = this;
    return holder instanceof HTMLInputElement && holder.value.length === holder.maxLength;
  }

  /** @param {number} sent @returns {Promise<Landing>} */
  async report(sent) {
    if (sent > 0 && this.landing === 'unseen' && !(await this.mayHaveHadKeys())) return 'unseen';
    if (sent > 0 && this.isFull() && this.lastFull !== this.holder) {
      this.lastFull = this.holder;
      await nextPicture();
      await pendingTasks();
    }
    return super.report(sent);
  }

  /** The browser drops all input while it shows a prompt of its own, as for an HTTP login. */
  async mayHaveHadKeys() {
    // A frame and the popup of a list or a date keep their keys from this document.
    if (isFrame(this.holder) || Ui.matches(this.holder, ':is(:open)') || !hasFocus(this.holder)) return true;
    return comesTrue(() => keysCounted() > this.keysCountedBefore, COUNT_PATIENCE);
  }

  /** @param {number} sent */
  account(sent) {
    if (this.isFree || (this.landing === 'landed' && this.keys >= sent)) return;
    // A listener that is older than the guard may have kept the events from it.
    if (hasFocus(this.holder) && document.hasFocus() && isVisible(this.holder)) this.landing = 'landed';
    else if (this.landing === 'landed') this.landing = { slipped: 'another frame' };
  }

  /** @param {number} sent @returns {Promise<Landing>} */
  async finalReport(sent) {
    const landing = await super.finalReport(sent);
    if (landing !== 'landed' || !this.hasText) return landing;
    return (await comesTrue(this.hasText, TEXT_PATIENCE)) ? landing : 'rejected';
  }
}

/** A value that our script sets needs no input, but the page may still put the old one back. */
class PickGuard extends InputGuard {
  /** @param {() => boolean} hasText */
  constructor(hasText) {
    super([]);
    this.hasText = hasText;
    this.landing = /** @type {Landing} */ ('landed');
  }

  /** @param {number} sent @returns {Promise<Landing>} */
  async finalReport(sent) {
    await super.finalReport(sent);
    return (await comesTrue(this.hasText, TEXT_PATIENCE)) ? 'landed' : 'rejected';
  }
}
