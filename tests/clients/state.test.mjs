/* global indexedDB */
import assert from 'node:assert/strict';
import { execFile } from 'node:child_process';
import { mkdtemp, readFile, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { test } from 'node:test';
import { promisify } from 'node:util';
import { chromium } from 'playwright-core';
import { startDaemon, token } from './daemon.mjs';
import { startOrigin } from './origin.mjs';

/** Runs in a page. It stores a value of every kind that Playwright can save. */
async function fill() {
  localStorage.token = 'é"';
  const cycle = { z: 1, a: [undefined, NaN, -0, 12n] };
  cycle.self = cycle;
  let deep = 'bottom';
  for (let level = 0; level < 50; level++) deep = { deep };
  const request = indexedDB.open('shop', 7);
  request.onupgradeneeded = () => {
    const orders = request.result.createObjectStore('orders', { keyPath: 'meta.id', autoIncrement: true });
    orders.createIndex('tags', 'tags', { multiEntry: true });
    orders.createIndex('pair', ['a', 'b'], { unique: true });
    orders.add({ tags: ['x', 'y'], b: 2, a: 1, at: new Date(5) });
    request.result.createObjectStore('pairs', { keyPath: ['a', 'b'] }).add({ b: 2, a: 1 });
    request.result.createObjectStore('empty');
    const any = request.result.createObjectStore('any');
    any.add(cycle, new Date(9));
    any.add(new Map([[{ k: 1 }, new Set([/a/g])]]), ['list', 1]);
    any.add([new Float32Array([1.5]), new Uint8Array([1, 2, 3]).subarray(1)], new Uint8Array([7]).buffer);
    any.add(null, 0);
    any.add(deep, 'deep');
  };
  await new Promise((resolve) => (request.onsuccess = resolve));
  request.result.close();
}

async function setUp(t) {
  const [address, origin] = await Promise.all([startDaemon(t), startOrigin(t)]);
  const folder = await mkdtemp(join(tmpdir(), 'wiremirror-state-'));
  t.after(() => rm(folder, { recursive: true }));
  const browser = await chromium.launch({ executablePath: 'benches/lab/chromium' });
  t.after(() => browser.close());
  const env = { ...process.env, WIREMIRROR_DAEMON: address, WIREMIRROR_TOKEN: token, WIREMIRROR_DATA_DIR: folder };
  const run = (...args) => promisify(execFile)(process.env.WIREMIRROR ?? 'target/debug/wiremirror', args, { env });
  const call = async (method, request = {}) => JSON.parse((await run('call', method, JSON.stringify(request))).stdout);

  const context = await browser.newContext();
  const page = await context.newPage();
  await page.goto(origin);
  await page.evaluate(fill);
  const expected = await context.storageState({ indexedDB: true });
  const loadedInPlaywright = async (storageState) =>
    (await browser.newContext({ storageState })).storageState({ indexedDB: true });
  return { origin, file: join(folder, 'state.json'), run, call, page, expected, loadedInPlaywright };
}

test('Playwright loads our file', async (t) => {
  const { origin, file, run, call, expected, loadedInPlaywright } = await setUp(t);
  await call('Session/CreateSession', { url: origin });
  await run('page', 'eval', `(${fill})()`);
  await run('page', 'save-state', file);
  // As text, the order of keys counts too.
  assert.equal(JSON.stringify(await loadedInPlaywright(file)), JSON.stringify(expected));
});

test("Playwright's file goes through a session unchanged, with its private files", async (t) => {
  const { origin, file, run, call, page, expected, loadedInPlaywright } = await setUp(t);
  await page.evaluate(async () => {
    const folder = await (await navigator.storage.getDirectory()).getDirectoryHandle('notes', { create: true });
    const stream = await (await folder.getFileHandle('tea.txt', { create: true })).createWritable();
    await stream.write('Assam');
    await stream.close();
  });
  await page.context().storageState({ path: file, indexedDB: true, opfs: true, credentials: true });
  await call('Session/CreateSession');
  assert.equal((await run('page', 'load-state', file)).stderr, '');
  await run('page', 'save-state', file);
  assert.equal(JSON.stringify(await loadedInPlaywright(file)), JSON.stringify(expected));

  await run('page', 'goto', origin);
  const expression = `navigator.storage.getDirectory().then((root) => root.getDirectoryHandle('notes'))
    .then((folder) => folder.getFileHandle('tea.txt')).then((handle) => handle.getFile()).then((file) => file.text())`;
  assert.deepEqual(await call('Page/Evaluate', { expression }), { value: 'Assam' });
});

test("the API's JSON is Playwright's, in both directions", async (t) => {
  const { file, run, call, expected, loadedInPlaywright } = await setUp(t);
  await writeFile(file, JSON.stringify(expected));
  await call('Session/CreateSession');
  await run('page', 'load-state', file);
  const tooDeep = await call('State/GetState');
  assert.match(tooDeep.origins[0].json, /bottom/);

  const shallow = JSON.parse(await readFile(file, 'utf8'));
  const any = shallow.origins[0].indexedDB[0].stores.find((store) => store.name === 'any');
  any.records = any.records.filter((record) => record.key !== 'deep');
  shallow.origins[0].localStorage = [];
  await call('State/ClearState');
  await call('State/SetState', { state: shallow });
  assert.deepEqual(await loadedInPlaywright(await call('State/GetState')), shallow);
});
