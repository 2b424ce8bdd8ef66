// The list of sessions, and ways to start one.

import { call, importHar, poll } from './api.js';
import { badge, button, empty, fill, form, h, input, notify, report } from './element.js';
import { count, size, words } from './format.js';
import { link } from './route.js';

/** @typedef {import('./types').Session} Session */

const PAGE_SIZE = 200;

/** @param {Session} session */
const open = ({ id }) => (location.hash = link({ view: 'network', session: id }));

/** @param {Session} session */
function gapsOf({ totals = {} }) {
  const { incompleteBodies, provisionalHeaders, losses } = totals;
  const all = [
    losses && badge(count(losses, 'loss', 'losses'), 'bad'),
    incompleteBodies && badge(count(incompleteBodies, 'incomplete body', 'incomplete bodies'), 'warn'),
    provisionalHeaders && badge(`${provisionalHeaders} with provisional headers`, 'warn'),
  ].filter(Boolean);
  return all.length ? all : h('span', { className: 'dim' }, 'nothing');
}

/** @param {Session} session @param {boolean} isReadOnly */
function row(session, isReadOnly) {
  const { id, label, state, endReason, startTime, totals } = session;
  const isBad = state === 'FAILED' || state === 'UNREADABLE';
  const remove = () =>
    confirm(`Delete session ${id} and all that it recorded?`) &&
    call('SessionService/DeleteSession', { sessionId: id });
  return h(
    'tr',
    {},
    h(
      'td',
      { className: 'wide' },
      h('a', { href: link({ view: 'network', session: id }) }, label || 'Untitled'),
      isBad && h('div', { className: 'dim' }, endReason),
    ),
    h('td', { className: 'mono' }, id),
    h(
      'td',
      {},
      state === 'ENDED' ? h('span', { className: 'dim' }, 'ended') : badge(words(state), isBad ? 'bad' : 'note'),
    ),
    h('td', {}, startTime && new Date(startTime).toLocaleString()),
    h('td', { className: 'end' }, (totals?.exchanges ?? 0).toLocaleString('en')),
    h('td', { className: 'end' }, size(totals?.bodyBytes)),
    h('td', {}, gapsOf(session)),
    h(
      'td',
      { className: 'end' },
      !isReadOnly && [
        state === 'RECORDING' &&
          button('Stop', () => call('SessionService/StopSession', { sessionId: id }), { id: `stop-${id}` }),
        button('Delete', remove, { id: `delete-${id}` }),
      ],
    ),
  );
}

function starters() {
  const create = async (/** @type {object} */ request) => open(await call('SessionService/CreateSession', request));
  const file = input('har', 'A HAR file', { type: 'file', accept: '.har,.json', hidden: true });
  file.onchange = () => {
    notify('Importing…', 'waiting');
    for (const har of file.files ?? [])
      importHar(har)
        .then(open)
        .then(() => notify(''), report);
    file.value = '';
  };
  return h(
    'div',
    { className: 'bar' },
    form(
      ({ url, relay }) => create({ url, launch: { relay: Boolean(relay) } }),
      input('url', 'https://example.com', { type: 'url', required: true, size: 36, 'aria-label': 'A URL to record' }),
      h('label', {}, h('input', { type: 'checkbox', name: 'relay' }), ' With proxy relay'),
      h('button', { className: 'primary' }, 'Launch'),
    ),
    h('span', { className: 'grow' }),
    form(
      ({ endpoint }) => create({ attach: { endpoint } }),
      input('endpoint', 'Debugging port or address', { required: true, size: 24 }),
      h('button', {}, 'Attach'),
    ),
    button('Import HAR…', () => file.click()),
    file,
  );
}

/** @param {boolean} isReadOnly @param {AbortSignal} signal */
export function sessionsView(isReadOnly, signal) {
  const content = h('div', { className: 'scroll' });
  const titles = ['Session', 'Id', 'State', 'Started', 'Exchanges', 'Bodies', 'Missing', ''];
  const head = () =>
    h(
      'tr',
      {},
      titles.map((title, at) => h('th', { className: at === 4 || at === 5 ? 'end' : '' }, title)),
    );
  /** The tokens of the pages from the second to the one that is shown. @type {string[]} */
  const tokens = [];
  let leavingPage = new AbortController();

  function watchPage() {
    leavingPage.abort();
    leavingPage = new AbortController();
    const request = { pageSize: PAGE_SIZE, pageToken: tokens.at(-1) ?? '', newestFirst: true };
    poll('SessionService/ListSessions', request, AbortSignal.any([signal, leavingPage.signal]), show).catch(report);
  }

  function showNewer() {
    tokens.pop();
    watchPage();
  }

  /** @param {string} token */
  function showOlder(token) {
    tokens.push(token);
    watchPage();
  }

  /** @param {{ sessions?: Session[], nextPageToken?: string }} page */
  function show({ sessions = [], nextPageToken }) {
    if (!sessions.length && tokens.length) return showNewer();
    const focused = document.activeElement?.id;
    const rows = sessions.map((session) => row(session, isReadOnly));
    const turners = [
      tokens.length > 0 && button('Newer', showNewer, { id: 'newer' }),
      nextPageToken && button('Older', () => showOlder(nextPageToken), { id: 'older' }),
    ].filter(Boolean);
    fill(
      content,
      rows.length
        ? h('table', {}, head(), rows)
        : empty('No sessions yet', 'Launch a browser on a URL, attach to one that is running, or import a HAR.'),
      turners.length > 0 && h('div', { className: 'bar' }, turners),
    );
    if (focused) document.getElementById(focused)?.focus();
  }

  watchPage();
  return h('section', {}, !isReadOnly && starters(), content);
}
