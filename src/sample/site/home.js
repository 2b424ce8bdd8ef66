/** @typedef {{ name: string, tins: number }} Tea */

const BREWING_ROWS = 4;
const BREWING_EVERY_MS = 500;

/** @param {string} id */
const element = (id) => /** @type {HTMLElement} */ (document.getElementById(id));

/** @param {string} text */
const row = (text) => Object.assign(document.createElement('li'), { textContent: text });

function showPartners() {
  const frame = document.createElement('iframe');
  frame.title = 'First partner';
  // Chromium resolves every *.localhost to loopback, and treats each as a site of its own.
  frame.src = `//a.localhost:${location.port}/frame`;
  element('partners').append(frame);
}

function chat() {
  const socket = new WebSocket(`ws://${location.host}/chat`);
  socket.onopen = () => {
    socket.send('Is the oolong fresh?');
    socket.send('Two tins, please.');
    socket.send(Uint8Array.of(0, 1, 254, 255));
  };
  socket.onmessage = ({ data }) => element('chat').append(row(data instanceof Blob ? `${data.size} bytes` : data));
}

/** @returns {Promise<Tea[]>} */
function loadStock() {
  return new Promise((resolve, reject) => {
    const worker = new Worker('/worker.js', { type: 'module' });
    worker.onmessage = ({ data }) => resolve(data);
    worker.onerror = reject;
  });
}

/** @param {Tea} tea */
async function order(tea) {
  const response = await fetch('/api/orders', {
    method: 'POST',
    headers: { 'Content-Type': 'application/json' },
    body: JSON.stringify({ tea: tea.name, tins: 2 }),
  });
  element('order').textContent = JSON.stringify(await response.json(), null, 2);
}

/** @param {Tea[]} stock */
function brew(stock) {
  const list = element('brewing');
  let pots = 0;
  setInterval(() => {
    pots += 1;
    list.prepend(row(`Pot ${pots}: ${stock[pots % stock.length].name}`));
    list.children.item(BREWING_ROWS)?.remove();
  }, BREWING_EVERY_MS);
}

showPartners();
chat();
const stock = await loadStock();
element('stock').append(...stock.map(({ name, tins }) => row(`${name}: ${tins} tins`)));
brew(stock);
await order(stock[0]);
