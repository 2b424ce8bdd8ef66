// The guards of the mouse and of a finger.

/* global InputGuard, MOUSE_EVENTS, OBSERVED_DEEPLY, PointerTarget, TOUCH_EVENTS, Ui, comesTrue, drawnLine, elementAt,
   isFrame, isRenderedAgain, isSwitchedOff */
/* exported HoverGuard, MouseGuard, TouchGuard */

/** The click of a tap can be held back for 300 ms, in case a second tap follows. */
const TAP_TIMEOUT = 500;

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
    await comesTrue(() => this.isOver, TAP_TIMEOUT);
    return super.finalReport(sent);
  }

  /** @param {Event} event */
  stop(event) {
    this.isOver ||= event.type === 'touchend' || event.type === 'click';
    super.stop(event);
  }
}
