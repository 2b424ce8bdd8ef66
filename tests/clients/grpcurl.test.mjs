import assert from 'node:assert/strict';
import { execFile } from 'node:child_process';
import { test } from 'node:test';
import { promisify } from 'node:util';
import { startDaemon, token } from './daemon.mjs';
import { html, startOrigin } from './origin.mjs';

test('grpcurl needs nothing but reflection', async (t) => {
  const [address, origin] = await Promise.all([startDaemon(t), startOrigin(t)]);
  async function grpcurl(method, request, flags = []) {
    const args = ['-plaintext', ...flags, '-d', JSON.stringify(request), address, method];
    const { stdout } = await promisify(execFile)('grpcurl', args, { signal: t.signal });
    // Messages are indented, so only their own braces start a line.
    return stdout.split(/^(?=\{)/m).map((message) => JSON.parse(message));
  }
  const bearer = `authorization: Bearer ${token}`;
  const call = (method, request) => grpcurl(`wiremirror.v1.${method}`, request, ['-H', bearer]);
  // Reflection takes the token too, so it goes there and not to the call itself.
  const callWithoutToken = (method) => grpcurl(method, {}, ['-reflect-header', bearer]);

  await t.test('health takes no token', async () => {
    assert.deepEqual(await callWithoutToken('grpc.health.v1.Health/Check'), [{ status: 'SERVING' }]);
  });

  await t.test('other calls are refused without one', async () => {
    await assert.rejects(callWithoutToken('wiremirror.v1.SessionService/ListSessions'), {
      stderr: /Code: Unauthenticated/,
    });
  });

  await t.test('it creates a session, streams its exchanges and reads a range', async () => {
    const [{ id: sessionId, state }] = await call('SessionService/CreateSession', {});
    assert.equal(state, 'RECORDING');
    const [messages] = await Promise.all([
      call('CaptureService/Subscribe', { sessionId, afterSequence: 0 }),
      call('PageService/Navigate', { sessionId, url: origin, waitUntil: 'WAIT_UNTIL_LOAD' }).finally(() =>
        call('SessionService/StopSession', { sessionId }),
      ),
    ]);
    assert.equal(messages[0].subscribed.sessionId, sessionId);
    assert.equal(messages.at(-1).ended.state, 'ENDED');
    const completed = (path) =>
      messages.find(({ event }) => event?.completed?.request.url === origin + path).event.completed;
    assert.equal(completed('/app.js').response.status, 200);

    const [chunk] = await call('ExchangeService/ReadBody', {
      sessionId,
      exchangeId: completed('/').id,
      offset: 22,
      length: 11,
    });
    assert.equal(atob(chunk.data), 'Client test');
    assert.deepEqual(chunk.body, { state: 'COMPLETE', size: `${html.length}` });
  });

  await t.test('an error shows its reason', async () => {
    await assert.rejects(call('SessionService/GetSession', { sessionId: 'missing' }), {
      stderr: /Code: NotFound.*google\.rpc\.ErrorInfo.*"reason": "SESSION_NOT_FOUND"/s,
    });
  });
});
