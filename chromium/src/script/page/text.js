// The text of elements as a person reads it: through shadow roots and slots, and without what is hidden.

/* global Dom, isVisible, eachShown, squeezed, checkVisibility, isControl, formStateOf */
/* exported Reading, textOf, textsOf */

/** What is between their tags is never drawn as text. */
const WITHOUT_TEXT = new Set('script style noscript textarea iframe canvas video audio progress meter'.split(' '));
const ROLES_OF_CELLS = new Set(['cell', 'gridcell', 'columnheader', 'rowheader']);
/** They are boxes within a line, so their words do not run on into those beside them. */
const SET_APART = new Set(['img', 'input', 'button', 'select', 'textarea']);

/**
 * Where the text of one element lies in a reading.
 * @typedef {object} Span
 * @property {Element} element
 * @property {string} name
 * @property {number} start It is -1 while the element has no text.
 * @property {number} end
 * @property {number} firstInner The place in `spans` from which those of its descendants follow.
 * @property {'inline' | 'word' | 'line' | 'cell'} kind
 * @property {boolean} showsText Whether its own text nodes are drawn.
 * @property {string} collapse Its `white-space-collapse`.
 */

/**
 * @typedef {object} ReadingOptions
 * @property {(text: string) => string} [fold] Makes all of the text one line, with each piece put through this.
 * @property {boolean} [withHidden]
 * @property {boolean} [withValues] Whether fields give what is typed or chosen in them.
 */

/** One text for many elements, so that nested ones cost no more than the outermost. */
class Reading {
  text = '';
  /** Each comes after those of its descendants. @type {Span[]} */
  spans = [];
  /** @type {Map<Element, Span>} */
  spanOf = new Map();
  /** The open elements that have no text yet. @type {Span[]} */
  #empty = [];
  /** The space or the line breaks that are due before any more text. */
  #gap = '';
  #isAtStartOfCell = false;
  #isAfterCell = false;

  /** @param {ReadingOptions} options */
  constructor(options) {
    this.options = options;
  }

  /** Reads an element, unless it is part of one that has been read. @param {Element} root */
  add(root) {
    if (this.spanOf.has(root)) return;
    this.#part('\n');
    /** @type {Span[]} */
    const open = [];
    /** A null stands for the end of an element. @type {(Node | null)[]} */
    const left = [root];
    while (left.length > 0) {
      const node = left.pop();
      const parent = open[open.length - 1];
      if (node === null) {
        this.#leave(parent);
        open.pop();
      } else if (node instanceof Text) {
        if (parent.showsText) this.#write(Dom.data(node), parent.collapse);
      } else if (node instanceof Element) {
        const span = this.#enter(node);
        if (!span) continue;
        open.push(span);
        left.push(null);
        if (!this.#readsInside(span.name)) continue;
        /** @type {Node[]} */
        const children = [];
        eachShown(node, (child) => void children.push(child));
        for (const child of children.reverse()) left.push(child);
      }
    }
  }

  /** @param {Element} element */
  textOf(element) {
    const span = this.spanOf.get(element);
    return span ? this.text.slice(span.start, span.end) : '';
  }

  /** @param {string} name */
  #readsInside(name) {
    return name === 'select' ? !this.options.withValues : !WITHOUT_TEXT.has(name);
  }

  /** @param {Element} element @returns {Span | undefined} nothing if the element is not drawn */
  #enter(element) {
    const style = getComputedStyle(element);
    const display = style.display;
    const withHidden = this.options.withHidden === true;
    if (!withHidden && !(display === 'contents' ? isVisible(element) : checkVisibility(element, {}))) return undefined;
    const name = Dom.localName(element);
    const isFolded = name === 'details' && Dom.attribute(element, 'open') === null;
    /** @type {Span} */
    const span = {
      element,
      name,
      start: -1,
      end: -1,
      firstInner: this.spans.length,
      kind: this.#kindOf(element, name, display),
      showsText: withHidden || (style.visibility === 'visible' && style.contentVisibility !== 'hidden' && !isFolded),
      collapse: this.options.fold ? 'collapse' : style.whiteSpaceCollapse,
    };
    if (span.kind === 'cell' && this.#isAfterCell) {
      this.#append('\t');
      this.#isAtStartOfCell = true;
    }
    if (span.kind === 'word') this.#part(' ');
    if (span.kind === 'line') this.#part('\n');
    if (span.kind !== 'inline') this.#isAfterCell = false;
    this.#empty.push(span);
    if (name === 'br') this.#breakLine();
    if (span.showsText && SET_APART.has(name)) this.#write(this.#ownText(element), 'collapse');
    return span;
  }

  /** @param {Element} element @param {string} name @param {string} display @returns {Span['kind']} */
  #kindOf(element, name, display) {
    const isInline = /^(inline|contents|ruby|math)/.test(display);
    if (this.options.fold) return isInline && !SET_APART.has(name) ? 'inline' : 'word';
    const role = Dom.attribute(element, 'role') ?? '';
    if (display === 'table-cell' || name === 'td' || name === 'th' || ROLES_OF_CELLS.has(role)) return 'cell';
    if (!isInline || name === 'tr' || role === 'row') return 'line';
    return SET_APART.has(name) ? 'word' : 'inline';
  }

  /** The text that an element shows without having it as a child. @param {Element} element */
  #ownText(element) {
    if (element instanceof HTMLImageElement) return element.alt;
    const type = element instanceof HTMLInputElement ? element.type : '';
    if (!isControl(element) || element instanceof HTMLOptionElement) return '';
    if (['button', 'submit', 'reset'].includes(type)) return element.value;
    if (type === 'image') return Dom.attribute(element, 'alt') ?? '';
    if (!this.options.withValues || type === 'hidden') return '';
    if (element instanceof HTMLSelectElement) return [...element.selectedOptions].map(({ label }) => label).join(', ');
    if (type === 'checkbox' || type === 'radio') return element.matches(':checked') ? 'checked' : '';
    // This value is empty for a password.
    return formStateOf(element)[2];
  }

  /** @param {Span} span */
  #leave(span) {
    if (span.start < 0) this.#empty.pop();
    else span.end = this.text.length;
    this.spans.push(span);
    this.spanOf.set(span.element, span);
    if (span.kind === 'word') this.#part(' ');
    if (span.kind === 'line') this.#part('\n');
    if (span.kind !== 'inline') this.#isAfterCell = span.kind === 'cell';
    if (span.kind === 'cell') {
      // A block at the end of a cell does not end the line of its row.
      if (span.start >= 0) this.#gap = '';
      this.#isAtStartOfCell = false;
    }
  }

  /** @param {' ' | '\n'} gap */
  #part(gap) {
    if (this.#gap.startsWith('\n') || (gap === ' ' && this.#isAfterCell)) return;
    this.#gap = this.options.fold ? ' ' : gap;
  }

  #breakLine() {
    if (this.options.fold) this.#gap = ' ';
    else this.#gap = this.#gap === ' ' ? '\n' : `${this.#gap}\n`;
  }

  /** @param {string} data @param {string} collapse */
  #write(data, collapse) {
    if (data === '') return;
    if (collapse === 'preserve' || collapse === 'break-spaces') return this.#append(data);
    if (collapse !== 'preserve-breaks') return this.#writeWords(data);
    data.split('\n').forEach((line, index) => {
      if (index > 0) this.#breakLine();
      this.#writeWords(line);
    });
  }

  /** @param {string} data */
  #writeWords(data) {
    if (data === ' ') return this.#part(' ');
    const line = (this.options.fold?.(data) ?? data).replace(/\s{2,}|[^\S ]/g, ' ');
    const words = line.trim();
    if (line.startsWith(' ')) this.#part(' ');
    if (words !== '') this.#append(words);
    if (line.endsWith(' ')) this.#part(' ');
  }

  /** @param {string} text */
  #append(text) {
    if (!this.#isAtStartOfCell) this.text += this.#gap || (this.#isAfterCell && text !== '\t' ? ' ' : '');
    for (const span of this.#empty) span.start = this.text.length;
    this.#empty.length = 0;
    // The line break that ends a `<pre>` only parts it from what follows.
    const endsLine = text.endsWith('\n');
    this.text += endsLine ? text.slice(0, -1) : text;
    this.#gap = endsLine ? '\n' : '';
    this.#isAtStartOfCell = false;
    this.#isAfterCell = false;
  }
}

/**
 * The text of each element, with line breaks between its lines and tabs between its cells.
 * An element that is hidden as a whole gives all of its text, since the caller has asked for that very element.
 * @param {Element[]} elements outer ones come before those inside them
 * @param {boolean} withValues
 */
function textsOf(elements, withValues) {
  const shown = new Reading({ withValues });
  const hidden = new Reading({ withValues, withHidden: true });
  const readings = elements.map((element) => {
    const isDropDown = element instanceof HTMLSelectElement;
    const reading = isVisible(element) && !isDropDown ? shown : hidden;
    reading.add(element);
    return reading;
  });
  // Taking a part of a text joins all of its pieces, so that is left until the text is complete.
  return elements.map((element, index) => readings[index].textOf(element).toWellFormed());
}

/** The text of a node on one line. @param {Node} node */
function textOf(node) {
  if (node instanceof Text) return Dom.data(node);
  return node instanceof Element ? squeezed(textsOf([node], false)[0]) : '';
}
