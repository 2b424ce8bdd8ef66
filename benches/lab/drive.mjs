// Times actions on a page of 5,000 elements, beside Playwright: node drive.mjs
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import { createServer, request } from 'node:http';
import { tmpdir } from 'node:os';
import { json } from 'node:stream/consumers';
import { chromium } from 'playwright-core';

const row = (_, n) => `<li><span>Item ${n}</span> <a href=/item/${n}>Open</a> <button>Buy ${n}</button> <input aria-label="Count ${n}"></li>`;
const markup = `<!doctype html><input id=field><button id=go onclick=clicks++>Go</button><script>clicks = 0</script><ul>${Array.from({ length: 1000 }, row).join('')}</ul>`;
const site = createServer((_, response) => response.end(markup)).listen(0, '127.0.0.1');
const [folder, executablePath] = [mkdtempSync(`${tmpdir()}/drive-`), `${import.meta.dirname}/chromium`];
const env = { ...process.env, WIREMIRROR_DATA_DIR: folder, WIREMIRROR_TOKEN: 'benchmark', CHROME: executablePath };
const daemon = spawn(process.env.WIREMIRROR ?? 'wiremirror', ['serve', '--listen', '0'], { env });
const address = /http:\S+/.exec((await once(daemon.stdout, 'data'))[0])[0];
async function call(method, body) {
  const sent = request(`${address}/${method}`, { method: 'POST', headers: { authorization: 'Bearer benchmark' } }).end(JSON.stringify(body));
  const reply = await json((await once(sent, 'response'))[0]);
  if (reply.error) throw new Error(reply.error.message);
  return reply;
}
async function median(work) {
  const times = [];
  for (let round = 0; round < 51; round++) {
    const start = performance.now();
    await work(String(round));
    times.push(performance.now() - start);
  }
  return times.sort((a, b) => a - b)[25];
}

const browser = await chromium.launch({ executablePath, chromiumSandbox: process.getuid() !== 0 });
try {
  const [page, url] = [await browser.newPage(), `http://127.0.0.1:${site.address().port}/`];
  await page.goto(url);
  await call('Session/CreateSession', {});
  await call('Page/Navigate', { url, waitUntil: 'WAIT_UNTIL_IDLE' });
  const act = (css, action) => call('Action/Act', { actions: [{ target: { css }, ...action }] });
  // `floor` is what no evaluation can do without: an empty call of the daemon, and one of the browser.
  const cdp = await page.context().newCDPSession(page);
  const cases = {
    click: [() => act('#go', { click: {} }), () => page.click('#go')],
    fill: [(text) => act('#field', { fill: { text } }), (text) => page.fill('#field', text)],
    evaluate: [() => call('Page/Evaluate', { expression: 'clicks' }), () => page.evaluate('clicks')],
    floor: [() => call('grpc.health.v1.Health/Check', {}), () => cdp.send('Runtime.evaluate', { expression: 'clicks' })],
    observe: [() => call('Action/Observe', { budget: 1e7 }), () => page.locator('body').ariaSnapshot()],
  };
  for (const [name, works] of Object.entries(cases)) {
    const [ours, theirs] = [await median(works[0]), await median(works[1])];
    console.log(name, ours.toFixed(2), 'ms, Playwright', theirs.toFixed(2), 'ms:', (ours / theirs).toFixed(2));
  }
  const { value } = await call('Page/Evaluate', { expression: '`${clicks} ${field.value}`' });
  if (value !== '51 50') throw new Error(`the page shows ${value}`);
} finally {
  await browser.close();
  site.close().closeAllConnections();
  daemon.kill();
  await once(daemon, 'exit');
  rmSync(folder, { recursive: true });
}
