import assert from 'node:assert/strict';
import { test } from 'node:test';
import { fromBinary } from '@bufbuild/protobuf';
import { Code } from '@connectrpc/connect';
import { createGrpcTransport, createGrpcWebTransport } from '@connectrpc/connect-node';
import { ActionService, ScreenshotResponseSchema } from '../../examples/typescript/gen/wiremirror/v1/action_pb.js';
import { CaptureService, SubscribeResponseSchema } from '../../examples/typescript/gen/wiremirror/v1/capture_pb.js';
import { DomService, InspectionSchema } from '../../examples/typescript/gen/wiremirror/v1/dom_pb.js';
import { EvaluateResponseSchema, PageService, WaitUntil } from '../../examples/typescript/gen/wiremirror/v1/page_pb.js';
import { ReplyService } from '../../examples/typescript/gen/wiremirror/v1/reply_pb.js';
import { SessionService } from '../../examples/typescript/gen/wiremirror/v1/session_pb.js';
import { StateSchema, StateService } from '../../examples/typescript/gen/wiremirror/v1/state_pb.js';
import { client, startDaemon, token } from './daemon.mjs';
import { startOrigin } from './origin.mjs';

const MIB = 1 << 20;
/** The default limit of the gRPC libraries for Go, Java, Python and C++. */
const stockTransport = (options) => createGrpcTransport({ ...options, readMaxBytes: 4 * MIB });

async function setUp(t) {
  const [address, origin] = await Promise.all([startDaemon(t), startOrigin(t)]);
  const stock = (service) => client(service, address, stockTransport);
  await stock(SessionService).createSession({});
  await stock(PageService).navigate({ url: origin, waitUntil: WaitUntil.LOAD });

  const replyIdOf = (error) => {
    assert.equal(error.code, Code.OutOfRange, error.message);
    return /reply_id (\w+)/.exec(error.message)[1];
  };
  async function* rest(replyId, schema) {
    let parts = [];
    for await (const { data, endsMessage } of stock(ReplyService).readReply({ replyId })) {
      parts.push(data);
      if (!endsMessage) continue;
      yield fromBinary(schema, Buffer.concat(parts));
      parts = [];
    }
  }
  /** The reply to a call, which must be a large one. */
  async function large(call, schema) {
    const error = await call.then(
      () => assert.fail('the reply was not large'),
      (error) => error,
    );
    return (await rest(replyIdOf(error), schema).next()).value;
  }
  const evaluate = (expression) => stock(PageService).evaluate({ expression });
  return { address, origin, stock, replyIdOf, rest, large, evaluate };
}

test('a stock client gets every large reply whole, and the work is done once', async (t) => {
  const { origin, stock, large, evaluate } = await setUp(t);
  const text = 'x'.repeat(5 * MIB);

  const result = await large(
    evaluate(`self.runs = (self.runs ?? 0) + 1; 'x'.repeat(${5 * MIB})`),
    EvaluateResponseSchema,
  );
  assert.ok(result.value.kind.value === text);
  assert.equal((await evaluate('runs')).value.kind.value, 1);

  const { element } = await evaluate(
    `document.body.setAttribute('data-x', 'x'.repeat(${5 * MIB})); document.documentElement`,
  );
  const inspecting = stock(DomService).inspect({
    node: { by: { case: 'nodeId', value: element.path.at(-1) } },
    outerHtml: true,
  });
  assert.ok((await large(inspecting, InspectionSchema)).outerHtml.includes(text));

  await evaluate(`const canvas = Object.assign(document.createElement('canvas'), { width: 1500, height: 1500 });
    const noise = new ImageData(1500, 1500);
    for (let at = 0; at < noise.data.length; at++) noise.data[at] = at % 4 === 3 ? 255 : Math.random() * 256;
    canvas.getContext('2d').putImageData(noise, 0, 0);
    document.body.append(canvas)`);
  const drawing = stock(ActionService).screenshot({ of: { case: 'fullPage', value: {} } });
  const picture = Buffer.from((await large(drawing, ScreenshotResponseSchema)).data);
  assert.match(picture.toString('latin1'), /^.PNG.*IEND....$/s);

  const item = { name: 'large', value: 'x'.repeat(4.5 * MIB) };
  await stock(StateService).setState({ state: { origins: [{ origin, localStorage: [item] }] } });
  const state = await large(stock(StateService).getState({}), StateSchema);
  assert.ok(state.origins[0].localStorage[0].value === item.value);
});

test('a stream goes on after a large message, to its end', async (t) => {
  const { stock, replyIdOf, rest, evaluate } = await setUp(t);
  await evaluate(`fetch('/before')
    .then(() => fetch('/large', { headers: { large: 'x'.repeat(${5 * MIB}) } }).catch(() => {}))
    .then(() => fetch('/after')).then((response) => response.text())`);
  await stock(SessionService).stopSession({});

  const messages = [];
  const follow = async () => {
    for await (const message of stock(CaptureService).subscribe({ afterSequence: 0n })) messages.push(message);
  };
  const replyId = replyIdOf(await follow().catch((error) => error));
  for await (const message of rest(replyId, SubscribeResponseSchema)) messages.push(message);

  const completed = messages.filter(({ kind }) => kind.value.kind?.case === 'completed');
  const paths = completed.map(({ kind }) => new URL(kind.value.kind.value.request.url).pathname);
  assert.deepEqual([...new Set(paths)].sort(), ['/', '/after', '/app.js', '/before', '/large']);
  assert.equal(messages.at(-1).kind.case, 'ended');
  await assert.rejects(rest(replyId, SubscribeResponseSchema).next(), { code: Code.NotFound });
});

test('clients without a limit get a large reply at once', async (t) => {
  const { address } = await setUp(t);
  const request = { expression: `'x'.repeat(${5 * MIB})` };
  const raised = await client(PageService, address).evaluate(request, {
    headers: { 'wiremirror-max-reply-bytes': String(64 * MIB) },
  });
  const webTransport = (options) => createGrpcWebTransport({ ...options, httpVersion: '1.1' });
  const web = await client(PageService, address, webTransport).evaluate(request);
  const json = await fetch(`http://${address}/PageService/Evaluate`, {
    method: 'POST',
    headers: { authorization: `Bearer ${token}` },
    body: JSON.stringify(request),
  });
  const lengths = [raised.value.kind.value, web.value.kind.value, (await json.json()).value].map((text) => text.length);
  assert.deepEqual(lengths, [5 * MIB, 5 * MIB, 5 * MIB]);
});
