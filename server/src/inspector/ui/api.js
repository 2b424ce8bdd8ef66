// The daemon's API as JSON over HTTP.

import { h, notify } from './element.js';

const RETRY_MS = 1000;

/** A refusal by the daemon, as opposed to a connection that failed. */
export class ApiError extends Error {
  /** @param {{ message: string, reason: string }} error */
  constructor({ message, reason }) {
    super(message[0].toUpperCase() + message.slice(1));
    this.reason = reason;
  }
}

export const auth = { token: '' };

/** @param {string} method @param {BodyInit} body @param {AbortSignal} [signal] */
async function post(method, body, signal) {
  const response = await fetch(`/${method}`, {
    method: 'POST',
    headers: { authorization: `Bearer ${auth.token}` },
    body,
    signal,
  });
  if (!response.ok) throw new ApiError((await response.json()).error);
  return response;
}

/** @param {string} method @param {object} request @param {AbortSignal} [signal] @returns {Promise<any>} */
export const call = async (method, request = {}, signal = undefined) =>
  (await post(method, JSON.stringify(request), signal)).json();

/**
 * Yields the messages that arrive together.
 * @param {string} method
 * @param {object} request
 * @param {AbortSignal} signal
 * @returns {AsyncGenerator<any[]>}
 */
export async function* stream(method, request, signal) {
  const body = /** @type {ReadableStream} */ ((await post(method, JSON.stringify(request), signal)).body);
  const reader = body.pipeThrough(new TextDecoderStream()).getReader();
  for (let unfinished = '', read; !(read = await reader.read()).done;) {
    const lines = read.value.split('\n');
    lines[0] = unfinished + lines[0];
    unfinished = lines.pop() ?? '';
    const messages = lines.map((line) => JSON.parse(line));
    const error = messages.at(-1)?.error;
    yield error ? messages.slice(0, -1) : messages;
    if (error) throw new ApiError(error);
  }
}

/** @param {number} ms @param {AbortSignal} signal */
export const pause = (ms, signal) =>
  new Promise((resolve, reject) => setTimeout(() => (signal.aborted ? reject(signal.reason) : resolve(undefined)), ms));

/** Asks without the token, since another program may have the port by now. @returns {Promise<boolean>} */
async function isDaemonBack() {
  const response = await fetch('/grpc.health.v1.Health/Check', { method: 'POST', body: '{}' });
  return (await response.json()).status === 'SERVING';
}

/**
 * Runs `work` again, once the daemon is back, whenever the connection fails.
 * @template T
 * @param {AbortSignal} signal
 * @param {() => Promise<T>} work
 */
export async function persist(signal, work) {
  for (;;) {
    try {
      return await work();
    } catch (error) {
      // This is how fetch reports a network failure.
      if (signal.aborted || !(error instanceof TypeError)) throw error;
    }
    notify('The daemon does not answer. Reconnecting…', 'waiting');
    do await pause(RETRY_MS, signal);
    while (!(await isDaemonBack().catch(() => false)));
    notify('');
  }
}

/**
 * Shows the result of a call now and every second, if it has changed.
 * @param {string} method
 * @param {object} request
 * @param {AbortSignal} signal
 * @param {(result: any) => void} show
 */
export async function poll(method, request, signal, show) {
  for (let shown = ''; ; await pause(RETRY_MS, signal)) {
    const result = await persist(signal, () => call(method, request, signal));
    if (shown !== (shown = JSON.stringify(result))) show(result);
  }
}

/** Has the browser save it, so that it may be of any size. @param {'body' | 'export'} kind @param {object} request */
export function download(kind, request) {
  const fields = Object.entries({ token: auth.token, request: JSON.stringify(request) });
  const form = h(
    'form',
    { method: 'post', action: `/download/${kind}`, hidden: true },
    fields.map(([name, value]) => h('input', { name, value })),
  );
  document.body.append(form);
  form.submit();
  form.remove();
}

/** @param {File} file @returns {Promise<import('./types').Session>} */
export async function importHar(file) {
  const CHUNK = 3 << 20;
  const lines = [];
  for (let at = 0; at === 0 || at < file.size; at += CHUNK) {
    const data = await new Promise((resolve, reject) => {
      const reader = Object.assign(new FileReader(), {
        onload: () => resolve(String(reader.result).split(',')[1] ?? ''),
        onerror: reject,
      });
      reader.readAsDataURL(file.slice(at, at + CHUNK));
    });
    lines.push(new Blob([JSON.stringify({ data, label: file.name }), '\n']));
  }
  return (await post('ExchangeService/Import', new Blob(lines))).json();
}

/** @param {string} [base64] */
export function bytesOf(base64 = '') {
  const text = atob(base64);
  const bytes = new Uint8Array(text.length);
  for (let at = 0; at < text.length; at++) bytes[at] = text.charCodeAt(at);
  return bytes;
}
