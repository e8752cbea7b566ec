import { LRUCache } from 'lru-cache';
import { mayDo, type ApiClient } from '../../cluster/api-client.ts';
import type { Policy } from '../../runtime/rule.ts';

export const RECHECK_MILLISECONDS = 5000;
const MAX_REMEMBERED = 1000;

/** Says what this server would need, and lacks, to report on the resources of a CEL policy. */
export class ReadPermissions {
  readonly #api: ApiClient;
  readonly #answers = new LRUCache<string, boolean>({ max: MAX_REMEMBERED, ttl: RECHECK_MILLISECONDS });

  constructor(api: ApiClient) {
    this.#api = api;
  }

  async missingFor(policy: Policy): Promise<string[]> {
    // The default roles cover the built-in Pod controllers, but not a custom workload that autogen names.
    const targets = policy.rules.flatMap((rule) => (rule.autogen && !rule.autogen.custom ? [] : rule.targets));
    const missing = new Set<string>();
    for (const { group, version, resource, subresource } of targets) {
      const path = subresource ? `${resource}/${subresource}` : resource;
      const lacks = ['get', 'list', 'watch'].map(async (verb) => {
        const need = `${verb} ${group}/${version}, Resource=${path}`;
        const allowed = this.#answers.get(need) ?? (await this.#ask(need, { verb, group, resource, subresource }));
        return allowed ? [] : [`${need}: `];
      });
      for (const lack of (await Promise.all(lacks)).flat()) missing.add(lack);
    }
    return [...missing];
  }

  async #ask(need: string, resourceAttributes: Record<string, string>): Promise<boolean> {
    const allowed = await mayDo(this.#api, resourceAttributes);
    this.#answers.set(need, allowed);
    return allowed;
  }
}
