// Playwright with nothing recorded. $LAB_ROUTE is "list" (hosts from $LAB_LIST are blocked, by a
// lookup that is cheaper than any filter engine), "mock" ($LAB_BODY answers /item) or unset.
import { readFileSync } from 'node:fs';
import { interrupted, library, url } from './common.mjs';

const { CHROME, LAB_ROUTE, LAB_LIST, LAB_BODY } = process.env;
const browser = await library('playwright-core').chromium.launch({ executablePath: CHROME, handleSIGINT: false });
const context = await browser.newContext();
if (LAB_ROUTE === 'list') {
  const hosts = new Set(readFileSync(LAB_LIST, 'utf8').match(/(?<=^\|\|)[^^]+/gm));
  await context.route('**/*', (route) =>
    hosts.has(new URL(route.request().url()).hostname) ? route.abort() : route.continue(),
  );
}
if (LAB_ROUTE === 'mock') {
  const body = readFileSync(LAB_BODY);
  await context.route('**/item?*', (route) => route.fulfill({ contentType: 'application/json', body }));
}
(await context.newPage()).goto(url).catch(() => {});
await interrupted;
await browser.close();
