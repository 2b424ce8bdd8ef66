import { createHash } from 'node:crypto';

/** Choices that are the same for the same seed. */
export class Random {
  #seed;
  #drawn = 0;

  constructor(seed) {
    this.#seed = seed;
  }

  below(limit) {
    return createHash('sha256').update(`${this.#seed} ${this.#drawn++}`).digest().readUInt32BE() % limit;
  }

  pick(items) {
    return items[this.below(items.length)];
  }

  /** Up to `count` items, each once. */
  sample(items, count) {
    const left = [...items];
    return Array.from({ length: Math.min(count, left.length) }, () => left.splice(this.below(left.length), 1)[0]);
  }
}
