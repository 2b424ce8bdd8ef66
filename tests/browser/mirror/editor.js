// Seeded random edits to the element `arena`, and the truth about it.

let seed = Number(new URL(location.href).searchParams.get('seed'));
const random = (n) => (seed = (seed * 48271) % 2147483647) % n;
const pick = (list) => list[random(list.length)];
const shadows = new Map();
const elements = [document.getElementById('arena')];
const texts = [new Text()];
const container = () => ((element) => (random(2) && shadows.get(element)) || element)(pick(elements));
const insert = (node, parent = container()) =>
  parent.insertBefore(node, parent.childNodes[random(parent.childNodes.length + 1)]);
const movable = () => pick(elements.slice(1));
const edits = [
  ...Array(4).fill(() => elements.push(insert(document.createElement(pick(['div', 'span', 'b']))))),
  ...Array(4).fill(() => insert(movable())),
  () => texts.push(insert(new Text(`t${random(99)}`))),
  () => (pick(texts).data = `u${random(99)}`),
  () => pick(elements).setAttribute(pick(['a', 'b', 'c']), random(99)),
  () => pick(elements).removeAttribute(pick(['a', 'b', 'c'])),
  () => random(2) || movable().remove(),
  () => ((parent) => parent.append(...[...parent.childNodes].reverse()))(container()),
  () =>
    random(3) || ((host) => shadows.set(host, host.attachShadow({ mode: pick(['open', 'closed']) })))(pick(elements)),
];

self.edit = async (count) => {
  for (let step = 0; step < count; step++) {
    try {
      pick(edits)();
    } catch {
      // The DOM refuses some, such as a cycle.
    }
    // Ends the microtask, so that some edits happen while a node is detached and unobserved.
    if (!random(3)) await Promise.resolve();
  }
};

self.truth = (node = elements[0]) => ({
  name: node.nodeName,
  value: node.nodeValue ?? '',
  attributes: [...(node.attributes ?? [])].flatMap(({ name, value }) => [name, value]),
  shadow: shadows.has(node) ? self.truth(shadows.get(node)) : null,
  children: [...node.childNodes].map((child) => self.truth(child)),
});
