// Reading what a document shows into a tree of items. `tidy.js` takes out of it what says nothing.

/* global Dom, isFrame, isControl, roleOf, nameOf, isVisible, isInteractive, eachShown, statesOf, tidied, hintOf,
   squeezed */
/* exported Outline */

/** @typedef {import('./types').Item} Item */
/** @typedef {import('./types').Place} Place */

/**
 * An outline for a report keeps each sentence whole, since its lines are read out of their context. So does a glance,
 * which also does without roles and names: those are slow unless the daemon holds the browser's accessibility tree.
 * @typedef {'observation' | 'report' | 'glance'} Purpose
 */

/** An element with another role is only an item if it takes input. Otherwise its content stands in its place. */
const OUTLINED_ROLES = new Set(
  `alert alertdialog article banner blockquote cell columnheader complementary contentinfo dialog figure form grid
  gridcell group heading img list listitem log main menu menubar meter navigation paragraph progressbar radiogroup
  region row rowheader search status table tablist tabpanel toolbar tree treegrid`.split(/\s+/),
);
/** The browser draws these itself, and not their children. */
const REPLACED_TAGS = new Set('select textarea iframe frame video audio canvas progress meter'.split(' '));
const LIVE_ROLES = new Set(['alert', 'status', 'log']);
/** Most pages mark a message only by a class, and most such classes have one of these words in them. */
const MESSAGE_CLASS = /(?:^|[^a-z])(?:error|invalid|danger|warning|success|alert|flash|toast|snackbar|notif|notice)/i;
/** A live region or a message with more characters than this is a part of the page rather than a remark on it. */
const LONGEST_MESSAGE = 400;

class Outline {
  /** Every item, in reading order. Tidying leaves this list whole. @type {Item[]} */
  items = [];
  /** Which of `items` lie in an element. @type {Map<Node, { start: number, end: number }>} */
  spans = new Map();
  /** The elements that hold the frames on show. @type {Element[]} */
  frames = [];
  /** The words that have been read since the last item or the edge of a block. */
  words = '';
  /** The element that holds all of `words`. @type {Element | undefined} */
  holder;
  /** All words since the edge of a block, those of links too, and the items for those outside links. */
  sentence = { text: '', parts: /** @type {Item[]} */ ([]) };
  characterCount = 0;
  fieldCount = 0;

  /**
   * @param {Element} root
   * @param {Purpose} purpose
   * @param {Set<Node>} listening the elements that listen for clicks
   */
  constructor(root, purpose, listening) {
    this.purpose = purpose;
    this.listening = listening;
    this.top = newItem(root, '');
    /** The element that is being read, and what it has inherited. @type {Place} */
    this.place = {
      outer: null,
      element: root,
      block: root,
      item: this.top,
      style: getComputedStyle(root),
      showsText: false,
      hasPointer: false,
      isFaded: false,
      isClipped: false,
      isLabel: false,
      isMessage: false,
      edge: 'none',
      start: 0,
      characterCount: 0,
      fieldCount: 0,
    };
    // A null stands for the end of an element.
    /** @type {(Node | null)[]} */
    const left = [root];
    while (left.length > 0) {
      const node = left.pop();
      if (!node) this.leave();
      else if (node instanceof Text) this.read(Dom.data(node));
      else if (node instanceof Element && this.enter(node)) {
        left.push(null);
        const children = drawnChildren(node);
        for (let at = children.length - 1; at >= 0; at--) left.push(children[at]);
      }
    }
    this.endSentence();
  }

  /** Returns false if nothing in the element is drawn. @param {Element} element */
  enter(element) {
    const style = getComputedStyle(element);
    const { display } = style;
    if (display === 'none') return false;
    const outer = this.place;
    const isClipped = (outer.isClipped && !/absolute|fixed/.test(style.position)) || clipsAll(element, style);
    const isFaded = outer.isFaded || isFadedOut(element, style);
    const isDrawn = !isClipped && isVisible(element);
    const hasPointer = style.cursor === 'pointer';
    /** @type {Place} */
    const place = {
      outer,
      element,
      block: outer.block,
      item: outer.item,
      style,
      showsText: isDrawn && !isFaded,
      hasPointer,
      isFaded,
      isClipped,
      isLabel: outer.isLabel || namesItsControl(element),
      isMessage: false,
      edge: edgeOf(display),
      start: 0,
      characterCount: 0,
      fieldCount: 0,
    };
    // Styled checkboxes and buttons that appear under the pointer are transparent, and still take a click.
    const isReachable = isDrawn && !(isFaded && style.pointerEvents === 'none');
    const item = isReachable ? this.itemFor(element, place, outer) : undefined;
    place.isMessage = isDrawn && isMessage(element, item?.role ?? '');
    if (item && place.edge === 'none' && item.isActive) place.edge = 'link';
    else if (item || place.isMessage || place.isLabel !== outer.isLabel) place.edge = 'line';
    this.cross(place.edge);
    if (place.edge === 'line' || place.edge === 'link') place.block = element;
    if (element instanceof HTMLBRElement && this.words) this.words = `${this.words.trimEnd()}\n`;
    place.start = this.items.length;
    place.characterCount = this.characterCount;
    place.fieldCount = this.fieldCount;
    if (item) {
      this.items.push(item);
      place.item = item;
      if (isControl(element)) this.fieldCount++;
    }
    this.place = place;
    return true;
  }

  /** @param {Element} element @param {Place} place @param {Place} outer @returns {Item | undefined} */
  itemFor(element, place, outer) {
    if (isWholePage(element)) return undefined;
    const holdsFrame = isFrame(element) || element instanceof HTMLEmbedElement;
    if (holdsFrame || element instanceof HTMLCanvasElement || element instanceof HTMLMediaElement) {
      if (place.isFaded) return undefined;
      if (holdsFrame) this.frames.push(element);
      return { ...newItem(element, Dom.localName(element)), name: this.nameOf(element) };
    }
    if (element instanceof HTMLLabelElement && element.control) return standInFor(element, element.control);
    const role = this.purpose === 'glance' ? writtenRoleOf(element) : roleOf(element);
    const isOutlined = OUTLINED_ROLES.has(role);
    const isInteractiveItself = isInteractive(element, role);
    const isActive = isInteractiveItself && !isOutlined && !['', 'none', 'presentation'].includes(role);
    const looksClickable = place.hasPointer && !outer.hasPointer;
    const listens = isInteractiveItself || this.listening.has(element);
    if (!isActive && (place.isFaded || !(isOutlined || looksClickable || listens))) return undefined;
    const item = newItem(element, isActive || isOutlined ? role : '');
    item.isActive = isActive;
    if (!isActive && looksClickable) item.sign = 'pointer';
    else if (!isActive && listens) item.sign = 'listener';
    if (isActive || hasOwnName(element, role)) item.name = this.nameOf(element);
    item.states = statesOf(element, role, isActive);
    return item;
  }

  /** @param {Element} element */
  nameOf(element) {
    return this.purpose === 'glance' ? '' : nameOf(element);
  }

  leave() {
    const { place } = this;
    const outer = /** @type {Place} */ (place.outer);
    this.cross(place.edge);
    this.place = outer;
    if (this.items.length > place.start + 1)
      this.spans.set(place.element, { start: place.start, end: this.items.length });
    if (place.isMessage) this.markMessage(place);
    if (place.item === outer.item) return;
    const siblings = outer.item.children;
    const content = this.items.length - place.start - 1;
    for (const item of tidied(place.item, content, this.listening)) {
      siblings.push(item);
      if (item === place.item && item.isActive && !item.name && !item.text && item.children.length === 0) {
        item.states.push(hintOf(item.element));
      }
    }
  }

  /** @param {Place} place */
  markMessage(place) {
    const isShort = this.characterCount - place.characterCount <= LONGEST_MESSAGE;
    const isDeclared = place.item.element === place.element && place.item.role === 'alert';
    // A form's row often has the class "error" when only one line in it is the message.
    if (!isDeclared && !(isShort && this.fieldCount === place.fieldCount)) return;
    for (const item of this.items.slice(place.start)) item.isMessage = true;
  }

  /** @param {string} text */
  read(text) {
    const { place } = this;
    if (!place.showsText || place.isLabel) return;
    // Reading a style is slow, so these are read only where there are words.
    const { style } = place;
    if (!/\S/.test(text)) {
      if (this.holder && style.whiteSpaceCollapse === 'preserve') this.words += text;
      else if (text) this.space();
      return;
    }
    if (style.fontSize === '0px' || style.contentVisibility === 'hidden') return;
    if (style.whiteSpaceCollapse === 'preserve') this.words += text;
    else {
      if (/^\s/.test(text)) this.space();
      this.words += text.replace(/\s+/g, ' ').trimStart();
    }
    this.characterCount += text.trim().length;
    this.holder = !this.holder || this.holder === place.element ? place.element : place.block;
  }

  /** @param {Place['edge']} edge */
  cross(edge) {
    if (edge === 'line') this.endSentence();
    else if (edge === 'link') this.endWords();
    else if (edge === 'space') this.space();
  }

  space() {
    if (!/\s/.test(this.words.at(-1) ?? '')) this.words += ' ';
  }

  endWords() {
    // Icon fonts draw their glyphs at code points for private use.
    const text = this.holder ? this.words.replace(/[\p{Co}\u200b]/gu, '').trim() : '';
    if (this.holder && text) {
      const item = { ...newItem(this.holder, 'text'), text };
      this.items.push(item);
      this.place.item.children.push(item);
      if (!this.place.item.isActive) this.sentence.parts.push(item);
    }
    this.sentence.text += this.words;
    this.words = '';
    this.holder = undefined;
  }

  endSentence() {
    const isInPieces = this.sentence.text !== '';
    this.endWords();
    const { text, parts } = this.sentence;
    if (isInPieces && this.purpose !== 'observation' && parts.some((part) => /[\p{L}\p{N}]/u.test(part.text))) {
      for (const part of parts) part.text = '';
      parts[0].text = squeezed(text);
    }
    this.sentence.text = '';
    parts.length = 0;
  }
}

/** @param {Element} element @param {string} role @returns {Item} */
function newItem(element, role) {
  return { element, role, name: '', text: '', states: [], children: [], isActive: false, isMessage: false, sign: '' };
}

/** @param {Element} element */
const isWholePage = (element) => element instanceof HTMLBodyElement || element instanceof HTMLHtmlElement;

/** The role as far as the markup spells it out. @param {Element} element */
function writtenRoleOf(element) {
  if (element instanceof HTMLButtonElement) return 'button';
  return element instanceof HTMLProgressElement ? 'progressbar' : (Dom.attribute(element, 'role') ?? '');
}

/** @param {Element} element */
function drawnChildren(element) {
  /** @type {Node[]} */
  const children = [];
  if (!REPLACED_TAGS.has(Dom.localName(element))) eachShown(element, (child) => void children.push(child));
  if (element instanceof HTMLDetailsElement && !element.open) {
    return children.filter((child) => child instanceof Element);
  }
  return children;
}

/** What parts an element's words from those around it. @param {string} display @returns {Place['edge']} */
function edgeOf(display) {
  if (display === 'inline' || display === 'contents' || display.startsWith('ruby')) return 'none';
  return display.startsWith('inline') ? 'space' : 'line';
}

/** Accordions close by going to no height. @param {Element} element @param {CSSStyleDeclaration} style */
function clipsAll(element, style) {
  if (isControl(element) || !(element instanceof HTMLElement) || style.overflowY === 'visible') return false;
  if (isWholePage(element) || ['inline', 'contents'].includes(style.display)) return false;
  const { width, height } = Element.prototype.getBoundingClientRect.call(element);
  return height === 0 || (width === 0 && style.overflowX !== 'visible');
}

/** @param {Element} element @param {CSSStyleDeclaration} style */
function isFadedOut(element, style) {
  if (style.opacity !== '0') return false;
  // Many pages fade their sections in as the reader scrolls to them.
  const isBelow = Element.prototype.getBoundingClientRect.call(element).top > innerHeight;
  return !(isBelow && style.position !== 'fixed' && style.transitionDuration !== '0s');
}

/** Some styled checkboxes are transparent and let the pointer through. @param {Element} control */
function hasOwnLine(control) {
  if (!isVisible(control)) return false;
  const style = getComputedStyle(control);
  return style.opacity !== '0' || style.pointerEvents !== 'none';
}

/** Whether it is a label whose words its control's line will say. @param {Element} element */
function namesItsControl(element) {
  const control = element instanceof HTMLLabelElement ? element.control : null;
  if (!control || !hasOwnLine(control)) return false;
  return Dom.attribute(control, 'aria-label') === null && Dom.attribute(control, 'aria-labelledby') === null;
}

/**
 * A page that styles a checkbox or a file input may hide it, and then its label is what a person clicks.
 * @param {HTMLLabelElement} label
 * @param {Element} control
 * @returns {Item | undefined}
 */
function standInFor(label, control) {
  if (!(control instanceof HTMLInputElement) || hasOwnLine(control)) return undefined;
  if (!['checkbox', 'radio', 'file'].includes(control.type)) return undefined;
  const role = control.type === 'file' ? 'button' : control.type;
  return { ...newItem(label, role), states: statesOf(control, role, true), isActive: true };
}

/** Working out a name is slow, and a name that comes from the content says nothing new. @param {Element} element @param {string} role */
function hasOwnName(element, role) {
  if (role === 'img' || element instanceof HTMLFieldSetElement) return true;
  if (['output', 'meter', 'progress'].includes(Dom.localName(element))) return true;
  return Dom.attribute(element, 'aria-label') !== null || Dom.attribute(element, 'aria-labelledby') !== null;
}

/** @param {Element} element @param {string} role */
function isMessage(element, role) {
  if (LIVE_ROLES.has(role)) return true;
  if (!Dom.hasAttributes(element) || isWholePage(element)) return false;
  const live = Dom.attribute(element, 'aria-live');
  if (live && live !== 'off') return true;
  const names = `${Dom.attribute(element, 'class')} ${Dom.attribute(element, 'id')}`;
  return MESSAGE_CLASS.test(names.replace(/[a-z](?=[A-Z])/g, '$& '));
}
