// Changes as a list of numbers and a list of strings, which is much quicker to build and to parse
// than objects. `report.rs` reads it.

/* global Dom, idOf, attributeOf */
/* exported Changes, Op */

const Op = {
  NODE: 1,
  REMOVE: 2,
  MOVE: 3,
  CHILDREN: 4,
  SET: 5,
  UNSET: 6,
  TEXT: 7,
  FORM: 8,
  URL: 9,
  OPEN_FRAME: 10,
  CLOSE_FRAME: 11,
};
const Flag = { EXPANDED: 1, SVG: 2, CONTROL: 4, LOCAL_NAME: 8 };

let lastReport = 0;

class Changes {
  /** @type {number[]} */
  numbers = [];
  /** @type {string[]} */
  strings = [];

  /** Node names, each once. @type {string[]} */
  names = [];
  serial = ++lastReport;

  /**
   * @param {import('./types').Shown} shown
   * @param {number} type
   * @param {import('./types').Kind} kind
   * @param {number} previousId
   */
  node({ node, id, parent, names, form, count, children }, type, kind, previousId) {
    const { numbers, strings } = this;
    if (kind.sentIn !== this.serial) [kind.sentIn, kind.sentAt] = [this.serial, this.names.push(kind.name) - 1];
    let flags = (children ? Flag.EXPANDED : 0) | (form ? Flag.CONTROL : 0);
    if (type === Node.ELEMENT_NODE) {
      const element = /** @type {Element} */ (node);
      // An HTML element's local name is its name in lower case.
      if (!(element instanceof HTMLElement)) {
        flags |= Flag.LOCAL_NAME | (element instanceof SVGElement ? Flag.SVG : 0);
        strings.push(Dom.localName(element));
      }
      for (let at = 0; at < names.length; at++) strings.push(names[at], attributeOf(element, names[at]));
    } else if (type < Node.DOCUMENT_NODE) strings.push(Dom.data(/** @type {CharacterData} */ (node)));
    else if (node instanceof Document) strings.push(node.URL, node.baseURI);
    else if (node instanceof DocumentType) strings.push(node.publicId, node.systemId);
    else strings.push(node instanceof ShadowRoot ? node.mode : '');
    numbers.push(Op.NODE, id, parent ? parent.id : 0, previousId, type, flags, count, names.length, kind.sentAt);
    if (form) this.formState(form);
  }

  /** @param {[number, number, string]} state */
  formState([flags, passwordLength, value]) {
    this.numbers.push(flags, passwordLength);
    this.strings.push(value);
  }

  /** @param {number} op @param {Node} node @param {number[]} numbers @param {string[]} strings */
  add(op, node, numbers = [], strings = []) {
    this.numbers.push(op, idOf(node), ...numbers);
    this.strings.push(...strings);
  }

  toString() {
    return JSON.stringify([this.numbers, this.strings, this.names]);
  }
}
