// One body as JSON, text, an image or hex. Only the part on show is read.

import { bytesOf, call, download } from './api.js';
import { badge, button, empty, fill, form, h, input, report, tabs } from './element.js';
import { size, words } from './format.js';

/** How much each way of showing reads at a time. JSON and images need the whole. */
const WINDOW = { JSON: 2 << 20, Text: 256 << 10, Image: 32 << 20, Hex: 4 << 10 };
/** @typedef {keyof typeof WINDOW} Mode */

/** @param {Uint8Array} bytes @param {number} offset */
function hex(bytes, offset) {
  const lines = [];
  for (let at = 0; at < bytes.length; at += 16) {
    const row = [...bytes.subarray(at, at + 16)];
    const digits = row.map((byte) => byte.toString(16).padStart(2, '0')).join(' ');
    const letters = row.map((byte) => (byte >= 32 && byte < 127 ? String.fromCharCode(byte) : '.')).join('');
    lines.push(`${(offset + at).toString(16).padStart(8, '0')}  ${digits.padEnd(47)}  ${letters}`);
  }
  return h('pre', { className: 'hex' }, lines.join('\n'));
}

/** Indents JSON as text, since parsing it would round large numbers and reorder keys. @param {string} json */
function indented(json) {
  let depth = 0;
  const newLine = (/** @type {number} */ change) => `\n${'  '.repeat(Math.min(40, Math.max(0, (depth += change))))}`;
  return json.replace(/"(?:[^"\\]+|\\.)*"?|\{\s*\}|\[\s*\]|[{}[\],:]|\s+/g, (token) => {
    if (token === '{' || token === '[') return token + newLine(1);
    if (token === '}' || token === ']') return newLine(-1) + token;
    return token === ',' ? `,${newLine(0)}` : token === ':' ? ': ' : token.trim();
  });
}

/** Long text is cut into blocks of lines, of which only those in view are laid out. @param {string} text */
const inBlocks = (text) =>
  h(
    'pre',
    {},
    (text.match(/(?:[^\n]*\n){1,200}|[^\n]+/g) ?? []).map((block) => h('span', { className: 'block' }, block)),
  );

/**
 * An SVG image can hold scripts, and a blob's address has this origin, so that address is dropped as soon as it has
 * loaded.
 * @param {Uint8Array<ArrayBuffer>} bytes
 * @param {string} type
 */
function image(bytes, type) {
  const element = h('img', {
    alt: 'The body as an image',
    className: 'preview',
    src: URL.createObjectURL(new Blob([bytes], { type })),
  });
  element.onload = element.onerror = (event) => {
    URL.revokeObjectURL(element.src);
    if (event instanceof Event && event.type === 'error')
      element.replaceWith(empty('This is not an image that the browser can show'));
  };
  return element;
}

/**
 * @param {string} sessionId
 * @param {import('./types').Exchange} exchange
 * @param {boolean} request
 * @param {AbortSignal} signal
 */
export async function bodyView(sessionId, exchange, request, signal) {
  const which = { sessionId, exchangeId: exchange.id, request };
  /** @param {number} offset @param {number} length */
  async function read(offset, length) {
    const parts = [];
    let body;
    for (let got = 0, chunk; got < length; got += chunk.length) {
      const reply = await call(
        'ExchangeService/ReadBody',
        { ...which, offset: offset + got, length: length - got },
        signal,
      );
      [chunk, body] = [bytesOf(reply.data), /** @type {import('./types').Body | undefined} */ (reply.body)];
      parts.push(chunk);
      if (!chunk.length || offset + got + chunk.length >= (body?.size ?? 0)) break;
    }
    return { bytes: new Uint8Array(await new Blob(parts).arrayBuffer()), body };
  }

  const { bytes: start, body } = await read(0, 512);
  if (!body?.size)
    return body?.state === 'UNAVAILABLE'
      ? empty('The body is unavailable', body.reason)
      : empty(exchange.inFlight ? 'No body yet' : 'No body');
  const total = body.size;
  const type =
    (request ? exchange.request : exchange.response)?.headers?.entries?.find(({ name }) => /^content-type$/i.test(name))
      ?.value ?? '';
  const label = body.state === 'TRANSCODED' ? 'utf-8' : (/charset="?([\w-]+)/i.exec(type)?.[1] ?? 'utf-8');
  const decode = (/** @type {Uint8Array} */ bytes) => {
    try {
      return new TextDecoder(label).decode(bytes);
    } catch {
      return new TextDecoder().decode(bytes);
    }
  };
  const imageType = /^image\/[\w.+-]+/i.exec(type)?.[0];
  const isText = !start.some((byte) => byte < 9) || /utf-16/i.test(label);
  const fits = {
    JSON: total <= WINDOW.JSON && /^\s*[[{]/.test(decode(start)),
    Image: Boolean(imageType) && total <= WINDOW.Image,
    Text: true,
    Hex: true,
  };
  const modes = /** @type {Mode[]} */ (['JSON', 'Image', 'Text', 'Hex']).filter((mode) => fits[mode]);
  const [bar, content] = [h('div', { className: 'bar' }), h('div', { className: 'content' })];

  /** @param {Mode} mode @param {number} offset */
  async function show(mode, offset) {
    const go = (/** @type {number} */ to) => show(mode, Math.max(0, Math.min(to, total - 1)));
    const [step, end] = [WINDOW[mode], Math.min(total, offset + WINDOW[mode])];
    const jump = input('offset', 'Offset', { type: 'number', min: 0, max: total - 1, required: true });
    const paging = total > step && [
      button('‹', () => go(offset - step), { disabled: !offset, 'aria-label': 'Earlier bytes' }),
      button('›', () => go(end), { disabled: end === total, 'aria-label': 'Later bytes' }),
      form((fields) => go(Number(fields.offset)), jump),
    ];
    const range =
      total > step
        ? [offset, end - 1].map((at) => at.toLocaleString('en')).join('–') + ` of ${size(total)}`
        : size(total);
    const choose = (/** @type {string} */ mode) => show(/** @type {Mode} */ (mode), 0).catch(report);
    fill(
      bar,
      tabs(modes, mode, choose),
      paging,
      h('span', { className: 'grow dim' }, range),
      button('Download', () => download('body', which)),
    );
    const { bytes } = await read(offset, step);
    const ways = {
      JSON: () => inBlocks(indented(decode(bytes))),
      Text: () => inBlocks(decode(bytes)),
      Image: () => image(bytes, imageType ?? ''),
      Hex: () => hex(bytes, offset),
    };
    fill(content, ways[mode]());
  }

  await show(modes[0] === 'Text' && !isText ? 'Hex' : modes[0], 0);
  const warning =
    body.state !== 'COMPLETE' &&
    h('div', { className: 'part' }, badge([words(body.state), body.reason].filter(Boolean).join(': '), 'warn'));
  return [bar, warning, content];
}
