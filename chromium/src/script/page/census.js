// A list of the document's elements, which is kept from one search to the next while no node comes or goes.

/* global Dom, shadowOf, kindOf, isPassword */
/* exported currentCensus */

/** @type {Census | undefined} */
let lastCensus;
/** It lets go at the first change, so it neither slows a busy page nor keeps removed nodes alive. */
const censusObserver = new MutationObserver(dropCensus);

class Census {
  /** All elements in tree order, with those of a shadow root after its host. @type {Element[]} */
  elements = [];
  /** @type {(Document | ShadowRoot)[]} */
  roots = [document];
  /** The elements that can have a shadow root, and have none that is known. @type {Element[]} */
  possibleHosts = [];
  /** @type {Set<string>} */
  #customTags = new Set();
  /** @type {number | undefined} */
  #depth;

  constructor() {
    const open = [{ list: document.querySelectorAll('*'), next: 0 }];
    while (open.length > 0) {
      const innermost = open[open.length - 1];
      const element = innermost.list[innermost.next++];
      if (!element) {
        open.pop();
        continue;
      }
      this.elements.push(element);
      const name = Dom.name(element);
      const kind = kindOf(name);
      // A password field has to be noted before the action that may reveal it.
      if (kind.isSpecial) isPassword(element);
      if (!kind.mayHost) continue;
      if (name.includes('-')) this.#customTags.add(Dom.localName(element));
      const root = shadowOf(element);
      if (root) {
        this.roots.push(root);
        open.push({ list: root.querySelectorAll('*'), next: 0 });
      } else {
        this.possibleHosts.push(element);
      }
    }
  }

  /** The matches of a CSS selector within any one root, in tree order. @param {string} selector */
  select(selector) {
    const matches = this.roots.flatMap((root) => [...root.querySelectorAll(selector)]);
    if (this.roots.length === 1 || matches.length <= 1) return matches;
    const isMatch = new Set(matches);
    return this.elements.filter((element) => isMatch.has(element));
  }

  /** Custom elements are added, since a script can give them a role or a label. @param {string} selector */
  selectWithCustom(selector) {
    return this.select([selector, ...[...this.#customTags].map(CSS.escape)].join());
  }

  /** How deeply the elements are nested. */
  depth() {
    if (this.#depth !== undefined) return this.#depth;
    /** @type {(Node | null)[]} */
    const path = [document];
    let deepest = 0;
    for (const element of this.elements) {
      const parent = Dom.parent(element);
      const outer = this.roots.length > 1 && parent instanceof ShadowRoot ? parent.host : parent;
      while (path.length > 1 && path[path.length - 1] !== outer) path.pop();
      deepest = Math.max(deepest, path.push(element));
    }
    return (this.#depth = deepest);
  }
}

function dropCensus() {
  lastCensus = undefined;
  censusObserver.disconnect();
}

function currentCensus() {
  // No observer is told when an element gets a shadow root.
  if (censusObserver.takeRecords().length > 0 || lastCensus?.possibleHosts.some(shadowOf)) dropCensus();
  if (!lastCensus) {
    lastCensus = new Census();
    for (const root of lastCensus.roots) censusObserver.observe(root, { childList: true, subtree: true });
  }
  return lastCensus;
}
