// The mirror as a tree, beside the page.

import { call, persist, stream } from './api.js';
import { button, fill, form, h, input, notify, report } from './element.js';
import { clipped, count } from './format.js';
import { VirtualList } from './list.js';
import { param, remember } from './route.js';
import { screen, withPage } from './screen.js';
import { Tree } from './tree.js';

/** @typedef {import('./tree.js').Held} Held */
/** @typedef {{ node: Held, depth: number }} Row */

const FLASH_MS = 900;
const FIRST_DEPTH = 4;

/** @param {string} kind @param {string} text */
const span = (kind, text) => h('span', { className: kind }, text);

/** @param {Held} node */
const canOpen = (node) =>
  Boolean(node.expanded ? node.children.length || node.attached : node.childNodeCount || node.attached);

/** @param {Held} node */
function describe({
  nodeType,
  nodeName,
  localName,
  nodeValue = '',
  attributes = [],
  form,
  shadowRootType,
  documentURL,
}) {
  const value =
    form &&
    (form.passwordLength === undefined
      ? `"${clipped(form.value ?? '', 80)}"`
      : count(form.passwordLength, 'hidden character'));
  const attribute = (/** @type {string} */ text, /** @type {number} */ at) =>
    at % 2 ? span('value', `="${clipped(text, 120)}"`) : span('name', ` ${text}`);
  switch (nodeType) {
    case Node.ELEMENT_NODE:
      return [
        span('tag', `<${localName}`),
        ...attributes.slice(0, 60).map(attribute),
        span('tag', '>'),
        form && span('dim', ` = ${value}${form.checked ? ' checked' : ''}`),
      ];
    case Node.DOCUMENT_NODE:
      return [span('dim', `#document ${clipped(documentURL ?? '', 120)}`)];
    case Node.DOCUMENT_TYPE_NODE:
      return [span('dim', `<!doctype ${nodeName}>`)];
    case Node.DOCUMENT_FRAGMENT_NODE:
      return [span('dim', shadowRootType ? `#shadow-root (${shadowRootType})` : '#content')];
    case Node.COMMENT_NODE:
      return [span('dim', `<!--${clipped(nodeValue, 200)}-->`)];
    default:
      return [clipped(nodeValue.trim(), 200)];
  }
}

/** @param {Row} row */
function draw({ node, depth }) {
  const hidden = !node.expanded && node.childNodeCount && span('dim', ` …${node.childNodeCount}`);
  const row = h(
    'div',
    {
      className: 'node',
      role: 'treeitem',
      'aria-level': depth + 1,
      ...(canOpen(node) && { 'aria-expanded': Boolean(node.expanded) }),
    },
    span('twist', canOpen(node) ? (node.expanded ? '▾' : '▸') : ''),
    describe(node),
    hidden || undefined,
  );
  row.style.paddingLeft = `${4 + 14 * Math.min(depth, 60)}px`;
  const age = performance.now() - (node.changedAt ?? -Infinity);
  // Rows are drawn anew, so a flash goes on from where it was.
  if (age < FLASH_MS) row.style.animation = `flash ${FLASH_MS}ms ${-age}ms`;
  return row;
}

/** @param {import('./types').Context} context */
export const elementsView = (context) =>
  withPage(context, (where, signal, chooser) => {
    const [tree, footer] = [new Tree(), h('footer')];
    let [mirrorId, selected, mustScroll, asking, isPicking] = ['', Number(param('node')), true, 0, false];
    const list = new VirtualList({
      label: 'DOM',
      role: 'tree',
      rowHeight: 20,
      row: draw,
      select: (/** @type {Row} */ { node }) => select(node.nodeId, false),
    });

    function redraw() {
      list.items = tree.rows();
      list.selected = list.items.findIndex(({ node }) => node.nodeId === selected);
      if (mustScroll && list.selected >= 0) list.scrollTo(Math.min(list.selected + 4, list.items.length - 1));
      if (mustScroll && list.selected >= 0) list.scrollTo(list.selected);
      mustScroll &&= list.selected < 0;
      const path = [];
      for (let node = tree.nodes.get(selected); node; node = tree.nodes.get(node.parentId ?? 0))
        if (node.localName) path.unshift(node.localName);
      fill(footer, path.join(' › ') || count(tree.nodes.size, 'node'));
      list.draw();
    }

    /** @param {number} id @param {boolean} scroll */
    function select(id, scroll) {
      [selected, mustScroll] = [id, scroll];
      remember({ node: id });
      highlight(id);
      redraw();
    }

    let highlighted = 0;
    /** @param {number} id 0 for none */
    function highlight(id) {
      if (context.isReadOnly || highlighted === (highlighted = id)) return;
      // A node that has just gone cannot be marked, which is no news.
      call('DomService/Highlight', { ...where, node: id ? { nodeId: id } : undefined }).catch(() => {});
    }

    /**
     * What the user opens is not a change of the page, so it does not flash.
     * @param {string} method
     * @param {object} request
     */
    async function ask(method, request) {
      asking++;
      return call(`DomService/${method}`, { sessionId: where.sessionId, mirrorId, ...request }, signal).finally(() =>
        setTimeout(() => asking--, 100),
      );
    }

    /** @param {Held} node @param {boolean} all */
    const toggle = (node, all) =>
      ask(node.expanded ? 'Collapse' : 'Expand', {
        nodeId: node.nodeId,
        ...(!node.expanded && { depth: all ? -1 : 1 }),
      }).catch(report);

    /** @param {object} node */
    async function reveal(node) {
      const id = (await ask('Reveal', { node })).path?.at(-1);
      if (id) select(id, true);
      return Boolean(id);
    }

    persist(signal, async () => {
      /** @type {any[]} */
      let changes = [];
      for await (const batches of stream('DomService/Mirror', { ...where, depth: FIRST_DEPTH }, signal)) {
        for (const batch of batches) {
          // After a reconnect, what was open is opened again, parents first.
          const wasOpen = batch.mirrorId ? tree.rows().filter(({ node }) => node.expanded && node.children.length) : [];
          changes = changes.concat(batch.changes ?? []);
          if (!batch.more) tree.apply(changes.splice(0), asking ? undefined : performance.now());
          if (!batch.mirrorId) continue;
          mirrorId = batch.mirrorId;
          (async () => {
            for (const { node } of wasOpen) await ask('Expand', { nodeId: node.nodeId });
            if (selected) await ask('Reveal', { node: { nodeId: selected } });
          })().catch(report);
        }
        redraw();
      }
    }).catch(report);
    signal.addEventListener('abort', () => highlight(0));

    const rowAt = (/** @type {Event} */ event) => list.items[list.indexAt(event)];
    list.element.addEventListener('mousedown', (event) => {
      const isOnTwist = event.target instanceof Element && event.target.matches('.twist');
      if (rowAt(event) && canOpen(rowAt(event).node) && (isOnTwist || event.detail === 2))
        toggle(rowAt(event).node, event.altKey);
    });
    list.element.onmousemove = (event) => highlight(rowAt(event)?.node.nodeId ?? 0);
    list.element.onmouseleave = () => highlight(0);
    list.element.addEventListener('keydown', ({ key, altKey }) => {
      const node = tree.nodes.get(selected);
      if (!node || !['ArrowLeft', 'ArrowRight', 'Enter'].includes(key)) return;
      if (canOpen(node) && key !== (node.expanded ? 'ArrowRight' : 'ArrowLeft')) toggle(node, altKey);
      else if (key === 'ArrowLeft' && node.parentId) select(node.parentId, true);
    });

    const search = input('selector', 'Find by CSS selector, in any frame  ( / )', {
      type: 'search',
      required: true,
      className: 'grow mono',
    });
    const find = form(async ({ selector }) => {
      if (!(await reveal({ selector }))) notify(`Nothing matches ${selector}`, 'error');
      search.defaultValue = selector;
    }, search);
    const setPicking = (/** @type {boolean} */ on) => (picker.ariaPressed = String((isPicking = on)));
    const picker = button('Pick a node', () => setPicking(!isPicking), { 'aria-pressed': false });
    const pick = (/** @type {{ x: number, y: number }} */ position) => {
      const picks = isPicking || context.isReadOnly;
      if (picks) reveal({ position }).catch(report);
      setPicking(false);
      return picks;
    };
    const page = h('aside', {}, screen(where, signal, { takesInput: !context.isReadOnly, pick }));
    find.className = 'grow';
    return h(
      'section',
      {},
      h('div', { className: 'bar' }, chooser, find, picker),
      h('div', { className: 'split' }, h('section', {}, list.element, footer), page),
    );
  });
