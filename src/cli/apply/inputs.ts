import { existsSync } from 'node:fs';
import { compile } from '../../engine/compile.ts';
import type { PolicySet } from '../../engine/policy-set.ts';
import type { Values } from '../../offline/input/file-schemas.ts';
import { refuse, refuseErrors } from '../../offline/input/input-error.ts';
import type { OfflineContext } from '../../offline/judge.ts';
import { findManifests } from '../../offline/input/manifests.ts';
import { isException } from '../../policy/intent.ts';
import { misspeltKinds } from '../../offline/input/misspelt-kinds.ts';
import { payloadSubjects, resourceSubject, type Subject } from '../../offline/input/subject.ts';
import { loadOfflineContext } from '../../offline/context.ts';
import { formatDiagnostic } from '../../policy/format-diagnostic.ts';
import { diskReader, isDataFile, isUrl, readSources, type Reader } from '../../io/files/read.ts';
import type { InputFlags } from '../input-flags.ts';
import { outsidePorts } from '../../io/outside-ports.ts';
import { counted } from '../terminal.ts';
import { readExceptions, readPolicies } from './policies.ts';

export interface Inputs<Groups extends readonly unknown[]> {
  /** One for each group of policy paths. */
  readonly contexts: { [Index in keyof Groups]: OfflineContext };
  /** Each is parsed or fetched only when its turn comes. */
  readonly subjects: Iterable<Subject> | AsyncIterable<Subject>;
  /** Some of those that come from files. */
  subjectsBetween(start: number, end: number): Iterable<Subject>;
  /** Not known in advance for a cluster. */
  readonly count: number | undefined;
}

export async function openInputs<const Groups extends readonly (readonly string[])[]>(
  groups: Groups,
  flags: InputFlags & { explain?: boolean },
  read: Reader = readSources,
): Promise<Inputs<Groups>> {
  const { resource = [], json = [], httpPayload = [], envoyPayload = [], cluster } = flags;
  if ([groups, resource, json, httpPayload, envoyPayload].flat(2).filter((path) => path === '-').length > 1) {
    refuse('standard input can be read only once');
  }
  if (!cluster) warnOfIdleFlags(flags);
  // With a cluster, -r may also give the name of something in it.
  const names = cluster
    ? resource.filter((path) => path !== '-' && !isUrl(path) && !isDataFile(path) && !existsSync(path))
    : [];
  const paths = resource.filter((path) => !names.includes(path));
  const loaded = [];
  for (const group of groups) loaded.push(await readPolicies(group, flags, read));
  const { manifests, skipped } = findManifests(await read(paths));
  if (skipped > 0)
    console.error(`note: skipped ${counted(skipped, 'document')} that ${skipped === 1 ? 'is' : 'are'} no manifest`);
  for (const warning of misspeltKinds(manifests)) console.error(await formatDiagnostic(warning));
  const payloads: Subject[] = [];
  for (const [mode, files] of [
    ['JSON', json],
    ['HTTP', httpPayload],
    ['Envoy', envoyPayload],
  ] as const) {
    payloads.push(...(await read(files)).flatMap((source) => payloadSubjects(source, mode)));
  }
  const fromCluster = cluster && (names.length > 0 || paths.length + payloads.length === 0);
  const count = manifests.length + payloads.length;
  if (!fromCluster && count === 0) {
    refuse(
      paths.length > 0
        ? `no resources in ${paths.join(', ').replace(/^-$/, 'standard input')}`
        : 'no resources: give -r PATH or --cluster',
    );
  }

  const inline = flags.exceptionsWithinResources
    ? manifests.filter(({ apiVersion, kind }) => isException({ apiVersion, kind }))
    : [];
  const exceptions = [
    ...(await readExceptions(flags.exception ?? [], read)),
    ...inline.map((manifest) => manifest.read()),
  ];
  const sets = loaded.map(({ documents }) => compile([...documents, ...exceptions], { trace: flags.explain }));
  for (const set of sets) await reportDiagnostics(set);

  const outside = outsidePorts(flags, { getResource: (ref) => ports.getResource(ref) });
  const { targetResource = [], parameterResource = [], crdPaths = [] } = flags;
  const given = findManifests(await read([...targetResource, ...parameterResource, ...crdPaths])).manifests;
  const { warnings, ...context } = await loadOfflineContext(
    {
      manifests: [...given, ...manifests, ...loaded.flatMap(({ supporting }) => supporting)],
      valuesFile: flags.valuesFile,
      values: flags.set && valuesOf(flags.set),
      userInfoFile: flags.userinfo,
      contextFile: flags.contextFile,
      outside,
    },
    { ...diskReader, read: (path) => read([path]) },
  );
  for (const warning of warnings) console.error(`warning: ${warning}`);
  const live = cluster ? await (await import('./cluster.ts')).openCluster(flags, context.ports) : undefined;
  const ports: OfflineContext['ports'] = live?.ports ?? context.ports;
  const contexts = sets.map((set) => ({ ...context, ports, set })) as Inputs<Groups>['contexts'];
  function* subjectsBetween(start: number, end: number): Generator<Subject> {
    for (let at = start; at < Math.min(end, count); at++) {
      const manifest = manifests[at];
      yield manifest
        ? resourceSubject(manifest.read(), ports.discovery())
        : (payloads[at - manifests.length] as Subject);
    }
  }
  const local = subjectsBetween(0, count);
  const subjects = live?.subjects(local, fromCluster ? sets : [], names) ?? local;
  return { contexts, subjects, subjectsBetween, count: fromCluster ? undefined : count };
}

function warnOfIdleFlags({ namespace, kubeconfig, context, clusterWideResources }: InputFlags): void {
  const given = { namespace, kubeconfig, context, 'cluster-wide-resources': clusterWideResources };
  for (const [flag, value] of Object.entries(given)) {
    if (value) console.error(`warning: --${flag} does nothing without --cluster`);
  }
}

async function reportDiagnostics({ diagnostics }: PolicySet): Promise<void> {
  refuseErrors(diagnostics);
  for (const warning of diagnostics) console.error(await formatDiagnostic(warning));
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
