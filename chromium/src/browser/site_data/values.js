// The values of IndexedDB as JSON, in the notation of Playwright's storage-state file.
//
// A container is a list that starts with its kind: "a" (array), "o" (object), "m" (map) or "s" (set). Containers are
// numbered from 1 in the order of their starts, and `{ref}` stands for one that came before. Any other value that JSON
// cannot hold is an object with one key, which says what it is. `blob`, `view`, `boxed` and `cryptoKey` are our own.

/* exported isPlain, encode, decode */

/** Its message is safe to show, since it holds no stored value. */
class Problem extends Error {}

/** @type {Record<string, any>} */
const TYPED_ARRAYS = {
  i8: Int8Array,
  ui8: Uint8Array,
  ui8c: Uint8ClampedArray,
  i16: Int16Array,
  ui16: Uint16Array,
  i32: Int32Array,
  ui32: Uint32Array,
  f16: Reflect.get(globalThis, 'Float16Array'),
  f32: Float32Array,
  f64: Float64Array,
  bi64: BigInt64Array,
  bui64: BigUint64Array,
};

/** @type {Record<string, unknown>} */
const CONSTANTS = { undefined, null: null, NaN, Infinity, '-Infinity': -Infinity, '-0': -0 };

/** A call takes only so many arguments. */
const BYTES_AT_ONCE = 8192;

/** @param {ArrayBufferLike} buffer @param {number} [start] @param {number} [length] */
function toBase64(buffer, start, length) {
  const bytes = new Uint8Array(buffer, start, length);
  let text = '';
  for (let at = 0; at < bytes.length; at += BYTES_AT_ONCE) {
    text += String.fromCharCode(...bytes.subarray(at, at + BYTES_AT_ONCE));
  }
  return btoa(text);
}

/** @param {string} base64 */
function fromBase64(base64) {
  const text = atob(base64);
  const bytes = new Uint8Array(text.length);
  for (let at = 0; at < text.length; at++) bytes[at] = text.charCodeAt(at);
  return bytes.buffer;
}

/** @param {object} value */
const isPlainObject = (value) => Object.getPrototypeOf(value) === Object.prototype;

/** Whether JSON holds the value as it is. @param {any} value @returns {boolean} */
function isPlain(value, seen = new Set()) {
  if (typeof value === 'number') return Number.isFinite(value) && !Object.is(value, -0);
  if (typeof value === 'string' || typeof value === 'boolean' || value === null) return true;
  if (typeof value !== 'object' || seen.has(value)) return false;
  seen.add(value);
  if (Array.isArray(value)) return [...value].every((item) => isPlain(item, seen));
  return isPlainObject(value) && Object.values(value).every((item) => isPlain(item, seen));
}

/** @param {any} value @param {Map<object, number>} numbers @returns {Promise<unknown>} */
async function encode(value, numbers = new Map()) {
  if (numbers.has(value)) return { ref: numbers.get(value) };
  const contents = contentsOf(value);
  if (!contents) return encodeLeaf(value);
  numbers.set(value, numbers.size + 1);
  /** @type {unknown[]} */
  const encoded = [contents.kind];
  for (const item of contents.items) encoded.push(await encode(item, numbers));
  return encoded;
}

/** @param {any} value @returns {{kind: string, items: Iterable<unknown>} | null} */
function contentsOf(value) {
  if (Array.isArray(value)) return { kind: 'a', items: value };
  if (value instanceof Set) return { kind: 's', items: value };
  if (value instanceof Map) return { kind: 'm', items: [...value].flat() };
  if (value instanceof Object && isPlainObject(value)) return { kind: 'o', items: Object.entries(value).flat() };
  return null;
}

/** @param {any} value @returns {Promise<unknown>} */
async function encodeLeaf(value) {
  const constant = Object.keys(CONSTANTS).find((name) => Object.is(CONSTANTS[name], value));
  if (constant) return { v: constant };
  if (typeof value === 'bigint') return { bi: String(value) };
  if (typeof value !== 'object') return value;
  if (value instanceof Date) return { d: value.toJSON() ?? 'Invalid Date' };
  if (value instanceof RegExp) return { r: { p: value.source, f: value.flags } };
  if (value instanceof Error) return { e: { n: value.name, m: value.message, s: value.stack ?? '' } };
  if (value instanceof ArrayBuffer) return { ab: { b: toBase64(value) } };
  if (ArrayBuffer.isView(value)) {
    const bytes = toBase64(value.buffer, value.byteOffset, value.byteLength);
    const kind = Object.keys(TYPED_ARRAYS).find((kind) => TYPED_ARRAYS[kind] === value.constructor);
    return kind ? { ta: { b: bytes, k: kind } } : { view: bytes };
  }
  if (value instanceof Blob) {
    const file = value instanceof File ? { name: value.name, lastModified: value.lastModified } : {};
    return { blob: { base64: toBase64(await value.arrayBuffer()), type: value.type, ...file } };
  }
  if ([String, Number, Boolean, BigInt].includes(value.constructor))
    return { boxed: await encodeLeaf(value.valueOf()) };
  if (value.constructor.name === 'CryptoKey' && value.extractable) {
    const { name, hash, namedCurve } = value.algorithm;
    const jwk = await crypto.subtle.exportKey('jwk', value);
    return { cryptoKey: { jwk, algorithm: { name, hash, namedCurve }, usages: value.usages } };
  }
  throw new Problem(`a ${value.constructor.name} that cannot be copied`);
}

/** @param {any} encoded @param {Map<number, unknown>} containers @returns {Promise<any>} */
async function decode(encoded, containers = new Map()) {
  if (typeof encoded !== 'object' || encoded === null) return encoded;
  if ('ref' in encoded && containers.has(encoded.ref)) return containers.get(encoded.ref);
  const list = asList(encoded);
  if (!list) return decodeLeaf(encoded);

  const [kind, ...items] = list;
  const container = emptyContainer(kind);
  containers.set(encoded.id ?? containers.size + 1, container);
  const values = [];
  for (const item of items) values.push(await decode(item, containers));
  for (let at = 0; at < values.length; at++) {
    if (kind === 'a') container.push(values[at]);
    else if (kind === 's') container.add(values[at]);
    else if (at % 2 === 0) continue;
    else if (kind === 'm') container.set(values[at - 1], values[at]);
    // An assignment would take the key `__proto__` for the prototype.
    else Object.defineProperty(container, values[at - 1], { value: values[at], enumerable: true, configurable: true });
  }
  return container;
}

/** Earlier versions of Playwright wrote `{a: [item], id}` and `{o: [{k, v}], id}`. @param {any} encoded */
function asList(encoded) {
  if (Array.isArray(encoded)) return encoded;
  if ('a' in encoded) return ['a', ...encoded.a];
  if ('o' in encoded) return ['o', ...encoded.o.flatMap((/** @type {any} */ field) => [field.k, field.v])];
  return null;
}

/** @param {unknown} kind @returns {any} */
function emptyContainer(kind) {
  if (kind === 'a') return [];
  if (kind === 'o') return {};
  if (kind === 'm') return new Map();
  if (kind === 's') return new Set();
  throw new Problem('a value is encoded in an unknown way');
}

/** @param {any} encoded @returns {Promise<unknown>} */
async function decodeLeaf(encoded) {
  if ('v' in encoded && Object.hasOwn(CONSTANTS, encoded.v)) return CONSTANTS[encoded.v];
  if ('bi' in encoded) return BigInt(encoded.bi);
  if ('d' in encoded) return new Date(encoded.d ?? NaN);
  if ('r' in encoded) return new RegExp(encoded.r.p, encoded.r.f);
  if ('e' in encoded) return Object.assign(new Error(encoded.e.m), { name: encoded.e.n, stack: encoded.e.s });
  if ('ab' in encoded) return fromBase64(encoded.ab.b);
  if ('ta' in encoded) return new TYPED_ARRAYS[encoded.ta.k](fromBase64(encoded.ta.b));
  if ('view' in encoded) return new DataView(fromBase64(encoded.view));
  if ('boxed' in encoded) return Object(await decode(encoded.boxed));
  if ('blob' in encoded) {
    const { base64, name, ...options } = encoded.blob;
    const parts = [fromBase64(base64)];
    return name === undefined ? new Blob(parts, options) : new File(parts, name, options);
  }
  if ('cryptoKey' in encoded) {
    const { jwk, algorithm, usages } = encoded.cryptoKey;
    return crypto.subtle.importKey('jwk', jwk, algorithm, true, usages);
  }
  throw new Problem('a value is encoded in an unknown way');
}
