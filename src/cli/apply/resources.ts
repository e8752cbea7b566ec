import { existsSync } from 'node:fs';
import type { InputReader } from '../../io/files/inputs.ts';
import { isDataFile, isUrl } from '../../io/files/read.ts';
import type { Discovery } from '../../kube/discovery.ts';
import { refuse, refuseErrors } from '../../offline/input/input-error.ts';
import { findManifests, type Manifest } from '../../offline/input/manifests.ts';
import { misspeltKinds } from '../../offline/input/misspelt-kinds.ts';
import { payloadSubjects, resourceSubject, type Subject } from '../../offline/input/subject.ts';
import type { Document } from '../../policy/document.ts';
import { formatDiagnostic } from '../../policy/format-diagnostic.ts';
import { isException } from '../../policy/intent.ts';
import type { InputFlags } from '../input-flags.ts';
import { counted } from '../terminal.ts';

/** The resources and payloads that the flags name. */
export interface Resources {
  /** Every manifest that a policy may look up, including those that are not judged. */
  readonly manifests: readonly Manifest[];
  readonly exceptions: readonly Document[];
  /** How many manifests and payloads are to be judged. */
  readonly count: number;
  between(start: number, end: number, discovery: Discovery): Iterable<Subject>;
  readonly fromCluster: boolean;
  /** With a cluster, `-r` may also give the name of something in it. */
  readonly names: readonly string[];
}

/**
 * `parsesNow` is set once the run is sure to fail. Every manifest is then parsed at once, so that each bad file is
 * named.
 */
export async function readResources(
  flags: InputFlags,
  readManifests: InputReader,
  read: InputReader,
  parsesNow: boolean,
): Promise<Resources> {
  const { resource = [], targetResource = [], parameterResource = [], crdPaths = [], cluster = false } = flags;
  const names = resource.filter(
    (path) => cluster && path !== '-' && !isUrl(path) && !isDataFile(path) && !existsSync(path),
  );
  const paths = resource.filter((path) => !names.includes(path));
  const { manifests, skipped } = findManifests(await readManifests(paths));
  if (parsesNow) for (const manifest of manifests) manifest.read();
  if (skipped > 0) {
    console.error(`note: skipped ${counted(skipped, 'document')} that ${skipped === 1 ? 'is' : 'are'} no manifest`);
  }
  const misspelt = misspeltKinds(manifests);
  refuseErrors(misspelt);
  for (const warning of misspelt) console.error(await formatDiagnostic(warning));

  const payloads = await readPayloads(flags, read);
  const fromCluster = cluster && (names.length > 0 || paths.length + payloads.length === 0);
  const count = manifests.length + payloads.length;
  if (!fromCluster && count === 0) {
    const where = paths.join(', ').replace(/^-$/, 'standard input');
    refuse(where ? `no resources in ${where}` : 'no resources: give -r PATH or --cluster');
  }
  const lookedUp = findManifests(await readManifests([...targetResource, ...parameterResource, ...crdPaths])).manifests;
  const inline = flags.exceptionsWithinResources
    ? manifests.filter(({ apiVersion, kind }) => isException({ apiVersion, kind }))
    : [];
  return {
    manifests: [...lookedUp, ...manifests],
    exceptions: inline.map((manifest) => manifest.read()),
    count,
    fromCluster,
    names,
    *between(start, end, discovery) {
      for (let at = start; at < Math.min(end, count); at++) {
        const manifest = manifests[at];
        yield manifest
          ? resourceSubject(manifest.read(), discovery, flags.namespace)
          : (payloads[at - manifests.length] as Subject);
      }
    },
  };
}

async function readPayloads({ json, httpPayload, envoyPayload }: InputFlags, read: InputReader): Promise<Subject[]> {
  const byMode = [
    ['JSON', json],
    ['HTTP', httpPayload],
    ['Envoy', envoyPayload],
  ] as const;
  const payloads: Subject[][] = [];
  for (const [mode, paths = []] of byMode)
    payloads.push((await read(paths)).flatMap((source) => payloadSubjects(source, mode)));
  return payloads.flat();
}
