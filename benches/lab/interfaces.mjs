// Times each feature through each interface, on Swagger UI, at a usual size and at ten times that.
//   node interfaces.mjs [WORDS]    runs only the features whose names have those words
// Prints a Markdown table of medians in ms.
import assert from 'node:assert/strict';
import { writeFileSync } from 'node:fs';
import { apps } from './apps.mjs';
import { launchPlaywright, medianTime, startDaemon } from './daemon.mjs';
import { noise, serve } from './origin.mjs';

const INTERFACES = ['gRPC', 'JSON', 'CLI', 'Inspector', 'MCP'];
const ROUNDS = 5;
const many = (length, item) => Array.from({ length }, (_, n) => item(n));
const things = (n, count) =>
  JSON.stringify(
    noise(8 * count, n)
      .toString('hex')
      .match(/.{16}/g)
      .map((id, rank) => ({ id, rank })),
  );

/** Each has `api`, for both gRPC and JSON, and whichever of `CLI`, `Inspector` and `MCP` offer it. */
function features({ daemon: { cli, folder }, mcp, view, id, big, url, scale }) {
  const file = (name, content) => (writeFileSync(`${folder}/${name}`, content), `${folder}/${name}`);
  const [session, sessionId] = [['--session', id], id];
  const act = (call, css, action, more) =>
    call('Action/Act', { sessionId, actions: [{ target: { css }, ...action }], ...more });
  const list = async (call, filter) => {
    let pageToken = '';
    do
      pageToken = (
        await call('Exchange/ListExchanges', { sessionId, filter, pageToken, pageSize: 10_000, brief: true })
      ).nextPageToken;
    while (pageToken);
  };
  const exporting = (redact) => ({
    api: (call) => call('Exchange/Export', { sessionId, redact }),
    CLI: () => cli('export', ...session, '--har', `${folder}/${redact}.har`, ...(redact ? ['--redact'] : [])),
  });
  const rules = {
    rules: many(100 * scale, (n) => ({
      match: { urls: [`*/mocked/${n}/*`] },
      mock: { body: { text: things(n, 10) } },
    })),
  };
  const filters = many(5000 * scale, (n) => `||ads${n}.test^`).join('\n');
  const [rulesFile, listFile] = [file('rules.json', JSON.stringify(rules)), file('list.txt', filters)];
  const steps = many(2 * scale, () => [{ fill: { target: '#note', text: 'tea' } }, { click: '#mark' }]).flat();
  const flow = file(
    'flow.json',
    JSON.stringify({
      url,
      steps: [...steps, { extract: { name: 'paths', from: '.opblock-summary-path', all: true } }],
    }),
  );
  return {
    'List every exchange (MCP: 40)': {
      api: (call) => list(call, ''),
      CLI: () => cli('ls', ...session),
      MCP: () => mcp('exchanges'),
      Inspector: () => view({ view: 'network' }, /,0\d\d exchanges ·/),
    },
    'Filter by body text': {
      api: (call) => list(call, 'body:absent-text'),
      CLI: () => cli('ls', ...session, 'body:absent-text'),
      MCP: () => mcp('exchanges', { filter: 'body:absent-text' }),
      Inspector: () => view({ view: 'network', filter: 'body:needle' }, /\b1 exchange/),
    },
    'Show an exchange': {
      api: (call) => call('Exchange/GetExchange', { sessionId, exchangeId: big }),
      CLI: () => cli('show', ...session, `${big}`),
      MCP: () => mcp('exchange', { id: big }),
    },
    'Read a body (inspector, MCP: its start)': {
      api: (call) => call('Exchange/StreamBody', { sessionId, exchangeId: big }),
      CLI: () => cli('body', ...session, `${big}`),
      MCP: () => mcp('read_body', { id: big }),
      Inspector: () => view({ view: 'network', filter: '/big', id: big, tab: 'Response' }, /needle/),
    },
    'Export HAR': exporting(false),
    'Export HAR, redacted': exporting(true),
    'Import that HAR': { CLI: () => cli('import', `${folder}/false.har`) },
    Evaluate: {
      api: (call) => call('Page/Evaluate', { sessionId, expression: 'note.value' }),
      CLI: () => cli('page', ...session, 'eval', 'note.value'),
      MCP: () => mcp('evaluate', { expression: 'note.value' }),
    },
    Click: { api: (call) => act(call, '#mark', { click: {} }), CLI: () => cli('page', ...session, 'click', '#mark') },
    'Click, with what it caused': {
      api: (call) => act(call, '#mark', { click: {} }, { report: true }),
      CLI: () => cli('page', ...session, 'click', '#mark', '--report'),
      MCP: () => mcp('click', { target: '#mark' }),
    },
    'Fill (MCP: with what it caused)': {
      api: (call) => act(call, '#note', { fill: { text: 'tea' } }),
      CLI: () => cli('page', ...session, 'fill', '#note', 'tea'),
      MCP: () => mcp('fill', { target: '#note', text: 'tea' }),
    },
    'Wait for text to stay still for 500 ms': {
      api: (call) => call('Action/WaitFor', { sessionId, conditions: [{ locator: { text: 'things of kind 8' } }] }),
      CLI: () => cli('page', ...session, 'wait', 'text=things of kind 8'),
      MCP: () => mcp('wait', { target: 'text=things of kind 8' }),
    },
    'Extract the text of every button': {
      api: (call) => call('Action/Find', { sessionId, locator: { selector: 'role=button' } }),
      CLI: () => cli('page', ...session, 'find', 'role=button'),
      MCP: () => mcp('extract', { target: 'role=button' }),
    },
    Observe: {
      api: (call) => call('Action/Observe', { sessionId }),
      CLI: () => cli('page', ...session, 'observe'),
      MCP: () => mcp('observe'),
    },
    'Screenshot (inspector: live view)': {
      api: (call) => call('Action/Screenshot', { sessionId }),
      CLI: () => cli('page', ...session, 'screenshot', `${folder}/page.png`),
      MCP: () => mcp('screenshot'),
      Inspector: () => view({ view: 'live' }, 'img[src]'),
    },
    'The whole DOM (inspector: its top)': {
      api: (call) => call('Dom/GetDom', { sessionId, depth: -1 }),
      CLI: () => cli('mirror', ...session, '--once', '--depth', '-1', '--out', `${folder}/dom.json`),
      MCP: () => mcp('expand_dom', { target: 'html' }),
      Inspector: () => view({ view: 'dom' }, /<body/),
    },
    'Save cookies and localStorage': {
      api: (call) => call('State/GetState', { sessionId }),
      CLI: () => cli('page', ...session, 'save-state', `${folder}/state.json`),
    },
    Navigate: {
      api: (call) => call('Page/Navigate', { sessionId, url, waitUntil: 'WAIT_UNTIL_LOAD' }),
      CLI: () => cli('page', ...session, 'goto', url),
      MCP: () => mcp('navigate', { url }),
    },
    'Set a filter list': {
      api: (call) => call('Rule/SetBlocklist', { sessionId, blocklist: { lists: [{ text: filters }] } }),
      CLI: () => cli('rules', ...session, '--clear', '--block-list', listFile),
    },
    'Set mocks (MCP: one more; inspector: list them)': {
      api: (call) => call('Rule/SetRules', { sessionId, rules }),
      CLI: () => cli('rules', ...session, '--clear', '--rules', rulesFile),
      MCP: () => mcp('mock', { url: '*/more', body: '{}' }),
      Inspector: () => view({ view: 'rules' }, /mocked\/99\//),
    },
    'Start and stop a session': {
      api: async (call) => call('Session/StopSession', { sessionId: (await call('Session/CreateSession')).id }),
    },
    'Record until idle': { CLI: () => cli('record', url, '--until', 'idle') },
    'Replay until idle': { CLI: () => cli('replay', id, url, '--until', 'idle') },
    'Run a flow': { CLI: () => cli('run', flow) },
    'Follow the log from its start': {
      before: () => cli('stop', id),
      api: (call) => call('Capture/Subscribe', { sessionId, afterSequence: 0 }),
      CLI: () => cli('tail', ...session, '--after', '0'),
    },
  };
}

async function measure(scale, table) {
  const json = (body) => ({ type: 'application/json', body });
  const origin = await serve(() => ({
    ...apps(9 * scale, ''),
    '/item': (_, query) => json(things(query.get('n'), 60)),
    '/big': json(`["needle",${things(-1, 27_000 * scale)}]`),
  }));
  const [daemon, browser, url] = [await startDaemon(), await launchPlaywright(), `${origin.url}swagger`];
  try {
    const mcp = await daemon.mcp();
    await mcp('navigate', { url });
    await mcp('wait', { target: '.opblock' });
    await mcp('evaluate', {
      expression: `{ let n = 0; Promise.all(Array.from({ length: 16 }, async () => {
        while (n < ${1000 * scale}) await get('/item?n=' + n++)
      })).then(() => get('/big')).then(() => 0) }`,
    });
    await daemon.json('Page/WaitForIdle');
    console.log(
      `${scale} times the usual size:`,
      (await daemon.json('Page/Evaluate', { expression: 'document.all.length' })).value,
      'elements',
    );
    const {
      sessionId: id,
      exchanges: [{ id: big }],
    } = await daemon.json('Exchange/ListExchanges', { filter: '/big' });
    const page = await browser.newPage({ viewport: { width: 1366, height: 768 } });
    // From opening a link until it shows that text or element.
    const view = async (state, sign) => {
      await page.goto('about:blank');
      await page.goto(`${daemon.inspector}&${new URLSearchParams({ session: id, ...state })}`);
      await page.waitForFunction(
        (sign) => (sign.test ? sign.test(globalThis.document.body.innerText) : globalThis.document.querySelector(sign)),
        sign,
      );
    };
    const wanted = Object.entries(features({ daemon, mcp, view, id, big, url, scale })).filter(([name]) =>
      name.includes(process.argv[2] ?? ''),
    );
    assert.ok(wanted.length, 'no feature has those words');
    for (const [name, { before, api, ...others }] of wanted) {
      await before?.();
      const works = { ...(api && { gRPC: () => api(daemon.grpc), JSON: () => api(daemon.json) }), ...others };
      for (const [how, work] of Object.entries(works)) {
        const ms = await medianTime(ROUNDS, work);
        ((table[name] ??= {})[how] ??= []).push(ms < 10 ? ms.toFixed(1) : Math.round(ms).toLocaleString('en'));
      }
      await page.goto('about:blank');
    }
  } finally {
    await browser.close();
    await daemon.stop();
    origin.close();
  }
}

const table = {};
try {
  for (const scale of [1, 10]) await measure(scale, table);
} finally {
  const rows = Object.entries(table).map(([name, times]) => [
    name,
    ...INTERFACES.map((how) => times[how]?.join(' / ') ?? ''),
  ]);
  for (const cells of [['', ...INTERFACES], many(6, () => '---'), ...rows]) console.log(`| ${cells.join(' | ')} |`);
}
