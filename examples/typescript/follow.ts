// Loads a URL, prints its exchanges as they complete, then the first bytes of its document.
import { createClient } from '@connectrpc/connect';
import { createGrpcTransport } from '@connectrpc/connect-node';
import { CaptureService } from './gen/wiremirror/v1/capture_pb.js';
import { ExchangeService } from './gen/wiremirror/v1/exchange_pb.js';
import { PageService, WaitUntil } from './gen/wiremirror/v1/page_pb.js';
import { SessionService } from './gen/wiremirror/v1/session_pb.js';

/** Refuses an address to which the token would travel in clear text. */
function baseUrl(address: string): string {
  if (address.startsWith('https://')) return address;
  const target = /^\d+$/.test(address) ? `127.0.0.1:${address}` : address.replace(/^http:\/\//, '');
  if (/^(localhost|127\.0\.0\.1|\[::1\]):\d+\/?$/.test(target)) return `http://${target}`;
  console.error('WIREMIRROR_DAEMON must be a port on loopback, or start with https://');
  process.exit(1);
}

const url = process.argv[2];
const { WIREMIRROR_DAEMON: daemon = '9477', WIREMIRROR_TOKEN: token } = process.env;
if (!url || !token) {
  console.error('Usage: WIREMIRROR_TOKEN=... follow.ts URL');
  process.exit(1);
}
const transport = createGrpcTransport({ baseUrl: baseUrl(daemon.trim()) });
const auth = { headers: { authorization: `Bearer ${token.trim()}` } };
const sessions = createClient(SessionService, transport);
const { id: sessionId } = await sessions.createSession({ label: url }, auth);

let navigation: Promise<unknown> | undefined;
let documentId: bigint | undefined;
const stream = createClient(CaptureService, transport).subscribe({ sessionId, stopSessionOnLeave: true }, auth);
for await (const { kind } of stream) {
  if (kind.case === 'subscribed') {
    // Nothing after this first message is missed. Stopping the session ends the stream.
    navigation = createClient(PageService, transport).navigate({ sessionId, url, waitUntil: WaitUntil.IDLE }, auth);
    const stop = () => sessions.stopSession({ sessionId }, auth);
    navigation.then(stop, stop);
  } else if (kind.case === 'event' && kind.value.kind.case === 'completed') {
    const { id, request, response, error, resourceType, nextHop } = kind.value.kind.value;
    console.log(`${error || response?.status} ${request?.method} ${request?.url}`);
    if (resourceType === 'document' && !nextHop) documentId ??= id;
  }
}
await navigation;

const range = { sessionId, exchangeId: documentId, length: 64n };
const { data, body } = await createClient(ExchangeService, transport).readBody(range, auth);
console.log(`First ${data.length} of ${body?.size} bytes: ${new TextDecoder().decode(data)}`);
