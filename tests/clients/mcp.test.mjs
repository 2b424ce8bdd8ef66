import assert from 'node:assert/strict';
import { once } from 'node:events';
import { mkdtemp, rm } from 'node:fs/promises';
import { createServer } from 'node:http';
import { tmpdir } from 'node:os';
import { test } from 'node:test';
import { Client } from '@modelcontextprotocol/sdk/client/index.js';
import { StdioClientTransport } from '@modelcontextprotocol/sdk/client/stdio.js';

const page = `<!doctype html><input type=password aria-label=Secret id=p><select id=s><option>a<option>b</select>
  <button onclick="fetch('/api', { method: 'POST', body: p.value + ' ' + s.value })">Order</button>`;

test('an agent clicks, and reads the body of the call that the click made', async (t) => {
  const site = createServer(({ url }, response) => {
    response.setHeader('Set-Cookie', 'sid=cookie-value-1').end(url === '/api' ? '{"tea":"Assam","access_token":"token-value-1"}' : page);
  }).listen(0, '127.0.0.1');
  await once(site, 'listening');
  const [dataDir, client] = [await mkdtemp(`${tmpdir()}/wiremirror-mcp-`), new Client({ name: 'test', version: '1' })];
  t.after(async () => {
    await client.close();
    site.close().closeAllConnections();
    await rm(dataDir, { recursive: true });
  });
  const env = { ...process.env, WIREMIRROR_DATA_DIR: dataDir, CHROME: `${process.cwd()}/benches/lab/chromium` };
  await client.connect(new StdioClientTransport({ command: process.env.WIREMIRROR ?? 'target/debug/wiremirror', args: ['mcp'], env }));
  const { tools } = await client.listTools();
  assert.ok(tools.length > 10 && tools.every(({ description }) => description));
  const use = async (name, input = {}, fails = false) => {
    const { content: [answer], isError } = await client.callTool({ name, arguments: input });
    assert.equal(Boolean(isError), fails, answer.text);
    assert.doesNotMatch(answer.text ?? '', /hunter2|cookie-value|token-value/);
    return answer.text ?? answer.mimeType;
  };

  await use('navigate', { url: `http://127.0.0.1:${site.address().port}/` });
  const [, node] = /\[(\d+)\] textbox "Secret"/.exec(await use('observe'));
  await use('fill', { target: `node=${node}`, text: 'hunter2' });
  await use('fill', { target: '#s', text: 'b' });
  const order = async () => Number(/exchange (\d+): POST \S+\/api/.exec(await use('click', { target: 'text=Order' }))[1]);
  const id = await order();
  assert.equal(await use('read_body', { id }), '{"tea":"Assam","access_token":"REDACTED"}');
  assert.equal(await use('read_body', { id, request: true }), 'REDACTED b');
  assert.match(await use('read_body', { id, offset: 8, length: 5 }), /^Assam\n.*offset 13/);
  assert.match(await use('exchange', { id }), /sid=REDACTED|"REDACTED"/);
  assert.match(await use('evaluate', { expression: 'document.cookie + p.value' }), /sid=REDACTEDREDACTED/);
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
