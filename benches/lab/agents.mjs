// Counts the bytes of MCP answers on three tasks, beside @playwright/mcp: node agents.mjs [--verbose]
//
// A scripted agent does the same for both servers. Each step needs something, such as an element or the reason for a
// refusal. If the last answer does not hold it, the agent reads the page: all of it, or only by searching for it.
// A task fails unless everything that it needs turns up in an answer.
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { Client } from '@modelcontextprotocol/sdk/client/index.js';
import { StdioClientTransport } from '@modelcontextprotocol/sdk/client/stdio.js';
import { peersDir } from './peers/place.mjs';
import { DJANGO_LOGIN, startDjango, startJupyter, startShop } from './real-apps/index.mjs';

const BROWSER = `${import.meta.dirname}/chromium`;
const isVerbose = process.argv.includes('--verbose');

const WIREMIRROR = {
  command: process.env.WIREMIRROR ?? 'wiremirror',
  args: ['mcp', '--viewport', '1280x720'],
  target: (line) => `node=${/\[(\d+)\]/.exec(line)[1]}`,
  open: (url) => ['navigate', { url }],
  wait: (words) => ['wait', { target: `text=${words}`, seconds: 50 }],
  read: () => ['observe', {}],
  readOn: (answer) => ['observe', { from_line: Number(/from_line (\d+)/.exec(answer)[1]) }],
  search: (words) => ['observe', { containing: words }],
  click: (target, double) => ['click', { target, double }],
  fill: (target, text) => ['fill', { target, text }],
};

const PLAYWRIGHT = {
  command: 'node',
  args: [
    `${peersDir}/node_modules/@playwright/mcp/cli.js`,
    '--headless',
    '--isolated',
    '--viewport-size=1280x720',
    '--timeout-action=50000',
    `--executable-path=${BROWSER}`,
    process.getuid() === 0 ? '--no-sandbox' : '--sandbox',
  ],
  target: (line) => /\[ref=(\w+)\]/.exec(line)[1],
  open: (url) => ['browser_navigate', { url }],
  wait: (text) => ['browser_wait_for', { text }],
  read: () => ['browser_snapshot', {}],
  search: (text) => ['browser_find', { text }],
  click: (target, doubleClick) => ['browser_click', { target, doubleClick }],
  fill: (target, text) => ['browser_type', { target, text }],
};

class Agent {
  bytes = 0;
  calls = 0;
  /** What it has been told since the page last changed much. */
  #known = '';

  constructor(client, server, searches) {
    Object.assign(this, { client, server, searches });
  }

  async #call([name, input]) {
    const { content, isError } = await this.client.callTool({ name, arguments: input });
    const answer = content.map((part) => part.text).join('\n');
    if (isVerbose) console.log(`>>> ${name} ${JSON.stringify(input)}\n${answer}`);
    if (isError) throw new Error(`${name}: ${answer}`);
    this.bytes += Buffer.byteLength(answer);
    this.calls++;
    this.#known += `${answer}\n`;
    return answer;
  }

  /** Gives the line of an answer that has the words and fits the pattern. */
  async learn(words, pattern = /^/) {
    const find = () => this.#known.split('\n').find((line) => line.includes(words) && pattern.test(line));
    if (!find()) {
      let answer = await this.#call(this.searches ? this.server.search(words) : this.server.read());
      while (!find() && answer.includes('from_line')) answer = await this.#call(this.server.readOn(answer));
    }
    if (!find()) throw new Error(`no answer shows ${words}`);
    return find();
  }

  async #element(role, name) {
    return this.server.target(await this.learn(name, new RegExp(`\\] ${role}\\b|- '?${role}\\b.*\\[ref=`)));
  }

  async open(url, loaded) {
    await this.#call(this.server.open(url));
    if (loaded) await this.wait(loaded);
  }

  async wait(words) {
    await this.#call(this.server.wait(words));
  }

  async click(role, name, double) {
    const target = await this.#element(role, name);
    this.#known = '';
    await this.#call(this.server.click(target, double));
  }

  async fill(role, name, text) {
    await this.#call(this.server.fill(await this.#element(role, name), text));
  }

  /** Fills a field that replaces what the page lists. */
  async search(name, text) {
    const target = await this.#element('textbox', name);
    this.#known = '';
    await this.#call(this.server.fill(target, text));
  }
}

/** Logs in, adds a user, finds out why the form is refused, and mends that. */
async function addUser(agent, url) {
  await agent.open(`${url}/admin/auth/user/add/`);
  await agent.fill('textbox', 'Username', DJANGO_LOGIN.user);
  await agent.fill('textbox', 'Password', DJANGO_LOGIN.password);
  await agent.click('button', 'Log in');
  const submit = async (user) => {
    await agent.fill('textbox', 'Username', user);
    await agent.fill('textbox', 'Password:', 'steeped-for-4-minutes');
    await agent.fill('textbox', 'Password confirmation', 'steeped-for-4-minutes');
    await agent.click('button', '"Save"');
  };
  await submit('buyer007');
  await agent.learn('already exists');
  await submit('taster');
  await agent.learn('added successfully');
}

/** Finds a tea, orders too many, finds out why that fails, and orders fewer. */
async function orderTea(agent, url) {
  await agent.open(url, 'Assam Spring');
  await agent.search('Search', 'Wuyi Reserve');
  await agent.wait('1-1 of 1');
  await agent.click('link', 'Buy');
  await agent.fill('spinbutton', 'Quantity', '12');
  await agent.click('button', 'Save');
  await agent.learn('Only 10 are in stock');
  await agent.fill('spinbutton', 'Quantity', '10');
  await agent.click('button', 'Save');
  await agent.learn('Element updated');
}

/** Opens a file, reads it, and opens the menu from which it can be renamed. */
async function readFile(agent, url) {
  await agent.open(url, 'orders.csv');
  await agent.click('\\w+', 'notes.txt', true);
  await agent.learn('tea,price');
  await agent.click('menuitem', 'File');
  await agent.learn('Rename Text');
}

async function measure(server, task, startApp, searches) {
  const app = await startApp();
  const folder = mkdtempSync(`${tmpdir()}/lab-`);
  const client = new Client({ name: 'lab', version: '1' });
  try {
    const env = { ...process.env, CHROME: BROWSER, WIREMIRROR_DATA_DIR: folder };
    await client.connect(new StdioClientTransport({ command: server.command, args: server.args, env, cwd: folder }));
    const agent = new Agent(client, server, searches);
    await task(agent, app.url);
    return agent;
  } finally {
    await client.close();
    await app.stop();
    rmSync(folder, { recursive: true });
  }
}

for (const [task, startApp] of [
  [addUser, startDjango],
  [orderTea, startShop],
  [readFile, startJupyter],
]) {
  for (const searches of [false, true]) {
    const ours = await measure(WIREMIRROR, task, startApp, searches);
    const theirs = await measure(PLAYWRIGHT, task, startApp, searches);
    console.log(
      `${task.name}, ${searches ? 'searching' : 'reading'}: ${ours.bytes} bytes in ${ours.calls} calls, ` +
        `@playwright/mcp ${theirs.bytes} in ${theirs.calls}: ${(ours.bytes / theirs.bytes).toFixed(2)}`,
    );
  }
}
