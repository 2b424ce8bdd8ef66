// File inputs, which are held by a ticket because one that opened a chooser need not be in the document.

/* exported FileInputs */

class FileInputs {
  /** @type {Map<number, HTMLInputElement>} */
  held = new Map();
  lastTicket = 0;

  /** @param {Agent} agent */
  constructor(agent) {
    this.agent = agent;
  }

  /** Holds the file input that a node is or labels. Gives null if there is none. @param {number} id */
  holdById(id) {
    const node = this.agent.node(id);
    return this.hold(node instanceof HTMLLabelElement ? node.control : node);
  }

  /** @param {Node | null | undefined} input */
  hold(input) {
    if (!(input instanceof HTMLInputElement) || input.type !== 'file') return null;
    const ticket = ++this.lastTicket;
    this.held.set(ticket, input);
    return {
      ticket,
      isDisabled: input.matches(':disabled'),
      takesSeveral: input.multiple,
      takesFolder: input.webkitdirectory,
    };
  }

  /** @param {number} ticket */
  input(ticket) {
    return this.held.get(ticket);
  }

  /** @param {number} ticket */
  release(ticket) {
    this.held.delete(ticket);
  }

  /** The browser ignores an empty list of files, so this stands in for it. @param {number} ticket */
  clear(ticket) {
    const input = this.held.get(ticket);
    if (!input?.files?.length) return true;
    input.value = '';
    input.dispatchEvent(new Event('input', { bubbles: true, composed: true }));
    input.dispatchEvent(new Event('change', { bubbles: true }));
    return true;
  }

  /** Settles once the input has taken a choice. A choice that changes nothing raises `cancel`. @param {number} ticket */
  chosen(ticket) {
    const input = this.held.get(ticket);
    const listening = new AbortController();
    const chosen = new Promise((resolve) => {
      for (const type of ['input', 'change', 'cancel']) {
        input?.addEventListener(type, () => resolve(true), { signal: listening.signal });
      }
    });
    return chosen.finally(() => listening.abort());
  }
}
