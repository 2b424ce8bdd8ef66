// What the daemon calls to find elements and to read them. `lookup/search.rs` in the engine is the other side.

/* global Dom, idOf, knownId, currentCensus, isFrame, attributeOf, eachShown, isShown, isInert, isAriaHidden, roleOf, nameOf,
   textOf, textsOf, squeezed, shortened, brief, Search, BadStep, elementsIn, isFilter, rowsOf, tableAt, isTreeSafe,
   usingTree */
/* exported Finder */

/** @typedef {import('./types').Field} Field */

/** A page is described in no more than this many elements when something similar is looked for. */
const MOST_LANDMARKS = 5000;
const LONGEST_LANDMARK = 200;
/** Each search measures this many empty elements at most. */
const MOST_MEASURED_HOSTS = 100;
/** @type {Record<string, string | undefined>} */
const ATTRIBUTE_OF_STEP = { css: 'id', testId: 'data-testid', placeholder: 'placeholder', alt: 'alt', title: 'title' };

class Finder {
  #hosts = new HostWatch();

  /** @param {Agent} agent */
  constructor(agent) {
    this.agent = agent;
  }

  isTreeSafe() {
    return isTreeSafe();
  }

  /** Does some work while the daemon keeps the accessibility tree built. @param {() => unknown} work */
  usingTree(work) {
    return usingTree(work);
  }

  /**
   * Takes steps until they end, or until one has to search inside a frame.
   * @param {SearchStep[]} steps
   * @param {number[] | null} scopes the ids of the matches so far; null stands for the document
   * @param {boolean} withHidden
   */
  search(steps, scopes, withHidden) {
    return refusingBadSteps(() => {
      const search = new Search(withHidden);
      let matches = search.take(steps[0], this.#scopes(scopes));
      let taken = 1;
      // The steps go on when nothing is left, so that a malformed one is refused at once.
      for (; taken < steps.length && (isFilter(steps[taken]) || !matches.some(isFrame)); taken++) {
        matches = search.take(steps[taken], matches);
      }
      const hits = matches.map((element) => this.#hit(element));
      const likeliest = matches[hits.findIndex((hit) => hit.isShown)] ?? matches[0];
      if (likeliest) this.agent.found(likeliest);
      return { hits, taken, foundWhole: search.foundWhole, mayHaveNewRoots: this.#hosts.isCheckDue() };
    });
  }

  /** @param {number} id */
  hit(id) {
    const [element] = this.#elements([id]);
    return element ? this.#hit(element) : null;
  }

  /** @param {number[]} ids @param {{ attribute: string, records: boolean, fields: Field[] }} wanted */
  read(ids, { attribute, records, fields }) {
    return refusingBadSteps(() => {
      const elements = this.#elements(ids);
      const texts = records ? [] : textsOf(elements, false);
      return elements.map((element, index) => {
        const table = records ? tableAt(element) : undefined;
        return {
          id: idOf(element),
          text: texts[index] ?? '',
          attribute: readAttribute(element, attribute),
          rows: table && rowsOf(table),
          fields: fields.map((field) => readField(element, field)),
        };
      });
    });
  }

  /** Names an element in a message. @param {number} id */
  describe(id) {
    const [element] = this.#elements([id]);
    return element ? describeWithPlace(element).toWellFormed() : null;
  }

  /**
   * The visible elements that a step might have meant, each with a step that would match it.
   * @param {SearchStep} step
   * @param {number[] | null} scopes
   */
  landmarks(step, scopes) {
    const attribute = ATTRIBUTE_OF_STEP[step.kind];
    /** @type {{ id: number, kind: string, role: string, text: string }[]} */
    const landmarks = [];
    for (const element of elementsIn(this.#scopes(scopes))) {
      if (landmarks.length >= MOST_LANDMARKS) break;
      if (!isShown(element)) continue;
      const add = (/** @type {string} */ kind, /** @type {string} */ role, /** @type {string} */ text) =>
        landmarks.push({ id: idOf(element), kind, role, text: shortened(text, LONGEST_LANDMARK).toWellFormed() });
      const value = attribute && Dom.attribute(element, attribute);
      if (value) add('attribute', '', value);
      if (step.kind === 'css') continue;
      const role = isAriaHidden(element) || isInert(element) ? '' : roleOf(element);
      if (role) add('role', role, nameOf(element));
      if (hasOwnText(element)) add('text', '', textOf(element));
    }
    return landmarks;
  }

  /** @param {Element} element */
  #hit(element) {
    return { id: idOf(element), isShown: isShown(element), isFrame: isFrame(element) };
  }

  /** @param {number[] | null} ids */
  #scopes(ids) {
    return ids ? this.#elements(ids) : [document];
  }

  /** Those that have gone are left out. A text node stands for its parent. @param {number[]} ids */
  #elements(ids) {
    if (ids.length === 1) {
      const node = this.agent.node(ids[0]);
      const element = node instanceof Element ? node : node?.parentElement;
      if (node === document) return [document.documentElement];
      return element ? [element] : [];
    }
    const byId = new Map(elementsIn([document]).map((element) => [knownId(element), element]));
    return ids.flatMap((id) => byId.get(id) ?? []);
  }
}

/** Nothing tells a script that an element has got a closed shadow root, so this looks for signs of one. */
class HostWatch {
  /** The elements that the daemon has checked since they were defined. @type {WeakSet<Element>} */
  #checked = new WeakSet();
  /** The empty elements that it has checked since they got a height. @type {WeakSet<Element>} */
  #checkedWithHeight = new WeakSet();

  /** Says whether the daemon has to look for closed roots, and takes it that it then does. */
  isCheckDue() {
    let isDue = false;
    let measured = 0;
    for (const element of currentCensus().possibleHosts) {
      if (!this.#checked.has(element) && element.matches(':defined')) {
        this.#checked.add(element);
        isDue = true;
      }
      if (measured === MOST_MEASURED_HOSTS || Dom.first(element)) continue;
      measured++;
      if (!this.#checkedWithHeight.has(element) && element.getBoundingClientRect().height > 0) {
        this.#checkedWithHeight.add(element);
        isDue = true;
      }
    }
    return isDue;
  }
}

/** @template T @param {() => T} work @returns {{ done: T } | { badStep: string }} */
function refusingBadSteps(work) {
  try {
    return { done: work() };
  } catch (error) {
    if (error instanceof BadStep) return { badStep: error.message.toWellFormed() };
    throw error;
  }
}

/** @param {Element} element @param {string} name */
const readAttribute = (element, name) =>
  Dom.attribute(element, name) === null ? null : attributeOf(element, name).toWellFormed();

/** @param {Element} match @param {Field} field */
function readField(match, { steps, attribute }) {
  const all = new Search(false).run(steps, [match]);
  const elements = all.some(isShown) ? all.filter(isShown) : all;
  if (!attribute) return textsOf(elements, false);
  return elements.flatMap((element) => readAttribute(element, attribute) ?? []);
}

/** @param {Element} element */
function hasOwnText(element) {
  let has = false;
  eachShown(element, (child) => void (has ||= child instanceof Text && squeezed(Dom.data(child)) !== ''));
  return has;
}

/** Candidates often look the same, so the row or the region that each is in is named too. @param {Element} element */
function describeWithPlace(element) {
  const places = 'tr, li, article, dialog, form, fieldset, nav, header, footer, aside, [role=row], [role=dialog]';
  const parent = Dom.parent(element);
  const place = parent instanceof Element ? Element.prototype.closest.call(parent, places) : null;
  return place ? `${brief(element, 30)} in ${brief(place, 30)}` : brief(element, 50);
}
