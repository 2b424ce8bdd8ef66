// Where the user is, kept in the address so that a link restores it.

const current = () => new URLSearchParams(location.hash.slice(1));

/** @param {string} name */
export const param = (name) => current().get(name) ?? '';

/** Notes state within a view, without a step in the history. @param {Record<string, string | number>} changes */
export function remember(changes) {
  const params = current();
  for (const [name, value] of Object.entries(changes)) {
    if (value) params.set(name, String(value));
    else params.delete(name);
  }
  history.replaceState(null, '', `#${params}`);
}

/** @param {Record<string, string>} params */
export const link = (params) => `#${new URLSearchParams(params)}`;
