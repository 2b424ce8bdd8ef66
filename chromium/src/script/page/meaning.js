// What an element is to a person: its role, name and state.

/* global Dom, shadowOf, isControl, formStateOf, above */
/* exported roleOf, nameOf, stateOf, isVisible, isDisabled, isInteractive, eachShown, textOf, squeezed, shortened,
   brief */

/** Reads a table of `name:role` pairs. @param {string} table @returns {Map<string, string>} */
const rolesBy = (table) => new Map(table.split(' ').map((pair) => /** @type {[string, string]} */ (pair.split(':'))));
const ROLES = rolesBy(
  'button:button summary:button textarea:textbox select:combobox option:option img:img nav:navigation main:main ' +
    'form:form dialog:dialog table:table tr:row td:cell th:columnheader ul:list ol:list li:listitem p:paragraph ' +
    'progress:progressbar h1:heading h2:heading h3:heading h4:heading h5:heading h6:heading aside:complementary ' +
    'article:article iframe:iframe canvas:canvas',
);
const INPUT_ROLES = rolesBy(
  'checkbox:checkbox radio:radio range:slider number:spinbutton search:searchbox ' +
    'button:button submit:button reset:button image:button file:button',
);
const INTERACTIVE = new Set([
  ...'button link textbox searchbox combobox listbox option checkbox radio'.split(' '),
  ...'switch slider spinbutton tab menuitem treeitem'.split(' '),
]);
const NAMED_BY_CONTENT = new Set(
  'button link heading option tab menuitem treeitem checkbox radio switch cell columnheader'.split(' '),
);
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

/** @param {Element} element @returns {boolean} */
function isVisible(element) {
  if (checkVisibility(element, { visibilityProperty: true })) return true;
  const parent = above(element);
  const outer = parent instanceof ShadowRoot ? parent.host : parent;
  return outer instanceof Element && getComputedStyle(element).display === 'contents' && isVisible(outer);
}

/** @param {Element} element */
const isDisabled = (element) =>
  Element.prototype.closest.call(element, ':is(button, input, select, textarea):disabled, [aria-disabled=true]') !==
  null;

/** @param {Element} element */
function roleOf(element) {
  const [given, name] = [Dom.attribute(element, 'role'), Dom.localName(element)];
  if (given) return given.trim().split(' ')[0];
  if (element instanceof HTMLInputElement) return INPUT_ROLES.get(element.type) ?? 'textbox';
  if (name === 'a') return Dom.attribute(element, 'href') === null ? '' : 'link';
  return (
    ROLES.get(name) ??
    (['', 'true', 'plaintext-only'].includes(Dom.attribute(element, 'contenteditable') ?? 'no') ? 'textbox' : '')
  );
}

/** @param {Element} element @param {string} role */
const isInteractive = (element, role) =>
  INTERACTIVE.has(role) ||
  Dom.attribute(element, 'onclick') !== null ||
  Number(Dom.attribute(element, 'tabindex') ?? -1) >= 0;

/**
 * Visits the children that are drawn: a shadow root's, or what a slot was given.
 * @param {Node} parent
 * @param {(node: Node) => void} visit
 */
function eachShown(parent, visit) {
  const slotted = parent instanceof HTMLSlotElement ? parent.assignedNodes() : undefined;
  if (slotted?.length) return slotted.forEach(visit);
  for (let node = Dom.first((parent instanceof Element && shadowOf(parent)) || parent); node; node = Dom.next(node))
    visit(node);
}

/** @param {Node} node @returns {string} */
function textOf(node) {
  if (node instanceof Text) return Dom.data(node);
  if (!(node instanceof Element) || ['script', 'style', 'noscript', 'textarea'].includes(Dom.localName(node)))
    return '';
  if (node instanceof HTMLInputElement) return ['button', 'submit', 'reset'].includes(node.type) ? node.value : '';
  let text = node instanceof HTMLImageElement ? node.alt : node instanceof HTMLBRElement ? ' ' : '';
  eachShown(node, (child) => void (text += child instanceof HTMLSelectElement ? '' : textOf(child)));
  return text;
}

/** @param {Element} element @param {string} role */
function nameOf(element, role) {
  const ids = Dom.attribute(element, 'aria-labelledby')?.split(/\s+/);
  const labels = ids?.flatMap((id) => /** @type {Document} */ (element.getRootNode()).getElementById(id) ?? []);
  const own = isControl(element) && 'labels' in element ? [...(element.labels ?? [])] : [];
  return squeezed(
    labels?.map(textOf).join(' ') ||
      Dom.attribute(element, 'aria-label') ||
      own.map(textOf).join(' ') ||
      (NAMED_BY_CONTENT.has(role) && textOf(element)) ||
      Dom.attribute(element, 'alt') ||
      Dom.attribute(element, 'title') ||
      Dom.attribute(element, 'placeholder') ||
      '',
  );
}

/** @param {Element} element */
function stateOf(element) {
  let state = isDisabled(element) ? ' disabled' : '';
  for (const name of ['checked', 'expanded', 'selected', 'pressed'])
    if (Dom.attribute(element, `aria-${name}`) === 'true') state += ` ${name}`;
  if (element instanceof HTMLSelectElement) {
    const labels = (/** @type {Iterable<HTMLOptionElement>} */ options) =>
      JSON.stringify([...options].slice(0, 50).map(({ label }) => label));
    return `${state} selected=${labels(element.selectedOptions)} options=${labels(element.options)}`;
  }
  if (!isControl(element)) return state;
  const [flags, passwordLength, value] = formStateOf(element);
  if (element.matches('[type=checkbox], [type=radio]')) return state + (flags & 1 ? ' checked' : '');
  return (
    state +
    (passwordLength >= 0
      ? ` password(${passwordLength})`
      : value
        ? ` value=${JSON.stringify(shortened(value, 200))}`
        : '')
  );
}

/** Names an element in a message. @param {Element} element */
function brief(element) {
  const id = Dom.attribute(element, 'id');
  const firstClass = Dom.attribute(element, 'class')?.trim().split(/\s+/)[0];
  let name = Dom.localName(element);
  if (id) name += `#${id}`;
  else if (firstClass) name += `.${firstClass}`;
  return `<${name}> ${JSON.stringify(shortened(squeezed(textOf(element)), 80))}`;
}
