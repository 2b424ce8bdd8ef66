// What an element is to a person: whether it can be seen and used, and its state.

/* global Dom, shadowOf, above, textOf */
/* exported ariaState, isVisible, isShown, isLabelShown, isInert, isAriaHidden, isDisabled, isInteractive,
   isWithin, checkVisibility, drawnIn, eachShown, squeezed, shortened, brief */

const INTERACTIVE = new Set([
  ...'button link textbox searchbox combobox listbox option checkbox radio'.split(' '),
  ...'switch slider spinbutton tab menuitem menuitemcheckbox menuitemradio treeitem'.split(' '),
]);
/** @type {(element: Element, options: object) => boolean} */
const checkVisibility = Function.prototype.call.bind(Element.prototype.checkVisibility);

/** @param {string} text */
const squeezed = (text) => text.replace(/\s+/g, ' ').trim();

/**
 * Cuts a long text, and marks the cut. The page does not know which words are secrets, and half of one could not be
 * recognised later, so a word that may be a token is dropped whole.
 * @param {string} text
 * @param {number} limit
 */
function shortened(text, limit) {
  if (text.length <= limit) return text;
  const tokenCharacter = /[\w%+/=.~-]/;
  let end = limit;
  while (end > 0 && tokenCharacter.test(text[end]) && tokenCharacter.test(text[end - 1])) end--;
  return `${text.slice(0, end)}…`;
}

/**
 * Visits the children that are drawn: a shadow root's, or what a slot was given.
 * @param {Node} parent
 * @param {(node: Node) => void} visit
 */
function eachShown(parent, visit) {
  const slotted = parent instanceof HTMLSlotElement ? parent.assignedNodes() : undefined;
  if (slotted?.length) return slotted.forEach(visit);
  const root = parent instanceof Element ? shadowOf(parent) : undefined;
  for (let node = Dom.first(root ?? parent); node; node = Dom.next(node)) visit(node);
}

/** The element that another is drawn in: its slot, its parent or its host. @param {Element} element */
function drawnIn(element) {
  const parent = above(element);
  if (parent instanceof ShadowRoot) return parent.host;
  if (!(parent instanceof Element)) return undefined;
  // `assignedSlot` does not tell of a slot in a closed root.
  const slots = shadowOf(parent)?.querySelectorAll('slot') ?? [];
  const name = Dom.attribute(element, 'slot') ?? '';
  return [...slots].find((slot) => slot.name === name) ?? parent;
}

/** Whether CSS lets it be drawn. It may still have no size. @param {Element} element */
function isVisible(element) {
  if (checkVisibility(element, { visibilityProperty: true })) return true;
  if (isUndisplayed(element)) return false;
  const style = getComputedStyle(element);
  if (style.display !== 'contents' || style.visibility !== 'visible') return false;
  // It has no box of its own, so it is drawn wherever the nearest box around it is.
  const outer = boxAround(element);
  return outer !== undefined && checkVisibility(outer, {});
}

/** It lasts for one call of the daemon. @type {Set<Node | null>} */
const undisplayed = new Set();

/**
 * Whether it has `display: none`, or its parent was found to. Chromium keeps no styles inside such an element, so
 * asking for each of them would take time in proportion to its depth.
 * @param {Element} element
 */
function isUndisplayed(element) {
  if (!undisplayed.has(Dom.parent(element)) && getComputedStyle(element).display !== 'none') return false;
  if (undisplayed.size === 0) queueMicrotask(() => undisplayed.clear());
  undisplayed.add(element);
  return true;
}

/** It lasts for one call of the daemon, and saves climbing the same ancestors. @type {Map<Element, Element | undefined>} */
const boxesAround = new Map();

/** The nearest element around one with `display: contents` that has another display. @param {Element} element */
function boxAround(element) {
  if (boxesAround.size === 0) queueMicrotask(() => boxesAround.clear());
  const boxless = [];
  /** @type {Element | undefined} */
  let outer = element;
  while (outer && !boxesAround.has(outer) && getComputedStyle(outer).display === 'contents') {
    boxless.push(outer);
    outer = drawnIn(outer);
  }
  if (outer && boxesAround.has(outer)) outer = boxesAround.get(outer);
  for (const inner of boxless) boxesAround.set(inner, outer);
  return outer;
}

/** Pages hide these inputs, and style their labels to stand for them. @param {Element} element */
function isLabelShown(element) {
  if (!(element instanceof HTMLInputElement) || !['checkbox', 'radio', 'file'].includes(element.type)) return false;
  return [...(element.labels ?? [])].some(isVisible);
}

/** Whether a person can see something of it. Only such elements make a locator ambiguous. @param {Element} element */
function isShown(element) {
  if (isLabelShown(element)) return true;
  if (!isVisible(element)) return false;
  const box = Element.prototype.getBoundingClientRect.call(element);
  if (box.width > 0 && box.height > 0) return true;
  // What is inside an element without a size can still overflow it.
  const style = getComputedStyle(element);
  if (style.display === 'contents') return true;
  if (style.overflow !== 'visible') return false;
  const content = new Range();
  content.selectNodeContents(shadowOf(element) ?? element);
  const { width, height } = content.getBoundingClientRect();
  return width > 0 && height > 0;
}

/** @param {Element} element @param {(element: Element) => boolean} test */
function isWithin(element, test) {
  for (let at = /** @type {Element | undefined} */ (element); at; at = drawnIn(at)) if (test(at)) return true;
  return false;
}

/** @param {Element} element */
const isAriaHidden = (element) => isWithin(element, (outer) => Dom.attribute(outer, 'aria-hidden') === 'true');

/** Whether it takes no input, because of the `inert` attribute or a modal dialog. @param {Element} element */
function isInert(element) {
  const isModal = (/** @type {Element} */ outer) => outer instanceof HTMLDialogElement && outer.matches(':modal');
  if (getComputedStyle(element).getPropertyValue('interactivity') === 'inert') return true;
  return [...document.getElementsByTagName('dialog')].some(isModal) && !isWithin(element, isModal);
}

/** @param {Element} element */
const isDisabled = (element) =>
  Element.prototype.closest.call(element, ':is(button, input, select, textarea):disabled, [aria-disabled=true]') !==
  null;

/** @param {Element} element @param {string} role */
const isInteractive = (element, role) =>
  INTERACTIVE.has(role) ||
  Dom.attribute(element, 'onclick') !== null ||
  Number(Dom.attribute(element, 'tabindex') ?? -1) >= 0;

/**
 * The value of a state such as `checked` or `level`, whether HTML or ARIA sets it.
 * @param {Element} element
 * @param {string} state
 */
function ariaState(element, state) {
  const given = Dom.attribute(element, `aria-${state}`)?.trim().toLowerCase();
  const isCheckable = element instanceof HTMLInputElement && ['checkbox', 'radio'].includes(element.type);
  if (state === 'disabled') return String(isDisabled(element) || Element.prototype.matches.call(element, ':disabled'));
  if (state === 'checked' && isCheckable) return element.indeterminate ? 'mixed' : String(element.checked);
  if (state === 'selected' && element instanceof HTMLOptionElement) return String(element.selected);
  if (state === 'level') return given || Dom.localName(element).match(/^h([1-6])$/)?.[1];
  if (state !== 'expanded') return given || 'false';
  const details = Dom.localName(element) === 'summary' ? Dom.parent(element) : element;
  return details instanceof HTMLDetailsElement ? String(details.open) : given;
}

/** Names an element in a message. @param {Element} element @param {number} limit that of its text */
function brief(element, limit = 80) {
  const id = Dom.attribute(element, 'id');
  const firstClass = Dom.attribute(element, 'class')?.trim().split(/\s+/)[0];
  let name = Dom.localName(element);
  if (id) name += `#${id}`;
  else if (firstClass) name += `.${firstClass}`;
  return `<${name}> ${JSON.stringify(shortened(textOf(element), limit))}`;
}
