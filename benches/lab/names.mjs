// Scores roles and accessible names on the web platform tests: node names.mjs FOLDER
// The folder has HTML files of that suite's `accname`, `html-aam` or `wai-aria/role`, at any depth.
import { once } from 'node:events';
import { readdirSync, readFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { startDaemon } from './daemon.mjs';

const folder = process.argv[2];
const files = readdirSync(folder, { recursive: true }).filter((file) => /(?<!tentative|manual)\.html$/.test(file));
const site = createServer((request, response) => {
  const file = request.url.slice(1);
  response.setHeader('content-type', 'text/html; charset=utf-8');
  response.end(files.includes(file) ? readFileSync(`${folder}/${file}`) : '');
}).listen(0, '127.0.0.1');
await once(site, 'listening');
const daemon = await startDaemon();

const find = async (selector, attribute) =>
  (await daemon.json('Action/Find', { locator: { selector }, attribute })).matches ?? [];
const quoted = (text) => `"${text.replace(/["\\]/g, '\\$&')}"`;

async function finds(selector, nodeId) {
  const matches = await find(selector);
  return matches.some((match) => match.nodeId === nodeId);
}

const checks = {
  'data-expectedlabel': (name, nodeId) => finds(`role=*:${quoted(name)}`, nodeId),
  'data-expectedrole': (role, nodeId) => /^[\w-]+$/.test(role) && finds(`role=${role}`, nodeId),
};
try {
  await daemon.json('Session/CreateSession');
  for (const [attribute, check] of Object.entries(checks)) {
    let right = 0;
    let all = 0;
    for (const file of files) {
      const url = `http://127.0.0.1:${site.address().port}/${file}`;
      await daemon.json('Page/Navigate', { url, waitUntil: 'WAIT_UNTIL_LOAD' });
      const titles = await find(`[${attribute}]`, 'data-testname');
      for (const [index, { nodeId, attribute: expected }] of (await find(`[${attribute}]`, attribute)).entries()) {
        all++;
        if (await check(expected, nodeId)) right++;
        else console.log(`  ${file}: ${titles[index].attribute}: not ${JSON.stringify(expected)}`);
      }
    }
    console.log(`${attribute}: ${right} of ${all}`);
  }
} finally {
  site.close().closeAllConnections();
  await daemon.stop();
}
