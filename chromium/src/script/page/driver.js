// Reading elements and readying them for input, which the daemon then sends.

/* global mayBeMoving, isFrame, Ui, shownViewport, PointerTarget, MouseGuard, TouchGuard, HoverGuard, KeyGuard,
   PickGuard, FrameGuard, hasNewTimers, pendingTasks, nextPicture, focusedElement, controlFor, takeFocus, isBox, TextFill,
   optionsToChoose, announceChange, checkStateOf, raisePaste */
/* exported Driver */

/** @typedef {import('./types').Aim} Aim */
/** @typedef {import('./types').Needs} Needs */

const TAKES_TEXT = 'input, textarea, select, :read-write';

class Driver {
  /** The guard of the input that is under way. @type {InputGuard | undefined} */
  guard;
  /** Answers the daemon's question about the next guard's first event. @type {((landing: Landing) => void) | undefined} */
  tellFirstLanding;
  /** The element whose value is about to be set, and what sets it. @type {{ element: Element, set: () => void } | undefined} */
  readiedPick;

  /** @param {Agent} agent */
  constructor(agent) {
    this.agent = agent;
  }

  /** A text node stands for its parent. @param {number} id */
  element(id) {
    const node = this.agent.node(id);
    return /** @type {HTMLElement | undefined} */ (node instanceof Element ? node : (node?.parentElement ?? undefined));
  }

  /** @param {number} id */
  connected(id) {
    const element = this.element(id);
    return element && Ui.isConnected(element) ? element : undefined;
  }

  /** @param {number} id @param {Needs} needs @param {number} most how many points are wanted @returns {Aim} */
  aim(id, needs, most) {
    const element = this.connected(id);
    if (!element) return { problem: 'absent' };
    const aim = new PointerTarget(element, needs).aim(most);
    return { ...aim, animates: mayBeMoving(element), hasFrames: window.length > 0 };
  }

  /** Keeps the points of this viewport that reach a frame. @param {number} id @param {Point[]} points @returns {Aim} */
  through(id, points) {
    const frame = this.connected(id);
    if (!frame) return { problem: 'absent' };
    const aim = new PointerTarget(frame, { press: false }).sift(points, points.length);
    return { ...aim, animates: mayBeMoving(frame) };
  }

  /** @param {number} id @param {Needs} needs @param {Point} shares */
  reveal(id, needs, shares) {
    const element = this.connected(id);
    if (element) new PointerTarget(element, needs).reveal(shares);
    return true;
  }

  /** The visible corner of the viewport. */
  origin() {
    const { x, y } = shownViewport();
    return { x, y };
  }

  /** The size of a frame's viewport in its own pixels. @param {number} id */
  frameBox(id) {
    const frame = this.connected(id);
    if (!frame) return null;
    const { paddingLeft, paddingRight, paddingTop, paddingBottom } = getComputedStyle(frame);
    return {
      width: frame.clientWidth - parseFloat(paddingLeft) - parseFloat(paddingRight) || 0,
      height: frame.clientHeight - parseFloat(paddingTop) - parseFloat(paddingBottom) || 0,
      zoom: frame.currentCSSZoom,
      origin: this.origin(),
    };
  }

  /** @param {InputGuard} guard */
  arm(guard) {
    this.guard?.end();
    this.guard = guard;
    guard.tell = this.tellFirstLanding;
    // Only the timers that the input sets are of interest.
    hasNewTimers();
  }

  endGuard() {
    this.guard?.end();
    this.guard = undefined;
    this.tellFirstLanding?.('unseen');
    this.tellFirstLanding = undefined;
  }

  /**
   * @param {number} id
   * @param {Needs} needs
   * @param {'hover' | 'click' | 'press' | 'tap'} motion
   * @param {Point} point
   * @returns {Promise<boolean>} whether the element is still there
   */
  async guardPointer(id, needs, motion, point) {
    const element = this.connected(id);
    if (!element) return false;
    const target = new PointerTarget(element, needs);
    if (motion === 'hover') this.arm(new HoverGuard(target, point));
    else if (motion === 'tap') this.arm(new TouchGuard(target, point));
    else this.arm(new MouseGuard(target, point, motion === 'click'));
    // The browser learns with the next picture that the page listens for touches.
    if (motion === 'tap') await nextPicture();
    return true;
  }

  /** @param {import('./types').Device} device */
  guardFrame(device) {
    this.arm(new FrameGuard(device));
    return true;
  }

  isHovered() {
    const { guard } = this;
    return (guard instanceof MouseGuard || guard instanceof HoverGuard) && guard.isHovered();
  }

  /** @returns {Promise<Landing>} */
  firstLanding() {
    return new Promise((resolve) => (this.tellFirstLanding = resolve));
  }

  /** @param {number} sent how many presses or keys have been sent @param {boolean} isLast @returns {Promise<Landing>} */
  async report(sent, isLast) {
    if (this.guard) return isLast ? this.guard.finalReport(sent) : this.guard.report(sent);
    await pendingTasks();
    return 'landed';
  }

  /** The id of the frame that has the focus, or null if this document has it itself. */
  focusedFrame() {
    const element = focusedElement();
    return isFrame(element) ? this.agent.found(element) : null;
  }

  /** @param {number} id @returns {Readied} */
  readyKeys(id) {
    const element = this.connected(id);
    if (!element) return { problem: 'absent' };
    const { holder, ...readied } = takeFocus(controlFor(element, `${TAKES_TEXT}, button, a[href], [tabindex]`));
    if (!holder) return readied;
    this.arm(new KeyGuard(holder));
    return { isBox: isBox(holder) };
  }

  /** @param {number} id @param {string} text @param {boolean} append @returns {Readied} */
  readyFill(id, text, append) {
    const element = this.connected(id);
    if (!element) return { problem: 'absent' };
    const fill = new TextFill(controlFor(element, TAKES_TEXT), text, append);
    const { holder, ...readied } = fill.ready();
    const set = () => {
      this.arm(new PickGuard(() => fill.hasText()));
      this.tellFirstLanding?.('landed');
      fill.pick();
    };
    if (readied.isPicked) this.readiedPick = { element: fill.element, set };
    else if (holder) this.arm(new KeyGuard(holder, () => fill.hasText()));
    return readied;
  }

  /** @param {number} id @param {import('./types').Wanted} wanted @returns {Readied} */
  readySelect(id, wanted) {
    const element = this.connected(id);
    if (!element) return { problem: 'absent' };
    const select = /** @type {HTMLSelectElement} */ (controlFor(element, 'select'));
    const { options, ...readied } = optionsToChoose(select, wanted);
    if (!options) return readied;
    const set = () => {
      for (const option of select.options) option.selected = options.includes(option);
      announceChange(select);
    };
    this.readiedPick = { element: select, set };
    return readied;
  }

  /** Sets the value that has been readied, and returns whether its element was still there. */
  pick() {
    const pick = this.readiedPick;
    this.readiedPick = undefined;
    if (!pick || !Ui.isConnected(pick.element)) return false;
    pick.set();
    return true;
  }

  /** Whether the page lets the text be inserted, or null if the focus has left the target. @param {string} text */
  paste(text) {
    const { guard } = this;
    if (!(guard instanceof KeyGuard)) return raisePaste(text);
    if (!guard.isFocusInPlace()) return null;
    // The page may answer by leaving, and must not get the text a second time.
    this.tellFirstLanding?.('landed');
    const goesOn = raisePaste(text);
    // Some editors catch pasted text by moving the focus to a hidden field.
    guard.holder = focusedElement();
    guard.landing = 'landed';
    return goesOn;
  }

  /** @param {number} id */
  checkState(id) {
    const element = this.connected(id);
    return element ? { state: checkStateOf(element) } : { problem: 'absent' };
  }

  /** @param {number} id */
  pixels(id) {
    const canvas = this.element(id);
    try {
      return canvas instanceof HTMLCanvasElement ? canvas.toDataURL().split(',')[1] : null;
    } catch {
      return null;
    }
  }

  readyState() {
    return document.readyState;
  }
}
