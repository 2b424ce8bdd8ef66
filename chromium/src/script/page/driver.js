// Reading elements and readying them for input, which the daemon then sends.

/* global above, isVisible, isDisabled, brief */
/* exported Driver */

/** @typedef {import('./types').Aim} Aim */
/** @typedef {import('./types').Readied} Readied */

class Driver {
  /** @param {Agent} agent */
  constructor(agent) {
    this.agent = agent;
  }

  /** A text node stands for its parent. @param {number} id */
  element(id) {
    const node = this.agent.node(id);
    return /** @type {HTMLElement | undefined} */ (node instanceof Element ? node : (node?.parentElement ?? undefined));
  }

  /** @param {Element} element @param {number} x @param {number} y @returns {Aim} */
  hit(element, x, y) {
    const found = this.agent.at(x, y);
    const top = found ? this.element(found.id) : undefined;
    this.agent.found(element);
    if (!top) return { problem: 'outsideViewport' };
    for (
      let at = /** @type {Node | undefined} */ (top);
      at;
      at = (at instanceof Element && at.assignedSlot) || above(at)
    ) {
      if (at === element || (at instanceof HTMLLabelElement && at.control === element)) return { x, y };
    }
    // Slotted text is reported as its host.
    const isOwnHost =
      element.getRootNode() !== top.getRootNode() && top === /** @type {ShadowRoot} */ (element.getRootNode()).host;
    // An icon or a label inside a button often lets the pointer through to that button.
    return isOwnHost || top === Element.prototype.closest.call(element, 'button, a')
      ? { x, y }
      : { problem: { coveredBy: brief(top).toWellFormed() } };
  }

  /** @param {number} id @param {{ scroll: boolean, enabled: boolean, position?: number[] }} needs @returns {Aim & { animates?: boolean }} */
  aim(id, { scroll, enabled, position }) {
    const element = this.element(id);
    if (!element?.isConnected) return { problem: 'absent' };
    const box = () => [...element.getClientRects()].find(({ width, height }) => width && height);
    if (!isVisible(element) || !box()) return { problem: 'hidden' };
    if (enabled && isDisabled(element)) return { problem: 'disabled' };
    const middle = (/** @type {number} */ from, /** @type {number} */ to, /** @type {number} */ limit) =>
      to > 0 && from < limit ? (Math.max(from, 0) + Math.min(to, limit)) / 2 : (from + to) / 2;
    const { left, right, top, bottom } = box() ?? new DOMRect();
    const [x, y] = position
      ? [left + position[0], top + position[1]]
      : [middle(left, right, innerWidth), middle(top, bottom, innerHeight)];
    const aim = this.hit(element, x, y);
    if (aim.problem && scroll && this.reveal(id)) return this.aim(id, { scroll: false, enabled, position });
    return { x, y, ...aim, animates: document.getAnimations().some(({ playState }) => playState === 'running') };
  }

  /** @param {number} id */
  reveal(id) {
    this.element(id)?.scrollIntoView({ block: 'center', inline: 'center', behavior: 'instant' });
    return true;
  }

  /** Takes a point in a frame to this viewport. @param {number} id @param {number} x @param {number} y */
  through(id, x, y) {
    const view = this.agent.viewportOf(id);
    [x, y] = [view.x + x * view.scaleX, view.y + y * view.scaleY];
    return { x, y, ...this.hit(/** @type {Element} */ (this.element(id)), x, y) };
  }

  /** @param {number} id */
  isHovered(id) {
    const element = this.element(id);
    return Boolean(element && (Element.prototype.closest.call(element, 'button, a') ?? element).matches(':hover'));
  }

  /**
   * Focuses an element and, if given text, readies it for that.
   * @param {number} id
   * @param {string | null} text
   * @param {boolean} append
   * @returns {Readied}
   */
  focus(id, text, append) {
    const found = this.element(id);
    const element = found instanceof HTMLLabelElement ? (found.control ?? found) : found;
    if (!element || !isVisible(element)) return { problem: 'hidden' };
    if (isDisabled(element) || (text !== null && element.matches(':is(input, textarea)[readonly]')))
      return { problem: 'disabled' };
    const isPicked =
      element instanceof HTMLInputElement && /^(date|time|datetime-local|month|week|color|range)$/.test(element.type);
    if (text !== null && !isPicked && !element.matches(':read-write'))
      return { refusal: `${brief(element)} takes no text` };
    element.focus();
    if (/** @type {Document} */ (element.getRootNode()).activeElement !== element) return { problem: 'notFocused' };
    if (text === null) return {};
    if (isPicked) {
      if (
        Object.assign(/** @type {HTMLInputElement} */ (element.cloneNode()), { value: text }).value !==
          text.toLowerCase() &&
        !element.matches('[type=datetime-local], [type=week]')
      ) {
        return { refusal: `the text is no value for an input of type ${element.type}` };
      }
      element.value = text;
      return this.changed(element);
    }
    if (element instanceof HTMLInputElement || element instanceof HTMLTextAreaElement) element.select();
    else getSelection()?.selectAllChildren(element);
    if (append) getSelection()?.modify('move', 'forward', 'documentboundary');
    return {};
  }

  /** Returns whether the page lets the text be inserted. @param {string} text */
  paste(text) {
    const clipboardData = new DataTransfer();
    clipboardData.setData('text/plain', text);
    const event = new ClipboardEvent('paste', { clipboardData, bubbles: true, cancelable: true, composed: true });
    return (document.activeElement ?? document).dispatchEvent(event);
  }

  /** @param {Element} element */
  changed(element) {
    for (const type of ['input', 'change'])
      element.dispatchEvent(new Event(type, { bubbles: true, composed: type === 'input' }));
    return { isDone: true };
  }

  /**
   * @param {number} id
   * @param {string[]} values
   * @param {string[]} labels
   * @param {number[]} indexes
   * @returns {Readied}
   */
  choose(id, values, labels, indexes) {
    const select = this.element(id);
    if (!(select instanceof HTMLSelectElement)) return { refusal: 'the target is not a <select>' };
    if (!isVisible(select) || isDisabled(select)) return { problem: isVisible(select) ? 'disabled' : 'hidden' };
    const options = [...select.options];
    const chosen = [
      ...values.map((value) => options.find((option) => option.value === value)),
      ...labels.map((label) => options.find((option) => option.label === label)),
      ...indexes.map((index) => options[index]),
    ];
    if (chosen.some((option) => !option || option.disabled)) return { problem: 'noSuchOption' };
    if (!select.multiple && chosen.length !== 1) return { refusal: 'this <select> takes exactly one option' };
    for (const option of options) option.selected = chosen.includes(option);
    return this.changed(select);
  }

  /** Null if it cannot be checked. @param {number} id */
  isChecked(id) {
    const found = this.element(id);
    const element = found instanceof HTMLLabelElement ? found.control : found;
    if (element instanceof HTMLInputElement && /checkbox|radio/.test(element.type)) return element.checked;
    return element?.ariaChecked ? element.ariaChecked === 'true' : null;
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
