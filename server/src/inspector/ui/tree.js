// A mirror's batches, applied to a tree.

/** @typedef {import('./types').DomNode & { children: Held[], attached?: Held, changedAt?: number }} Held */

const FRAGMENT = 11;

export class Tree {
  /** @type {Map<number, Held>} */
  nodes = new Map();
  /** @type {Held | undefined} */
  root;

  /** @param {any[]} changes @param {number} [time] when they happened, if they are the page's doing and should flash */
  apply(changes, time) {
    const changed = (/** @type {number} */ id) =>
      Object.assign(/** @type {Held} */ (this.nodes.get(id)), { changedAt: time });
    for (const { reset, insert, remove, move, children, attribute, text, form, url } of changes) {
      if (reset) [this.nodes, this.root, time] = [new Map(), undefined, undefined];
      for (const node of insert?.nodes ?? []) this.#insert({ ...node, children: [], changedAt: time });
      if (remove) this.#remove(remove.nodeIds);
      if (move) {
        const node = changed(move.nodeId);
        this.#detach([node]);
        this.#place(Object.assign(node, { parentId: move.parentId, previousId: move.previousId }));
      }
      if (children) {
        const node = changed(children.nodeId);
        this.#remove(node.children.map((child) => child.nodeId));
        Object.assign(node, { expanded: children.expanded, childNodeCount: children.childNodeCount });
      }
      if (attribute) setAttribute(changed(attribute.nodeId), attribute);
      // Further pieces of a long value are far beyond what a row shows.
      if (text && !text.append) changed(text.nodeId).nodeValue = text.nodeValue;
      if (form && !form.append) changed(form.nodeId).form = form.state;
      if (url) changed(url.nodeId).documentURL = url.documentURL;
    }
  }

  /** The nodes in tree order, each with its depth, but for text that is only white space. */
  rows() {
    const rows = [];
    for (let left = this.root ? [{ node: this.root, depth: 0 }] : [], row; (row = left.pop());) {
      const { node, depth } = row;
      if (node.nodeName !== '#text' || node.nodeValue?.trim()) rows.push(row);
      for (let at = node.children.length; at--;) left.push({ node: node.children[at], depth: depth + 1 });
      if (node.attached && node.expanded) left.push({ node: node.attached, depth: depth + 1 });
    }
    return rows;
  }

  /** @param {Held} node */
  #insert(node) {
    this.nodes.set(node.nodeId, node);
    const parent = this.nodes.get(node.parentId ?? 0);
    if (!parent) this.root = node;
    else if (node.nodeType === FRAGMENT) parent.attached = node;
    else this.#place(node);
  }

  /** @param {Held} node */
  #place(node) {
    const siblings = this.nodes.get(node.parentId ?? 0)?.children ?? [];
    siblings.splice(
      node.previousId ? siblings.findLastIndex((sibling) => sibling.nodeId === node.previousId) + 1 : 0,
      0,
      node,
    );
  }

  /** @param {Held[]} nodes */
  #detach(nodes) {
    const leaving = new Set(nodes);
    for (const parent of new Set(nodes.map((node) => this.nodes.get(node.parentId ?? 0)))) {
      if (parent) parent.children = parent.children.filter((child) => !leaving.has(child));
    }
  }

  /** @param {number[]} ids */
  #remove(ids) {
    const left = ids.flatMap((id) => this.nodes.get(id) ?? []);
    this.#detach(left);
    for (let node; (node = left.pop());) {
      this.nodes.delete(node.nodeId);
      for (const below of [node.attached ?? [], node.children].flat()) left.push(below);
    }
  }
}

/** @param {Held} node @param {{ name: string, value?: string, append?: boolean }} change */
function setAttribute(node, { name, value, append }) {
  const flat = (node.attributes ??= []);
  const at = flat.findIndex((text, at) => at % 2 === 0 && text === name);
  if (!append) flat.splice(at < 0 ? flat.length : at, 2, ...(value === undefined ? [] : [name, value]));
}
