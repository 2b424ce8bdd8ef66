// The table of exchanges, kept live.

import { ApiError, call, download, persist, stream } from './api.js';
import { details } from './details.js';
import { badge, button, empty, fill, h, input, notify, report } from './element.js';
import { PHASES, clipped, count, duration, gaps, phases, size, words } from './format.js';
import { VirtualList } from './list.js';
import { param, remember } from './route.js';

/** @typedef {import('./types').Exchange} Exchange */
/** @typedef {ReturnType<typeof rowOf>} Row */

const TYPING_PAUSE_MS = 250;
/** Sorting 100,000 rows takes too long to do for each frame. */
const SORT_EVERY_MS = 200;
const COLUMNS = {
  id: '#',
  status: 'Status',
  method: 'Method',
  url: 'URL',
  type: 'Type',
  size: 'Size',
  time: 'Time',
  start: 'Waterfall',
};

/** Only what the table shows, since there may be very many. @param {Exchange} exchange */
function rowOf(exchange) {
  const { id, request, response, resourceType, source, startTime, error, inFlight, rules } = exchange;
  const lengths = phases(exchange);
  const notes = [...(rules ?? []), ...(source && !/NETWORK|RULE/.test(source) ? [words(source)] : [])];
  return {
    id,
    status: response?.status ?? 0,
    method: request.method ?? '',
    url: clipped(request.url, 500),
    type: resourceType ?? '',
    size: response?.body?.size ?? 0,
    time: lengths.reduce((sum, ms) => sum + ms),
    start: Date.parse(startTime ?? '') || 0,
    lengths,
    inFlight,
    failed: Boolean(error),
    marks: [gaps(exchange), notes],
  };
}

/** @param {Row} row @param {{ start: number, end: number }} span */
function draw(row, span) {
  const percent = (/** @type {number} */ ms) => `${(100 * ms) / Math.max(1, span.end - span.start)}%`;
  const bar = h(
    'span',
    { className: 'timeline' },
    PHASES.map((name, at) => {
      const phase = h('i', { className: name });
      phase.style.flexGrow = String(row.lengths[at] * 1000);
      return phase;
    }),
  );
  Object.assign(bar.style, { marginLeft: percent(row.start - span.start), width: percent(row.time) });
  const [, origin = '', rest = row.url] = /^\w+:\/\/([^/]*)(.*)$/.exec(row.url) ?? [];
  return h(
    'div',
    { className: `grid${row.failed || row.status >= 400 ? ' failed' : ''}`, role: 'option' },
    h('span', { className: 'dim end' }, row.id),
    h('span', {}, row.status || (row.inFlight ? '…' : 'failed')),
    h('span', {}, row.method),
    h(
      'span',
      { className: 'url', title: row.url },
      h('span', {}, h('span', { className: 'dim' }, origin), rest),
      row.marks[0].map((gap) => badge(gap, 'warn')),
      row.marks[1].map((note) => badge(note)),
    ),
    h('span', { className: 'dim' }, row.type),
    h('span', { className: 'end' }, !row.inFlight && size(row.size)),
    h('span', { className: 'end' }, !row.inFlight && duration(row.time)),
    h('span', { className: 'waterfall' }, bar),
  );
}

/** @param {import('./types').Context} context */
export function networkView(context) {
  const sessionId = context.session.id;
  /** @type {Map<number, Row>} */
  let rows = new Map();
  let [span, loading, isLoaded, losses] = [
    { start: Infinity, end: 0 },
    new AbortController(),
    false,
    context.session.totals?.losses ?? 0,
  ];
  let [isDue, showsSelection] = [false, false];

  const panel = details(context, (id) => select(id, true));
  const list = new VirtualList({
    label: 'Exchanges',
    role: 'listbox',
    rowHeight: 24,
    row: (/** @type {Row} */ row) => draw(row, span),
    select: (row) => select(row.id),
  });
  const [head, footer, nothing] = [
    h('div', { className: 'grid head' }),
    h('footer'),
    h('div', { className: 'overlay' }),
  ];
  const complaint = h('div', { className: 'complaint', role: 'alert' });
  const filter = input('filter', 'Filter: status-code:4xx -domain:*.cdn.test body:"text"  ( / )', {
    type: 'search',
    className: 'grow mono',
    value: param('filter'),
  });

  /** @param {number} id 0 for none */
  function select(id, scroll = false) {
    remember({ id });
    panel.show(id);
    showsSelection = !scroll;
    refresh();
  }

  function refresh() {
    if (isDue) return;
    isDue = true;
    setTimeout(redraw, rows.size > 2000 ? SORT_EVERY_MS : 0);
  }

  function redraw() {
    isDue = false;
    const [direction, name] = [param('sort').startsWith('-') ? -1 : 1, param('sort').replace('-', '')];
    const key = /** @type {keyof typeof COLUMNS} */ (Object.hasOwn(COLUMNS, name) ? name : 'id');
    const { scrollTop, scrollHeight, clientHeight } = list.element;
    const follows = isLoaded && scrollTop > 0 && scrollTop + clientHeight >= scrollHeight - 2;
    list.items = [...rows.values()].sort(
      (a, b) => direction * (a[key] < b[key] ? -1 : a[key] > b[key] ? 1 : a.id - b.id),
    );
    const selected = Number(param('id'));
    list.selected = list.items.findIndex((row) => row.id === selected);
    if (list.selected >= 0 && !showsSelection) list.scrollTo(list.selected);
    else if (follows) list.scrollTo(list.items.length - 1);
    showsSelection ||= list.selected >= 0;
    list.draw();
    [...head.children].forEach(
      (column, at) =>
        (column.ariaSort = Object.keys(COLUMNS)[at] === key ? (direction > 0 ? 'ascending' : 'descending') : null),
    );
    const [bytes, incomplete] = list.items.reduce(
      ([bytes, n], row) => [bytes + row.size, n + Math.sign(row.marks[0].length)],
      [0, 0],
    );
    fill(
      footer,
      `${count(rows.size, 'exchange')}${isLoaded ? '' : ' so far'} · ${size(bytes)} `,
      incomplete > 0 && badge(`${incomplete} incomplete`, 'warn'),
      losses > 0 && badge(count(losses, 'loss', 'losses'), 'bad'),
    );
    fill(
      nothing,
      isLoaded &&
        !rows.size &&
        (filter.value
          ? empty('Nothing matches this filter')
          : empty('No exchanges', 'They appear here as they happen.')),
    );
  }

  /** @param {Exchange} exchange */
  function add(exchange) {
    const row = rowOf(exchange);
    rows.set(row.id, row);
    if (row.start) span = { start: Math.min(span.start, row.start), end: Math.max(span.end, row.start + row.time) };
    refresh();
  }

  /** Lists what there is, then follows the log from the moment of the first page. */
  async function load() {
    loading.abort();
    const signal = AbortSignal.any([(loading = new AbortController()).signal, context.signal]);
    const request = { sessionId, filter: filter.value };
    const list = (/** @type {string} */ pageToken) =>
      persist(signal, () =>
        call(
          'ExchangeService/ListExchanges',
          { ...request, brief: true, pageSize: pageToken ? 10_000 : 500, pageToken },
          signal,
        ),
      );
    let page = await list('');
    let afterSequence = page.sequence ?? 0;
    [rows, span, isLoaded, complaint.textContent] = [new Map(), { start: Infinity, end: 0 }, false, ''];
    remember({ filter: filter.value });
    for (page.exchanges?.forEach(add); page.nextPageToken; page.exchanges?.forEach(add))
      page = await list(page.nextPageToken);
    isLoaded = true;
    refresh();
    await persist(signal, async () => {
      // An exchange can match a filter while it is in flight and no longer once it has ended.
      const subscription = { ...request, afterSequence, includePending: !request.filter, includeMessages: true };
      for await (const messages of stream('CaptureService/Subscribe', subscription, signal)) {
        for (const event of /** @type {import('./types').LogEvent[]} */ (
          messages.flatMap((message) => message.event ?? [])
        )) {
          const exchange = event.pending ?? event.completed ?? event.amended;
          afterSequence = event.sequence;
          if (exchange) add(exchange);
          if (event.loss) notify(`Something may be missing: ${event.loss.reason}`, 'error');
          losses += Number(Boolean(event.loss));
          panel.note(event);
        }
        refresh();
      }
    });
  }

  const reload = () =>
    load().catch((error) =>
      error instanceof ApiError && error.reason === 'BAD_FILTER'
        ? (complaint.textContent = error.message)
        : report(error),
    );
  /** @type {ReturnType<typeof setTimeout> | undefined} */
  let typing;
  filter.oninput = () => {
    clearTimeout(typing);
    typing = setTimeout(reload, TYPING_PAUSE_MS);
  };
  fill(
    head,
    Object.entries(COLUMNS).map(([key, title]) =>
      button(
        title,
        () => {
          remember({ sort: (param('sort') || 'id') === key ? `-${key}` : key });
          redraw();
        },
        { className: ['id', 'size', 'time'].includes(key) ? 'end' : '', role: 'columnheader' },
      ),
    ),
  );
  reload();
  panel.show(Number(param('id')));

  const save = (/** @type {boolean} */ redact) => () =>
    download('export', { sessionId, filter: param('filter'), redact });
  const bar = h(
    'div',
    { className: 'bar' },
    filter,
    button('Export HAR', save(false)),
    button('Export redacted', save(true), { title: 'Without cookies and credentials' }),
  );
  const table = h('section', { className: 'exchanges' }, head, list.element, nothing, footer);
  const view = h('section', {}, bar, complaint, h('div', { className: 'split' }, table, panel.element));
  view.onkeydown = ({ key }) => void (key === 'Escape' && (select(0), list.element.focus()));
  return view;
}
