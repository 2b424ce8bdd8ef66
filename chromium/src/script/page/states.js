// What a line of an outline says about an element, besides its role and its words.

/* global Dom, walk, isControl, formStateOf, isDisabled, isVisible, textOf, squeezed, shortened */
/* exported statesOf, hintOf, complaintOf, quoted */

const MOST_OPTIONS = 50;
const LONGEST_VALUE = 200;
const LONGEST_HINT = 60;
/** An icon lies near the top of its button, so the search for a hint ends after this many nodes. */
const MOST_HINT_NODES = 20;

/** @param {string} text @param {number} limit */
const quoted = (text, limit) => JSON.stringify(shortened(text, limit).toWellFormed());

/**
 * @param {Element} element
 * @param {string} role
 * @param {boolean} isActive whether it takes input
 * @returns {string[]}
 */
function statesOf(element, role, isActive) {
  const states = [];
  if (isActive && isDisabled(element)) states.push('disabled');
  if (role === 'heading') states.push(`level=${headingLevelOf(element)}`);
  if (Dom.hasAttributes(element)) states.push(...ariaStatesOf(element));
  if (isInvalid(element)) states.push('invalid');
  if (element instanceof HTMLSelectElement) states.push(...choicesOf(element));
  else if (element instanceof HTMLInputElement || element instanceof HTMLTextAreaElement) {
    states.push(...fieldStatesOf(element));
  } else if (element instanceof HTMLProgressElement || element instanceof HTMLMeterElement) {
    if (Dom.attribute(element, 'value') !== null) states.push(`value="${element.value}"`);
  } else if (Dom.localName(element) === 'summary') {
    const details = Dom.parent(element);
    if (details instanceof HTMLDetailsElement) states.push(details.open ? 'expanded' : 'collapsed');
  }
  return [...new Set(states)];
}

/** @param {Element} heading */
function headingLevelOf(heading) {
  const given = Number(Dom.attribute(heading, 'aria-level'));
  return given || Number(/^h([1-6])$/.exec(Dom.localName(heading))?.[1] ?? 2);
}

/** @param {Element} element */
function ariaStatesOf(element) {
  const states = [];
  for (const name of Dom.attributeNames(element)) {
    if (!name.startsWith('aria-')) continue;
    const state = name.slice('aria-'.length);
    const value = Dom.attribute(element, name)?.trim().toLowerCase();
    if (['checked', 'pressed', 'selected', 'expanded', 'busy'].includes(state) && value === 'true') states.push(state);
    else if (['checked', 'pressed'].includes(state) && value === 'mixed') states.push('mixed');
    else if (state === 'expanded' && value === 'false') states.push('collapsed');
    else if (state === 'current' && value && value !== 'false') states.push('current');
    else if (state === 'sort' && (value === 'ascending' || value === 'descending')) states.push(value);
    else if (state === 'valuenow' && !isControl(element)) {
      states.push(`value=${quoted(Dom.attribute(element, 'aria-valuetext') ?? value ?? '', LONGEST_VALUE)}`);
    }
  }
  return states;
}

/** @param {HTMLSelectElement} select */
function choicesOf(select) {
  const list = (/** @type {HTMLOptionElement[]} */ options) => {
    const labels = options.slice(0, MOST_OPTIONS).map((option) => quoted(option.label, LONGEST_VALUE));
    const more = options.length > MOST_OPTIONS ? `+${options.length - MOST_OPTIONS}` : '';
    return `[${labels.join(',')}]${more}`;
  };
  const offered = [...select.options].filter((option) => !option.hidden);
  return [`selected=${list([...select.selectedOptions])}`, `options=${list(offered)}`];
}

/** @param {HTMLInputElement | HTMLTextAreaElement} field */
function fieldStatesOf(field) {
  if (field instanceof HTMLInputElement) {
    if (field.type === 'checkbox' && field.indeterminate) return ['mixed'];
    if (field.type === 'checkbox' || field.type === 'radio') return field.checked ? ['checked'] : [];
    // The value of a button is its name.
    if (['button', 'submit', 'reset', 'image'].includes(field.type)) return [];
    if (field.type === 'file') {
      const names = [...(field.files ?? [])].map((file) => quoted(file.name, LONGEST_VALUE));
      return [`files=[${names.slice(0, MOST_OPTIONS).join(',')}]`];
    }
  }
  const states = field.readOnly ? ['readonly'] : [];
  // These take their value in a fixed form, which their role does not tell.
  if (['date', 'time', 'datetime-local', 'month', 'week', 'color'].includes(field.type)) {
    states.push(`type=${field.type}`);
  }
  const [, passwordLength, value] = formStateOf(field);
  if (passwordLength >= 0) states.push(`password(${passwordLength})`);
  else if (value) states.push(`value=${quoted(value, LONGEST_VALUE)}`);
  return states;
}

/** An empty field that is required is not invalid until the user has had a go at it. @param {Element} element */
function isInvalid(element) {
  const marked = Dom.attribute(element, 'aria-invalid');
  if (marked && marked !== 'false') return true;
  return isControl(element) && element.matches(':user-invalid');
}

/**
 * What the page or the browser says is wrong with an invalid field.
 * @param {Element} field
 */
function complaintOf(field) {
  const ofBrowser = isControl(field) && 'validationMessage' in field ? field.validationMessage : '';
  if (Dom.attribute(field, 'aria-invalid') === null) return ofBrowser;
  const root = /** @type {Document | ShadowRoot} */ (field.getRootNode());
  for (const attribute of ['aria-errormessage', 'aria-describedby']) {
    const ids = Dom.attribute(field, attribute)?.split(/\s+/) ?? [];
    const shown = ids.flatMap((id) => root.getElementById(id) ?? []).filter(isVisible);
    const words = squeezed(shown.map((element) => textOf(element)).join(' '));
    if (words) return words;
  }
  return ofBrowser;
}

/**
 * Something to tell an element by that has no words: where it leads, or what its author or its icon calls it.
 * @param {Element} element
 * @returns {string} a state, or nothing
 */
function hintOf(element) {
  const href = element instanceof HTMLAnchorElement ? Dom.attribute(element, 'href') : null;
  if (href && !/^(#$|javascript:|data:)/i.test(href)) return `href=${quoted(href, LONGEST_VALUE)}`;
  /** @type {Element[]} */
  const parts = [];
  let visited = 0;
  walk(element, (node) => {
    if (node instanceof Element) parts.push(node);
    return ++visited === MOST_HINT_NODES;
  });
  for (const source of HINT_SOURCES) {
    const hint = parts.map(source).find(Boolean);
    if (hint) return `hint=${quoted(hint, LONGEST_HINT)}`;
  }
  return '';
}

/** The best come first. @type {((part: Element) => string | null | undefined)[]} */
const HINT_SOURCES = [
  (part) => Dom.attribute(part, 'title') || Dom.attribute(part, 'aria-label') || Dom.attribute(part, 'placeholder'),
  (part) => (part instanceof SVGTitleElement ? part.textContent : ''),
  (part) => Dom.attribute(part, 'data-icon') || Dom.attribute(part, 'data-testid') || Dom.attribute(part, 'name'),
  (part) => (part instanceof SVGUseElement ? part.href.baseVal.split('#')[1] : ''),
  (part) => (part instanceof HTMLImageElement ? /^https?:[^?#]*\/([^/?#]+)/.exec(part.src)?.[1] : ''),
  (part) =>
    Dom.attribute(part, 'class')
      ?.match(/(?<=^|\s)(\S*icon\S*-|fa-|bi-|mdi-|lucide-)\S+/gi)
      ?.join(' '),
  (part) => Dom.attribute(part, 'id'),
  (part) => squeezed(Dom.attribute(part, 'class') ?? ''),
];
