// Reading nodes, and giving them ids. The files of this folder run as one function's body, in an
// isolated world, where the page's scripts see none of it.

/* exported Dom, getter, idOf, knownId, shadowOf, adoptShadow, closedRoots, kindOf, isFrame, isControl, attachedTo, above,
   attributeOf, formStateOf, walk, isPassword, passwordAttributes */

const ID = Symbol();
const CLOSED_ROOT = Symbol();
const WAS_PASSWORD = Symbol();
/** @typedef {Node & { [ID]?: number, [CLOSED_ROOT]?: ShadowRoot, [WAS_PASSWORD]?: true }} Marked */

/**
 * A form's controls shadow its properties by their names, so those are taken from the prototypes.
 * @template {object} T
 * @template {keyof T} K
 * @param {{ prototype: T }} type
 * @param {K} name
 * @returns {(node: T) => T[K]}
 */
const getter = (type, name) =>
  Function.prototype.call.bind(/** @type {Function} */ (Object.getOwnPropertyDescriptor(type.prototype, name)?.get));

const Dom = {
  type: getter(Node, 'nodeType'),
  name: getter(Node, 'nodeName'),
  parent: getter(Node, 'parentNode'),
  first: getter(Node, 'firstChild'),
  last: getter(Node, 'lastChild'),
  previous: getter(Node, 'previousSibling'),
  next: getter(Node, 'nextSibling'),
  localName: getter(Element, 'localName'),
  previousElement: getter(Element, 'previousElementSibling'),
  nextElement: getter(Element, 'nextElementSibling'),
  attributes: getter(Element, 'attributes'),
  openRoot: getter(Element, 'shadowRoot'),
  /** @type {(element: Element) => string[]} */
  attributeNames: Function.prototype.call.bind(Element.prototype.getAttributeNames),
  /** @type {(element: Element) => boolean} */
  hasAttributes: Function.prototype.call.bind(Element.prototype.hasAttributes),
  /** @type {(node: CharacterData) => string} */
  data: getter(CharacterData, 'data'),
  /** @type {(element: Element, name: string) => string | null} */
  attribute: Function.prototype.call.bind(Element.prototype.getAttribute),
  /** @param {Node} node */
  count(node) {
    const first = Dom.first(node);
    return first && Dom.next(first) ? childNodes(node).length : Number(first !== null);
  },
};
const childNodes = getter(Node, 'childNodes');

let lastId = 0;

/** Kept on the node's wrapper, which lives as long as the node does. @param {Marked} node */
const idOf = (node) => (node[ID] ??= ++lastId);

/** @param {Marked} node */
const knownId = (node) => node[ID];

/** Closed roots come from the daemon, since only the protocol can reach them. @type {Set<WeakRef<ShadowRoot>>} */
const closedRoots = new Set();

/** @param {Element & Marked} element */
const shadowOf = (element) => Dom.openRoot(element) ?? element[CLOSED_ROOT];

/** Returns whether it is new. @param {ShadowRoot} root */
function adoptShadow(root) {
  if (shadowOf(root.host)) return false;
  /** @type {Marked} */ (root.host)[CLOSED_ROOT] = root;
  closedRoots.add(new WeakRef(root));
  return true;
}

/** XHTML documents have the names in lower case. @param {string} names */
const inBothCases = (names) => new Set(`${names} ${names.toLowerCase()}`.split(' '));
const HOSTS = inBothCases('ARTICLE ASIDE BLOCKQUOTE BODY DIV FOOTER H1 H2 H3 H4 H5 H6 HEADER MAIN NAV P SECTION SPAN');

const SPECIAL = inBothCases('IFRAME FRAME OBJECT INPUT TEXTAREA SELECT OPTION TEMPLATE');

/** @type {Map<string, import('./types').Kind>} */
const kinds = new Map();

/** What a node's name tells, which saves asking each node. @param {string} name */
function kindOf(name) {
  let kind = kinds.get(name);
  if (!kind) {
    kind = { name, mayHost: HOSTS.has(name) || name.includes('-'), isSpecial: SPECIAL.has(name), sentIn: 0, sentAt: 0 };
    kinds.set(name, kind);
  }
  return kind;
}

/** @param {Node} node */
const isFrame = (node) =>
  node instanceof HTMLIFrameElement ||
  node instanceof HTMLFrameElement ||
  (node instanceof HTMLObjectElement && node.contentWindow !== null);

/** @typedef {HTMLInputElement | HTMLTextAreaElement | HTMLSelectElement | HTMLOptionElement} Control */

/** @param {Node} node @returns {node is Control} */
const isControl = (node) =>
  node instanceof HTMLInputElement ||
  node instanceof HTMLTextAreaElement ||
  node instanceof HTMLSelectElement ||
  node instanceof HTMLOptionElement;

/** The template of each content that has been seen. @type {WeakMap<Node, Element>} */
const templates = new WeakMap();

/**
 * An element's shadow root or a template's content.
 * @param {Element} element
 * @returns {DocumentFragment | undefined}
 */
function attachedTo(element) {
  if (!(element instanceof HTMLTemplateElement)) return shadowOf(element);
  templates.set(element.content, element);
  return element.content;
}

/** The parent in the mirror's tree. @param {Node} node @returns {Node | undefined} */
const above = (node) => Dom.parent(node) ?? (node instanceof ShadowRoot ? node.host : templates.get(node));

/** What the document's password fields are called. @type {Set<string>} */
const passwordNames = new Set();

/** Stays true after a "show password" button has changed the field, or put another in its place. @param {Node} node */
function isPassword(node) {
  if (!(node instanceof HTMLInputElement)) return false;
  const field = /** @type {HTMLInputElement & Marked} */ (node);
  if (field[WAS_PASSWORD]) return true;
  const name = field.name || field.id || field.placeholder;
  if (field.type !== 'password' && !holdsPasswordAsText(field, name)) return false;
  if (name) passwordNames.add(name);
  return (field[WAS_PASSWORD] = true);
}

/** @param {HTMLInputElement} field @param {string} name */
function holdsPasswordAsText(field, name) {
  if (!['text', 'tel', 'number'].includes(field.type)) return false;
  // `new-password` tells nothing, since pages put it on any field to keep the browser from filling it in.
  if (passwordNames.has(name) || field.autocomplete.includes('current-password')) return true;
  if (field.value === '') return false;
  return ['disc', 'circle', 'square'].includes(getComputedStyle(field).getPropertyValue('-webkit-text-security'));
}

/** @param {Element} element @param {string} name */
function attributeOf(element, name) {
  // getAttribute lowers the name, which setAttributeNS does not.
  const value = Dom.attribute(element, name) ?? [...Dom.attributes(element)].find((a) => a.name === name)?.value ?? '';
  // React copies what is typed into this attribute.
  return name.toLowerCase() === 'value' && isPassword(element) ? '•'.repeat(value.length) : value;
}

/**
 * The flags (1 checked, 2 indeterminate, 4 selected), a password's length or -1, and the value.
 * @param {Control} control
 * @returns {[number, number, string]}
 */
function formStateOf(control) {
  const checks = control instanceof HTMLInputElement ? Number(control.checked) + 2 * Number(control.indeterminate) : 0;
  const flags = checks + (control instanceof HTMLOptionElement && control.selected ? 4 : 0);
  return isPassword(control) ? [flags, control.value.length, ''] : [flags, -1, control.value];
}

/**
 * Visits nodes in tree order, through shadow roots and templates, until `visit` returns true.
 * @param {Node} root
 * @param {(node: Node) => boolean | void} visit
 * @returns {Node | undefined} the node at which it stopped
 */
function walk(root, visit) {
  const left = [root];
  for (let node; (node = left.pop());) {
    if (visit(node)) return node;
    const inner = Dom.type(node) === Node.ELEMENT_NODE ? attachedTo(/** @type {Element} */ (node)) : undefined;
    for (const later of [node === root ? null : Dom.next(node), Dom.first(node), inner]) if (later) left.push(later);
  }
}

/** The `value` attributes that must not show in HTML. @param {Node} root */
function passwordAttributes(root) {
  /** @type {string[]} */
  const values = [];
  walk(root, (node) => {
    if (isPassword(node)) values.push(Dom.attribute(/** @type {Element} */ (node), 'value') ?? '');
  });
  return values.filter(Boolean);
}
