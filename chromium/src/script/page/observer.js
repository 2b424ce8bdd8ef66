// Describing a document in lines of text.

/* global Dom, idOf, knownId, walk, above, roleOf, nameOf, stateOf, isVisible, isInteractive, eachShown, squeezed, brief,
   shortened, isControl, formStateOf */
/* exported Observer */

/** A watch that is never stopped must not cost without bound. */
const [MOST_MONITORS, MOST_ADDED] = [16, 1000];

class Observer {
  /** @type {Map<number, { observer: MutationObserver, added: Set<Node> }>} */
  monitors = new Map();

  /** @param {number} number the document's */
  constructor(number) {
    this.firstId = number * 2 ** 32;
  }

  /** @param {'ELEMENTS' | 'INTERACTIVE' | 'TEXT'} form @param {number} rootId 0 for the whole document */
  observe(form, rootId) {
    const root = rootId ? walk(document, (node) => knownId(node) === rootId) : document.body;
    /** @type {[number, number][]} */
    const passwords = [];
    const content = form === 'TEXT' ? this.text(root) : this.elements(root, form === 'INTERACTIVE', passwords);
    return {
      title: document.title.toWellFormed(),
      scrollX,
      scrollY,
      selection: String(getSelection()).toWellFormed(),
      content: content.toWellFormed(),
      passwords,
    };
  }

  /**
   * @param {Node | undefined} root
   * @param {boolean} onlyInteractive
   * @param {[number, number][]} passwords gets the id and the text's length of each password field
   */
  elements(root, onlyInteractive, passwords) {
    /** @type {string[]} */
    const lines = [];
    /** @param {Element} element @param {boolean} isSaid whether its text is in an ancestor's name */
    const visit = (element, isSaid) => {
      const isShown = isVisible(element);
      if (!isShown && getComputedStyle(element).display === 'none') return;
      const role = isShown ? roleOf(element) : '';
      const isActive = isShown && isInteractive(element, role);
      const name = role && (isActive || !onlyInteractive) ? nameOf(element) : '';
      const at = lines.push('') - 1;
      let text = '';
      if (!(element instanceof HTMLSelectElement || element instanceof HTMLTextAreaElement)) {
        const saysContent = isSaid || (Boolean(name) && name === squeezed(element.textContent));
        eachShown(element, (child) =>
          child instanceof Element
            ? visit(child, saysContent)
            : child instanceof Text && !saysContent && (text += Dom.data(child)),
        );
      }
      text = isShown && text ? squeezed(text) : '';
      if (!isActive && (onlyInteractive || !(text || role))) return;
      const passwordLength = isActive && isControl(element) ? formStateOf(element)[1] : -1;
      if (passwordLength >= 0) passwords.push([this.firstId + idOf(element), passwordLength]);
      const label = [name, text]
        .filter(Boolean)
        .map((words) => ` ${JSON.stringify(shortened(words, 1000))}`)
        .join('');
      lines[at] = `[${this.firstId + idOf(element)}] ${role || 'text'}${label}${isActive ? stateOf(element) : ''}\n`;
    };
    if (root instanceof Element) visit(root, false);
    return lines.join('');
  }

  /** `innerText` leaves out shadow roots. @param {Node | undefined} root */
  text(root) {
    let text = '';
    const visit = (/** @type {Element} */ element) => {
      const { display, visibility } = getComputedStyle(element);
      if (
        display === 'none' ||
        element instanceof HTMLTextAreaElement ||
        (visibility === 'visible' && !isVisible(element))
      )
        return;
      const gap =
        display === 'table-cell'
          ? ' '
          : /^inline|contents/.test(display) && !(element instanceof HTMLBRElement)
            ? ''
            : '\n';
      text += gap;
      eachShown(element, (child) =>
        child instanceof Element
          ? visit(child)
          : child instanceof Text && visibility === 'visible' && (text += Dom.data(child).replace(/\s+/g, ' ')),
      );
      text += gap;
    };
    if (root instanceof Element) visit(root);
    return text
      .split('\n')
      .map(squeezed)
      .filter(Boolean)
      .map((line) => `${line}\n`)
      .join('');
  }

  /** @param {number} key */
  watch(key) {
    /** @type {Set<Node>} */
    const added = new Set();
    const observer = new MutationObserver((records) => {
      for (const node of records.flatMap(({ addedNodes }) => [...addedNodes]))
        if (added.size < MOST_ADDED) added.add(node);
    });
    walk(
      document,
      (node) =>
        void (
          (node === document || node instanceof ShadowRoot) &&
          observer.observe(node, { childList: true, subtree: true })
        ),
    );
    if (this.monitors.size === MOST_MONITORS) this.added(Math.min(...this.monitors.keys()), true);
    return this.monitors.set(key, { observer, added }).size;
  }

  /** @param {number} key @param {boolean} stop */
  added(key, stop) {
    const monitor = this.monitors.get(key);
    if (stop && this.monitors.delete(key)) monitor?.observer.disconnect();
    const elements = new Set([...(monitor?.added ?? [])].map((node) => (node instanceof Element ? node : above(node))));
    const shown = [...elements].filter((node) => node instanceof Element).filter(isVisible);
    return shown.slice(0, 20).map((element) => `[${this.firstId + idOf(element)}] ${brief(element)}`.toWellFormed());
  }
}
