import assert from 'node:assert/strict';
import { EventEmitter, once } from 'node:events';
import { mkdir, mkdtemp, readFile, rm, symlink, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { test } from 'node:test';
import { start } from './mcp.mjs';

const html = (markup) => (_, response) =>
  response.setHeader('Content-Type', 'text/html').end(`<!doctype html>${markup}`);
const codeOf = (answer) => JSON.parse(answer).code;

test('each action reaches the page', async (t) => {
  const { use, origin } = await start(
    t,
    html(`<script>seen = []</script>
      <select id=teas multiple><option>Assam<option>Uji<option>Wuyi</select>
      <label><input id=milk type=checkbox> Milk</label>
      <input id=note onpaste="seen.push('paste')">
      <script>note.addEventListener('compositionend', () => seen.push('ime'))</script>
      <p id=pad style="user-select: none" onmouseenter="seen.push('hover')" ondblclick="seen.push('double')" ontouchstart="seen.push('touch')"
        oncontextmenu="seen.push('menu ' + event.shiftKey); return false">Pad</p>
      <p id=leaf draggable=true>Leaf</p><p id=pot ondragover="return false" ondrop="seen.push('drop')">Pot</p>
      <button onclick="seen.push(prompt('Name?'))">Ask</button>`),
  );
  await use('navigate', { url: origin });
  await use('select', { target: '#teas', options: ['Assam', 'Wuyi'] });
  await use('check', { target: 'label=Milk' });
  await use('type', { target: '#note', text: 'a' });
  await use('type', { text: 'b', by: 'paste' });
  await use('type', { text: '茶', by: 'ime' });
  await use('hover', { target: '#pad' });
  await use('click', { target: '#pad', double: true });
  await use('click', { target: '#pad', button: 'right', modifiers: ['Shift'] });
  await use('tap', { target: '#pad' });
  await use('drag', { target: '#leaf', to: '#pot' });
  const [id] = /\[\d+\](?= button "Ask")/.exec(await use('observe'));
  assert.match(await use('click', { target: id, dialog: { accept: true, text: 'Ada' } }), /dialog: prompt "Name\?"/);
  const expression = '[[...teas.selectedOptions].map((option) => option.label), milk.checked, note.value, seen]';
  assert.deepEqual(JSON.parse(await use('evaluate', { expression })).value, [
    ['Assam', 'Wuyi'],
    true,
    'ab茶',
    ['paste', 'ime', 'hover', 'double', 'menu true', 'touch', 'drop', 'Ada'],
  ]);
});

test('a page is read in parts, and an ambiguous click lists its candidates', async (t) => {
  const row = (tea) => `<tr><td>${tea}<td><a href=/${tea}>Buy</a>`;
  const { use, origin } = await start(t, html(`<h1>Shop</h1><table><tr><th>Tea<th>Order${row('Uji')}${row('Wuyi')}`));
  await use('navigate', { url: origin });
  assert.match(await use('extract', { target: 'table', table: true }), /\["Tea","Order"\]\n\["Uji","Buy"\]\n\["Wuyi"/);
  assert.match(await use('extract', { target: 'a', attribute: 'href' }), /^\[\d+\] "\/Uji"\n\[\d+\] "\/Wuyi"$/);
  assert.doesNotMatch(await use('observe', { within: 'table' }), /Shop/);
  const found = await use('observe', { containing: 'wuyi' });
  assert.match(found, /Wuyi.*link "Buy"/s);
  assert.doesNotMatch(found, /Uji/);
  const refusal = JSON.parse(await use('click', { target: 'text=Buy' }, true));
  assert.equal(refusal.retryIsSafe, true);
  assert.match(refusal.message, /Buy.*Buy.*Buy/s);
});

test('a cancelled click presses nothing', async (t) => {
  const page = html(`<button id=pay disabled onclick="paid = true">Pay</button>
    <script>paid = false; fetch('/enable').then(() => (pay.disabled = false))</script>`);
  const site = new EventEmitter();
  const { client, use, origin } = await start(t, (request, response) =>
    request.url === '/' ? page(request, response) : site.emit(request.url, response) || response.end(),
  );
  const enabling = once(site, '/enable');
  await use('navigate', { url: origin });

  // The locator tells the site when the click has begun to wait for its button.
  const waiting = once(site, '/waiting');
  const controller = new AbortController();
  const input = { name: 'click', arguments: { target: "js=(fetch('/waiting'), pay)" } };
  const click = client.callTool(input, undefined, { signal: controller.signal });
  (await waiting)[0].end();
  controller.abort();
  await assert.rejects(click);
  await client.ping();

  (await enabling)[0].end();
  await use('wait', { target: '#pay:enabled' });
  assert.equal(JSON.parse(await use('evaluate', { expression: 'paid' })).value, false);
});

test('files come from the shared folder and go to it, and nowhere else', async (t) => {
  const parent = await mkdtemp(`${tmpdir()}/wiremirror-files-`);
  t.after(() => rm(parent, { recursive: true }));
  const shared = `${parent}/shared`;
  await mkdir(shared);
  await writeFile(`${shared}/list.txt`, 'Uji');
  await writeFile(`${parent}/private.txt`, 'private');
  await symlink(`${parent}/private.txt`, `${shared}/link.txt`);
  const page = html('<input id=file type=file><a href="data:,Wuyi" download=bill.txt>Bill</a>');

  const { use, origin } = await start(t, page, ['--files', shared]);
  await use('navigate', { url: origin });
  for (const name of ['../private.txt', `${parent}/private.txt`, 'link.txt', 'missing.txt', '.']) {
    assert.equal(codeOf(await use('upload', { target: '#file', files: [name] }, true)), 'BAD_ARGUMENT', name);
  }
  await use('upload', { target: '#file', files: ['list.txt'] });
  assert.equal(JSON.parse(await use('evaluate', { expression: 'file.files[0].text()' })).value, 'Uji');
  assert.match(await use('download', { target: 'text=Bill' }), /^saved: ".*bill.txt" \(4 bytes\)/);
  assert.equal(await readFile(`${shared}/bill.txt`, 'utf8'), 'Wuyi');

  const unshared = await start(t, page);
  assert.equal(codeOf(await unshared.use('upload', { target: '#file', files: ['list.txt'] }, true)), 'FORBIDDEN');
  assert.equal(codeOf(await unshared.use('download', { target: 'text=Bill' }, true)), 'FORBIDDEN');
});

test('no retry is called safe once the page has had input', async (t) => {
  const page = html(`<button id=idle>Idle</button><p id=leaf onmousedown="pot.remove()">Leaf</p><p id=pot>Pot</p>`);
  const { use, origin } = await start(t, page, ['--files', 'docs']);
  await use('navigate', { url: origin });
  const isSafe = async (name, input) => JSON.parse(await use(name, input, true)).retryIsSafe;
  const [pot] = /\d+/.exec(await use('extract', { target: '#pot' }));
  assert.equal(await isSafe('drag', { target: '#leaf', to: pot }), false);
  assert.equal(await isSafe('click', { target: pot }), true);
  assert.equal(await isSafe('upload', { target: '#idle', files: ['mcp.md'] }), false);
  assert.equal(await isSafe('tabs', { open: origin, close: 'none' }), false);
});

test('fill takes the visible match, and a tab that closes itself is reported', async (t) => {
  const page = html(`<select class=tea hidden><option>Uji</select><input class=tea>
    <button id=more onclick="window.open('/')">More</button><button id=done onclick="window.close()">Done</button>`);
  const { use, origin } = await start(t, page);
  await use('navigate', { url: origin });
  await use('fill', { target: '.tea', text: 'Uji' });
  assert.match(await use('observe'), /textbox value="Uji"/);
  assert.match(await use('expand_dom', { target: '.tea' }), /first of 2 matches/);
  await use('click', { target: '#more' });
  const [popup] = /^\w+(?= http)/m.exec(await use('tabs'));
  await use('tabs', { switch_to: popup });
  assert.match(await use('click', { target: '#done' }), /The tab has closed/);
  assert.match(await use('navigate', { url: origin }), /^page: /);
});

test('tokens that a script puts into attributes and fields are redacted', async (t) => {
  const page = html(`<p id=host></p><textarea id=api_key></textarea><input id=access_token disabled><script>
    const token = (end) => ['token', 'value', end].join('-');
    host.dataset.apiKey = token('1a2b');
    host.attachShadow({ mode: 'open' }).innerHTML = '<input name=secret value=' + token('3c4d') + '>';
    api_key.value = token('5e6f');
    access_token.value = token('7a8b');</script>`);
  const { use, origin } = await start(t, page);
  await use('navigate', { url: origin });
  assert.match(await use('extract', { target: '#host', attribute: 'data-api-key' }), /"REDACTED"/);
  assert.equal((await use('observe')).match(/value="REDACTED"/g).length, 3);
});
