// A session's rules and its proxy.

import { ApiError, bytesOf, call, poll } from './api.js';
import { button, empty, fill, form, h, input, notify, report } from './element.js';
import { count, words } from './format.js';
import { param, remember } from './route.js';

/** @typedef {import('./types').Rules} Rules */
/** @typedef {import('./element.js').Child} Child */

/** A larger or binary body is mocked as it was stored, and cannot be edited here. */
const LARGEST_EDITED = 1 << 20;

/** @param {string} title @param {Child[]} children */
const card = (title, ...children) => h('div', { className: 'part card' }, h('h3', {}, title), children);

/** @param {import('./types').Rule} rule */
function actionOf(rule) {
  const { mock, times } = rule;
  const other = /** @type {const} */ (['modify', 'replay', 'cache']).find((kind) => rule[kind]) ?? '';
  const action = !mock
    ? other
    : mock.fail === 'BLOCKED_BY_CLIENT'
      ? 'block'
      : mock.fail
        ? `fail: ${words(mock.fail)}`
        : `mock ${mock.status ?? 200}`;
  return [action, times && count(times, 'time'), rule.hiddenBy && `hidden by ${rule.hiddenBy}`]
    .filter(Boolean)
    .join(', ');
}

/** @param {string} sessionId @param {(rules: object) => Promise<unknown>} add */
function mockForm(sessionId, add) {
  const fields = {
    url: input('url', 'URL pattern, such as */api/user*', { required: true, className: 'grow mono' }),
    method: input('method', 'Any method', { size: 10 }),
    status: input('status', 'Status', { type: 'number', min: 200, max: 599, defaultValue: 200 }),
    type: input('type', 'Content-Type', { defaultValue: 'application/json' }),
    text: h('textarea', { name: 'text', placeholder: 'Body', 'aria-label': 'Body', rows: 5, className: 'mono' }),
  };
  /** @type {object | undefined} */
  let stored;
  const exchangeId = Number(param('mock'));
  const prefill = async () => {
    /** @type {import('./types').Exchange} */
    const { request, response } = await call('ExchangeService/GetExchange', { sessionId, exchangeId });
    const { data } = await call('ExchangeService/ReadBody', { sessionId, exchangeId, length: LARGEST_EDITED });
    const text = new TextDecoder().decode(bytesOf(data));
    stored =
      text.includes('\ufffd') || (response?.body?.size ?? 0) > LARGEST_EDITED ? { sessionId, exchangeId } : undefined;
    const type = response?.headers?.entries?.find(({ name }) => /^content-type$/i.test(name))?.value ?? '';
    const values = {
      url: request.url,
      method: request.method,
      status: response?.status ?? 200,
      type,
      text: stored ? '' : text,
    };
    for (const [name, field] of Object.entries(fields)) field.value = String(Reflect.get(values, name));
    if (stored) fields.text.placeholder = 'The recorded body, unless you write another';
    fields.text.focus();
  };
  if (exchangeId) prefill().catch(report);
  const submit = async (/** @type {Record<string, string>} */ { url, method, status, type, text }) => {
    const mock = {
      status: Number(status),
      headers: type ? [{ name: 'Content-Type', value: type }] : [],
      body: stored && !text ? { stored } : { text },
    };
    await add({ rules: [{ match: { urls: [url], method }, mock }] });
    [stored, fields.text.placeholder] = [undefined, 'Body'];
    remember({ mock: '' });
  };
  const { text, ...inLine } = fields;
  return form(
    submit,
    h('div', { className: 'bar' }, Object.values(inLine), h('button', { className: 'primary' }, 'Add mock')),
    text,
  );
}

/** @param {string} sessionId @param {boolean} isReadOnly */
function proxyCard(sessionId, isReadOnly) {
  const content = h('div');
  const set = async (/** @type {object | undefined} */ proxy) =>
    draw(await call('ProxyService/SetProxy', { sessionId, proxy }));
  /** @param {{ proxy?: { url: string, bypass?: string[] }, hasLogin?: boolean }} state @returns {void} */
  const draw = ({ proxy, hasLogin }) =>
    fill(
      content,
      h(
        'p',
        {},
        proxy
          ? `Through ${proxy.url}${hasLogin ? ', with a login' : ''}` +
              `${proxy.bypass ? `, except ${proxy.bypass.join(', ')}` : ''}`
          : 'Direct',
      ),
      !isReadOnly &&
        form(
          ({ url, username, password, bypass }) =>
            set({ url, username, password, bypass: bypass.split(/[\s,]+/).filter(Boolean) }),
          h(
            'div',
            { className: 'bar' },
            input('url', 'socks5://host:1080', { required: true, className: 'grow mono', 'aria-label': 'Proxy URL' }),
            input('username', 'User'),
            input('password', 'Password', { type: 'password' }),
            input('bypass', 'Bypass hosts'),
            h('button', {}, 'Set'),
            proxy && button('Go direct', () => set(undefined)),
          ),
        ),
    );
  call('ProxyService/GetProxy', { sessionId }).then(draw, (error) => {
    const lacksRelay = error instanceof ApiError && error.reason === 'NO_RELAY';
    fill(
      content,
      h(
        'p',
        { className: 'dim' },
        lacksRelay
          ? 'This session was launched without the relay, so it cannot use a proxy. ' +
              'Tick “With proxy relay” when you launch one.'
          : error.message,
      ),
    );
  });
  return card('Proxy', content);
}

/** @param {import('./types').Context} context */
export function rulesView({ session: { id: sessionId }, isReadOnly, signal }) {
  const table = h('div');
  const change = async (/** @type {string} */ method, /** @type {object} */ request) =>
    draw(await call(`RuleService/${method}`, { sessionId, ...request }));
  const add = async (/** @type {object} */ rules) => {
    /** @type {Rules} */
    const listing = await call('RuleService/AddRules', { sessionId, rules });
    draw(listing);
    const hider = listing.rules?.at(-1)?.hiddenBy;
    notify(hider ? `The rule is hidden by ${hider}, which takes all of its requests first.` : 'The rule is in force.');
  };

  /** @param {Rules} rules */
  function draw({ blocklist, rules = [], throttle }) {
    /**
     * @param {string} id
     * @param {string} action
     * @param {string} what
     * @param {number | undefined} hits
     * @param {() => unknown} remove
     */
    const row = (id, action, what, hits, remove) =>
      h(
        'tr',
        {},
        h('td', { className: 'mono' }, id),
        h('td', {}, action),
        h('td', { className: 'wide mono' }, what),
        h('td', { className: 'end' }, hits),
        h('td', { className: 'end' }, !isReadOnly && button('Remove', remove, { id: `remove-${id}` })),
      );
    const listed = [
      ...(blocklist?.patterns ?? []),
      ...(blocklist?.lists ?? []).map((list) => count(list.filters ?? 0, 'filter')),
    ];
    const rows = [
      blocklist && row('blocklist', 'block', listed.join(', '), blocklist.hits ?? 0, () => change('SetBlocklist', {})),
      ...rules.map((rule) =>
        row(
          rule.id,
          actionOf(rule),
          `${rule.match?.method ?? ''} ${rule.match?.urls?.join(', ') ?? '*'}`,
          rule.hits ?? 0,
          () => change('RemoveRule', { ruleId: rule.id }),
        ),
      ),
      throttle &&
        row('throttle', throttle.offline ? 'offline' : 'slow down', JSON.stringify(throttle), undefined, () =>
          change('SetThrottle', {}),
        ),
    ].filter(Boolean);
    const head = h(
      'tr',
      {},
      ['Rule', 'Does', 'For', 'Hits', ''].map((title) => h('th', { className: title === 'Hits' ? 'end' : '' }, title)),
    );
    const focused = document.activeElement?.id;
    fill(table, rows.length ? h('table', {}, head, rows) : empty('No rules', 'Nothing is intercepted.'));
    if (focused) document.getElementById(focused)?.focus();
  }
  poll('RuleService/ListRules', { sessionId }, signal, draw).catch(report);

  // The blocklist can only be replaced whole, and its lists are not given back, so a block here is a rule of its own.
  const block = form(
    ({ url }) => add({ rules: [{ match: { urls: [url] }, mock: { fail: 'BLOCKED_BY_CLIENT' } }] }),
    h(
      'div',
      { className: 'bar' },
      input('url', 'URL pattern, such as *://*.ads.test/*', { required: true, className: 'grow mono' }),
      h('button', {}, 'Block'),
    ),
  );
  const editors = isReadOnly ? [] : [card('Block', block), card('Mock', mockForm(sessionId, add))];
  return h(
    'section',
    { className: 'scroll' },
    h('div', { className: 'page' }, table, editors, proxyCard(sessionId, isReadOnly)),
  );
}
