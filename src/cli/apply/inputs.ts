// `apply`, `explain` and `diff` take the same inputs. This file reads them in order: the files, what stands in for a
// cluster, the cluster itself if one is named, and last the policies, which are compiled with all of those in hand.
import { readInputs, type InputReader } from '../../io/files/inputs.ts';
import { diskReader } from '../../io/files/read.ts';
import { outsidePorts } from '../../io/outside-ports.ts';
import { loadOfflineContext, type OfflineInputs } from '../../offline/context.ts';
import { compileOrRefuse } from '../../offline/compile-or-refuse.ts';
import type { Values } from '../../offline/input/file-schemas.ts';
import { variablesIn } from '../../offline/input/given-values.ts';
import { allOrErrors, refuse } from '../../offline/input/input-error.ts';
import type { Subject } from '../../offline/input/subject.ts';
import type { OfflineContext } from '../../offline/judge.ts';
import { formatDiagnostic } from '../../policy/format-diagnostic.ts';
import type { Ports } from '../../runtime/ports.ts';
import type { InputFlags } from '../input-flags.ts';
import { readExceptions, readPolicies } from './policies.ts';
import { readResources } from './resources.ts';

export interface LoadedInputs {
  /** There is one context for each group of policy paths. */
  readonly contexts: readonly OfflineContext[];
  /** Each is parsed or fetched only when its turn comes. */
  readonly subjects: Iterable<Subject> | AsyncIterable<Subject>;
  /** Gives a range of the subjects that come from files, so that two threads can divide them. */
  subjectsBetween(start: number, end: number): Iterable<Subject>;
  /** The number of subjects. It is not known in advance for a cluster. */
  readonly count: number | undefined;
}

/** Policy files. With `onCluster` they are laid over the cluster's own policies, as `kubectl apply` would lay them. */
export interface PolicyGroup {
  readonly paths: readonly string[];
  readonly onCluster: boolean;
}

export async function openInputs(
  groups: readonly PolicyGroup[],
  flags: InputFlags & { explain?: boolean },
  read: InputReader = readInputs,
): Promise<LoadedInputs> {
  checkFlags(groups, flags);
  let hasChart = false;
  const readManifests: InputReader = async (paths, options) => {
    const sources = await read(paths, { ...options, manifests: flags });
    hasChart ||= sources.some(({ renderedBy }) => renderedBy === 'helm');
    return sources;
  };
  const [files, exceptions, resources] = await allOrErrors([
    () =>
      allOrErrors(
        groups.map(
          ({ paths }) =>
            () =>
              readPolicies(paths, flags, readManifests),
        ),
      ),
    () => readExceptions(flags.exception ?? [], readManifests),
    (hasFailed: boolean) => readResources(flags, readManifests, read, hasFailed),
  ]);
  if (flags.helmValues && !hasChart) refuse('--helm-values needs a Helm chart among the policies or the resources');

  const outside = outsidePorts(flags, { getResource: (ref) => ports.getResource(ref) });
  const manifests = [...resources.manifests, ...files.flatMap(({ supporting }) => supporting)];
  const context = await loadContext({ manifests, outside }, flags, read);
  const live = flags.cluster ? await (await import('./cluster.ts')).LiveInputs.open(flags, context) : undefined;
  const ports: Ports = live?.ports ?? context.ports;
  try {
    const options = {
      ...live?.compileOptions,
      discovery: ports.discovery(),
      givenVariables: variablesIn(context.values),
      namespace: flags.namespace,
      trace: flags.explain,
    };
    const contexts: OfflineContext[] = [];
    for (const [index, { documents }] of files.entries()) {
      const given = [...documents, ...exceptions, ...resources.exceptions];
      const set = compileOrRefuse((await live?.withStored(given, groups[index]?.onCluster)) ?? given, {
        ...options,
        mayBeEmpty: index < files.length - 1,
      });
      for (const diagnostic of set.diagnostics) console.error(await formatDiagnostic(diagnostic));
      contexts.push({ ...context, ports, set });
    }
    const subjectsBetween: LoadedInputs['subjectsBetween'] = (start, end) =>
      resources.between(start, end, ports.discovery());
    const local = subjectsBetween(0, resources.count);
    const sets = contexts.map(({ set }) => set);
    const subjects = live?.subjects(local, sets, resources) ?? local;
    return { contexts, subjects, subjectsBetween, count: resources.fromCluster ? undefined : resources.count };
  } catch (error) {
    await live?.close();
    throw error;
  }
}

function checkFlags(groups: readonly PolicyGroup[], flags: InputFlags): void {
  const { resource, json, httpPayload, envoyPayload, cluster, kubeconfig, context, clusterWideResources } = flags;
  const paths = [...groups.map((group) => group.paths), resource, json, httpPayload, envoyPayload].flat();
  if (paths.filter((path) => path === '-').length > 1) refuse('standard input can be read only once');
  if (cluster) return;
  if (groups.some(({ onCluster }) => onCluster)) refuse("name the policies, or give --cluster to use the cluster's");
  const idle = { kubeconfig, context, 'cluster-wide-resources': clusterWideResources };
  for (const [flag, value] of Object.entries(idle)) {
    if (value) console.error(`warning: --${flag} does nothing without --cluster`);
  }
}

async function loadContext(
  given: Pick<OfflineInputs, 'manifests' | 'outside'>,
  flags: InputFlags,
  read: InputReader,
): Promise<Omit<OfflineContext, 'set'>> {
  const { warnings, ...context } = await loadOfflineContext(
    {
      ...given,
      namespace: flags.namespace,
      valuesFile: flags.valuesFile,
      values: flags.set && valuesOf(flags.set),
      userInfoFile: flags.userinfo,
      contextFile: flags.contextFile,
    },
    { ...diskReader, read: (path) => read([path]) },
  );
  for (const warning of warnings) console.error(`warning: ${warning}`);
  return context;
}

function valuesOf(settings: readonly string[]): Values {
  const entries = settings.map((setting) => {
    const [name, value] = setting.split(/=(.*)/s);
    return name && value !== undefined
      ? [name.trim(), value.trim()]
      : refuse(`--set takes NAME=VALUE, not "${setting}"`);
  });
  return { globalValues: Object.fromEntries(entries) };
}
