import { tolerate } from '../../cluster/api-error.ts';
import { Cluster } from '../../cluster/cluster.ts';
import { livePorts } from '../../cluster/live-ports.ts';
import { scanTypes } from '../../cluster/scan-types.ts';
import { reachesPolicies, readInstalled, readStored, type Installed } from '../../controllers/installed.ts';
import { bypasses } from '../../controllers/settings/settings.ts';
import type { CompileOptions } from '../../engine/compile.ts';
import type { PolicySet } from '../../engine/policy-set.ts';
import { kindOf } from '../../kube/resource.ts';
import { refuse } from '../../offline/input/input-error.ts';
import type { Subject } from '../../offline/input/subject.ts';
import type { OfflineContext } from '../../offline/judge.ts';
import { storedEntry } from '../../offline/lookups/global-context.ts';
import { admissionFor } from '../../offline/request.ts';
import type { Document } from '../../policy/document.ts';
import { findKindDefinition } from '../../policy/kinds.ts';
import type { Ports } from '../../runtime/ports.ts';
import { once } from '../../values/once.ts';
import { compileWildcards } from '../../values/text/wildcard.ts';
import type { InputFlags } from '../input-flags.ts';
import { counted } from '../terminal.ts';

type Context = Omit<OfflineContext, 'set'>;

/** What `--cluster` adds to a run: lookups, stored resources, and the policies, exceptions and settings in force. */
export class LiveInputs {
  readonly ports: Ports;
  readonly #cluster: Cluster;
  readonly #flags: InputFlags;
  readonly #installed: Installed;
  readonly #context: Context;

  static async open(flags: InputFlags, context: Context): Promise<LiveInputs> {
    const cluster = await Cluster.open({ kubeconfig: flags.kubeconfig, context: flags.context });
    try {
      const installed = await readInstalled(cluster);
      for (const what of installed.forbidden)
        console.error(`warning: you may not read ${what}, so default settings are assumed`);
      return new LiveInputs(cluster, flags, installed, context);
    } catch (error) {
      await cluster.close();
      throw error;
    }
  }

  private constructor(cluster: Cluster, flags: InputFlags, installed: Installed, context: Context) {
    this.#cluster = cluster;
    this.#flags = flags;
    this.#installed = installed;
    this.#context = context;
    this.ports = portsOver(cluster, context.ports, flags);
  }

  get compileOptions(): CompileOptions {
    const { defaultRegistry, spellDefaultRegistry } = this.#installed.settings;
    return { defaultRegistry, spellDefaultRegistry };
  }

  /** Adds the cluster's exceptions, and its policies if asked. A given document replaces the stored one of its name. */
  async withStored(given: readonly Document[], withPolicies = false): Promise<Document[]> {
    const stored = [...(withPolicies ? await this.#policies() : []), ...(await this.#exceptions())];
    const identity = ({ value }: Document): string => {
      const type = kindOf(value);
      const namespace =
        findKindDefinition(type)?.namespaced && (value.metadata?.namespace || this.#flags.namespace || 'default');
      return [type.group, type.kind, namespace, value.metadata?.name].join('/');
    };
    const replaced = new Set(given.map(identity));
    return [...stored.filter((document) => !replaced.has(identity(document))), ...given];
  }

  readonly #policies = once(async (): Promise<Document[]> => {
    const { namespace } = this.#flags;
    return (await readStored(this.#cluster, 'policy', namespace ? [namespace] : undefined)).map((value) => ({ value }));
  });

  readonly #exceptions = once(async (): Promise<Document[]> => {
    const namespaces = this.#flags.exceptionNamespaces ?? this.#installed.exceptionNamespaces;
    const counts = compileWildcards(namespaces);
    const stored = await tolerate(readStored(this.#cluster, 'exception', namespaces), 403);
    if (!stored) console.error("warning: you may not read the cluster's exceptions, so they are left out");
    return (stored ?? []).filter(({ metadata }) => counts(metadata?.namespace ?? '')).map((value) => ({ value }));
  });

  /** Yields the local subjects, then any stored resources that the sets match. It closes the connection at the end. */
  async *subjects(
    local: Iterable<Subject>,
    sets: readonly PolicySet[],
    { fromCluster, names }: { fromCluster: boolean; names: readonly string[] },
  ): AsyncIterable<Subject> {
    const { settings } = this.#installed;
    const reaches = reachesPolicies(settings);
    const { userInfo } = this.#context;
    const policies = sets.flatMap((set) => set.policies);
    let bypassed = 0;
    try {
      for (const subjects of [local, this.#stored(fromCluster ? sets : [], names)]) {
        for await (const subject of subjects) {
          const admission = admissionFor(subject.resource, this.ports.discovery(), { userInfo });
          const bypass = await bypasses(settings, admission, this.ports);
          const only: Subject['only'] =
            typeof bypass === 'boolean' ? undefined : (policy, rule) => !bypass(policy, rule);
          const isSeen = !only || policies.some((policy) => policy.rules.some(({ name }) => only(policy, name)));
          if (subject.payload || (isSeen && (await reaches(admission, this.ports)))) yield { ...subject, only };
          else bypassed++;
        }
      }
      if (bypassed > 0)
        console.error(
          `note: left out ${counted(bypassed, 'resource')} that the cluster's settings keep from admission`,
        );
    } finally {
      await this.close();
    }
  }

  close(): Promise<void> {
    return this.#cluster.close();
  }

  async *#stored(sets: readonly PolicySet[], names: readonly string[]): AsyncIterable<Subject> {
    const { api, discovery } = this.#cluster;
    const { namespace, clusterWideResources } = this.#flags;
    const targets = sets.flatMap(({ policies }) =>
      policies.flatMap(({ rules }) => rules.flatMap((rule) => rule.targets)),
    );
    const unseen = new Set(names);
    for (const type of scanTypes(discovery.current, targets)) {
      if (clusterWideResources ? type.namespaced : namespace && !type.namespaced) continue;
      for await (const { items } of api.pages({ ...type, namespace: type.namespaced ? namespace : undefined })) {
        for (const resource of items) {
          const name = resource.metadata?.name ?? '';
          unseen.delete(name);
          if (names.length === 0 || names.includes(name)) yield { resource };
        }
      }
    }
    if (unseen.size > 0) refuse(`${[...unseen].join(', ')}: neither a file nor a resource that the policies are about`);
  }
}

/** A resource that the files hold comes before the cluster's, as it would once they were applied. */
function portsOver(cluster: Cluster, offline: Ports, flags: InputFlags): Ports {
  const live = livePorts(cluster, {
    ...offline,
    globalContext: (name, projection) => storedEntry(name, projection, ports),
  });
  const ports: Ports = {
    ...live,
    addressesOf: offline.addressesOf,
    roles: flags.userinfo ? offline.roles : live.roles,
    getResource: (ref) => offline.getResource(ref) ?? live.getResource(ref),
  };
  return ports;
}
