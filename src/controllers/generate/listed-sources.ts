// A rule that clones a list learns of a new source through the clones that it already has from that type and namespace.
// While it has none, this file tells it.
import { typeKey } from '../../cluster/scan-types.ts';
import type { ApiResource, Discovery } from '../../kube/discovery.ts';
import type { Metadata } from '../../kube/resource.ts';
import { quickDigest } from '../framework/digest.ts';
import { servedType } from '../framework/rights.ts';
import type { WorkRule } from '../framework/rules.ts';
import type { DownstreamIndex } from './downstreams.ts';

export interface ClonedList {
  readonly type: ApiResource;
  readonly namespace: string;
}

/** The lists that a rule looks up, of types that it also writes, where the namespace is known before it runs. */
export function clonedLists({ policy, work, reads }: WorkRule<'generate'>, discovery: Discovery): ClonedList[] {
  const written = work.writes.map((right) => servedType(right, discovery));
  return reads.lookups.flatMap((lookup) => {
    const [type, namespace] = [servedType(lookup, discovery), policy.namespace ?? lookup.namespace];
    return lookup.verb === 'list' && type && namespace && written.includes(type) ? [{ type, namespace }] : [];
  });
}

interface Place {
  /** What to call for each rule that lists the place. */
  readonly rules: Map<string, () => void>;
  /** A digest of each object's labels, by name. Only a change of labels can bring an object into a list. */
  readonly labels: Map<string, string>;
}

export class ListedSources {
  readonly #index: DownstreamIndex;
  /** Its keys are a `typeKey` and a namespace. */
  readonly #places = new Map<string, Place>();

  constructor(index: DownstreamIndex) {
    this.#index = index;
  }

  follow(rule: string, lists: readonly ClonedList[], onNewSource: () => void): void {
    for (const { type, namespace } of lists) {
      const key = `${typeKey(type)} ${namespace}`;
      if (!this.#places.has(key)) this.#places.set(key, { rules: new Map(), labels: new Map() });
      this.#places.get(key)?.rules.set(rule, onNewSource);
    }
  }

  forget(rule: string): void {
    for (const [key, { rules }] of this.#places) if (rules.delete(rule) && rules.size === 0) this.#places.delete(key);
  }

  see(type: string, metadata: Metadata, exists: boolean): void {
    const { namespace = '', name = '' } = metadata;
    const place = this.#places.get(`${type} ${namespace}`);
    if (!exists) return void place?.labels.delete(name);
    const labels = place && quickDigest({ metadata }, metadata.labels);
    if (!labels || place.labels.get(name) === labels) return;
    place.labels.set(name, labels);
    const served = new Set(this.#index.clonedFrom(type, namespace).map(({ origin }) => origin.rule));
    for (const [rule, notify] of place.rules) if (!served.has(rule)) notify();
  }
}
