/** The bounds of Kyverno's histograms, in seconds. */
export const BUCKETS = [0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 15, 20, 25, 30];
const FIRST_BUCKET = 0.005;

/** A count and a sum of seconds. Most times fall in the first bucket, so only the others are counted apart. */
export class Tally {
  count = 0;
  seconds = 0;
  /** How many times were longer than each bucket's bound. */
  longer: number[] | undefined;

  add(seconds: number): void {
    this.count++;
    this.seconds += seconds;
    if (seconds > FIRST_BUCKET) this.#addLonger((at) => Number(seconds > (BUCKETS[at] as number)));
  }

  merge({ count, seconds, longer }: Tally): void {
    this.count += count;
    this.seconds += seconds;
    if (longer) this.#addLonger((at) => longer[at] as number);
  }

  #addLonger(amount: (bucket: number) => number): void {
    this.longer = BUCKETS.map((_, at) => (this.longer?.[at] ?? 0) + amount(at));
  }
}

/** Numbered tallies in one block of memory. A review adds to one for each rule, and objects would each miss the cache. */
export class Tallies {
  /** A count and a sum for each, of the times in the first bucket. */
  #quick = new Float64Array(0);
  readonly #slow = new Map<number, Tally>();
  readonly #isSparse: boolean;

  /** A tenant's rule meets only its own namespace, so a block with room for all the others would be nearly empty. */
  constructor(isSparse = false) {
    this.#isSparse = isSparse;
  }

  add(index: number, seconds: number): void {
    if (this.#isSparse) return this.#slowTally(index).add(seconds);
    const at = 2 * index;
    if (at >= this.#quick.length) this.#grow(at + 2);
    if (seconds > FIRST_BUCKET) return this.#slowTally(index).add(seconds);
    this.#quick[at]!++;
    this.#quick[at + 1]! += seconds;
  }

  /** Gives the tallies that have counted something. */
  *entries(): Generator<[index: number, tally: Tally]> {
    if (this.#isSparse) yield* this.#slow;
    for (let index = 0; 2 * index < this.#quick.length; index++) {
      const [count = 0, slow] = [this.#quick[2 * index], this.#slow.get(index)];
      if (count === 0 && !slow) continue;
      const tally = Object.assign(new Tally(), { count, seconds: this.#quick[2 * index + 1] });
      if (slow) tally.merge(slow);
      yield [index, tally];
    }
  }

  #grow(length: number): void {
    const grown = new Float64Array(Math.max(length, 2 * this.#quick.length));
    grown.set(this.#quick);
    this.#quick = grown;
  }

  #slowTally(index: number): Tally {
    const tally = this.#slow.get(index) ?? new Tally();
    this.#slow.set(index, tally);
    return tally;
  }
}
