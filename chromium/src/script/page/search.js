// Finding elements in a document and its shadow roots. `lookup/search.rs` in the engine asks for it.

/* global walk, roleOf, nameOf, isVisible, eachShown, textOf, squeezed */
/* exported allMatches, firstMatch */

/** @typedef {import('./types').Terms} Terms */

/** Collects the elements whose text contains the wanted words, in any letter case. */
class TextMatches {
  /** @type {Element[]} */
  all = [];
  /** Those whose text is nothing but the words. @type {Element[]} */
  whole = [];

  /** @param {string} words */
  constructor(words) {
    this.wanted = squeezed(words).toLowerCase();
  }

  /** @param {string} text */
  occurIn(text) {
    return squeezed(text).toLowerCase().includes(this.wanted);
  }

  /** @param {Element} element @param {string} text */
  consider(element, text) {
    const words = squeezed(text).toLowerCase();
    if (this.wanted && words === this.wanted) this.whole.push(element);
    if (words.includes(this.wanted)) this.all.push(element);
  }

  best() {
    return this.whole.some(isVisible) ? this.whole : this.all;
  }
}

/** Visits every element but those in templates. @param {(element: Element) => void} visit */
function eachElement(visit) {
  walk(document, (node) => {
    if (node instanceof Element && node.isConnected) visit(node);
  });
}

/** @param {string} text */
function isSelector(text) {
  try {
    document.createDocumentFragment().querySelector(text);
    return true;
  } catch {
    return false;
  }
}

/** @param {string} selector */
function matchesOfSelector(selector) {
  /** @type {Element[]} */
  const matches = [];
  eachElement((element) => {
    if (Element.prototype.matches.call(element, selector)) matches.push(element);
  });
  return matches;
}

/** @param {string} role @param {string} name */
function matchesOfRole(role, name) {
  const matches = new TextMatches(name);
  eachElement((element) => {
    // Working out a name is slow, so it is left out when any name will do.
    if (roleOf(element) === role) matches.consider(element, matches.wanted ? nameOf(element, role) : '');
  });
  return matches.best();
}

/** Finds the innermost elements that contain the words. @param {string} words */
function matchesOfText(words) {
  const matches = new TextMatches(words);
  const visit = (/** @type {Element} */ element) => {
    const text = textOf(element);
    if (!matches.occurIn(text)) return;
    const countBefore = matches.all.length;
    eachShown(element, (child) => child instanceof Element && visit(child));
    if (matches.all.length === countBefore) matches.consider(element, text);
  };
  if (document.body) visit(document.body);
  return matches.best();
}

/**
 * @param {Terms} terms
 * @returns {Element[] | null} null if the selector is not valid
 */
function allMatches(terms) {
  if (terms.by === 'role') return matchesOfRole(terms.role, terms.name);
  if (terms.by === 'text') return matchesOfText(terms.text);
  return isSelector(terms.selector) ? matchesOfSelector(terms.selector) : null;
}

/**
 * @param {Terms} terms
 * @param {import('./types').Choice} choice
 * @returns {Element | undefined | null} undefined if nothing matches, and null if the selector is not valid
 */
function firstMatch(terms, choice) {
  const isPreferred = (/** @type {Element} */ element) => choice === 'first' || isVisible(element);
  if (terms.by === 'css' && isSelector(terms.selector)) {
    // This spares most calls a walk through every node.
    const outsideShadows = document.querySelector(terms.selector);
    if (outsideShadows && isPreferred(outsideShadows)) return outsideShadows;
  }
  const matches = allMatches(terms);
  if (!matches) return null;
  return matches.find(isPreferred) ?? matches[0];
}
