// Times actions on a page of 5,000 elements, beside Playwright: node drive.mjs
import { once } from 'node:events';
import { createServer } from 'node:http';
import { launchPlaywright, medianTime, startDaemon } from './daemon.mjs';

const row = (_, n) =>
  `<li><span>Item ${n}</span> <a href=/item/${n}>Open</a> <button>Buy ${n}</button> ` +
  `<input aria-label="Count ${n}"></li>`;
const markup =
  `<!doctype html><input id=field><button id=go onclick=clicks++>Go</button><script>clicks = 0</script>` +
  `<ul>${Array.from({ length: 1000 }, row).join('')}</ul>`;
const site = createServer((_, response) => response.end(markup)).listen(0, '127.0.0.1');
await once(site, 'listening');
const [daemon, browser] = [await startDaemon(), await launchPlaywright()];
const call = daemon.json;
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
    fill: [(round) => act('#field', { fill: { text: `${round}` } }), (round) => page.fill('#field', `${round}`)],
    evaluate: [() => call('Page/Evaluate', { expression: 'clicks' }), () => page.evaluate('clicks')],
    floor: [
      () => call('grpc.health.v1.Health/Check', {}),
      () => cdp.send('Runtime.evaluate', { expression: 'clicks' }),
    ],
    observe: [() => call('Action/Observe', { budget: 1e7 }), () => page.locator('body').ariaSnapshot()],
  };
  for (const [name, works] of Object.entries(cases)) {
    const [ours, theirs] = [await medianTime(51, works[0]), await medianTime(51, works[1])];
    console.log(name, ours.toFixed(2), 'ms, Playwright', theirs.toFixed(2), 'ms:', (ours / theirs).toFixed(2));
  }
  const { value } = await call('Page/Evaluate', { expression: '`${clicks} ${field.value}`' });
  if (value !== '51 50') throw new Error(`the page shows ${value}`);
} finally {
  await browser.close();
  site.close().closeAllConnections();
  await daemon.stop();
}
