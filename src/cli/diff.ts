import type { Resource } from '../kube/resource.ts';
import { subjectLabel, type Subject } from '../offline/input/subject.ts';
import { judge, type OfflineContext } from '../offline/judge.ts';
import { changesBetween } from '../offline/results/policy-change.ts';
import { locate } from '../policy/position.ts';
import type { Ports } from '../runtime/ports.ts';
import { openInputs } from './apply/inputs.ts';
import { formatByWorkload, formatChange, summarizeChanges, type ResourceChange } from './formats/changes.ts';
import type { InputFlags } from './input-flags.ts';
import { Output, paletteFor } from './terminal.ts';

export interface DiffFlags extends InputFlags {
  outputFormat?: 'json';
}

/** The kinds that a workload controller makes, and that may have such an owner in turn. */
const MADE_BY_CONTROLLERS = ['Pod', 'ReplicaSet', 'ReplicationController', 'Job'];

/** With no `before`, the new policies are laid over the cluster's. As with diff(1), a difference is exit status 1. */
export async function diffPolicies(before: string | undefined, after: string, flags: DiffFlags): Promise<number> {
  const onCluster = before === undefined;
  const inputs = await openInputs(
    [
      { paths: onCluster ? [] : [before], onCluster },
      { paths: [after], onCluster },
    ],
    flags,
  );
  const [older, newer] = inputs.contexts as [OfflineContext, OfflineContext];
  const palette = paletteFor(flags);
  const output = new Output();
  const workloadOf = workloadFinder(newer.ports);
  const found: ResourceChange[] = [];
  let judged = 0;
  for await (const subject of inputs.subjects) {
    judged++;
    for (const change of changesBetween(await judge(older, subject), await judge(newer, subject))) {
      const entry = { ...change, ...(await describe(subject)), workload: await workloadOf(subject.resource) };
      found.push(entry);
      if (!flags.outputFormat && !flags.cluster) output.write(formatChange(entry, palette));
    }
  }
  const summary = summarizeChanges(found, judged);
  if (flags.outputFormat) output.write(`${JSON.stringify(found, undefined, 2)}\n`);
  else output.write(`${flags.cluster ? formatByWorkload(found, palette) : ''}${summary}\n`);
  output.flush();
  if (flags.outputFormat) console.error(summary);
  return found.length > 0 ? 1 : 0;
}

async function describe(subject: Subject): Promise<Pick<ResourceChange, 'resource' | 'namespace' | 'file' | 'line'>> {
  const position = subject.origin && (await locate(subject.origin, []));
  const namespace = subject.resource.metadata?.namespace;
  return { resource: subjectLabel(subject), namespace, file: position?.file, line: position?.line };
}

/** Gives `Kind/name` of what people edit: for a Pod, its Deployment. Each owner is fetched once. */
function workloadFinder(ports: Ports): (resource: Resource) => Promise<string> {
  const owners = new Map<string, Resource | undefined>();
  return async (resource) => {
    let current = resource;
    // Anyone can write an owner reference, so the chain may loop.
    for (let step = 0; step < MADE_BY_CONTROLLERS.length && MADE_BY_CONTROLLERS.includes(current.kind ?? ''); step++) {
      const { namespace, ownerReferences = [] } = current.metadata ?? {};
      const { apiVersion = '', kind = '', name = '' } = ownerReferences.find(({ controller }) => controller) ?? {};
      // A Node owns the mirror of a static Pod, and is no workload.
      if (!kind || kind === 'Node') break;
      const key = [kind, namespace, name].join('/');
      if (MADE_BY_CONTROLLERS.includes(kind) && !owners.has(key)) {
        // An owner that the user may not read is still known by its name.
        owners.set(
          key,
          await Promise.resolve(ports.getResource({ apiVersion, kind, namespace, name })).catch(() => undefined),
        );
      }
      current = owners.get(key) ?? { kind, metadata: { name } };
    }
    return `${current.kind}/${current.metadata?.name ?? ''}`;
  };
}
