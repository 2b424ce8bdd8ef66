// The guards of keys, and of text and values that go into a field.

/* global InputGuard, KEY_EVENTS, Ui, comesTrue, focusedElement, hasFocus, isFrame, isRenderedAgain, isVisible,
   nextPicture, pendingTasks */
/* exported KeyGuard, PickGuard */

/** A page that keeps a field's text in a store of its own has this long to show it. */
const TEXT_TIMEOUT = 1000;
/** The browser counts an event once it has drawn the next picture, which may take this long. */
const COUNT_TIMEOUT = 2000;

/** How many keys this document has had, whether or not a listener has stopped them. */
const keysCounted = () => performance.eventCounts.get('keydown') ?? 0;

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
    return comesTrue(() => keysCounted() > this.keysCountedBefore, COUNT_TIMEOUT);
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
    return (await comesTrue(this.hasText, TEXT_TIMEOUT)) ? landing : 'rejected';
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
    return (await comesTrue(this.hasText, TEXT_TIMEOUT)) ? 'landed' : 'rejected';
  }
}
