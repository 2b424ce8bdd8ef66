// The same locator and action must reach the same element as in Playwright, or the page must show why ours is right.
// Both drive one browser. Set SEED to try other pages and locators, and PAGES for more of them.
import assert from 'node:assert/strict';
import { once } from 'node:events';
import { createServer } from 'node:http';
import { test } from 'node:test';
import { chromium } from 'playwright-core';
import { DJANGO_LOGIN, startDjango, startJupyter, startShop } from '../../benches/lab/real-apps/index.mjs';
import { callJson, startDaemon } from './daemon.mjs';
import { compare } from './differential/compare.mjs';
import { generate } from './differential/pages.mjs';
import { Random } from './differential/random.mjs';
import { survey } from './differential/survey.mjs';

const SEED = process.env.SEED ?? '1';
const PAGES = Number(process.env.PAGES ?? 6);

async function start(t) {
  const address = await startDaemon(t);
  const viewport = { width: 1280, height: 800 };
  const request = { url: 'about:blank', launch: { cdpEndpoint: true }, emulation: { viewport } };
  const session = await callJson(address, 'Session/CreateSession', request);
  const browser = await chromium.connectOverCDP(session.cdpEndpoint);
  const [page] = browser.contexts()[0].pages();
  const act = async (action, timeout) =>
    (await callJson(address, 'Action/Act', { actions: [action], timeout })).error?.message;

  const random = new Random(`${SEED} ${t.name}`);
  const results = [];
  const run = async (trials) => {
    for (const trial of trials) results.push(await compare(page, act, trial));
  };
  const judge = () => {
    const counts = {};
    for (const { verdict } of results) counts[verdict] = (counts[verdict] ?? 0) + 1;
    t.diagnostic(`seed ${SEED}: ${JSON.stringify(counts)}`);
    const unexplained = results.filter(({ verdict }) => !verdict).map(({ facts }) => facts);
    assert.equal(unexplained.length, 0, JSON.stringify(unexplained, null, 1));
    assert.ok(counts['same element'] > results.length / 3, 'too few trials reached an element');
  };
  const runSurvey = async () => run(await survey(page, random, PAGES - 2));
  return { page, random, run, runSurvey, judge };
}

test('generated pages', async (t) => {
  const { page, random, run, judge } = await start(t);
  let documents;
  const site = createServer(({ url }, response) =>
    response.setHeader('Content-Type', 'text/html; charset=utf-8').end(documents[url]),
  ).listen(0, '127.0.0.1');
  t.after(() => site.close().closeAllConnections());
  await once(site, 'listening');
  const { port } = site.address();
  for (let made = 0; made < PAGES; made++) {
    const generated = generate(random, `http://b.localhost:${port}`);
    documents = generated.documents;
    await page.goto(`http://a.localhost:${port}/`);
    await run(generated.trials);
  }
  judge();
});

test("Django's admin", async (t) => {
  const { page, runSurvey, judge } = await start(t);
  const app = await startDjango();
  t.after(app.stop);
  await page.goto(`${app.url}/admin/`);
  await page.getByLabel('Username').fill(DJANGO_LOGIN.user);
  await page.getByLabel('Password').fill(DJANGO_LOGIN.password);
  await page.getByRole('button', { name: 'Log in' }).click();
  for (const path of ['auth/user/', 'auth/user/2/change/']) {
    await page.goto(`${app.url}/admin/${path}`);
    await runSurvey();
  }
  judge();
});

test('JupyterLab', async (t) => {
  const { page, runSurvey, judge } = await start(t);
  const app = await startJupyter();
  t.after(app.stop);
  await page.goto(app.url);
  await page.getByText('orders.csv').hover({ timeout: 90_000 });
  await runSurvey();
  judge();
});

test('a React shop', async (t) => {
  const { page, runSurvey, judge } = await start(t);
  const app = await startShop();
  t.after(app.stop);
  await page.goto(app.url);
  await page.getByText('Assam Spring').waitFor();
  await runSurvey();
  await page.goto(`${app.url}/order#/teas/3`);
  await page.getByLabel('Quantity').waitFor();
  await runSurvey();
  judge();
});
