// Keeps blocked WebSockets from opening, which no command of the protocol can. It runs in the
// page's own world, again for each change of the rules.

/* exported guardSockets */

/**
 * @typedef {object} SocketRules
 * @property {[string, string][]} patterns each with the id of its rule
 * @property {string} hosts the table that socket_table.rs describes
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

  // A blank frame or a worker from a blob has no host in its location, but has its maker's origin.
  const pageHost = URL.parse(globalThis.origin)?.hostname ?? location.hostname;

  /** @param {string} host @param {string} domain */
  const isUnder = (host, domain) => host === domain || host.endsWith(`.${domain}`);

  /**
   * The words of the line for a host or its nearest parent, else of that for all.
   * @param {string} table
   * @param {string} host
   */
  const lineFor = (table, host) => {
    const parents = host.split('.').map((_, at, labels) => labels.slice(at).join('.'));
    for (const name of [...parents, '*']) {
      const start = table.indexOf(`\n${name} `) + 1;
      if (start) return table.slice(start, table.indexOf('\n', start)).split(' ');
    }
    return undefined;
  };

  /** @param {string} table @param {string} host */
  const isListed = (table, host) => {
    const line = lineFor(table, host);
    if (!line) return false;
    const [, siteLabels, usual, ...byDomain] = line;
    const special = byDomain.map((word) => word.split('=')).find(([domain]) => isUnder(pageHost, domain));
    const site = host.split('.').slice(-Number(siteLabels)).join('.');
    return (special?.[1] ?? usual)[isUnder(pageHost, site) ? 0 : 1] === '1';
  };

  /** @param {SocketRules} rules @param {URL} url */
  const blocker = ({ patterns, hosts, listRule }, url) => {
    if (isListed(hosts, url.hostname)) return listRule;
    return patterns.find(([pattern]) => matches(pattern, url.href))?.[1];
  };

  for (const name of ['WebSocket', 'WebSocketStream']) {
    const real = Reflect.get(globalThis, name);
    if (real?.[key]) real[key](rules);
    if (!real || real[key] || !rules) continue;
    /** @type {SocketRules | null} */
    let current = rules;
    const guard = new Proxy(real, {
      get: (target, property) =>
        property === key ? (/** @type {SocketRules | null} */ next) => (current = next) : target[property],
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
    for (const [holder, property] of [
      [globalThis, name],
      [real.prototype, 'constructor'],
    ])
      Reflect.set(holder, property, guard);
  }
}
