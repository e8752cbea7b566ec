import { mkdirSync } from 'node:fs';
import { join } from 'node:path';
import type { Resource } from '../../../kube/resource.ts';
import { isEmptySelector } from '../../../kube/selector.ts';
import { generatedBy, resourceAfter } from '../../../offline/results/products.ts';
import type { MutatingPolicy } from '../../../policy/types.ts';
import type { Policy } from '../../../runtime/rule.ts';
import { formatYaml } from '../../../values/yaml.ts';
import { onFile } from '../../../io/files/read.ts';
import { OutputFiles } from '../../../io/files/write.ts';
import { outputPathOf } from '../../apply/flags.ts';
import type { Printer, PrintContext } from './printer.ts';

const MAX_STEM_LENGTH = 230;

/** Writes files for `-o`: the resource as each mutating policy left it, then targets and generated resources. */
export function createPrinter({ flags, offline: { set } }: PrintContext): Printer {
  // What is written may hold Secrets.
  const files = new OutputFiles(0o600);
  const path = outputPathOf(flags) ?? '';
  const isOneFile = flags.outputFile !== undefined || /\.ya?ml$/.test(flags.output ?? '');
  if (isOneFile) files.append(path, '');
  else onFile(path, () => mkdirSync(path, { recursive: true }));
  // A name comes from a manifest, and must not lead out of the folder.
  const fileFor = (name: string, suffix: string): string =>
    isOneFile ? path : join(path, `${name.replace(/[^\w.-]/g, '_').slice(0, MAX_STEM_LENGTH)}-${suffix}.yaml`);
  const write = (file: string, resources: readonly Resource[]): void => {
    if (resources.length > 0) files.append(file, resources.map((resource) => `${formatYaml(resource)}---\n`).join(''));
  };
  const mutators = set.policies.filter(({ rules }) =>
    rules.some(({ phase }) => phase === 'mutate' || phase === 'mutateExisting'),
  );
  return {
    add(judgement) {
      const { subject, results } = judgement;
      const shows = (policy: Policy): boolean =>
        (!subject.payload && showsUnmatched(policy)) || results.some((result) => result.policy === policy);
      write(fileFor(subject.resource.metadata?.name ?? 'payload', 'mutated'), [
        ...mutators.filter(shows).map((policy) => resourceAfter(judgement, policy, set.policies)),
        ...results.flatMap(({ outcome }) =>
          outcome.status === 'pass' && outcome.target ? [outcome.target.after] : [],
        ),
      ]);
      for (const result of results) write(fileFor(result.policy.name, 'generated'), generatedBy(result));
    },
    end: () => files.commit(),
  };
}

/** Kyverno leaves out what a MutatingPolicy does not match only if the policy has one plain resource rule. */
function showsUnmatched({ language, payloadMode, document }: Policy): boolean {
  if (language !== 'cel' || payloadMode) return language === 'classic';
  const { resourceRules, excludeResourceRules, namespaceSelector, objectSelector } =
    (document.value as MutatingPolicy).spec.matchConstraints ?? {};
  return (
    resourceRules?.length !== 1 ||
    Boolean(resourceRules[0]?.resourceNames?.length || excludeResourceRules?.length) ||
    ![namespaceSelector, objectSelector].every(isEmptySelector)
  );
}
