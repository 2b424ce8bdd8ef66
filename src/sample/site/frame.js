/** @type {unknown[]} */
const stock = await (await fetch('/api/stock')).json();
document.body.append(`${location.hostname} lists ${stock.length} teas.`);

if (location.hostname === 'a.localhost') {
  const frame = document.createElement('iframe');
  frame.title = 'Second partner';
  frame.src = `//b.localhost:${location.port}/frame`;
  document.body.append(frame);
}
