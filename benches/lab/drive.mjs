// Times actions beside Playwright, on a page of 5,000 elements and on three real apps: node drive.mjs
import { once } from 'node:events';
import { createServer } from 'node:http';
import { setTimeout as pause } from 'node:timers/promises';
import { launchPlaywright, medianTime, startDaemon } from './daemon.mjs';
import { median } from './median.mjs';
import { DJANGO_LOGIN, startDjango, startJupyter, startShop } from './real-apps/index.mjs';

const ROUNDS = 31;
const viewport = { width: 1280, height: 720 };
const daemon = await startDaemon();
const browser = await launchPlaywright();
const page = await browser.newPage({ viewport });
const call = daemon.json;
const act = (selector, action) => call('Action/Act', { actions: [{ target: { selector }, ...action }] });

// Each case is a pair of functions: ours and Playwright's.
const click = (selector, locator) => [() => act(selector, { click: {} }), () => locator.click()];
const fill = (selector, locator) => [
  (round) => act(selector, { fill: { text: `${round}` } }),
  (round) => locator.fill(`${round}`),
];
const observe = [() => call('Action/Observe', { budget: 1e7 }), () => page.locator('body').ariaSnapshot()];

async function open(url, words) {
  await page.goto(url);
  await page.getByText(words).first().waitFor();
  await call('Page/Navigate', { url, waitUntil: 'WAIT_UNTIL_IDLE' });
  await call('Action/WaitFor', { conditions: [{ text: words }] });
}

const compared = (ours, theirs) =>
  `${ours.toFixed(2)} ms, Playwright ${theirs.toFixed(2)} ms: ${(ours / theirs).toFixed(2)}`;

const isAlsoTimedAlone = (name) => name === 'observe' || name === 'click by role';

/** An agent thinks between its calls, and the accessibility tree is let go after a second. */
async function timeAlone(work) {
  const times = [];
  for (let round = 0; round < 5; round++) {
    await pause(1200);
    times.push(await medianTime(1, work));
  }
  return median(times);
}

async function time(place, cases) {
  for (const [name, works] of Object.entries(cases)) {
    const ours = await medianTime(ROUNDS, works[0]);
    const theirs = await medianTime(ROUNDS, works[1]);
    console.log(`${place}, ${name}: ${compared(ours, theirs)}`);
    if (!isAlsoTimedAlone(name)) continue;
    console.log(`${place}, ${name}, after a pause: ${compared(await timeAlone(works[0]), await timeAlone(works[1]))}`);
  }
}

async function startList() {
  const row = (_, n) =>
    `<li><span>Item ${n}</span> <a href=/item/${n}>Open</a> <button>Buy ${n}</button> ` +
    `<input aria-label="Count ${n}"></li>`;
  const markup =
    `<!doctype html><input id=field><button id=go onclick=clicks++>Go</button><script>clicks = 0</script>` +
    `<ul>${Array.from({ length: 1000 }, row).join('')}</ul>`;
  const site = createServer((_, response) => response.end(markup)).listen(0, '127.0.0.1');
  await once(site, 'listening');
  return { url: `http://127.0.0.1:${site.address().port}/`, stop: () => site.close().closeAllConnections() };
}

async function timeList(url) {
  await open(url, 'Item 0');
  const cdp = await page.context().newCDPSession(page);
  await time('5,000 elements', {
    'click by CSS': click('#go', page.locator('#go')),
    'click by role': click('role=button:Buy 777', page.getByRole('button', { name: 'Buy 777' })),
    'click by text': click('text=Buy 778', page.getByText('Buy 778')),
    'fill by CSS': fill('#field', page.locator('#field')),
    'fill by label': fill('label=Count 777', page.getByLabel('Count 777')),
    observe,
    evaluate: [() => call('Page/Evaluate', { expression: 'clicks' }), () => page.evaluate('clicks')],
    // No evaluation can do without these two: an empty call of the daemon, and one of the browser.
    floor: [
      () => call('grpc.health.v1.Health/Check', {}),
      () => cdp.send('Runtime.evaluate', { expression: 'clicks' }),
    ],
  });
  const { value } = await call('Page/Evaluate', { expression: '`${clicks} ${field.value}`' });
  if (value !== `${ROUNDS} ${ROUNDS - 1}`) throw new Error(`the page shows ${value}`);
}

async function timeDjango(url) {
  await open(`${url}/admin/auth/user/`, 'Username');
  for (const [selector, text] of [
    ['#id_username', DJANGO_LOGIN.user],
    ['#id_password', DJANGO_LOGIN.password],
  ]) {
    await act(selector, { fill: { text } });
    await page.fill(selector, text);
  }
  await act('text=Log in', { click: {} });
  await page.click('text=Log in');
  await open(`${url}/admin/auth/user/`, 'buyer050');
  const row = page.getByRole('row').filter({ hasText: 'buyer050' });
  await time('Django', {
    'click in a row': click('role=row >> has-text=buyer050 >> role=checkbox', row.getByRole('checkbox')),
    'fill by CSS': fill('#searchbar', page.locator('#searchbar')),
    observe,
  });
}

async function timeJupyter(url) {
  await open(url, 'orders.csv');
  await time('JupyterLab', {
    'click by role': click('role=tab:Launcher', page.getByRole('tab', { name: 'Launcher' })),
    observe,
  });
}

async function timeShop(url) {
  await open(`${url}/#/teas/3`, 'Quantity');
  await time('The shop', {
    'click by role': click('role=radio:bag', page.getByRole('radio', { name: 'bag' })),
    'fill by label': fill('label=Quantity', page.getByLabel('Quantity')),
    observe,
  });
}

try {
  await call('Session/CreateSession', { emulation: { viewport } });
  for (const [start, timeAll] of [
    [startList, timeList],
    [startDjango, timeDjango],
    [startJupyter, timeJupyter],
    [startShop, timeShop],
  ]) {
    const app = await start();
    await timeAll(app.url).finally(app.stop);
  }
} finally {
  await browser.close();
  await daemon.stop();
}
