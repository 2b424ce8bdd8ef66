// A page's screencast, through which a person can point and type.

import { bytesOf, call, persist, poll, stream } from './api.js';
import { empty, fill, h, report } from './element.js';
import { clipped } from './format.js';
import { param, remember } from './route.js';

/** @typedef {{ sessionId: string, pageId: string }} Where */

/**
 * @param {Where} where
 * @param {AbortSignal} signal
 * @param {{ takesInput: boolean, pick?: (point: { x: number, y: number }) => boolean }} options
 *   `pick` returns whether it has used the click
 */
export function screen(where, signal, { takesInput, pick }) {
  const picture = h('img', { alt: 'The page, live', draggable: false, tabIndex: takesInput ? 0 : -1 });
  const element = h('div', { className: 'screen' }, empty('Waiting for the page to draw'));
  let viewportWidth = 0;
  persist(signal, async () => {
    for await (const frames of stream('ViewService/Screencast', where, signal)) {
      const latest = frames.at(-1);
      if (!latest) continue;
      URL.revokeObjectURL(picture.src);
      [viewportWidth, picture.src] = [
        latest.width,
        URL.createObjectURL(new Blob([bytesOf(latest.jpeg)], { type: 'image/jpeg' })),
      ];
      if (!picture.isConnected) fill(element, picture);
    }
    fill(element, empty('The page has closed'));
  }).catch((error) => fill(element, empty(error.message)));

  /** Events wait for the call before them, so that they arrive in order. @type {Record<string, unknown>[]} */
  const waiting = [];
  let isSending = false;
  /** @param {string} type @param {MouseEvent | KeyboardEvent} event @param {object} fields */
  async function send(type, event, fields) {
    if (!takesInput) return;
    const modifiers = [event.altKey, event.ctrlKey, event.metaKey, event.shiftKey].reduce(
      (sum, on, bit) => sum + (Number(on) << bit),
      0,
    );
    if (type === 'MOUSE_MOVE' && waiting.at(-1)?.type === type) waiting.pop();
    waiting.push({ type, modifiers, ...fields });
    if (isSending) return;
    for (isSending = true; waiting.length;)
      await call('ViewService/SendInput', { ...where, events: waiting.splice(0) }, signal).catch(report);
    isSending = false;
  }
  /** @param {MouseEvent} event */
  function point(event) {
    const box = picture.getBoundingClientRect();
    return {
      x: ((event.clientX - box.x) * viewportWidth) / box.width,
      y: ((event.clientY - box.y) * viewportWidth) / box.width,
    };
  }
  const mouse = (/** @type {string} */ type, /** @type {MouseEvent} */ event) =>
    send(type, event, { ...point(event), button: event.button, buttons: event.buttons, clickCount: event.detail });
  const key = (/** @type {string} */ type) => (/** @type {KeyboardEvent} */ event) => {
    // Tab goes to the page, so there must be another way out. Pasting comes as an event of its own.
    if (event.key === 'Escape' && event.shiftKey) return picture.blur();
    if (!takesInput || ((event.ctrlKey || event.metaKey) && event.key === 'v')) return;
    event.preventDefault();
    send(type, event, { key: event.key, code: event.code, keyCode: event.keyCode });
  };
  let isPicked = false;
  picture.onmousedown = (event) => void ((isPicked = pick?.(point(event)) ?? false) || mouse('MOUSE_DOWN', event));
  picture.onmouseup = (event) => void (isPicked || mouse('MOUSE_UP', event));
  picture.onmousemove = (event) => mouse('MOUSE_MOVE', event);
  picture.oncontextmenu = (event) => void (takesInput && event.preventDefault());
  picture.onwheel = (event) =>
    void (
      takesInput &&
      (event.preventDefault(), send('WHEEL', event, { ...point(event), deltaX: event.deltaX, deltaY: event.deltaY }))
    );
  [picture.onkeydown, picture.onkeyup] = [key('KEY_DOWN'), key('KEY_UP')];
  document.addEventListener(
    'paste',
    (event) => {
      if (document.activeElement === picture)
        send('TEXT', new KeyboardEvent(''), { key: event.clipboardData?.getData('text') });
    },
    { signal },
  );
  return element;
}

/**
 * A chooser of the session's pages, and an element that shows the chosen one.
 * @param {import('./types').Context} context
 * @param {(where: Where, signal: AbortSignal, chooser: HTMLElement) => Node} draw
 */
export function withPage({ session, isReadOnly, signal }, draw) {
  const [element, chooser] = [h('section'), h('select', { 'aria-label': 'Page' })];
  let [shown, leaving] = ['', new AbortController()];
  const show = () => {
    if (shown === chooser.value && element.hasChildNodes()) return;
    leaving.abort();
    remember({ page: (shown = chooser.value) });
    const where = { sessionId: session.id, pageId: shown };
    // A tab in the background draws nothing.
    if (shown && !isReadOnly && chooser.length > 1) call('PageService/FocusPage', where).catch(report);
    const pageSignal = AbortSignal.any([(leaving = new AbortController()).signal, signal]);
    fill(element, shown ? draw(where, pageSignal, chooser) : empty('This session has no page open'));
  };
  chooser.onchange = show;
  poll(
    'PageService/ListPages',
    { sessionId: session.id },
    signal,
    (/** @type {{ pages?: import('./types').Page[] }} */ { pages = [] }) => {
      const option = (/** @type {import('./types').Page} */ { id, title, url }) =>
        h('option', { value: id, selected: id === param('page') }, clipped(title || url || id, 50));
      fill(chooser, pages.map(option));
      show();
    },
  ).catch((error) => signal.aborted || (leaving.abort(), fill(element, empty(error.message))));
  return element;
}
