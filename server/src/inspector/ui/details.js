// The panel for one exchange.

import { bytesOf, call } from './api.js';
import { bodyView } from './body.js';
import { badge, button, empty, fill, h, notify, pairs, report, tabs } from './element.js';
import { PHASES, clipped, duration, phases, size, words } from './format.js';
import { link, param, remember } from './route.js';

/** @typedef {import('./types').Exchange} Exchange */
/** @typedef {import('./types').LogEvent} LogEvent */

/** Chromium follows at most 20 redirects. */
const LONGEST_CHAIN = 40;
const MOST_MESSAGES = 1000;

/** @param {string} title @param {import('./element.js').Child[]} children */
const part = (title, ...children) => h('div', { className: 'part' }, h('h3', {}, title), children);

/** @param {string} title @param {import('./types').Headers} [headers] */
function headerPart(title, headers) {
  if (!headers) return undefined;
  const remark =
    headers.state === 'PROVISIONAL'
      ? badge(`provisional: ${headers.reason}`, 'warn')
      : badge(headers.wireOrder ? 'as on the wire' : 'from the wire, order unknown');
  const element = part(title, pairs((headers.entries ?? []).map(({ name, value = '' }) => [name, value])));
  element.firstElementChild?.append(' ', remark);
  return element;
}

/** @param {Exchange} exchange */
function headers({ request, response, error, source, connection, rules, miss }) {
  const general = pairs([
    ['URL', request.url],
    ['Status', response ? `${response.status ?? ''} ${response.statusText ?? ''}` : 'no response'],
    ['Error', error && badge(error, 'bad')],
    ['Answered by', source && words(source)],
    ['Rules', rules?.join(', ')],
    ['Miss', miss?.passed ? `${miss.reason}; passed to the network` : miss?.reason],
    ['Nearest', miss?.nearestRequest],
    ['Differences', miss?.differences?.join('; ')],
    [
      'Connection',
      connection?.remoteIp && `${connection.protocol} to ${connection.remoteIp} port ${connection.remotePort}`,
    ],
    [
      'TLS',
      connection?.tls &&
        `${connection.tls.protocol}, ${connection.tls.cipher}, ` +
          `for ${connection.tls.subject} from ${connection.tls.issuer}`,
    ],
  ]);
  return [
    part('General', general),
    headerPart('Request headers', request.headers),
    headerPart('Response headers', response?.headers),
  ];
}

/** @param {Exchange} exchange */
function cookies({ request, response }) {
  const values = (/** @type {import('./types').Headers | undefined} */ headers, /** @type {string} */ name) =>
    (headers?.entries ?? []).filter((header) => header.name.toLowerCase() === name).map(({ value = '' }) => value);
  /** @param {string} cookie @returns {[string, string]} */
  const split = (cookie) => [cookie.slice(0, Math.max(0, cookie.indexOf('='))), cookie.slice(cookie.indexOf('=') + 1)];
  const [sent, set] = [
    values(request.headers, 'cookie').flatMap((value) => value.split(/; */)),
    values(response?.headers, 'set-cookie'),
  ];
  if (!sent.length && !set.length)
    return [
      empty(
        'No cookies',
        request.headers?.state === 'PROVISIONAL' && 'The headers are provisional, and those leave cookies out.',
      ),
    ];
  return [
    sent.length > 0 && part('Sent', pairs(sent.map(split))),
    set.length > 0 && part('Set', pairs(set.map(split))),
  ];
}

/** @param {Exchange} exchange */
function timing(exchange) {
  const lengths = phases(exchange);
  const before = (/** @type {number} */ at) => lengths.slice(0, at).reduce((sum, ms) => sum + ms, 0);
  const total = before(lengths.length);
  const rows = PHASES.map((name, at) => {
    const bar = h('i', { className: name });
    Object.assign(bar.style, {
      marginLeft: `${(100 * before(at)) / total}%`,
      width: `${(100 * lengths[at]) / total}%`,
    });
    return /** @type {[string, Node]} */ ([
      name,
      h('div', { className: 'phase' }, h('span', {}, duration(lengths[at])), h('span', {}, bar)),
    ]);
  });
  const tls = exchange.timings?.tlsMs;
  return [
    part(
      'Timing',
      pairs([
        ['started', new Date(exchange.startTime ?? 0).toISOString()],
        ...rows,
        ['TLS, within connect', tls && duration(tls)],
        ['total', duration(total)],
      ]),
    ),
  ];
}

/** @param {LogEvent} event */
function messageRow({ message: { sent, kind, eventName, text, binary, body, time } = { exchangeId: 0 } }) {
  const bytes =
    binary && [...bytesOf(binary).subarray(0, 256)].map((byte) => byte.toString(16).padStart(2, '0')).join(' ');
  const payload = body ? `${size(body.size)}, too large to show here` : clipped(text ?? bytes ?? '', 4000);
  const clock = time && kind !== 'CLOSE' ? new Date(time).toISOString().slice(11, 23) : '';
  return h(
    'tr',
    {},
    h('td', { title: sent ? 'Sent' : 'Received' }, sent ? '↑' : '↓'),
    h('td', { className: 'dim' }, eventName ?? words(kind)),
    h('td', { className: 'wide mono' }, payload),
    h('td', { className: 'dim' }, clock),
  );
}

/** @param {import('./types').Context} context @param {(id: number) => void} select */
export function details({ session, isReadOnly, signal: viewSignal }, select) {
  const sessionId = session.id;
  const element = h('aside', { hidden: true, 'aria-label': 'Details' });
  let [shownId, leaving] = [0, new AbortController()];
  /** @type {((event: LogEvent) => void) | undefined} */
  let onMessage;

  /** @param {Exchange} exchange @param {AbortSignal} signal */
  async function origin(exchange, signal) {
    const get = (/** @type {number} */ exchangeId) =>
      call('ExchangeService/GetExchange', { sessionId, exchangeId }, signal).catch(() => undefined);
    const chain = [exchange];
    for (let hop; chain[0].previousHop && chain.length < LONGEST_CHAIN && (hop = await get(chain[0].previousHop));)
      chain.unshift(hop);
    for (let hop = exchange; hop.nextHop && chain.length < LONGEST_CHAIN && (hop = await get(hop.nextHop));)
      chain.push(hop);
    const step = (/** @type {Exchange} */ hop) =>
      h(
        'li',
        {},
        button(`${hop.response?.status ?? '—'} ${hop.request.url}`, () => select(hop.id), {
          className: 'link',
          disabled: hop === exchange,
        }),
      );
    const { requester: by = {}, initiator: { type, url, line, stack = [] } = {} } = exchange;
    const calls = stack.map(
      (call) =>
        /** @type {[string, string]} */ ([
          'Called from',
          `${call.function || '(anonymous)'} ${call.url ?? ''}:${call.line}`,
        ]),
    );
    return [
      chain.length > 1 && part('Redirect chain', h('ol', {}, chain.map(step))),
      part(
        'Initiator',
        pairs([['Type', type ?? 'unknown'], ['Place', url && `${url}${line ? `:${line}` : ''}`], ...calls]),
      ),
      part(
        'Who asked',
        pairs([
          ['Page', by.pageId ?? 'none'],
          ['Frame', by.frameId],
          ['Worker', by.workerId && `${words(by.workerType)} ${by.workerId}`],
        ]),
      ),
    ];
  }

  /** @param {Exchange} exchange @param {AbortSignal} signal */
  async function messages({ id: exchangeId }, signal) {
    const [table, more] = [h('table'), h('div')];
    let [last, pageToken] = [0, ''];
    const add = (/** @type {LogEvent} */ event) => {
      if (event.sequence > last) table.append(messageRow(event));
      last = Math.max(last, event.sequence);
    };
    const load = async () => {
      const page = await call(
        'ExchangeService/ListMessages',
        { sessionId, exchangeId, pageSize: MOST_MESSAGES, pageToken },
        signal,
      );
      page.events?.forEach(add);
      pageToken = page.nextPageToken ?? '';
      fill(more, pageToken ? button('Show more', load) : !last && empty('No messages yet'));
      onMessage = pageToken
        ? undefined
        : (event) => {
            add(event);
            fill(more);
            if (table.childElementCount > 10 * MOST_MESSAGES) table.firstChild?.remove();
          };
    };
    await load();
    return [table, more];
  }

  /** @param {Exchange} exchange */
  function actions({ id: exchangeId, request: { url } }) {
    const copy = async () => {
      await navigator.clipboard.writeText((await call('ExchangeService/GetCurl', { sessionId, exchangeId })).command);
      notify('Copied. It holds the request’s cookies and credentials.');
    };
    const block = async () => {
      await call('RuleService/AddRules', {
        sessionId,
        rules: { rules: [{ match: { urls: [url] }, mock: { fail: 'BLOCKED_BY_CLIENT' } }] },
      });
      notify(`Blocked ${clipped(url, 120)}`);
    };
    const mock = () => (location.hash = link({ view: 'rules', session: sessionId, mock: String(exchangeId) }));
    const mayRule = !isReadOnly && session.state === 'RECORDING' && url.startsWith('http');
    return [button('Copy as curl', copy), mayRule && button('Block this', block), mayRule && button('Mock this', mock)];
  }

  /** @param {Exchange} exchange */
  function draw(exchange) {
    leaving.abort();
    onMessage = undefined;
    const signal = AbortSignal.any([(leaving = new AbortController()).signal, viewSignal]);
    const hasMessages = ['websocket', 'eventsource'].includes(exchange.resourceType ?? '');
    /** @type {Record<string, (exchange: Exchange, signal: AbortSignal) => any>} */
    const views = {
      Headers: headers,
      ...(exchange.request.body && { Payload: () => bodyView(sessionId, exchange, true, signal) }),
      Response: () => bodyView(sessionId, exchange, false, signal),
      ...(hasMessages && { Messages: messages }),
      Cookies: cookies,
      Timing: timing,
      Initiator: origin,
    };
    const tab = Object.hasOwn(views, param('tab')) ? param('tab') : 'Headers';
    const choose = (/** @type {string} */ tab) => {
      remember({ tab });
      draw(exchange);
    };
    const content = h('div', { className: 'scroll', role: 'tabpanel', tabIndex: 0 });
    const title = h(
      'strong',
      { className: 'grow' },
      `${exchange.request.method} ${clipped(exchange.request.url.replace(/^\w+:\/\/[^/]*/, ''), 200)}`,
    );
    fill(
      element,
      h(
        'div',
        { className: 'bar' },
        title,
        ...actions(exchange),
        button('✕', () => select(0), { 'aria-label': 'Close' }),
      ),
      tabs(Object.keys(views), tab, choose),
      content,
    );
    Promise.resolve(views[tab](exchange, signal)).then((children) => fill(content, children), report);
  }

  return {
    element,
    /** @param {number} id 0 for none */
    show(id) {
      [shownId, element.hidden] = [id, !id];
      if (id)
        call('ExchangeService/GetExchange', { sessionId, exchangeId: id }, viewSignal).then(
          (exchange) => id === shownId && draw(exchange),
          report,
        );
    },
    /** @param {LogEvent} event */
    note(event) {
      const exchange = event.pending ?? event.completed ?? event.amended;
      if (exchange?.id === shownId) draw(exchange);
      if (event.message?.exchangeId === shownId) onMessage?.(event);
    },
  };
}
