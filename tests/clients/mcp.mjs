import assert from 'node:assert/strict';
import { once } from 'node:events';
import { mkdtemp, rm } from 'node:fs/promises';
import { createServer } from 'node:http';
import { tmpdir } from 'node:os';
import { Client } from '@modelcontextprotocol/sdk/client/index.js';
import { StdioClientTransport } from '@modelcontextprotocol/sdk/client/stdio.js';

/** Serves a site and starts an MCP server, for as long as the test `t` lasts. */
export async function start(t, respond, options = [], prepare = () => {}) {
  const site = createServer(respond).listen(0, '127.0.0.1');
  await once(site, 'listening');
  const [dataDir, client] = [await mkdtemp(`${tmpdir()}/wiremirror-mcp-`), new Client({ name: 'test', version: '1' })];
  t.after(async () => {
    await client.close();
    site.close().closeAllConnections();
    await rm(dataDir, { recursive: true });
  });
  const env = { ...process.env, WIREMIRROR_DATA_DIR: dataDir, CHROME: `${process.cwd()}/benches/lab/chromium` };
  await prepare({ env, site });
  await client.connect(
    new StdioClientTransport({
      command: process.env.WIREMIRROR ?? 'target/debug/wiremirror',
      args: ['mcp', ...options],
      env,
    }),
  );
  const use = async (name, input = {}, fails = false) => {
    const {
      content: [answer],
      isError,
    } = await client.callTool({ name, arguments: input });
    assert.equal(Boolean(isError), fails, answer.text);
    if (!options.includes('--show-secrets'))
      assert.doesNotMatch(answer.text ?? '', /hunter2|cookie-value|token-value|correct/);
    return answer.text ?? answer.mimeType;
  };
  return { client, use, dataDir, origin: `http://127.0.0.1:${site.address().port}` };
}
