// Times the inspector on 100,000 exchanges and on a 1 GiB body: node inspector.mjs
import { writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { Readable } from 'node:stream';
import { launchPlaywright, startDaemon } from './daemon.mjs';

const daemon = await startDaemon();
const { folder, inspector: address, json: call } = daemon;
const entry = (_, n) => ({
  startedDateTime: new Date(1.8e12 + n * 10).toISOString(),
  request: { method: 'GET', url: `https://example.test/item/${n}` },
  response: { status: n % 50 ? 200 : 404, content: { text: `{"n":${n}}` } },
  timings: { wait: n % 97 },
});
writeFileSync(`${folder}/many.har`, JSON.stringify({ log: { entries: Array.from({ length: 100_000 }, entry) } }));
await daemon.cli('import', `${folder}/many.har`);
const site = createServer(({ url }, response) => {
  if (url === '/large') Readable.from(Array(1024).fill(Buffer.alloc(1 << 20, 1))).pipe(response);
  else response.end('<!doctype html>');
}).listen(0, '127.0.0.1');
const browser = await launchPlaywright();
try {
  const page = await browser.newPage({ viewport: { width: 1366, height: 768 } });
  const time = async (what, act, text) => {
    const start = performance.now();
    await act();
    await page.waitForFunction((text) => globalThis.document.body.innerText.includes(text), text);
    console.log(what, Math.round(performance.now() - start), 'ms');
  };
  await time('first rows', () => page.goto(`${address}&view=network`), '/item/1');
  await time('the rest', () => {}, '100,000 exchanges ·');
  const frames = await page.locator('.list').evaluate(async (list) => {
    const times = [];
    while (times.length < 200)
      times.push(await new Promise(globalThis.requestAnimationFrame)) && (list.scrollTop += 9000);
    return times
      .slice(1)
      .map((time, at) => time - times[at])
      .sort((a, b) => a - b);
  });
  console.log('frames while scrolling: median', frames[99].toFixed(1), 'ms, 95th percentile', frames[189].toFixed(1));
  await page.locator('.list').evaluate((list) => (list.scrollTop = 0));
  await time('sorting', () => page.getByRole('columnheader', { name: '#' }).click(), '/item/99999');
  await time('filtering', () => page.getByRole('searchbox').fill('status-code:404'), '2,000 exchanges ·');

  const { id } = await call('Session/CreateSession');
  await call('Page/Navigate', { url: `http://127.0.0.1:${site.address().port}/` });
  await call('Page/Evaluate', { expression: "fetch('/large').then((r) => r.body.pipeTo(new WritableStream()))" });
  await call('Session/StopSession');
  await page.goto(`${address}&view=network&session=${id}&tab=Response`);
  const row = page.getByRole('option').filter({ hasText: '/large' });
  console.log(await row.innerText().then((text) => text.replaceAll('\n', ' ')));
  await time('opening that body', () => row.click(), '00000ff0');
} finally {
  await browser.close();
  site.close();
  await daemon.stop();
}
