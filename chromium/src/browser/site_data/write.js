// Adds an origin's entry of a storage-state file to its storage.

/* global decode, fromBase64, openExisting, resultOf, Problem */
/* exported writeOrigin, settle */

/**
 * @typedef {{name: string, keyPath?: string, keyPathArray?: string[]}} Keyed
 * @typedef {Keyed & {unique?: boolean, multiEntry?: boolean}} SavedIndex
 * @typedef {Keyed & {autoIncrement?: boolean, nextKey?: number, indexes?: SavedIndex[], records?: any[]}} SavedStore
 * @typedef {{name: string, version: number, stores?: SavedStore[]}} SavedDatabase
 * @typedef {{key: any, value: unknown}[][]} RecordsByStore
 */

/** Turns a failure into an answer that holds no stored value. @param {Promise<object | void>} work */
async function settle(work) {
  try {
    return { done: (await work) ?? {} };
  } catch (error) {
    return { problem: safeWords(error) };
  }
}

/** The language's own errors quote the value that they stumbled on. @param {unknown} error */
function safeWords(error) {
  if (error instanceof Problem || error instanceof DOMException) return error.message || error.name;
  return 'a field is missing or malformed';
}

/** Names the place in whatever `work` throws. @template T @param {string} place @param {() => T} work */
async function at(place, work) {
  try {
    return await work();
  } catch (error) {
    throw new Problem(`${place}: ${safeWords(error)}`);
  }
}

/** @param {string} json @param {boolean} isTrial Whether to find every fault and change nothing. */
async function writeOrigin(json, isTrial) {
  const entry = JSON.parse(json);
  await at('localStorage', () => writeItems(entry.localStorage ?? [], isTrial));
  const names = new Set();
  for (const saved of entry.indexedDB ?? []) {
    await at(`database ${JSON.stringify(saved.name)}`, () => {
      if (names.has(saved.name)) throw new Problem('it is listed twice');
      names.add(saved.name);
      return writeDatabase(saved, isTrial);
    });
  }
  for (const file of entry.opfs ?? []) {
    await at(`file ${JSON.stringify(file.path)}`, () => writeFile(file, isTrial));
  }
}

/** @param {{name: string, value: string}[]} items @param {boolean} isTrial */
function writeItems(items, isTrial) {
  // sessionStorage has the same quota, and belongs to the spare tab alone.
  const storage = isTrial ? sessionStorage : localStorage;
  if (isTrial) {
    storage.clear();
    for (const [name, value] of Object.entries(localStorage)) storage.setItem(name, value);
  }
  for (const [index, { name, value }] of items.entries()) {
    if (typeof name !== 'string' || typeof value !== 'string') {
      throw new Problem(`item ${index} needs a name and a value, both as text`);
    }
    storage.setItem(name, value);
  }
}

/** One transaction does all, and a trial aborts it at its end. @param {SavedDatabase} saved @param {boolean} isTrial */
async function writeDatabase(saved, isTrial) {
  if (typeof saved.name !== 'string' || !Number.isSafeInteger(saved.version) || saved.version < 1) {
    throw new Problem('it needs a name, and a version of 1 or more');
  }
  const stores = saved.stores ?? [];
  // A transaction would end while a value is being decoded.
  /** @type {RecordsByStore} */
  const records = [];
  for (const store of stores) {
    records.push(await at(`store ${JSON.stringify(store.name)}`, () => decodeRecords(store.records ?? [])));
  }
  const existing = await openExisting(saved.name);
  if (!existing) return createDatabase(saved, records, isTrial);
  try {
    const hasStores = stores.every((store) => existing.objectStoreNames.contains(store.name));
    if (existing.version !== saved.version || !hasStores) {
      throw new Problem('the browser has it with another version or other stores; clear the state first');
    }
    if (stores.length === 0) return;
    const transaction = existing.transaction([...existing.objectStoreNames], 'readwrite');
    /** @param {SavedStore} store */
    const open = (store) => transaction.objectStore(store.name);
    await fill(transaction, stores, records, open, isTrial);
  } finally {
    existing.close();
  }
}

/** @param {any[]} saved */
async function decodeRecords(saved) {
  const records = [];
  for (const record of saved) {
    if (!('value' in record || 'valueEncoded' in record)) throw new Problem(`record ${records.length} has no value`);
    records.push({
      key: 'key' in record ? record.key : await decode(record.keyEncoded),
      value: 'value' in record ? record.value : await decode(record.valueEncoded),
    });
  }
  return records;
}

/** @param {SavedDatabase} saved @param {RecordsByStore} records @param {boolean} isTrial @returns {Promise<void>} */
function createDatabase(saved, records, isTrial) {
  const request = indexedDB.open(saved.name, saved.version);
  /** @param {SavedStore} store */
  function create(store) {
    const options = { autoIncrement: store.autoIncrement, keyPath: store.keyPathArray ?? store.keyPath };
    const created = request.result.createObjectStore(store.name, options);
    for (const { name, keyPath, keyPathArray, unique, multiEntry } of store.indexes ?? []) {
      created.createIndex(name, keyPathArray ?? keyPath ?? '', { unique, multiEntry });
    }
    return created;
  }
  return new Promise((resolve, reject) => {
    const onOpen = () => reject(request.error ?? new Problem('a page created it meanwhile'));
    request.onerror = onOpen;
    request.onsuccess = () => {
      request.result.close();
      onOpen();
    };
    request.onupgradeneeded = () => {
      request.onerror = null;
      request.onsuccess = () => request.result.close();
      const transaction = /** @type {IDBTransaction} */ (request.transaction);
      resolve(fill(transaction, saved.stores ?? [], records, create, isTrial));
    };
  });
}

/**
 * @param {IDBTransaction} transaction
 * @param {SavedStore[]} stores
 * @param {RecordsByStore} records
 * @param {(store: SavedStore) => IDBObjectStore} open
 * @param {boolean} isTrial
 */
async function fill(transaction, stores, records, open, isTrial) {
  const ended = new Promise((resolve) => {
    transaction.oncomplete = resolve;
    transaction.onabort = resolve;
  });
  /** @type {DOMException | null} */
  let firstError = null;
  transaction.onerror = (event) => (firstError ??= /** @type {IDBRequest} */ (event.target).error);
  let isKept = false;
  try {
    for (const [index, saved] of stores.entries()) {
      await at(`store ${JSON.stringify(saved.name)}`, async () => {
        const store = open(saved);
        if (saved.nextKey) await skipKeys(store, saved.nextKey - 1);
        let last;
        for (const { key, value } of records[index]) last = store.put(value, key);
        // A request that fails aborts the transaction, and so all that follow it.
        if (last) await resultOf(last).catch((error) => Promise.reject(firstError ?? error));
      });
    }
    isKept = !isTrial;
  } finally {
    if (!isKept && !transaction.error) transaction.abort();
    await ended;
  }
  if (transaction.error) throw transaction.error;
}

/** Moves the key generator past `last`, so that the keys of deleted records are not given out again. */
async function skipKeys(/** @type {IDBObjectStore} */ store, /** @type {number} */ last) {
  if (last < 1 || (await resultOf(store.count(last))) > 0) return;
  if (typeof store.keyPath === 'string') {
    /** @type {unknown} */
    let value = last;
    for (const name of store.keyPath.split('.').reverse()) value = { [name]: value };
    store.put(value);
  } else {
    store.put(null, last);
  }
  await resultOf(store.delete(last));
}

/** Writes to the origin's private file system. @param {any} file @param {boolean} isTrial */
async function writeFile({ path, type, base64 }, isTrial) {
  if (!navigator.storage) throw new Problem('only a secure origin has a private file system');
  /** @type {string[]} */
  const names = path.split('/');
  if (names.some((name) => ['', '.', '..'].includes(name) || name.includes('\\'))) {
    throw new Problem('its path is not valid');
  }
  const bytes = fromBase64(base64 ?? '');
  if (isTrial) return;
  const fileName = type === 'directory' ? undefined : names.pop();
  let folder = await navigator.storage.getDirectory();
  for (const name of names) folder = await folder.getDirectoryHandle(name, { create: true });
  if (fileName === undefined) return;
  const handle = await folder.getFileHandle(fileName, { create: true });
  const stream = await handle.createWritable();
  await stream.write(bytes);
  await stream.close();
}
