import { once } from 'node:events';
import { createServer } from 'node:http';

export const html = `<!doctype html><title>Client test</title><link rel="icon" href="data:,">
<button>Send</button><script src="/app.js"></script>`;

const script = `document.querySelector('button').onclick = async () => {
  const response = await fetch('/echo' + location.search, { method: 'POST', body: 'ping' + location.search });
  alert(await response.text());
  document.title = 'Answered';
};`;

/** Serves a page with a button for as long as the test `t` lasts. */
export async function startOrigin(t) {
  const server = createServer((request, response) => {
    const path = request.url.split('?')[0];
    if (path === '/echo') request.pipe(response.setHeader('content-type', 'text/plain'));
    else if (path === '/app.js') response.setHeader('content-type', 'text/javascript').end(script);
    else if (path === '/moved') response.writeHead(302, { location: '/' }).end();
    else response.writeHead(200, { 'content-type': 'text/html', 'set-cookie': 'seen=1; HttpOnly' }).end(html);
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  t.after(() => server.close().closeAllConnections());
  return `http://127.0.0.1:${server.address().port}`;
}
