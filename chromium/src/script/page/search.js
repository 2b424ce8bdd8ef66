// Running the steps of a locator in one document and its shadow roots.

/* global Dom, shadowOf, above, isVisible, isShown, isInert, isAriaHidden, isLabelShown, ariaState, drawnIn,
   currentCensus, selectorForRole, sourcesOfName, standardRoleOf, nameOf, textOf, eachShown, Wanted, BadStep */
/* exported Search, elementsIn, isFilter */

/** @typedef {import('./types').SearchStep} SearchStep */
/** @typedef {import('./types').Fit} Fit */
/** @typedef {Document | Element} Scope */

const FILTERS = new Set(['hasText', 'hasNotText', 'has', 'hasNot', 'visible', 'nth']);
const LABELABLE = 'button, input, meter, output, progress, select, textarea';
/** ARIA has two names for each of these roles. */
const ROLE_SYNONYMS = new Map([
  ['img', 'image'],
  ['presentation', 'none'],
  ['directory', 'list'],
]);

/** @param {SearchStep} step */
const isFilter = (step) => FILTERS.has(step.kind);

/**
 * The elements inside some scopes, each once, in tree order. Shadow roots and what is given to slots are included.
 * @param {Scope[]} scopes
 */
function elementsIn(scopes) {
  if (scopes[0] === document) return currentCensus().elements;
  /** @type {Set<Element>} */
  const found = new Set();
  /** @type {Element[]} */
  const left = [];
  const pushChildren = (/** @type {Scope | ShadowRoot} */ parent) => {
    for (let child = Dom.last(parent); child; child = Dom.previous(child)) {
      if (child instanceof Element) left.push(child);
    }
  };
  const open = (/** @type {Scope} */ scope) => {
    pushChildren(scope);
    const root = scope instanceof Element && shadowOf(scope);
    if (root) pushChildren(root);
    if (scope instanceof HTMLSlotElement) for (const given of scope.assignedElements().reverse()) left.push(given);
  };
  for (const scope of scopes) {
    if (scope instanceof Element && found.has(scope)) continue;
    open(scope);
    for (let element = left.pop(); element; element = left.pop()) {
      if (found.has(element)) continue;
      found.add(element);
      open(element);
    }
  }
  return [...found];
}

/** @param {Scope[]} scopes */
const asElements = (scopes) =>
  scopes.map((scope) => (scope instanceof Element ? scope : scope.documentElement)).filter(Boolean);

class Search {
  /** Whether the last step found whole matches of its words, and so left out any partial ones. */
  foundWhole = false;

  /** @param {boolean} withHidden whether hidden text and hidden roles match too */
  constructor(withHidden) {
    this.withHidden = withHidden;
  }

  /** @param {SearchStep[]} steps @param {Scope[]} scopes */
  run(steps, scopes) {
    let matches = scopes;
    for (const step of steps) matches = this.take(step, matches);
    return asElements(matches);
  }

  /** @param {SearchStep} step @param {Scope[]} scopes the matches so far @returns {Element[]} */
  take(step, scopes) {
    if (isFilter(step)) {
      const kept = this.#filter(step, asElements(scopes));
      this.foundWhole = false;
      return kept;
    }
    const fits = this.#fits(step, scopes);
    const whole = [...fits.keys()].filter((element) => fits.get(element) === 'whole');
    this.foundWhole = whole.some(isShown);
    const best = this.foundWhole ? whole : [...fits.keys()];
    if (step.kind !== 'text') return best;
    // A picture often repeats the words beside it as its `alt`.
    const written = best.filter((element) => !(element instanceof HTMLImageElement));
    return written.length > 0 ? written : best;
  }

  /** @param {SearchStep} step @param {Element[]} elements */
  #filter(step, elements) {
    if (step.kind === 'nth') {
      const element = elements.at(step.value);
      return element ? [element] : [];
    }
    if (step.kind === 'visible') return elements.filter((element) => isShown(element) === step.value);
    /** @type {Set<Node>} */
    let holders = new Set();
    if (step.kind === 'has' || step.kind === 'hasNot') holders = this.#holders(step.value, elements);
    if (step.kind === 'hasText' || step.kind === 'hasNotText') {
      holders = new Wanted(step.value).findIn(elements, this.withHidden).holders;
    }
    const isWanted = step.kind === 'has' || step.kind === 'hasText';
    return elements.filter((element) => holders.has(element) === isWanted);
  }

  /** The elements inside which the steps match something. @param {SearchStep[]} steps @param {Element[]} elements */
  #holders(steps, elements) {
    const [first] = steps;
    if (steps.length > 1 || first.kind === 'xpath' || (first.kind === 'css' && isRelative(first.value))) {
      return new Set(elements.filter((element) => this.run(steps, [element]).length > 0));
    }
    // One search serves all of the elements, however they are nested.
    /** @type {Set<Element>} */
    const holders = new Set();
    const matches = [...this.#fits(first, elements).keys()];
    const left = first.kind === 'text' ? matches : matches.map(drawnIn);
    while (left.length > 0) {
      const element = left.pop();
      if (!element || holders.has(element)) continue;
      holders.add(element);
      const parent = above(element);
      left.push(drawnIn(element), parent instanceof Element ? parent : undefined);
    }
    return holders;
  }

  /** All that a step matches, and how well. @param {SearchStep} step @param {Scope[]} scopes */
  #fits(step, scopes) {
    if (step.kind === 'text') return new Wanted(step.value).findIn(asElements(scopes), this.withHidden).innermost;
    /** @type {Map<Element, Fit>} */
    const fits = new Map();
    const fitOf = this.#judge(step, scopes);
    for (const element of candidatesFor(step, scopes)) {
      const fit = fitOf(element);
      if (fit) fits.set(element, fit);
    }
    return fits;
  }

  /** @param {SearchStep} step @param {Scope[]} scopes @returns {(element: Element) => Fit} */
  #judge(step, scopes) {
    switch (step.kind) {
      case 'css':
        return judgeBySelector(step.value, scopes);
      case 'role':
        return this.#judgeByRole(step.value);
      case 'label': {
        const wanted = new Wanted(step.value);
        const allLabels = currentCensus()
          .select('label')
          .filter((element) => element instanceof HTMLLabelElement);
        const labelsOf = Map.groupBy(allLabels, (label) => /** @type {Element | null} */ (label.control));
        return (element) => {
          const fits = this.#textsOfLabels(element, labelsOf.get(element) ?? []).map((text) => wanted.fit(text));
          return fits.includes('whole') ? 'whole' : fits.find(Boolean);
        };
      }
      case 'testId':
        return judgeByAttribute('data-testid', {
          text: step.value.text,
          mode: step.value.mode === 'loose' ? 'exact' : step.value.mode,
        });
      case 'placeholder':
      case 'alt':
      case 'title':
        return judgeByAttribute(step.kind, step.value);
      default:
        return () => 'part';
    }
  }

  /** @param {import('./types').Role} wanted @returns {(element: Element) => Fit} */
  #judgeByRole({ role, name, states }) {
    const standardRole = ROLE_SYNONYMS.get(role) ?? role;
    const wantedName = name && new Wanted(name);
    return (element) => {
      if (!this.withHidden && !isPresented(element)) return undefined;
      if (role !== '*' && standardRoleOf(element) !== standardRole) return undefined;
      if (states.some(([state, value]) => ariaState(element, state) !== value)) return undefined;
      const fit = wantedName ? fitOfName(element, standardRole, wantedName) : 'part';
      return fit && (this.withHidden || !(isAriaHidden(element) || isInert(element))) ? fit : undefined;
    };
  }

  /** @param {Element} element @param {Element[]} labels the `<label>` elements that are for it */
  #textsOfLabels(element, labels) {
    const texts = [];
    for (const label of labels) if (this.withHidden || isVisible(label)) texts.push(textOf(label));
    const given = Dom.attribute(element, 'aria-label');
    const hasReferences = Dom.attribute(element, 'aria-labelledby') !== null;
    if ((given || hasReferences) && (this.withHidden || isVisible(element))) {
      texts.push(given ?? '', (element.ariaLabelledByElements ?? []).map(textOf).join(' '));
    }
    return texts.filter(Boolean);
  }
}

/** The elements that a step has to look at. @param {SearchStep} step @param {Scope[]} scopes */
function candidatesFor(step, scopes) {
  if (step.kind === 'xpath') return byXpath(step.value, scopes);
  if (scopes[0] !== document) return elementsIn(scopes);
  const census = currentCensus();
  if (step.kind === 'css') return census.select(step.value);
  if (step.kind === 'label') return census.selectWithCustom(`${LABELABLE}, [aria-label], [aria-labelledby]`);
  if (step.kind === 'role') return census.selectWithCustom(selectorForRole(step.value.role));
  return census.elements;
}

/** Whether it is drawn, or something that is drawn stands for it. @param {Element} element */
function isPresented(element) {
  if (isVisible(element) || isLabelShown(element)) return true;
  const isChoice = element instanceof HTMLOptionElement || element instanceof HTMLOptGroupElement;
  const whole = isChoice || element instanceof HTMLAreaElement ? element.closest('select, map') : null;
  return whole !== null && isVisible(whole) && !element.hasAttribute('hidden');
}

/** @param {Element} element @param {string} role @param {Wanted} wanted @returns {Fit} */
function fitOfName(element, role, wanted) {
  let name = nameOf(element);
  if (name === '' && role === 'row') {
    // ARIA names a row by its content, which Chromium does only in a grid.
    eachShown(element, (cell) => void (cell instanceof Element && isVisible(cell) && (name += ` ${nameOf(cell)}`)));
  }
  name = name.trim();
  const fit = wanted.fit(name);
  if (fit || wanted.mode === 'loose') return fit;
  // A name has the letter case that CSS gives it, while people also write the one in the markup.
  if (!wanted.pattern && name.toLowerCase() !== wanted.text.toLowerCase()) return undefined;
  const written = sourcesOfName(element).map(textOf).join(' ');
  const start = written.toLowerCase().indexOf(name.toLowerCase());
  return start < 0 ? undefined : wanted.fit(written.slice(start, start + name.length));
}

/** @param {string} name @param {import('./types').Words} words @returns {(element: Element) => Fit} */
function judgeByAttribute(name, words) {
  const wanted = new Wanted(words);
  return (element) => {
    const value = Dom.attribute(element, name);
    return value === null ? undefined : wanted.fit(value);
  };
}

/** @param {string} selector */
const isRelative = (selector) => selector.startsWith('>') || selector.includes(':scope');

/** @param {string} selector @param {Scope[]} scopes @returns {(element: Element) => Fit} */
function judgeBySelector(selector, scopes) {
  const isScoped = isRelative(selector) && scopes[0] !== document;
  const complete = isScoped && selector.startsWith('>') ? `:scope ${selector}` : selector;
  try {
    new DocumentFragment().querySelector(complete);
  } catch {
    throw new BadStep(`${JSON.stringify(selector)} is not a CSS selector`);
  }
  if (!isScoped) return (element) => (Element.prototype.matches.call(element, selector) ? 'part' : undefined);
  const matches = new Set(scopes.flatMap((scope) => [...Element.prototype.querySelectorAll.call(scope, complete)]));
  return (element) => (matches.has(element) ? 'part' : undefined);
}

/** @param {string} path @param {Scope[]} scopes */
function byXpath(path, scopes) {
  /** @type {Element[]} */
  const elements = [];
  for (const scope of scopes) {
    // A step searches inside the one before, even if its path begins at the root.
    const relative = scope === document ? path : path.replace(/^(\(*)\//, '$1./');
    let result;
    try {
      result = document.evaluate(relative, scope, null, XPathResult.ORDERED_NODE_SNAPSHOT_TYPE);
    } catch {
      throw new BadStep(`${JSON.stringify(path)} is not an XPath of elements`);
    }
    for (let index = 0; index < result.snapshotLength; index++) {
      const node = result.snapshotItem(index);
      if (node instanceof Element) elements.push(node);
    }
  }
  return elements;
}
