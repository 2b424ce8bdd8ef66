// Reports the entries of each form that is submitted with a file in it. It runs in an isolated world.
//
// Once a navigation has begun, the browser passes no command to the page that is being left. So
// files are read without yielding, and everything is pushed out as requests for a data: URL. Those
// never leave the renderer, and show in the Network domain, which is on anyway.

/* exported reportForms */

/**
 * @typedef {object} ReportSettings
 * @property {string} header marks a request as ours; its value is `token`
 * @property {string} token a value that the page cannot guess
 * @property {number} largestFiles how many bytes of one form's files are read
 */

/** @param {ReportSettings} settings */
function reportForms({ header, token, largestFiles }) {
  // A popup keeps its first window for its next document, where this script runs a second time.
  if (Reflect.has(self, token)) return;
  Reflect.set(self, token, true);

  const PIECE = 3 << 20;

  /** @param {string} url @param {boolean} isAsync */
  function open(url, isAsync) {
    const request = new XMLHttpRequest();
    request.open('GET', url, isAsync);
    request.setRequestHeader(header, token);
    return request;
  }

  /** @param {string} report the report's id @param {string} name @param {string} value */
  function push(report, name, value) {
    const request = open('data:,', true);
    request.setRequestHeader('report', report);
    request.setRequestHeader(name, value);
    request.send();
  }

  /** Each byte becomes one character. @param {Blob} blob */
  function read(blob) {
    // The first byte keeps a byte order mark from being taken as one.
    const url = URL.createObjectURL(new Blob(['.', blob]));
    try {
      const request = open(url, false);
      request.overrideMimeType('text/plain; charset=x-user-defined');
      request.send();
      const text = request.responseText;
      const bytes = new Uint8Array(text.length);
      for (let at = 0; at < text.length; at++) bytes[at] = text.charCodeAt(at);
      return bytes.subarray(1);
    } finally {
      URL.revokeObjectURL(url);
    }
  }

  /** @param {Uint8Array} bytes */
  function base64(bytes) {
    let text = '';
    for (let at = 0; at < bytes.length; at += 8192) {
      text += Reflect.apply(String.fromCharCode, null, bytes.subarray(at, at + 8192));
    }
    return btoa(text);
  }

  /** A field can hide any property of its form. @param {Element | null | undefined} element @param {string} name */
  const attribute = (element, name) => (element ? Element.prototype.getAttribute.call(element, name) : null);

  /** @param {FormData} data @param {HTMLFormElement | undefined} form @param {string} url @param {boolean} ownFrame */
  function report(data, form, url, ownFrame) {
    /** @type {File[]} */
    const files = [];
    const entries = [];
    let room = largestFiles;
    for (const [name, value] of data) {
      if (typeof value === 'string') {
        entries.push({ name, text: value });
        continue;
      }
      const isRead = value.size <= room;
      if (isRead) {
        room -= value.size;
        files.push(value);
      }
      const file = { name: value.webkitRelativePath || value.name, type: value.type, size: value.size, isRead };
      entries.push({ name, file });
    }
    if (!entries.some(({ file }) => file && (file.name || file.size))) return;

    const id = String(Math.random());
    const charsets = `${attribute(form, 'accept-charset') ?? ''} ${document.characterSet}`;
    const json = JSON.stringify({ url, ownFrame, charsets, entries });
    push(id, 'form', base64(new TextEncoder().encode(json)));
    try {
      // The browser refuses to read a file that has changed since it was chosen, as it refuses to send it.
      const contents = new Blob(files);
      for (let at = 0; at < contents.size; at += PIECE) push(id, 'piece', base64(read(contents.slice(at, at + PIECE))));
    } catch {
      // The report ends short, which tells that its files could not be read.
    }
    push(id, 'end', 'true');
  }

  /** @type {{ data: FormData, form: HTMLFormElement }[]} The last two entry lists that were made. */
  let recent = [];
  /** @type {SubmitEvent | undefined} */
  let lastSubmit;
  /** @type {{ currentEntry: unknown } & EventTarget | undefined} */
  const navigation = Reflect.get(self, 'navigation');

  /** Reports a form whose navigation raises no event here. @param {FormData} data @param {HTMLFormElement} form */
  function reportIfAimedElsewhere(data, form) {
    const submitter = lastSubmit?.target === form ? lastSubmit.submitter : null;
    /** @param {string} name */
    const setting = (name) => attribute(submitter, `form${name}`) ?? attribute(form, name);
    const target = setting('target') ?? attribute(document.querySelector('base[target]'), 'target');
    const isOwnFrame = !target || target.toLowerCase() === '_self' || target === self.name;
    // A blank or sandboxed document has no current entry, and gets no navigate events.
    if (isOwnFrame && navigation?.currentEntry) return;
    if (setting('enctype')?.toLowerCase() !== 'multipart/form-data') return;
    const url = URL.parse(setting('action') || document.URL, document.baseURI)?.href ?? '';
    // The page's own listeners may still change the entries. A timer would be throttled in a hidden tab.
    const { port1, port2 } = new MessageChannel();
    port1.onmessage = () => {
      port1.close();
      report(data, form, url, isOwnFrame);
    };
    port2.postMessage(null);
  }

  /** @param {SubmitEvent} event */
  function noteSubmit(event) {
    lastSubmit = event;
  }

  /** @param {Event} event */
  function noteEntries(event) {
    if (!event.isTrusted) return;
    const form = /** @type {HTMLFormElement} */ (event.target);
    const data = /** @type {FormDataEvent} */ (event).formData;
    recent = [...recent.slice(-1), { data, form }];
    reportIfAimedElsewhere(data, form);
  }

  function listen() {
    addEventListener('submit', noteSubmit, true);
    addEventListener('formdata', noteEntries, true);
  }

  listen();
  // A call of document.open() removes the window's listeners along with the document's children.
  new MutationObserver(listen).observe(document, { childList: true });
  navigation?.addEventListener('navigate', (event) => {
    const { formData, destination } = /** @type {Event & { formData?: FormData, destination: { url: string } }} */ (
      event
    );
    if (!event.isTrusted || !formData) return;
    // Chromium makes the entry list a second time for this event, when the page may have reset the
    // form. The list before that one is what it sends. A form in a shadow tree shows neither list.
    const [sent, remade] = recent;
    const isSeen = remade && remade.form === sent.form && String([...remade.data]) === String([...formData]);
    recent = [];
    report(isSeen ? sent.data : formData, isSeen ? sent.form : undefined, destination.url, true);
  });
}
