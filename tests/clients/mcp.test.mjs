import assert from 'node:assert/strict';
import { test } from 'node:test';
import { start } from './mcp.mjs';

const page = `<!doctype html><input type=password aria-label=Secret id=p><select id=s><option>a<option>b</select>
  <button onclick="fetch('/api', { method: 'POST', body: p.value + ' ' + s.value })">Order</button>`;

test('an agent clicks, and reads the body of the call that the click made', async (t) => {
  const { client, use, dataDir, origin } = await start(t, ({ url }, response) => {
    response
      .setHeader('Set-Cookie', 'sid=cookie-value-1')
      .end(url === '/api' ? '{"tea":"Assam","access_token":"token-value-1"}' : page);
  });
  const { tools } = await client.listTools();
  assert.ok(tools.length > 10);
  for (const { name, description, inputSchema } of tools) {
    assert.ok(description && inputSchema.type === 'object' && inputSchema.properties, name);
    assert.doesNotMatch(JSON.stringify(inputSchema), /null|\$ref|anyOf|"format"/, name);
  }
  await use('navigate', { url: origin });
  const [, node] = /\[(\d+)\] textbox "Secret"/.exec(await use('observe'));
  await use('fill', { target: `node=${node}`, text: 'hunter2' });
  await use('fill', { target: '#s', text: 'b' });
  const order = async () =>
    Number(/exchange (\d+): POST \S+\/api/.exec(await use('click', { target: 'text=Order' }))[1]);
  const id = await order();
  assert.equal(await use('read_body', { id }), '{"tea":"Assam","access_token":"REDACTED"}');
  assert.equal(await use('read_body', { id, request: true }), 'REDACTED b');
  assert.match(await use('read_body', { id, offset: 8, length: 5 }), /^Assam\n.*offset 13/);
  assert.match(await use('exchange', { id }), /sid=REDACTED|"REDACTED"/);
  assert.match(await use('evaluate', { expression: '[document.cookie, p.value]' }), /"sid=REDACTED","REDACTED"/);
  assert.match(await use('expand_dom', { target: '#s' }), /^<select/);
  assert.match(await use('tabs'), /in use/);
  assert.equal(await use('screenshot'), 'image/png');

  await use('mock', { url: '*/api', body: 'mocked' });
  assert.equal(await use('read_body', { id: await order() }), 'mocked');
  await use('block', { url: '*/api' });
  await order();
  assert.match(await use('exchanges', { filter: 'method:POST' }), /^exchange .*BLOCKED/);
  const { code, retryIsSafe } = JSON.parse(await use('navigate', { url: `file://${dataDir}` }, true));
  assert.deepEqual([code, retryIsSafe], ['FORBIDDEN', true]);
});

const longCookie = `cookie-value-${'x'.repeat(1200)}`;
const leakyPage = `<!doctype html><input type=hidden name=csrf_token value=token-value-2><input type=password id=p>
  <p>${longCookie}</p><input value="${longCookie}"><a href="/orders/token-value-1">Orders</a>
  <button onclick="console.log('Sending', '${longCookie}');
    document.body.appendChild(document.createElement('p')).append('-'.repeat(185), ' ', p.value)">Go</button>
  <script>localStorage.refresh_token = 'token-' + 'value-3'; localStorage.theme = 'dark'; fetch('/api')</script>`;

function leakySite({ url }, response) {
  if (url.startsWith('/api'))
    response.setHeader('Content-Type', 'application/json').end('{"tea":"Assam","access_token":"token-value-1"}');
  else response.setHeader('Set-Cookie', [`sid=${longCookie}`, 'theme=dark']).end(leakyPage);
}

test('no tool shows a secret, or the start of one', async (t) => {
  const { use, origin } = await start(t, leakySite);
  await use('navigate', { url: origin });
  await use('fill', { target: '#p', text: 'correct horse battery' });
  assert.match(await use('click', { target: 'button' }), /console: "Sending REDACTED".*\nadded: .*REDACTED…/);
  assert.match(await use('observe'), /link "Orders"/);
  assert.match(await use('observe', { form: 'text' }), /^REDACTED$/m);
  assert.match(
    await use('expand_dom', { target: 'body' }),
    /name="csrf_token" value="REDACTED".*href="\/orders\/REDACTED"/s,
  );
  const evaluate = async (expression) => JSON.parse(await use('evaluate', { expression })).value;
  assert.deepEqual(await evaluate('({ ...localStorage })'), { refresh_token: 'REDACTED', theme: 'dark' });
  assert.equal(await evaluate('localStorage.refresh_token'), 'REDACTED');
  assert.equal(await evaluate('btoa(p.value)'), 'REDACTED');
  assert.match(await use('evaluate', { expression: 'throw new Error(p.value)' }, true), /Error: REDACTED/);
  await use('navigate', { url: `${origin}/api?${'a'.repeat(460)}&s=${longCookie}` });
  assert.match(await use('observe'), /Assam.*REDACTED/);
  assert.match(await use('exchanges'), /s=REDACTED/);
});

test('--show-secrets shows them in URLs too', async (t) => {
  const { use, origin } = await start(t, leakySite, ['--show-secrets']);
  assert.match(await use('navigate', { url: `${origin}/api?token=hunter2` }), /exchange \d+: GET \S+token=hunter2/);
});
