import type { KeyPair } from '../controllers/certificates/issue.ts';
import { Observable } from '../controllers/framework/observable.ts';
import { compileInSlices } from '../controllers/compile-in-slices.ts';
import { describeError, refuse, refuseErrors } from '../offline/input/input-error.ts';
import { Inventory } from '../offline/lookups/inventory.ts';
import { findManifests, manifestOf, readManifests } from '../offline/input/manifests.ts';
import { noRules } from '../policy/check.ts';
import { isMeantAsPolicy } from '../policy/intent.ts';
import { offlinePorts } from '../offline/lookups/ports.ts';
import { summarizeDiagnostic } from '../policy/format-diagnostic.ts';
import type { Ports } from '../runtime/ports.ts';
import { EvaluationError } from '../values/errors.ts';
import { enforce } from './webhook/enforcer.ts';
import type { ReviewHandler } from './webhook/exchange.ts';
import { readSources } from '../io/files/read.ts';
import { followCertificateFiles } from './certificate-files.ts';
import { scheduler } from './policy-thread/scheduler.ts';
import { pollFiles } from './poll-files.ts';
import { preloadFor } from './preload.ts';
import { outsidePortsOf, type ServerContext, type PolicySource } from './source.ts';

export async function fromFiles(paths: readonly string[], context: ServerContext): Promise<PolicySource> {
  const { options, log, metrics, trace: afterReview } = context;
  const { shadow = false, recordMutations = false, exceptionNamespaces } = options;
  const outside = outsidePortsOf(options);
  let handlers = new Map<string, ReviewHandler>();
  let loadedFiles = new Set<string>();

  async function load(): Promise<void> {
    const sources = await readSources(paths);
    const documents = readManifests(sources);
    const files = new Set(documents.flatMap(({ origin }) => origin?.file ?? []));
    // A failed `render > file` leaves the file empty, and that must not switch its policies off.
    // A file for another tool holds no manifests either, and is passed over unless it once did.
    const empty = sources
      .filter((source) => !files.has(source.file) && (loadedFiles.has(source.file) || !findManifests([source]).skipped))
      .map(({ file }) => file);
    if (empty.length > 0) refuse(`no manifests in ${empty.join(', ')}. To do without a file, delete it`);
    const set = await compileInSlices(
      documents.filter(({ value }) => isMeantAsPolicy(value)),
      { exceptionNamespaces },
    );
    refuseErrors(set.diagnostics);
    // A file that was cut off after `rules:` is still valid.
    refuseErrors(set.policies.filter(({ rules }) => rules.length === 0).map(({ document }) => noRules(document)));
    if (set.policies.length === 0) refuse(`no policies in ${paths.join(', ')}`);
    for (const diagnostic of set.diagnostics) {
      log.warn({ policy: diagnostic.document.value.metadata?.name }, summarizeDiagnostic(diagnostic));
    }
    await preloadFor(set.policies);
    const inventory = new Inventory(documents.map(({ value }) => manifestOf(value)));
    const ports = { ...requiringNamespaces(offlinePorts(inventory, {}, outside)), scheduler };
    const enforcement = { ports, log, metrics, shadow, recordMutations, policies: () => set, afterReview };
    handlers = new Map((['mutate', 'validate'] as const).map((stage) => [`/${stage}`, enforce(enforcement, stage)]));
    loadedFiles = files;
    metrics.usePolicies(set.policies);
    log.info({ policies: set.policies.length, exceptions: set.exceptions.length }, 'loaded the policies');
  }

  await pollFiles(paths, load, async (error) =>
    log.error({ error: await describeError(error) }, 'kept the last good policies'),
  );
  return { keyPair: await keyPairOf(context), route: (path) => handlers.get(path) };
}

/** An unknown Namespace is an error. If we took it as having no labels, its requests would slip past selectors. */
function requiringNamespaces(ports: Ports): Ports {
  return {
    ...ports,
    getResource(ref) {
      const found = ports.getResource(ref);
      if (found || ref.kind !== 'Namespace') return found;
      throw new EvaluationError(`the Namespace ${ref.name} is not among the server's files`);
    },
  };
}

async function keyPairOf(context: ServerContext): Promise<PolicySource['keyPair']> {
  const { tlsCert, plainHttp } = context.options;
  const keyPair = new Observable<KeyPair | undefined>(undefined);
  if (tlsCert) {
    await followCertificateFiles(context, ({ cert, key }) => keyPair.set({ cert, key }));
  } else if (!plainHttp) {
    keyPair.set(await context.selfSigned());
  }
  return keyPair;
}
