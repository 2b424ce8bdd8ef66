const get = (url, options) => fetch(url, options).then((response) => response.arrayBuffer());
const post = (url, body) => get(url, { method: 'POST', body });
const event = (target, type) => new Promise((resolve) => target.addEventListener(type, resolve, { once: true }));
const message = (target = self) => event(target, 'message');
const add = (tag, props) => document.body.appendChild(Object.assign(document.createElement(tag), props));
const load = (tag, props) => new Promise((resolve) => add(tag, { ...props, onload: resolve, onerror: resolve }));
// Resolves once the origin has been asked for the path, by anyone.
const requested = (path) => get('/when-requested?' + path);
// Stalls this thread until the reply comes.
const getBlocking = (url) => {
  const xhr = new XMLHttpRequest();
  xhr.open('GET', url, false);
  xhr.send();
};
// Reads that many bytes of a response that does not end.
const readBytes = async (reader, size) => {
  while (size > 0) size -= (await reader.read()).value.length;
};
const done = (report = '') => get('/done?report=' + encodeURIComponent(report));
self.addEventListener('unhandledrejection', ({ reason }) => get('/done?error=' + encodeURIComponent(reason)));
