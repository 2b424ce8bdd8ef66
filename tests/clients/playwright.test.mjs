import assert from 'node:assert/strict';
import { test } from 'node:test';
import { chromium } from 'playwright-core';
import { CaptureService } from '../../examples/typescript/gen/wiremirror/v1/capture_pb.js';
import { ExchangeService } from '../../examples/typescript/gen/wiremirror/v1/exchange_pb.js';
import { PageService } from '../../examples/typescript/gen/wiremirror/v1/page_pb.js';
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
  const { id: sessionId, cdpEndpoint } = await sessions.createSession({ browser: { case: 'launch', value: { cdpEndpoint: true } } });

  const browser = await chromium.connectOverCDP(cdpEndpoint);
  assert.equal(await clickAndAnswer(browser.contexts()[0], `${origin}/?default`), 'ping?default');
  assert.equal(await clickAndAnswer(await browser.newContext(), `${origin}/?new`), 'ping?new');
  await browser.close();

  async function text(exchange, request = false) {
    const { data, body } = await client(ExchangeService, address).readBody({ sessionId, exchangeId: exchange.id, request });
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
