// A daemon on a data directory of its own, and a client for each way to call it.
import { execFile, spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { request } from 'node:http';
import { tmpdir } from 'node:os';
import { text } from 'node:stream/consumers';
import { promisify } from 'node:util';
import { createFileRegistry, fromBinary, fromJson } from '@bufbuild/protobuf';
import { FileDescriptorSetSchema } from '@bufbuild/protobuf/wkt';
import { createClient } from '@connectrpc/connect';
import { createGrpcTransport, Http2SessionManager } from '@connectrpc/connect-node';
import { Client } from '@modelcontextprotocol/sdk/client/index.js';
import { StdioClientTransport } from '@modelcontextprotocol/sdk/client/stdio.js';
import { chromium } from 'playwright-core';
import { median } from './median.mjs';

const TOKEN = 'benchmark';
const [program, root] = [process.env.WIREMIRROR ?? 'wiremirror', `${import.meta.dirname}/../..`];
const [run, executablePath] = [promisify(execFile), `${import.meta.dirname}/chromium`];

export const launchPlaywright = () => chromium.launch({ executablePath, chromiumSandbox: process.getuid() !== 0 });

/** The median time of `work` in ms. It is given the round's number. */
export async function medianTime(rounds, work) {
  const times = [];
  for (let round = 0; round < rounds; round++) {
    const start = performance.now();
    await work(round);
    times.push(performance.now() - start);
  }
  return median(times);
}

export async function startDaemon() {
  const folder = mkdtempSync(`${tmpdir()}/lab-`);
  const env = {
    ...process.env,
    WIREMIRROR_DATA_DIR: folder,
    WIREMIRROR_TOKEN: TOKEN,
    WIREMIRROR_LOG: 'error',
    CHROME: executablePath,
  };
  const child = spawn(program, ['serve', '--listen', '0'], { env, stdio: ['ignore', 'pipe', 'inherit'] });
  const address = /http:\S+/.exec((await once(child.stdout, 'data'))[0])[0];
  const headers = { authorization: `Bearer ${TOKEN}` };

  await run(`${root}/node_modules/.bin/buf`, ['build', `${root}/proto`, '-o', `${folder}/api.binpb`]);
  const contract = createFileRegistry(fromBinary(FileDescriptorSetSchema, readFileSync(`${folder}/api.binpb`)));
  const sessionManager = new Http2SessionManager(address);
  const transport = createGrpcTransport({ baseUrl: address, sessionManager });
  const closers = [() => sessionManager.abort()];

  return {
    folder,
    pid: child.pid,
    inspector: `${address}/#token=${TOKEN}`,
    /** These two give the last message of a stream. */
    async json(method, body = {}) {
      const sent = request(`${address}/${method}`, { method: 'POST', headers }).end(JSON.stringify(body));
      const reply = (await text((await once(sent, 'response'))[0]))
        .trimEnd()
        .split('\n')
        .map((line) => JSON.parse(line))
        .at(-1);
      if (reply.error) throw new Error(`${method}: ${reply.error.message}`);
      return reply;
    },
    async grpc(path, body = {}) {
      const service = contract.getService(`wiremirror.v1.${path.split('/')[0]}Service`);
      const method = service.methods.find(({ name }) => path.endsWith(`/${name}`));
      const reply = createClient(service, transport)[method.localName](fromJson(method.input, body), { headers });
      let last;
      for await (last of method.methodKind === 'unary' ? [reply] : reply);
      return last;
    },
    cli: async (...words) => (await run(program, words, { env, maxBuffer: 1 << 30, encoding: 'latin1' })).stdout,
    /** Starts a session of its own, and gives a function that uses a tool in it. */
    async mcp() {
      const client = new Client({ name: 'lab', version: '1' });
      await client.connect(new StdioClientTransport({ command: program, args: ['mcp'], env }));
      closers.push(() => client.close());
      return async (name, input = {}) => {
        const {
          content: [answer],
          isError,
        } = await client.callTool({ name, arguments: input });
        if (isError) throw new Error(`${name}: ${answer.text}`);
        return answer.text;
      };
    },
    async stop() {
      for (const close of closers) await close();
      child.kill();
      await once(child, 'exit');
      rmSync(folder, { recursive: true });
    },
  };
}
