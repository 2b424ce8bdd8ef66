/** @typedef {import('./types').Exchange} Exchange */

/** @param {number} [bytes] */
export function size(bytes = 0) {
  const power = Math.min(3, Math.floor(Math.log2(bytes || 1) / 10));
  return power ? `${(bytes / 1024 ** power).toFixed(1)} ${'KMG'[power - 1]}iB` : `${bytes} B`;
}

/** @param {number} ms */
export const duration = (ms) => (ms < 1000 ? `${ms.toFixed(ms < 10 ? 1 : 0)} ms` : `${(ms / 1000).toFixed(2)} s`);

/** @param {number} n @param {string} one */
export const count = (n, one, many = `${one}s`) => `${n.toLocaleString('en')} ${n === 1 ? one : many}`;

/** An enum's name as words. @param {string} [name] */
export const words = (name = '') =>
  name
    .replace(/^SOURCE_/, '')
    .replaceAll('_', ' ')
    .toLowerCase();

/** @param {string} text @param {number} longest */
export const clipped = (text, longest) => (text.length > longest ? `${text.slice(0, longest)}…` : text);

export const PHASES = ['blocked', 'dns', 'connect', 'send', 'wait', 'receive'];

/** The length of each of `PHASES`. @param {Exchange} exchange */
export const phases = ({ timings: t = {} }) =>
  [t.blockedMs, t.dnsMs, t.connectMs, t.sendMs, t.waitMs, t.receiveMs].map((ms) => ms ?? 0);

/** What could not be had of an exchange. @param {Exchange} exchange */
export function gaps({ request, response, source, inFlight, nextHop }) {
  // The browser uses only the head of a redirect or of a login challenge that it answers.
  const isRedirect = [301, 302, 303, 307, 308].includes(response?.status ?? 0);
  const isDetour = nextHop || (isRedirect && response?.body?.state === 'UNAVAILABLE');
  const isSent = !inFlight && (source === 'SOURCE_NETWORK' || source === 'SOURCE_REVALIDATED');
  const bodies = [request.body?.state, isDetour ? undefined : response?.body?.state].filter(
    (state) => state && state !== 'COMPLETE' && state !== 'GROWING',
  );
  const provisional = isSent && [request, response].some((side) => side?.headers?.state === 'PROVISIONAL');
  return [...new Set(bodies.map(words)), ...(provisional ? ['provisional'] : [])];
}
