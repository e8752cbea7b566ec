import { Cache } from '../../cluster/cache.ts';
import { compile } from '../../engine/compile.ts';
import type { PolicySet } from '../../engine/policy-set.ts';
import type { Document } from '../../policy/document.ts';
import type { Host } from '../framework/host.ts';
import { sessionOf } from '../framework/queues.ts';

const GROUP = 'admissionregistration.k8s.io';
const POLICY_KINDS = ['ValidatingAdmissionPolicy', 'MutatingAdmissionPolicy'];
const OPTED_IN = 'reports.kyverno.io/enabled';

/** Watches Kubernetes' own admission policies that ask to be reported, and their bindings. */
export class NativePolicies {
  readonly #caches: Cache<Document>[] = [];
  #set: PolicySet = compile([]);
  #isStale = false;

  constructor(host: Host, onChange: () => void) {
    const changed = (): void => {
      this.#isStale = true;
      onChange();
    };
    for (const kind of POLICY_KINDS.flatMap((each) => [each, `${each}Binding`])) {
      const type = host.cluster.discovery.current.findKind({ group: GROUP, kind });
      if (!type) continue;
      const collection = { ...type, labelSelector: POLICY_KINDS.includes(kind) ? OPTED_IN : undefined };
      const cache = new Cache<Document>(sessionOf(host, host.signal), collection, {
        project: (value) => {
          const { status: _, ...rest } = value;
          return { value: rest };
        },
        onChange: changed,
      });
      this.#caches.push(cache);
      void cache.ready.then(changed);
    }
  }

  /** Until the policies have been listed, their rows cannot be told from stale ones. */
  get synced(): boolean {
    return this.#caches.every((cache) => cache.synced);
  }

  get set(): PolicySet {
    if (this.#isStale) {
      this.#set = compile(
        this.#caches.flatMap((cache) => cache.values()),
        { previous: this.#set },
      );
      this.#isStale = false;
    }
    return this.#set;
  }
}
