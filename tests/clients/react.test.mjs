import assert from 'node:assert/strict';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { test } from 'node:test';
import { chromium } from 'playwright-core';
import { startDaemon, token } from './daemon.mjs';

const library = ['react', 'react-dom']
  .map((name) => readFileSync(`node_modules/${name}/umd/${name}.production.min.js`, 'utf8'))
  .join('\n');
const app = `<!doctype html><div id=root></div><script src=/react.js></script><script>
  const h = React.createElement;
  function App() {
    const [state, set] = React.useState({ name: 'old', day: '', tea: 'a', milk: false, notes: '' });
    const field = (id, key = 'value') =>
      ({ id, [key]: state[id], onChange: ({ target }) => set({ ...state, [id]: target[key] }) });
    return h('div', {}, h('input', field('name')), h('input', { type: 'date', ...field('day') }),
      h('textarea', field('notes')),
      h('select', field('tea'), h('option', {}, 'a'), h('option', {}, 'b')),
      h('input', { type: 'checkbox', ...field('milk', 'checked') }),
      h('button', { onClick: () => (localStorage.order = JSON.stringify(state)) }, 'Order'));
  }
  ReactDOM.createRoot(root).render(h(App));
  document.cookie = 'seen=1';
</script>`;

test('actions reach the state of a React app, and Playwright takes over the storage', async (t) => {
  const address = await startDaemon(t);
  const site = createServer(({ url }, response) =>
    response.end({ '/': app, '/react.js': library }[url] ?? '<!doctype html>'),
  ).listen(0, '127.0.0.1');
  t.after(() => site.close().closeAllConnections());
  await once(site, 'listening');
  const url = `http://127.0.0.1:${site.address().port}/`;
  const call = async (method, request) => {
    const response = await fetch(`http://${address}/${method}`, {
      method: 'POST',
      headers: { authorization: `Bearer ${token}` },
      body: JSON.stringify(request),
    });
    assert.equal(response.status, 200, await response.clone().text());
    return response.json();
  };
  await call('Session/CreateSession', { url });
  const on = (css, action) => ({ target: { css }, ...action });
  const actions = [
    on('#name', { fill: { text: 'Zoë' } }),
    { type: '!' },
    on('#day', { fill: { text: '2030-01-02' } }),
    on('#notes', { fill: { text: 'a\nb' } }),
    on('#tea', { select: { values: ['b'] } }),
    on('#milk', { check: true }),
    on('button', { click: {} }),
  ];
  await call('Action/Act', { actions });
  const order = JSON.stringify({ name: 'Zoë!', day: '2030-01-02', tea: 'b', milk: true, notes: 'a\nb' });

  const browser = await chromium.launch({
    executablePath: 'benches/lab/chromium',
    chromiumSandbox: process.getuid() !== 0,
  });
  t.after(() => browser.close());
  const context = await browser.newContext({ storageState: await call('State/GetState', {}) });
  const page = await context.newPage();
  await page.goto(`${url}blank`);
  assert.deepEqual(await page.evaluate('[localStorage.order, document.cookie]'), [order, 'seen=1']);

  await call('Session/StopSession', {});
  await call('Session/CreateSession', {});
  await call('State/SetState', { state: await context.storageState() });
  await call('Page/Navigate', { url: `${url}blank` });
  assert.deepEqual((await call('Page/Evaluate', { expression: '[localStorage.order, document.cookie]' })).value, [
    order,
    'seen=1',
  ]);
});
