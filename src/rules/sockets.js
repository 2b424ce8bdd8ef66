// Keeps blocked WebSockets from opening, which no command of the protocol can. It runs in the
// page's own world, again for each change of the rules.

/* exported guardSockets */

/**
 * @typedef {object} SocketRules
 * @property {[string, string][]} patterns each with the id of its rule
 * @property {[string, string]} hosts blocked always, and from other sites; each host between spaces
 * @property {string} listRule the id of the rule that the hosts belong to
 * @property {string} sink where a blocked socket goes instead
 */

/** @param {string} key a name that the page cannot guess @param {SocketRules | null} rules */
function guardSockets(key, rules) {
  /** @param {string} pattern @param {string} url */
  const matches = (pattern, url) => {
    const [first, ...parts] = pattern.split('*');
    const last = parts.pop();
    if (last === undefined || !url.startsWith(first)) return url === pattern;
    let at = first.length;
    for (const part of parts) {
      const found = url.indexOf(part, at);
      if (found < 0) return false;
      at = found + part.length;
    }
    return url.length - last.length >= at && url.endsWith(last);
  };

  /** @param {SocketRules} rules @param {URL} url */
  const blocker = ({ patterns, hosts, listRule }, url) => {
    const site = (/** @type {string} */ host) => host.split('.').slice(-2).join('.');
    const lists = hosts.slice(0, site(location.hostname) === site(url.hostname) ? 1 : 2);
    const suffixes = url.hostname.split('.').map((_, at, labels) => ` ${labels.slice(at).join('.')} `);
    if (suffixes.some((suffix) => lists.some((list) => list.includes(suffix)))) return listRule;
    return patterns.find(([pattern]) => matches(pattern, url.href))?.[1];
  };

  for (const name of ['WebSocket', 'WebSocketStream']) {
    const real = Reflect.get(globalThis, name);
    if (real?.[key]) real[key](rules);
    if (!real || real[key] || !rules) continue;
    /** @type {SocketRules | null} */
    let current = rules;
    const guard = new Proxy(real, {
      get: (target, property) => (property === key ? (/** @type {SocketRules | null} */ next) => (current = next) : target[property]),
      construct(target, [address, ...rest], newTarget) {
        // Read once, so that what is checked is what is opened.
        const text = address === undefined ? '' : String(address);
        const url = URL.parse(text, globalThis.document?.baseURI ?? location.href);
        if (url) url.protocol = url.protocol.replace(/^http/, 'ws');
        const rule = url && current && blocker(current, url);
        const goal = rule ? `${current?.sink}${encodeURIComponent(rule)}/${encodeURIComponent(url.href)}` : text;
        return Reflect.construct(target, address === undefined ? [] : [goal, ...rest], newTarget);
      },
    });
    for (const [holder, property] of [[globalThis, name], [real.prototype, 'constructor']]) Reflect.set(holder, property, guard);
  }
}
