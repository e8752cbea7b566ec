export type Labels = Record<string, string>;

/** Kyverno's, in seconds. */
const BUCKETS = [0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 15, 20, 25, 30];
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

interface Family {
  readonly type: 'counter' | 'gauge' | 'histogram';
  readonly help: string;
  readonly series: Map<string, Tally>;
}

/** The text of one scrape. Series that differ only in omitted labels are summed. */
export class Exposition {
  readonly #families = new Map<string, Family>();
  readonly #omitted: ReadonlySet<string>;

  constructor(omittedLabels: readonly string[]) {
    this.#omitted = new Set(omittedLabels);
  }

  add(name: string, type: Family['type'], help: string, labels: Labels, tally: Tally): void {
    const family = this.#families.get(name) ?? { type, help, series: new Map<string, Tally>() };
    this.#families.set(name, family);
    const text = Object.entries(labels)
      .filter(([label]) => !this.#omitted.has(label))
      .map(([label, value]) => `${label}="${value.replace(/["\\]/g, '\\$&').replaceAll('\n', '\\n')}"`)
      .join();
    const total = family.series.get(text) ?? new Tally();
    family.series.set(text, total);
    total.merge(tally);
  }

  toString(): string {
    const lines: string[] = [];
    for (const [name, { type, help, series }] of this.#families) {
      lines.push(`# HELP ${name} ${help}`, `# TYPE ${name} ${type}`);
      for (const [labels, tally] of series) {
        if (type === 'histogram') lines.push(...histogramLines(name, labels, tally));
        else lines.push(`${name}{${labels}} ${tally.count}`);
      }
    }
    return lines.map((line) => `${line}\n`).join('');
  }
}

function histogramLines(name: string, labels: string, { count, seconds, longer }: Tally): string[] {
  const bucket = (bound: number | string, at: number): string =>
    `${name}_bucket{${labels}${labels && ','}le="${bound}"} ${count - (longer?.[at] ?? 0)}`;
  return [
    ...[...BUCKETS, '+Inf'].map(bucket),
    `${name}_sum{${labels}} ${seconds}`,
    `${name}_count{${labels}} ${count}`,
  ];
}
