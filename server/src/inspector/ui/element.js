// Building the page. Text only ever becomes a text node.

/** @typedef {Node | string | number | null | undefined | false} Child */

/**
 * Properties with a dash, and `role`, are set as attributes.
 * @template {keyof HTMLElementTagNameMap} K
 * @param {K} tag
 * @param {Record<string, unknown>} [properties]
 * @param {(Child | Child[])[]} children
 */
export function h(tag, properties = {}, ...children) {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(properties)) {
    if (name.includes('-') || name === 'role') element.setAttribute(name, String(value));
    else if (value !== undefined) Reflect.set(element, name, value);
  }
  fill(element, ...children);
  return element;
}

/** @param {Element} parent @param {(Child | Child[])[]} children */
export function fill(parent, ...children) {
  const present = children.flat().filter((child) => child || child === 0);
  parent.replaceChildren(...present.map((child) => (child instanceof Node ? child : String(child))));
}

/** @type {ReturnType<typeof setTimeout> | undefined} */
let fading;

/**
 * Shows a line under the header; an empty one hides it.
 * @param {string} text
 * @param {'error' | 'done' | 'waiting'} kind
 */
export function notify(text, kind = 'done') {
  const notice = /** @type {HTMLElement} */ (document.getElementById('notice'));
  Object.assign(notice, { textContent: text, hidden: !text, className: kind, onclick: () => notify('') });
  clearTimeout(fading);
  if (text && kind !== 'waiting') fading = setTimeout(() => notify(''), kind === 'error' ? 12_000 : 4000);
}

/** @param {unknown} error */
export function report(error) {
  if (error instanceof Error && error.name !== 'AbortError') notify(error.message, 'error');
}

/** @param {string} label @param {() => unknown} action @param {Record<string, unknown>} [properties] */
export function button(label, action, properties) {
  const element = h('button', { type: 'button', ...properties }, label);
  element.onclick = () => (async () => action())().catch(report);
  return element;
}

/**
 * A form that calls `action` with its fields, and clears itself if that works.
 * @param {(fields: Record<string, string>) => Promise<unknown>} action
 * @param {Child[]} children
 */
export function form(action, ...children) {
  const element = h('form', {}, children);
  element.onsubmit = (event) => {
    event.preventDefault();
    element.inert = true;
    const fields = /** @type {Record<string, string>} */ (Object.fromEntries(new FormData(element)));
    action(fields)
      .then(() => element.reset(), report)
      .finally(() => (element.inert = false));
  };
  return element;
}

/** @param {string} name @param {string} label @param {Record<string, unknown>} [properties] */
export const input = (name, label, properties) =>
  h('input', { name, placeholder: label, 'aria-label': label, autocomplete: 'off', spellcheck: false, ...properties });

/** @param {string} title @param {Child[]} children */
export const empty = (title, ...children) =>
  h('div', { className: 'empty' }, h('strong', {}, title), h('p', {}, children));

/** @param {string} text @param {'bad' | 'warn' | 'note'} kind */
export const badge = (text, kind = 'note') => h('span', { className: `badge ${kind}` }, text);

/** Names and values, without the rows that have no value. @param {[string, Child][]} rows */
export const pairs = (rows) =>
  h(
    'dl',
    {},
    rows
      .filter(([, value]) => value !== undefined && value !== false)
      .flatMap(([name, value]) => [h('dt', {}, name), h('dd', {}, value)]),
  );

/**
 * A row of tabs that the arrow keys move along.
 * @param {string[]} names
 * @param {string} current
 * @param {(name: string) => void} choose
 */
export function tabs(names, current, choose) {
  const tab = (/** @type {string} */ name) =>
    button(name, () => choose(name), {
      role: 'tab',
      'aria-selected': name === current,
      tabIndex: name === current ? 0 : -1,
    });
  const list = h('div', { className: 'tabs', role: 'tablist' }, names.map(tab));
  list.onkeydown = ({ key }) => {
    const [step, parent] = [Number(key === 'ArrowRight') - Number(key === 'ArrowLeft'), list.parentElement];
    if (!step) return;
    choose(names[(names.indexOf(current) + step + names.length) % names.length]);
    /** @type {HTMLElement | null | undefined} */ (parent?.querySelector('[aria-selected=true]'))?.focus();
  };
  return list;
}
