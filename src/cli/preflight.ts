import { writeFileSync } from 'node:fs';
import { Cluster } from '../cluster/cluster.ts';
import { livePorts } from '../cluster/live-ports.ts';
import { identityOf, onFile, readSource } from '../io/files/read.ts';
import { outsidePorts } from '../io/outside-ports.ts';
import { parsing, refuse } from '../offline/input/input-error.ts';
import { storedEntry } from '../offline/lookups/global-context.ts';
import { preflight } from '../preflight/preflight.ts';
import type { Ports } from '../runtime/ports.ts';
import { EvaluationError } from '../values/errors.ts';
import { isObject, type JsonObject } from '../values/json.ts';
import { formatJson } from '../values/json/text.ts';
import { formatYaml, parseYaml } from '../values/yaml.ts';
import { formatPreflight } from './formats/preflight.ts';
import type { TrustFlags } from '../io/image-ports.ts';

export interface PreflightFlags extends TrustFlags {
  kubeconfig?: string;
  context?: string;
  namespace?: string;
  values?: string;
  writeValues?: string;
  accept?: string[];
  registry?: boolean;
  outputFormat?: 'json';
}

/** Gives the exit status. */
export async function runPreflight(flags: PreflightFlags): Promise<number> {
  const { writeValues, accept = [] } = flags;
  const values = flags.values === undefined ? undefined : readValues(flags.values);
  if (flags.values && writeValues && identityOf(flags.values) === identityOf(writeValues)) {
    refuse("--write-values would overwrite Kyverno's values, which the way back needs");
  }
  const cluster = await Cluster.open({ kubeconfig: flags.kubeconfig, context: flags.context });
  try {
    const report = await preflight(cluster, readOnlyPorts(cluster, flags), { ...flags, values, accept });
    if (writeValues) onFile(writeValues, () => writeFileSync(writeValues, formatYaml(report.values)));
    // The values may hold credentials, in `extraEnv`, so they go only to the file.
    const { values: _, ...shown } = report;
    process.stdout.write(flags.outputFormat ? `${formatJson(shown, 2)}\n` : formatPreflight(report));
    return report.safe ? 0 : 1;
  } finally {
    await cluster.close();
  }
}

function readValues(file: string): JsonObject {
  const source = readSource(file);
  const values = parsing(source, () => parseYaml(source.text)) ?? {};
  return isObject(values) ? values : refuse(`${file}: Helm values must be a map of keys`);
}

/** Policies run here with the user's rights, so they may read and ask for reviews, and may write or call nothing. */
function readOnlyPorts(cluster: Cluster, flags: PreflightFlags): Ports {
  const live = livePorts(cluster, {
    ...outsidePorts(flags, { getResource: (ref) => cluster.read(ref) }),
    http: () => Promise.reject(new EvaluationError('the preflight calls no services')),
    globalContext: (name, projection) => storedEntry(name, projection, ports),
  });
  const ports: Ports = {
    ...live,
    apiCall(call) {
      const isReview = /^\/apis\/authorization\.k8s\.io\/v1\/(?:namespaces\/[\w-]+\/local)?subjectaccessreviews$/.test(
        call.path,
      );
      if (call.method !== 'GET' && !isReview) throw new EvaluationError('the preflight writes nothing to the cluster');
      return live.apiCall(call);
    },
  };
  return ports;
}
