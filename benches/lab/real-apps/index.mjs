// Starts the apps that `./install` installs. Each listens on loopback, and gives its `url` and a way to `stop` it.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { cpSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { tmpdir } from 'node:os';
import { json } from 'node:stream/consumers';
import { setTimeout as pause } from 'node:timers/promises';

const APPS = `${import.meta.dirname}/../../../target/real-apps`;
export const DJANGO_LOGIN = { user: 'admin', password: 'correct-horse-9' };

async function listen(respond) {
  const server = createServer(respond).listen(0, '127.0.0.1');
  await once(server, 'listening');
  const { port } = server.address();
  return { port, url: `http://127.0.0.1:${port}`, stop: () => server.close().closeAllConnections() };
}

/** Runs a Python server in a scratch folder, and returns once it answers. */
async function runPython(folder, argumentsFor) {
  const { port, url, stop: freePort } = await listen();
  freePort();
  const options = { cwd: folder, env: { ...process.env, HOME: `${folder}/.home` }, stdio: 'ignore' };
  const child = spawn(`${APPS}/venv/bin/python`, argumentsFor(port), options);
  const exited = once(child, 'exit');
  while (!(await fetch(url).catch(() => false))) {
    if (child.exitCode !== null) throw new Error(`${argumentsFor(port).join(' ')} exited`);
    await pause(100);
  }
  const stop = async () => {
    child.kill();
    await exited;
    rmSync(folder, { recursive: true });
  };
  return { url, stop };
}

/** Django's admin, with 251 users. */
export function startDjango() {
  const folder = mkdtempSync(`${tmpdir()}/django-`);
  cpSync(`${APPS}/django`, folder, { recursive: true });
  return runPython(folder, (port) => ['manage.py', 'runserver', '--noreload', `127.0.0.1:${port}`]);
}

/** JupyterLab, with three files. It takes a token, since it runs code for whoever reaches it. */
export async function startJupyter() {
  const folder = mkdtempSync(`${tmpdir()}/jupyter-`);
  for (const name of ['notes.txt', 'orders.csv', 'README.md']) writeFileSync(`${folder}/${name}`, 'tea,price\n');
  const token = crypto.randomUUID();
  const app = await runPython(folder, (port) => [
    '-m',
    'jupyterlab',
    '--allow-root',
    '--no-browser',
    '--ip=127.0.0.1',
    `--port=${port}`,
    `--IdentityProvider.token=${token}`,
    // These three would ask servers on the internet.
    '--LabApp.news_url=',
    '--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate',
    '--LabApp.extension_manager=readonly',
  ]);
  return { ...app, url: `${app.url}/lab?token=${token}` };
}

/** The shop, with 40 teas. It refuses an order of more than 10. */
export function startShop() {
  const kinds = ['black', 'green', 'oolong'];
  const places = ['Assam', 'Wuyi', 'Uji', 'Nantou', 'Ceylon', 'Nilgiri', 'Yunnan', 'Boseong'];
  const grades = ['Spring', 'Summer', 'Autumn', 'Winter', 'Reserve'];
  const teas = Array.from({ length: 40 }, (_, id) => ({
    id,
    name: `${places[id % 8]} ${grades[Math.floor(id / 8)]}`,
    kind: kinds[id % 3],
    price: 5 + ((id * 7) % 23),
    organic: id % 2 === 0,
    quantity: 1,
  }));
  return listen(async (request, response) => {
    const { pathname, searchParams } = new URL(request.url, 'http://shop');
    const sendJson = (value) => response.setHeader('Content-Type', 'application/json').end(JSON.stringify(value));
    if (pathname === '/bundle.js') {
      response.setHeader('Content-Type', 'text/javascript').end(readFileSync(`${APPS}/shop/bundle.js`));
    } else if (pathname === '/api/teas') {
      const [first, last] = JSON.parse(searchParams.get('range'));
      const words = JSON.parse(searchParams.get('filter')).q ?? '';
      const matches = teas.filter((tea) => tea.name.toLowerCase().includes(words.toLowerCase()));
      response.setHeader('Content-Range', `teas ${first}-${last}/${matches.length}`);
      sendJson(matches.slice(first, last + 1));
    } else if (request.method === 'PUT') {
      const order = await json(request);
      if (order.quantity > 10) response.statusCode = 409;
      sendJson(order.quantity > 10 ? { message: 'Only 10 are in stock' } : order);
    } else if (pathname.startsWith('/api/teas/')) {
      sendJson(teas[Number(pathname.split('/').at(-1))]);
    } else {
      response.setHeader('Content-Type', 'text/html; charset=utf-8');
      response.end('<!doctype html><title>Teas</title><div id=root></div><script src=/bundle.js></script>');
    }
  });
}
