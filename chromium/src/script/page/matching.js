// Comparing the words of a locator with a text.

/* global squeezed, Reading, Dom, eachShown */
/* exported Wanted, BadStep */

/** A step that only the browser can tell is malformed. */
class BadStep extends Error {}

/** Soft hyphens, spaces of no width and the glyphs of icon fonts are nothing that a person would type. */
const UNTYPED = /[\u00ad\u200b\ue000-\uf8ff]/g;

class Wanted {
  /** @param {import('./types').Words} words */
  constructor({ text, mode }) {
    this.mode = mode;
    this.text = squeezed(this.fold(text));
    /** A locator that is nothing but an icon's glyph must not match every text. @type {boolean} */
    this.keepsGlyphs = this.text === '';
    this.text ||= squeezed(text);
    if (mode === 'loose' || mode === 'exact') return;
    try {
      this.pattern = new RegExp(text, mode === 'patternInAnyCase' ? 'i' : '');
    } catch {
      throw new BadStep(`/${text}/ is not a regular expression`);
    }
  }

  /** Takes out the differences that do not count. @param {string} text @returns {string} */
  fold(text) {
    // Most text is ASCII, which needs less work.
    if (!/[^ -~\s]/.test(text)) return this.mode === 'loose' ? text.toLowerCase() : text;
    const plain = (this.keepsGlyphs ? text : text.replace(UNTYPED, '')).normalize();
    // The lower case of a sigma depends on its place in the word.
    return this.mode === 'loose' ? plain.toLowerCase().replaceAll('ς', 'σ') : plain;
  }

  /** @param {string} text @returns {import('./types').Fit} */
  fit(text) {
    const folded = squeezed(this.fold(text));
    if (this.pattern) return this.pattern.test(folded) ? 'whole' : undefined;
    if (folded === this.text) return 'whole';
    return this.mode === 'loose' && folded.includes(this.text) ? 'part' : undefined;
  }

  /**
   * Looks for the words in the text of some elements and of all inside them. Each text node is read once.
   * @param {Element[]} roots
   * @param {boolean} withHidden
   */
  findIn(roots, withHidden) {
    const reading = new Reading({ fold: (text) => this.fold(text), withHidden });
    for (const root of roots) reading.add(root);
    const starts = this.pattern ? [] : this.#startsIn(reading.text);
    /** @type {Map<Element, import('./types').Fit>} */
    const innermost = new Map();
    /** The innermost matches, and the elements around them. @type {Set<Element>} */
    const holders = new Set();
    let lastMatch = -1;
    reading.spans.forEach((span, index) => {
      const fit = lastMatch < span.firstInner ? this.#fitOfSpan(span, reading, starts) : undefined;
      if (fit) {
        innermost.set(span.element, fit);
        lastMatch = index;
      }
      if (lastMatch >= span.firstInner) holders.add(span.element);
    });
    return { innermost, holders };
  }

  /** @param {string} text */
  #startsIn(text) {
    const starts = [];
    for (let at = text.indexOf(this.text); at >= 0 && at < text.length; at = text.indexOf(this.text, at + 1)) {
      starts.push(at);
    }
    return starts;
  }

  /**
   * @param {Span} span
   * @param {Reading} reading
   * @param {number[]} starts the places of the words in the reading's text
   * @returns {import('./types').Fit}
   */
  #fitOfSpan({ element, start, end }, reading, starts) {
    if (start < 0) return undefined;
    if (this.pattern) return this.pattern.test(reading.textOf(element)) ? 'whole' : undefined;
    if (firstFrom(starts, start) + this.text.length > end) return undefined;
    if (end - start === this.text.length) return 'whole';
    if (this.mode === 'loose') return 'part';
    // An exact text may have an icon or a badge beside it.
    let isOwnText = false;
    eachShown(element, (child) => {
      if (child instanceof Text && this.fit(Dom.data(child))) isOwnText = true;
    });
    return isOwnText ? 'part' : undefined;
  }
}

/** The first of some sorted numbers that is not below `least`. @param {number[]} numbers @param {number} least */
function firstFrom(numbers, least) {
  let low = 0;
  let high = numbers.length;
  while (low < high) {
    const middle = (low + high) >> 1;
    if (numbers[middle] < least) low = middle + 1;
    else high = middle;
  }
  return numbers[low] ?? Infinity;
}
