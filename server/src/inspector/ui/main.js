// Takes the token, and shows the view that the address names.

import { ApiError, auth, call, persist } from './api.js';
import { badge, button, empty, fill, form, h, input, report } from './element.js';
import { elementsView } from './elements.js';
import { words } from './format.js';
import { liveView } from './live.js';
import { networkView } from './network.js';
import { link, param, remember } from './route.js';
import { rulesView } from './rules.js';
import { sessionsView } from './sessions.js';

/** @type {Record<string, [string, (context: import('./types').Context) => Node]>} */
const VIEWS = {
  network: ['Network', networkView],
  dom: ['DOM', elementsView],
  live: ['Live view', liveView],
  rules: ['Rules', rulesView],
};
const [header, main] = ['header', 'main'].map((tag) => /** @type {HTMLElement} */ (document.querySelector(tag)));
let leaving = new AbortController();

/** @param {string} view @param {import('./types').Session} [session] */
function drawHeader(view, session) {
  const tab = (/** @type {string} */ name, /** @type {string} */ href, /** @type {boolean} */ isCurrent) =>
    h('a', { href, 'aria-current': isCurrent ? 'page' : 'false' }, name);
  const views = session
    ? Object.entries(VIEWS).map(([key, [name]]) => tab(name, link({ view: key, session: session.id }), key === view))
    : [];
  const toggleTheme = () => {
    const isDark =
      (localStorage.theme ?? (matchMedia('(prefers-color-scheme: dark)').matches ? 'dark' : '')) === 'dark';
    document.documentElement.style.colorScheme = localStorage.theme = isDark ? 'light' : 'dark';
  };
  fill(
    header,
    h('strong', {}, 'wiremirror'),
    h('nav', {}, tab('Sessions', '#', !session), views),
    h('span', { className: 'grow dim end' }, session && `${session.label ?? ''} · ${session.id}`),
    session && badge(words(session.state), session.state === 'FAILED' ? 'bad' : 'note'),
    auth.token.startsWith('ro.') && badge('read-only', 'warn'),
    button('◐', toggleTheme, { title: 'Light or dark', 'aria-label': 'Light or dark' }),
  );
}

/** @param {string} why */
function askForToken(why) {
  const use = async (/** @type {Record<string, string>} */ { token }) => {
    sessionStorage.token = token.trim();
    await show();
  };
  const field = input('token', 'Token', { type: 'password', required: true });
  fill(
    main,
    empty(
      why,
      'Run ',
      h('code', {}, 'wiremirror open'),
      ' for an address that has the token, or paste it here.',
      form(use, field, h('button', {}, 'Use')),
    ),
  );
}

async function show() {
  leaving.abort();
  const { signal } = (leaving = new AbortController());
  if (param('token')) sessionStorage.token = param('token');
  remember({ token: '' });
  auth.token = sessionStorage.token ?? '';
  const [view, isReadOnly] = [param('view'), auth.token.startsWith('ro.')];
  if (!header.hasChildNodes() || !Object.hasOwn(VIEWS, view)) drawHeader(view);
  if (!auth.token) return askForToken('A token is needed');
  try {
    if (!Object.hasOwn(VIEWS, view)) {
      await persist(signal, () => call('SessionService/ListSessions', { pageSize: 1 }, signal));
      document.title = 'Sessions · wiremirror';
      return fill(main, sessionsView(isReadOnly, signal));
    }
    const session = await persist(signal, () =>
      call('SessionService/GetSession', { sessionId: param('session') }, signal),
    );
    const [name, draw] = VIEWS[view];
    document.title = `${name} · wiremirror`;
    drawHeader(view, session);
    const isOver = view !== 'network' && session.state !== 'RECORDING';
    fill(
      main,
      isOver
        ? empty('This session has ended', 'Its traffic is in the Network view.')
        : draw({ session, isReadOnly, signal }),
    );
  } catch (error) {
    if (!(error instanceof ApiError)) report(error);
    else if (error.reason === 'BAD_TOKEN') askForToken(error.message);
    else fill(main, empty(error.message, h('a', { href: '#' }, 'Show all sessions')));
  }
}

document.documentElement.style.colorScheme = localStorage.theme ?? '';
addEventListener('hashchange', show);
addEventListener('keydown', (event) => {
  const isTyping = event.target instanceof Element && event.target.matches('input, textarea, .screen img');
  if (event.key !== '/' || isTyping) return;
  event.preventDefault();
  /** @type {HTMLElement | null} */ (document.querySelector('[type=search]'))?.focus();
});
show();
