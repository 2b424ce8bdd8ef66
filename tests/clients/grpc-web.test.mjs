import assert from 'node:assert/strict';
import { test } from 'node:test';
import { Code } from '@connectrpc/connect';
import { createGrpcWebTransport } from '@connectrpc/connect-node';
import { CaptureService } from '../../examples/typescript/gen/wiremirror/v1/capture_pb.js';
import { Session_State, SessionService } from '../../examples/typescript/gen/wiremirror/v1/session_pb.js';
import { client, startDaemon } from './daemon.mjs';
import { startOrigin } from './origin.mjs';

const overHttp1 = (options) => createGrpcWebTransport({ ...options, httpVersion: '1.1' });

test('gRPC-Web over HTTP/1.1 carries calls, streams and errors', async (t) => {
  const [address, origin] = await Promise.all([startDaemon(t), startOrigin(t)]);
  const sessions = client(SessionService, address, overHttp1);
  const { id: sessionId } = await sessions.createSession({ url: origin });

  let ended;
  for await (const { kind } of client(CaptureService, address, overHttp1).subscribe({ sessionId, afterSequence: 0n })) {
    if (kind.case === 'ended') ended = kind.value;
    // Only an event that arrives while the stream is open can end it.
    if (kind.case === 'event' && kind.value.kind.value.request?.url === `${origin}/app.js`)
      await sessions.stopSession({ sessionId });
  }
  assert.equal(ended?.state, Session_State.ENDED);
  await assert.rejects(sessions.getSession({ sessionId: 'missing' }), { code: Code.NotFound });
});
