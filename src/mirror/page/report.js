// Changes as a list of numbers and a list of strings, which is much quicker to build and to parse
// than objects. `report.rs` reads it.

/* global Dom, idOf, attributeOf */
/* exported Changes, Op */

const Op = { NODE: 1, REMOVE: 2, MOVE: 3, CHILDREN: 4, SET: 5, UNSET: 6, TEXT: 7, FORM: 8, URL: 9, OPEN_FRAME: 10, CLOSE_FRAME: 11 };
const Flag = { EXPANDED: 1, SVG: 2, CONTROL: 4, LOCAL_NAME: 8 };

class Changes {
  /** @type {number[]} */
  numbers = [];
  /** @type {string[]} */
  strings = [];

  /** @param {import('./types').Shown} shown @param {number} previousId */
  node({ node, id, parent, type, name, names, form, count, children }, previousId) {
    const { numbers, strings } = this;
    let flags = children ? Flag.EXPANDED : 0;
    strings.push(name);
    if (type === Node.ELEMENT_NODE) {
      const element = /** @type {Element} */ (node);
      // An HTML element's local name is its name in lower case.
      if (!(element instanceof HTMLElement)) {
        flags |= Flag.LOCAL_NAME | (element instanceof SVGElement ? Flag.SVG : 0);
        strings.push(Dom.localName(element));
      }
      for (const attribute of names) strings.push(attribute, attributeOf(element, attribute));
    } else if (node instanceof CharacterData) strings.push(node.data);
    else if (node instanceof Document) strings.push(node.URL, node.baseURI);
    else if (node instanceof DocumentType) strings.push(node.publicId, node.systemId);
    else strings.push(node instanceof ShadowRoot ? node.mode : '');
    numbers.push(Op.NODE, id, parent ? parent.id : 0, previousId, type, flags | (form ? Flag.CONTROL : 0), count, names.length);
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
    return JSON.stringify([this.numbers, this.strings]);
  }
}
