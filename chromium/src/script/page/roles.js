// The roles and accessible names of elements.
//
// They come from Chromium's accessibility tree, through two functions of the DevTools console. The library aria-api
// answers for what that tree leaves out, such as an element without a box (thread_debugger_common_impl.cc).

/* global Dom, accessibilityTree, loadAriaApi, isControl, formStateOf, squeezed, textOf, isInert, isWithin,
   currentCensus */
/* exported selectorForRole, sourcesOfName, roleOf, standardRoleOf, nameOf, isTreeSafe, usingTree */

/**
 * Chromium builds its tree by recursion, through hidden elements too. At 20,000 levels that crashes a tab which is
 * otherwise fine. This limit leaves room for smaller stacks.
 */
const DEEPEST_FOR_TREE = 1000;

/** Chromium gives these no ARIA role. It takes a table without headers or borders for mere layout. */
const ROLES_OUTSIDE_ARIA = new Map([
  ['table', 'table'],
  ['tr', 'row'],
  ['td', 'cell'],
  ['summary', 'button'],
  ['iframe', 'iframe'],
  ['canvas', 'canvas'],
]);
/** Chromium drops these roles outside their containers, which many pages do not mark. */
const ROLES_OF_ITEMS = new Set(['option', 'listitem', 'treeitem']);

/** Only these elements of HTML can have the roles that are asked for most. It saves asking about all others. */
const TAGS_OF_ROLE = new Map([
  ['button', 'button, summary, input:is([type=button], [type=submit], [type=reset], [type=image], [type=file])'],
  ['link', 'a, area'],
  ['textbox', 'input, textarea, [contenteditable]'],
  ['checkbox', 'input'],
  ['radio', 'input'],
  ['row', 'tr'],
]);

/** @type {import('./types').AriaApi | undefined} */
let ariaApi;
/** Whether the daemon keeps the tree built. If not, each question would build all of it anew. */
let isTreeHeld = false;
/** It lasts for one call of the daemon. @type {HTMLInputElement[] | undefined} */
let passwordFields;

/** Says whether the document is shallow enough for Chromium's tree. */
function isTreeSafe() {
  return currentCensus().depth() <= DEEPEST_FOR_TREE;
}

/** @template T @param {() => T} work */
function usingTree(work) {
  isTreeHeld = true;
  try {
    return work();
  } finally {
    isTreeHeld = false;
  }
}

/** @param {'getRole' | 'getName'} question @param {Element} element @returns {string | undefined} */
function askLibrary(question, element) {
  ariaApi ??= loadAriaApi();
  try {
    return ariaApi[question](element) ?? '';
  } catch {
    // The library recurses over the element's content, and trips over a form whose controls shadow its methods.
    return undefined;
  }
}

/** @param {Element} element */
const roleInTree = (element) => (isTreeHeld ? accessibilityTree.roleOf(element) : undefined);

/** The role as the standards spell it, with `generic` and `none`. @param {Element} element */
function standardRoleOf(element) {
  const tag = Dom.localName(element);
  const given = Dom.attribute(element, 'role');
  const editable = Dom.attribute(element, 'contenteditable');
  if (!given && editable !== null && /^(|true|plaintext-only)$/i.test(editable)) return 'textbox';
  // Most elements are of these kinds, so it pays not to ask about them.
  if ((tag === 'div' || tag === 'span') && !given && Dom.attribute(element, 'popover') === null) return 'generic';
  const role = roleInTree(element);
  if (role === 'generic' && given && ROLES_OF_ITEMS.has(given)) return given;
  if (role) return role;
  if (!given && ROLES_OUTSIDE_ARIA.has(tag)) return ROLES_OUTSIDE_ARIA.get(tag) ?? '';
  if (!given && role === '' && (element instanceof SVGElement || tag === 'label' || tag === 'br')) return '';
  const fromLibrary = askLibrary('getRole', element);
  if (fromLibrary || !(element instanceof HTMLInputElement) || element.type === 'hidden') return fromLibrary ?? '';
  // ARIA has no role for a file, a password, a date or a colour.
  return element.type === 'file' ? 'button' : 'textbox';
}

/** Matches every element that may have a role, apart from custom ones. @param {string} role */
const selectorForRole = (role) => `[role], ${TAGS_OF_ROLE.get(role) ?? '*'}`;

/** It is empty for an element that means nothing by itself. @param {Element} element */
function roleOf(element) {
  const role = standardRoleOf(element);
  if (role === 'generic' || role === 'none') return '';
  return role === 'image' ? 'img' : role;
}

/** @param {Element} element */
function nameOf(element) {
  let name = squeezed(computedName(element));
  // A name includes the values of the fields inside it, and a "show password" button makes a password such a value.
  for (const field of filledPasswordFields()) {
    const password = squeezed(field.value);
    if (name.includes(password) && mayBeInName(field, element)) name = name.replaceAll(password, '•••');
  }
  return name;
}

function filledPasswordFields() {
  if (!passwordFields) {
    const inputs = currentCensus()
      .select('input')
      .filter((input) => input instanceof HTMLInputElement);
    passwordFields = inputs.filter((input) => formStateOf(input)[1] > 0 && input.value.trim() !== '');
    queueMicrotask(() => (passwordFields = undefined));
  }
  return passwordFields;
}

/** @param {Element} element */
function computedName(element) {
  const inTree = isTreeHeld ? accessibilityTree.nameOf(element) : undefined;
  // Chromium adds the chosen file to the name of a file input.
  const isFileInput = element instanceof HTMLInputElement && element.type === 'file';
  if (inTree && !isFileInput) return inTree;
  const isNameless = inTree === '' && roleInTree(element) && !isInert(element);
  if (isNameless || (inTree === '' && ROLES_OUTSIDE_ARIA.has(Dom.localName(element)))) return '';
  return (askLibrary('getName', element) ?? textOf(element)) || (inTree ?? '');
}

/** The elements whose content can be in an element's name. @param {Element} element */
function sourcesOfName(element) {
  const labels = isControl(element) && 'labels' in element ? (element.labels ?? []) : [];
  return [...(element.ariaLabelledByElements ?? []), ...labels, element];
}

/** @param {HTMLInputElement} field @param {Element} element */
function mayBeInName(field, element) {
  const sources = sourcesOfName(element);
  if (field !== element && isWithin(field, (outer) => sources.includes(outer))) return true;
  // A reference to the field brings its value into the name of the element that has it, and of those around that.
  const id = CSS.escape(field.id);
  return id !== '' && currentCensus().select(`[aria-labelledby~=${id}], [aria-owns~=${id}]`).length > 0;
}
