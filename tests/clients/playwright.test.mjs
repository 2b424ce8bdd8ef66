import assert from 'node:assert/strict';
import { once } from 'node:events';
import { mkdtemp, rm, writeFile } from 'node:fs/promises';
import { createServer } from 'node:http';
import { tmpdir } from 'node:os';
import { test } from 'node:test';
import { chromium } from 'playwright-core';
import { CaptureService } from '../../examples/typescript/gen/wiremirror/v1/capture_pb.js';
import { ExchangeService } from '../../examples/typescript/gen/wiremirror/v1/exchange_pb.js';
import { PageService, WaitUntil } from '../../examples/typescript/gen/wiremirror/v1/page_pb.js';
import { Body_State, Headers_State } from '../../examples/typescript/gen/wiremirror/v1/record_pb.js';
import { Session_State, SessionService } from '../../examples/typescript/gen/wiremirror/v1/session_pb.js';
import { client, startDaemon } from './daemon.mjs';
import { html, startOrigin } from './origin.mjs';

async function clickAndAnswer(context, url) {
  const page = await context.newPage();
  await page.goto(url);
  const answered = page.waitForEvent('dialog').then(async (dialog) => {
    // This fails if the daemon has closed the dialog first.
    await dialog.accept();
    return dialog.message();
  });
  const [message] = await Promise.all([answered, page.getByRole('button').click()]);
  await page.waitForFunction('document.title === "Answered"');
  return message;
}

/** The exchanges for `urls`, once all have completed. */
async function completed(address, sessionId, urls) {
  const found = new Map();
  for await (const { kind } of client(CaptureService, address).subscribe({ sessionId, afterSequence: 0n })) {
    if (kind.case !== 'event' || kind.value.kind.case !== 'completed') continue;
    const exchange = kind.value.kind.value;
    found.set(exchange.request.url, exchange);
    if (urls.every((url) => found.has(url))) return urls.map((url) => found.get(url));
  }
  assert.fail(`The session ended with only ${[...found.keys()]}`);
}

test('Playwright drives a session, which records it and outlives it', async (t) => {
  const [address, origin] = await Promise.all([startDaemon(t), startOrigin(t)]);
  const sessions = client(SessionService, address);
  const { id: sessionId, cdpEndpoint } = await sessions.createSession({
    browser: { case: 'launch', value: { cdpEndpoint: true } },
  });

  const browser = await chromium.connectOverCDP(cdpEndpoint);
  assert.equal(await clickAndAnswer(browser.contexts()[0], `${origin}/?default`), 'ping?default');
  assert.equal(await clickAndAnswer(await browser.newContext(), `${origin}/?new`), 'ping?new');
  await browser.close();

  async function text(exchange, request = false) {
    const { data, body } = await client(ExchangeService, address).readBody({
      sessionId,
      exchangeId: exchange.id,
      request,
    });
    assert.equal(body.state, Body_State.COMPLETE, body.reason);
    return new TextDecoder().decode(data);
  }

  for (const context of ['default', 'new']) {
    await t.test(`the ${context} context has complete bodies and wire headers`, async () => {
      const [page, echo] = await completed(address, sessionId, [`${origin}/?${context}`, `${origin}/echo?${context}`]);
      assert.equal(await text(page), html);
      assert.equal(await text(echo, true), `ping?${context}`);
      assert.equal(await text(echo), `ping?${context}`);
      for (const { headers } of [page.request, page.response, echo.request, echo.response]) {
        assert.equal(headers.state, Headers_State.WIRE, headers.reason);
      }
      assert.equal(echo.request.headers.entries.find(({ name }) => /^cookie$/i.test(name))?.value, 'seen=1');
    });
  }

  await t.test('the session is still recording', async () => {
    await client(PageService, address).openPage({ sessionId, url: `${origin}/?later` });
    const [page] = await completed(address, sessionId, [`${origin}/?later`]);
    assert.equal(await text(page), html);
    assert.equal((await sessions.getSession({ sessionId })).state, Session_State.RECORDING);
  });
});

/** Answers 304 to any conditional request, echoes posts, and breaks two connections. */
function awkwardSite(request, response) {
  if (request.url === '/dropped') request.socket.destroy();
  else if (request.url === '/cut')
    response.writeHead(200, { 'content-length': 100 }).write('half', () => request.socket.end());
  else if (request.method === 'POST') request.pipe(response);
  else if (request.headers['if-none-match']) response.writeHead(304, { etag: '"1"' }).end();
  else
    response
      .writeHead(200, { 'content-type': 'text/html; charset=utf-8', etag: '"1"', 'cache-control': 'no-cache' })
      .end('<title>Thé</title>');
}

const outcomes = `(async () => {
  const outcome = (url, options) =>
    fetch(url, options).then((response) => response.bytes()).then(String, () => 'failed');
  const post = (...bytes) => outcome('/echo', { method: 'POST', body: new Uint8Array(bytes) });
  return [document.title, await post(0, 255), await post(128, 1), await outcome('/dropped'), await outcome('/cut')];
})()`;

test('routeFromHAR replays binary posts, a 304 and failures from an export', async (t) => {
  const site = createServer(awkwardSite).listen(0, '127.0.0.1');
  await once(site, 'listening');
  t.after(() => site.close().closeAllConnections());
  const url = `http://127.0.0.1:${site.address().port}/`;
  const address = await startDaemon(t);
  const sessions = client(SessionService, address);
  const pages = client(PageService, address);
  const { id: sessionId } = await sessions.createSession({});
  for (const target of [url, `${url}other`, url])
    await pages.navigate({ sessionId, url: target, waitUntil: WaitUntil.LOAD });
  await pages.evaluate({ sessionId, expression: outcomes });
  await sessions.stopSession({ sessionId });
  site.close().closeAllConnections();

  const exported = async (filter) => {
    const chunks = [];
    for await (const { data } of client(ExchangeService, address).export({ sessionId, filter })) chunks.push(data);
    return Buffer.concat(chunks);
  };
  const documents = (har) => JSON.parse(har).log.entries.filter(({ request }) => request.url === url);
  const whole = await exported('');
  assert.deepEqual(
    documents(whole).map(({ response }) => response.status),
    [200, 304],
  );
  // Without the first load, the document is known only from its 304.
  const late = await exported('-response-header:content-type=html');
  assert.deepEqual(
    documents(late).map(({ response }) => Boolean(response._notModified)),
    [true],
  );
  const folder = await mkdtemp(`${tmpdir()}/wiremirror-har-`);
  t.after(() => rm(folder, { recursive: true }));

  const { cdpEndpoint } = await sessions.createSession({ browser: { case: 'launch', value: { cdpEndpoint: true } } });
  const browser = await chromium.connectOverCDP(cdpEndpoint);
  for (const [name, har] of Object.entries({ whole, late })) {
    await writeFile(`${folder}/${name}.har`, har);
    const page = await (await browser.newContext()).newPage();
    await page.routeFromHAR(`${folder}/${name}.har`);
    await page.goto(url);
    await page.reload();
    assert.deepEqual(await page.evaluate(outcomes), ['Thé', '0,255', '128,1', 'failed', 'failed'], name);
  }
  await browser.close();
});
