import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { createClient } from '@connectrpc/connect';
import { createGrpcTransport } from '@connectrpc/connect-node';

export const token = 'client-test-token';

/** Starts a daemon that lasts as long as the test `t`. Its browsers reach loopback only. */
export async function startDaemon(t) {
  const dataDir = await mkdtemp(join(tmpdir(), 'wiremirror-clients-'));
  const child = spawn(process.env.WIREMIRROR ?? 'target/debug/wiremirror', ['serve', '--listen', '127.0.0.1:0'], {
    env: {
      ...process.env,
      WIREMIRROR_DATA_DIR: dataDir,
      WIREMIRROR_TOKEN: token,
      CHROME: join(process.cwd(), 'benches/lab/chromium'),
    },
    stdio: ['ignore', 'pipe', 'inherit'],
  });
  const exited = once(child, 'exit');
  t.after(async () => {
    child.kill();
    await exited;
    await rm(dataDir, { recursive: true });
  });
  for await (const line of createInterface(child.stdout)) {
    const address = /Listening on http:\/\/(\S+)/.exec(line)?.[1];
    if (address) return address;
  }
  throw new Error('The daemon exited without listening');
}

const authorize = (next) => (request) => {
  request.header.set('authorization', `Bearer ${token}`);
  return next(request);
};

export function client(service, address, createTransport = createGrpcTransport) {
  return createClient(service, createTransport({ baseUrl: `http://${address}`, interceptors: [authorize] }));
}

/** Calls the JSON gateway. A refusal is an answer with an `error`. */
export async function callJson(address, method, request = {}) {
  const response = await fetch(`http://${address}/${method}`, {
    method: 'POST',
    headers: { authorization: `Bearer ${token}` },
    body: JSON.stringify(request),
  });
  return response.json();
}
