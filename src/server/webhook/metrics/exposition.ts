import { BUCKETS, Tally } from './tally.ts';

export type MetricLabels = Record<string, string>;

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

  add(name: string, type: Family['type'], help: string, labels: MetricLabels, tally: Tally): void {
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
    // With many tenants the text is megabytes. `+=` only links its pieces, so it is copied once, when it is sent.
    let text = '';
    for (const [name, { type, help, series }] of this.#families) {
      text += `# HELP ${name} ${help}\n# TYPE ${name} ${type}\n`;
      for (const [labels, tally] of series) {
        if (type !== 'histogram') text += `${name}{${labels}} ${tally.count}\n`;
        else for (const line of histogramLines(name, labels, tally)) text += `${line}\n`;
      }
    }
    return text;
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
