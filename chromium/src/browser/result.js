// Copies a script's result into what JSON can hold.
//
// This runs among the page's own scripts, which may have replaced any global. So it tells kinds apart by their
// built-in tags, and reaches `Object` through a literal.

/* exported copyResult */

/**
 * @param {unknown} result
 * @param {number} deepest The copy ends just below this depth, where the caller can see that it was too deep.
 */
function copyResult(result, deepest) {
  const { keys } = /** @type {ObjectConstructor} */ ({}.constructor);
  /** @type {object[]} */
  const ancestors = [];
  /** @type {Set<object> | undefined} The objects with a cycle in them. To copy them again could take for ever. */
  let cyclic;
  let cycleCount = 0;
  let isTooDeep = false;

  /** @param {any} value @returns {unknown} */
  function copy(value) {
    if (ancestors.length > deepest) isTooDeep = true;
    if (isTooDeep || value === null) return null;
    if (typeof value !== 'object') return copyPrimitive(value);
    if (ancestors.includes(value) || cyclic?.has(value)) {
      cycleCount++;
      return '[Circular]';
    }
    const cyclesBefore = cycleCount;
    ancestors[ancestors.length] = value;
    try {
      return copyObject(value);
    } catch {
      return '[Unreadable]';
    } finally {
      ancestors.length--;
      if (cycleCount > cyclesBefore) (cyclic ??= new Set()).add(value);
    }
  }

  /** @param {any} value */
  function copyPrimitive(value) {
    switch (typeof value) {
      case 'number':
        // Only a finite number gives 0 here.
        return value - value === 0 ? value : `${value}`;
      case 'bigint':
        return `${value}n`;
      case 'symbol':
        return value.toString();
      case 'function':
        return `[Function ${value.name || 'anonymous'}]`;
      default:
        return value;
    }
  }

  /** @param {any} value @returns {unknown} */
  function copyObject(value) {
    const tag = {}.toString.call(value);
    if (tag === '[object Array]') return copyList(value);
    if (tag === '[object Object]') return copyFields(value, keys(value));
    const kind = tag.slice('[object '.length, -1);
    switch (kind) {
      case 'Date':
        return value.toJSON() ?? 'Invalid Date';
      case 'RegExp':
      case 'URL':
      case 'Location':
      case 'URLSearchParams':
        return `${value}`;
      case 'Error':
      case 'DOMException':
        return copyFields(value, ['name', 'message', 'stack', 'cause', 'errors', ...keys(value)]);
      case 'Number':
      case 'String':
      case 'Boolean':
      case 'BigInt':
        return copyPrimitive(value.valueOf());
      case 'ArrayBuffer':
      case 'SharedArrayBuffer':
        return copyList(new Uint8Array(value));
      case 'DataView':
        return copyList(new Uint8Array(value.buffer, value.byteOffset, value.byteLength));
      case 'Storage':
      case 'DOMStringMap':
      case 'CSSStyleDeclaration':
      case 'CSSStyleProperties':
        return copyFields(value, keys(value));
      case 'Window':
        return '[Window]';
      default:
        return copyBuiltIn(value, kind);
    }
  }

  /** @param {any} value @param {string} kind */
  function copyBuiltIn(value, kind) {
    if (kind.endsWith('Element')) return describeElement(value, kind);
    if ('nodeType' in value) return `[${kind}]`;
    if (typeof value.toJSON === 'function') return copy(value.toJSON());
    // To read an iterator would use it up.
    if (typeof value[Symbol.iterator] === 'function' && !('next' in value)) return copyList([...value]);
    // The fields of the browser's own objects, such as a File, are on their prototypes.
    const names = keys(value);
    for (const name in value) {
      if (!names.includes(name) && !['object', 'function'].includes(typeof value[name])) names.push(name);
    }
    return names.length > 0 ? copyFields(value, names) : `[${kind}]`;
  }

  /** A form's controls hide its properties by their names. @param {Element} element @param {string} kind */
  function describeElement(element, kind) {
    const name = kind === 'HTMLFormElement' ? 'form' : element.localName;
    const id = typeof element.id === 'string' && element.id ? `#${element.id}` : '';
    return `<${name}${id}>`;
  }

  /** @param {ArrayLike<unknown>} items */
  function copyList(items) {
    const list = [];
    for (let at = 0; at < items.length; at++) list[at] = copy(items[at]) ?? null;
    return list;
  }

  /** @param {any} object @param {string[]} names */
  function copyFields(object, names) {
    /** @type {any} */
    const fields = { __proto__: null };
    for (let at = 0; at < names.length; at++) {
      let value;
      try {
        value = object[names[at]];
      } catch {
        value = '[Unreadable]';
      }
      if (value !== undefined) fields[names[at]] = copy(value);
    }
    return fields;
  }

  return copy(result);
}
