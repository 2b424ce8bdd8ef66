// Reads an origin's localStorage and IndexedDB into its entry of a storage-state file.

/* global isPlain, encode, Problem */
/* exported readOrigin, resultOf */

/** @template T @param {IDBRequest<T>} request @returns {Promise<T>} */
function resultOf(request) {
  return new Promise((resolve, reject) => {
    request.onsuccess = () => resolve(request.result);
    request.onerror = () => reject(request.error);
  });
}

/**
 * Gives the entry as JSON, which is empty if nothing is stored, and a line for each thing that is left out.
 * @param {string} origin
 * @param {boolean} isExact Whether strings may keep their lone surrogates, which only JSON text can carry.
 */
async function readOrigin(origin, isExact) {
  if (self.origin !== origin) throw new Problem('the page shows another origin');
  // An item can be named `key` or `length`, and `Object.keys` would miss it.
  const names = Array.from({ length: localStorage.length }, (_, at) => String(localStorage.key(at)));
  const items = names.sort().map((name) => ({ name, value: localStorage.getItem(name) }));
  /** @type {string[]} */
  const omitted = [];
  const databases = [];
  for (const { name = '' } of await indexedDB.databases()) {
    const database = await openExisting(name);
    if (!database) continue;
    try {
      databases.push(await readDatabase(database, omitted));
    } finally {
      database.close();
    }
  }
  if (items.length === 0 && databases.length === 0) return { json: '', omitted };
  const entry = { origin, localStorage: items, indexedDB: databases.length > 0 ? databases : undefined };
  /** @param {string} _key @param {unknown} value */
  const wellFormed = (_key, value) => (typeof value === 'string' ? value.toWellFormed() : value);
  return { json: JSON.stringify(entry, isExact ? undefined : wellFormed), omitted };
}

/** Opening a database would create it if it had been deleted meanwhile. @param {string} name */
async function openExisting(name) {
  const request = indexedDB.open(name);
  let isNew = false;
  request.onupgradeneeded = () => {
    isNew = true;
    request.transaction?.abort();
  };
  try {
    return await resultOf(request);
  } catch (error) {
    if (isNew) return null;
    throw error;
  }
}

/** @param {IDBDatabase} database @param {string[]} omitted */
async function readDatabase(database, omitted) {
  const stores = [];
  for (const { keys, values, ...store } of await snapshot(database)) {
    const hasOwnKeys = !('keyPath' in store || 'keyPathArray' in store);
    const records = [];
    /** @type {Set<string>} */
    const causes = new Set();
    for (const [at, value] of values.entries()) {
      try {
        const key = hasOwnKeys ? await field('key', keys[at]) : {};
        records.push({ ...key, ...(await field('value', value)) });
      } catch (error) {
        causes.add(error instanceof Problem ? error.message : 'a value that cannot be read');
      }
    }
    if (causes.size > 0) {
      const place = `store ${JSON.stringify(store.name)} of database ${JSON.stringify(database.name)}`;
      omitted.push(`${values.length - records.length} of the records in ${place}, for ${[...causes].join(' or ')}`);
    }
    stores.push({ ...store, records });
  }
  return { name: database.name, version: database.version, stores };
}

/** @param {string} name @param {unknown} value */
async function field(name, value) {
  return isPlain(value) ? { [name]: value } : { [`${name}Encoded`]: await encode(value) };
}

/** Reads all stores at one moment. The transaction is aborted, so it changes nothing. @param {IDBDatabase} database */
async function snapshot(database) {
  const names = [...database.objectStoreNames];
  if (names.length === 0) return [];
  const transaction = database.transaction(names, 'readwrite');
  const stores = [];
  try {
    for (const name of names) {
      const store = transaction.objectStore(name);
      const indexes = [...store.indexNames].map((name) => {
        const { keyPath, multiEntry, unique } = store.index(name);
        return { name, ...keyPathField(keyPath), multiEntry, unique };
      });
      const [keys, values] = await Promise.all([resultOf(store.getAllKeys()), resultOf(store.getAll())]);
      const nextKey = store.autoIncrement ? await nextKeyOf(store) : undefined;
      const { autoIncrement, keyPath } = store;
      stores.push({ name, autoIncrement, nextKey, ...keyPathField(keyPath), indexes, keys, values });
    }
  } finally {
    if (!transaction.error) transaction.abort();
  }
  return stores;
}

/** Only adding a record tells which key comes next. @param {IDBObjectStore} store */
function nextKeyOf(store) {
  const request = store.add({});
  // The store may have run out of keys, which must not end the transaction.
  request.addEventListener('error', (event) => event.preventDefault());
  return resultOf(request).catch(() => undefined);
}

/** @param {string | string[] | null} keyPath */
function keyPathField(keyPath) {
  if (keyPath === null) return {};
  return Array.isArray(keyPath) ? { keyPathArray: keyPath } : { keyPath };
}
