import assert from 'node:assert/strict';
import { execFile } from 'node:child_process';
import { createHash } from 'node:crypto';
import { test } from 'node:test';
import { promisify } from 'node:util';
import { start } from './mcp.mjs';

const page = `<!doctype html><script>
  console.log('Started');
  console.error('Bad token', 'token-' + 'value-1');
  const socket = new WebSocket('/socket');
  socket.onmessage = () => {
    socket.send('-'.repeat(400) + 'end');
    document.body.append('Heard');
    throw new Error('Broken');
  };
</script><body>`;

function respond(_, response) {
  response.setHeader('Set-Cookie', 'sid=token-value-1').setHeader('Content-Type', 'text/html').end(page);
}

/** Accepts a WebSocket, and sends it one short text message. */
function greet({ headers }, socket) {
  const key = `${headers['sec-websocket-key']}258EAFA5-E914-47DA-95CA-C5AB0DC85B11`;
  const accept = createHash('sha1').update(key).digest('base64');
  const text = '42["hello",{"access_token":"token-value-2"}]';
  socket.on('error', () => {}).resume();
  socket.write(
    `HTTP/1.1 101 OK\r\nConnection: Upgrade\r\nUpgrade: websocket\r\nSec-WebSocket-Accept: ${accept}\r\n\r\n`,
  );
  socket.write(Buffer.concat([Buffer.of(0x81, text.length), Buffer.from(text)]));
}

test('the console and the messages of a socket are read, without their secrets', async (t) => {
  const { use, origin } = await start(t, respond, [], ({ site }) => site.on('upgrade', greet));
  await use('navigate', { url: origin });
  await use('wait', { target: 'text=Heard' });
  const all = await use('console');
  assert.match(all, /^log: "Started"\nerror: "Bad token REDACTED"\nuncaught: ".*Broken/);
  assert.match(await use('console', { only_errors: true }), /^error: .*\nuncaught: /);
  assert.match(await use('console', { after: Number(/after (\d+)/.exec(all)[1]) }), /^\[No more/);

  const id = Number(/exchange (\d+)/.exec(await use('exchanges', { filter: '/socket' }))[1]);
  const messages = await use('messages', { id });
  assert.match(messages, /^message \d+: received "42.*hello.*REDACTED/);
  const message = Number(/message (\d+): sent "-+…"/.exec(messages)[1]);
  assert.match(await use('read_body', { id, message }), /^-{400}end$/);
});

test('a stored session is read, unless the user forbids it', async (t) => {
  const record = ({ env, site }) => {
    const words = ['record', `http://127.0.0.1:${site.address().port}/stored`, '--until', 'idle'];
    return promisify(execFile)(process.env.WIREMIRROR ?? 'target/debug/wiremirror', words, { env });
  };
  const { use } = await start(t, respond, [], record);
  const listed = await use('sessions');
  assert.match(listed, /your own/);
  const [, session] = /^(\S+) .*\/stored" \(ended/m.exec(listed);
  assert.doesNotMatch(await use('exchanges'), /stored/);
  const id = Number(/exchange (\d+): GET \S+\/stored/.exec(await use('exchanges', { session }))[1]);
  assert.match(await use('read_body', { session, id }), /Started/);
  assert.match(await use('exchange', { session, id }), /sid=REDACTED/);

  const confined = await start(t, respond, ['--no-sessions']);
  assert.equal(JSON.parse(await confined.use('sessions', {}, true)).code, 'FORBIDDEN');
  assert.equal(JSON.parse(await confined.use('exchanges', { session }, true)).code, 'FORBIDDEN');
});
