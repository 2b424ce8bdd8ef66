import assert from 'node:assert/strict';
import { execFile } from 'node:child_process';
import { test } from 'node:test';
import { promisify } from 'node:util';
import { Session_State, SessionService } from '../../examples/typescript/gen/wiremirror/v1/session_pb.js';
import { client, startDaemon, token } from './daemon.mjs';
import { html, startOrigin } from './origin.mjs';

const examples = {
  Python: ['target/venv/bin/python', 'examples/python/follow.py'],
  TypeScript: ['node_modules/.bin/tsx', 'examples/typescript/follow.ts'],
};

for (const [language, [program, file]] of Object.entries(examples)) {
  test(`the ${language} example follows a redirected page, and stops its session`, async (t) => {
    const [address, origin] = await Promise.all([startDaemon(t), startOrigin(t)]);
    const env = { ...process.env, WIREMIRROR_DAEMON: `${address} `, WIREMIRROR_TOKEN: token };
    const { stdout, stderr } = await promisify(execFile)(program, [file, `${origin}/moved`], { env, signal: t.signal });

    const lines = stdout.trimEnd().split('\n');
    assert.equal(lines.pop(), `First 64 of ${html.length} bytes: ${html.slice(0, 64)}`);
    assert.deepEqual(lines.filter((line) => line.includes(origin)).sort(), [
      `200 GET ${origin}/`,
      `200 GET ${origin}/app.js`,
      `302 GET ${origin}/moved`,
    ]);
    assert.equal(stderr, '');
    const { sessions } = await client(SessionService, address).listSessions({});
    assert.deepEqual(
      sessions.map(({ state }) => state),
      [Session_State.ENDED],
    );
  });

  test(`the ${language} example sends its token in clear text only to loopback`, async () => {
    // With a port that cannot exist, nothing is dialled even if the check is broken.
    const env = { ...process.env, WIREMIRROR_DAEMON: 'http://0.0.0.0:99999', WIREMIRROR_TOKEN: token };
    await assert.rejects(
      promisify(execFile)(program, [file, 'about:blank'], { env }),
      /on loopback, or start with https/,
    );
  });
}
