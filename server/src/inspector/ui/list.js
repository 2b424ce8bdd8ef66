// A scrolling list that has elements only for the rows in sight.

import { h } from './element.js';

const SPARE_ROWS = 8;

/** @template T */
export class VirtualList {
  /** @type {T[]} */
  items = [];
  selected = -1;
  #isDue = false;

  /**
   * @param {{ label: string, role: string, rowHeight: number, row: (item: T) => HTMLElement, select: (item: T) => void
   * }} options
   */
  constructor(options) {
    this.options = options;
    this.rows = h('div', { className: 'rows' });
    this.extent = h('div', {}, this.rows);
    this.element = h(
      'div',
      { className: 'list', tabIndex: 0, role: options.role, 'aria-label': options.label },
      this.extent,
    );
    this.element.onscroll = () => this.draw();
    new ResizeObserver(() => this.draw()).observe(this.element);
    // Rows can be replaced between press and release, which would swallow a click.
    this.element.onmousedown = (event) => this.choose(this.indexAt(event), false);
    this.element.addEventListener('keydown', (event) => {
      const page = Math.floor(this.element.clientHeight / options.rowHeight);
      const step = { ArrowDown: 1, ArrowUp: -1, PageDown: page, PageUp: -page, End: Infinity, Home: -Infinity }[
        event.key
      ];
      if (!step) return;
      event.preventDefault();
      this.choose(Math.max(0, Math.min(this.items.length - 1, this.selected + step)));
    });
  }

  /** The index of the row under the pointer, or -1. @param {Event} event */
  indexAt({ target }) {
    return Number((target instanceof Element && target.closest('[data-index]')?.getAttribute('data-index')) || -1);
  }

  /** @param {number} index */
  choose(index, scroll = true) {
    if (!(index in this.items)) return;
    this.selected = index;
    if (scroll) this.scrollTo(index);
    this.options.select(this.items[index]);
    this.draw();
  }

  /** @param {number} index */
  scrollTo(index) {
    const [top, { scrollTop, clientHeight }] = [index * this.options.rowHeight, this.element];
    this.extent.style.height = `${this.items.length * this.options.rowHeight}px`;
    this.element.scrollTop = Math.min(top, Math.max(scrollTop, top + this.options.rowHeight - clientHeight));
  }

  /** Any number of calls make one drawing, in the next frame. */
  draw() {
    if (this.#isDue) return;
    this.#isDue = true;
    requestAnimationFrame(() => {
      this.#isDue = false;
      const { rowHeight, row } = this.options;
      this.extent.style.height = `${this.items.length * rowHeight}px`;
      const first = Math.max(0, Math.floor(this.element.scrollTop / rowHeight) - SPARE_ROWS);
      const inSight = this.items.slice(
        first,
        first + Math.ceil(this.element.clientHeight / rowHeight) + 2 * SPARE_ROWS,
      );
      this.rows.style.transform = `translateY(${first * rowHeight}px)`;
      this.rows.replaceChildren(
        ...inSight.map((item, at) => {
          const element = Object.assign(row(item), {
            id: `row-${first + at}`,
            ariaSelected: String(first + at === this.selected),
          });
          element.dataset.index = String(first + at);
          element.style.height = `${rowHeight}px`;
          return element;
        }),
      );
      this.element.setAttribute('aria-activedescendant', `row-${this.selected}`);
    });
  }
}
