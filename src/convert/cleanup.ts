// Translates a cleanup policy into a DeletingPolicy.
import type { CleanupPolicy } from '../policy/types.ts';
import { filtersIn } from '../rules/classic/match.ts';
import { isTrue } from './cel/logic.ts';
import { CelPrinter } from './cel/print.ts';
import { reads } from './cel/tree.ts';
import { kyvernoPolicy, type Translation } from './manifest.ts';
import { requirePlural } from './match/kinds.ts';
import { translateSelection } from './match/selection.ts';
import { refuse } from './refusal.ts';
import { translateConditions } from './rule/conditions.ts';
import { withEntries } from './rule/entries.ts';
import { withName } from './rule/environment.ts';
import { objectOf } from './rule/request.ts';
import { environmentOf, type ConversionSettings } from './rule/unit.ts';

export function translateCleanup(policy: CleanupPolicy, settings: ConversionSettings): Translation {
  if (settings.target === 'native') refuse('a cleanup policy to a native policy', ['kind']);
  const { spec } = policy;
  if (
    [spec.match, spec.exclude ?? {}].some((block) =>
      filtersIn(block).some(({ resources }) => resources?.operations?.length),
    )
  ) {
    refuse('operations in a cleanup policy', ['spec', 'match']);
  }
  const { env: widest, matchedKinds } = environmentOf(
    { policy, rule: spec, sources: [{ name: '' }] },
    ['CREATE'],
    settings,
  );
  widest.matched.forEach(requirePlural);
  const outer = { ...widest, fromObject: true, isScan: true };
  const { constraints, conditions } = translateSelection(spec, matchedKinds, ['spec'], outer);
  const env = withEntries(
    spec.context,
    ['spec', 'context'],
    withName(outer, 'target', () => objectOf(outer, 'object')),
  );
  const { any, all } = spec.conditions ?? {};
  const due = translateConditions({ any: any?.length ? any : undefined, all }, ['spec', 'conditions'], env);
  const printer = new CelPrinter();
  const written = [...conditions, { name: 'conditions', holds: due }]
    .filter(({ holds }) => !isTrue(holds))
    .map(({ name, holds }) => {
      if (reads(holds, 'request')) refuse('a cleanup policy that tells its kinds apart or reads the request', ['spec']);
      return { name, expression: printer.print(holds) };
    });
  const resourceRules = constraints.resourceRules?.map((rule) => ({ ...rule, operations: ['*'] }));
  const resource = kyvernoPolicy('DeletingPolicy', policy, policy.metadata?.name ?? '', env.namespace, {
    schedule: spec.schedule,
    deletionPropagationPolicy: spec.deletionPropagationPolicy,
    matchConstraints: { ...constraints, resourceRules },
    variables: printer.variables,
    conditions: written,
  });
  return { rules: [''], resources: [resource], env };
}
