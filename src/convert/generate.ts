// Translates a generate rule into a GeneratingPolicy.
import type { Generate, GenerateForeach } from '../policy/types.ts';
import { hasVariables } from '../rules/classic/variables/syntax.ts';
import { isObject, type JsonPath } from '../values/json.ts';
import { and, binary, choose, not, TRUE } from './cel/logic.ts';
import { CelPrinter } from './cel/print.ts';
import { type Cel, isSame, list, literal, method, name, named } from './cel/tree.ts';
import {
  failurePolicyOf,
  kyvernoPolicy,
  withoutUnset,
  settingsOf,
  splitConditions,
  writeExceptions,
  type WrittenPolicy,
} from './manifest.ts';
import { selects } from './match/filter.ts';
import { translateSelection } from './match/selection.ts';
import { spellText, translateValue } from './query/template.ts';
import { at, refuse } from './refusal.ts';
import type { Environment } from './rule/environment.ts';
import { exemptionsOf } from './rule/exceptions.ts';
import { translatePreconditions } from './rule/preconditions.ts';
import { getResource, listResources, lookedUpKind } from './rule/lookups.ts';
import { translateLoop } from './rule/loop.ts';
import { environmentOf, type ConversionSettings, type Unit } from './rule/unit.ts';
import { withReferences } from './validate/checks.ts';
import { collect, every, fieldAt, itemsOf, where } from './value/sequence.ts';
import { orElse } from './value/value.ts';

export function translateGenerate(unit: Unit, generate: Generate, settings: ConversionSettings): WrittenPolicy {
  const { env: outer, matchedKinds } = environmentOf(unit, ['CREATE', 'UPDATE', 'CONNECT'], settings);
  const { constraints, conditions } = translateSelection(unit.rule, matchedKinds, unit.path, outer);
  const { env, conditions: preconditions } = translatePreconditions(unit, outer);
  const path = [...unit.path, 'generate'];
  const steps = generate.foreach?.flatMap((each, index) => {
    const { items, env: inner } = translateLoop(each, [...path, 'foreach', index], env, 0);
    return translateSource(each, [...path, 'foreach', index], inner).map((step) => every(items, () => step));
  });
  const { matchConditions, guard } = splitConditions([...conditions, ...preconditions]);
  const printer = new CelPrinter();
  // The branches are spelt out, since `||` would not promise to leave the call unmade.
  const guarded = (step: Cel): Cel =>
    guard.op === 'literal' ? choose(guard, step, TRUE) : { op: '?:', test: guard, yes: step, no: TRUE };
  const expressions = (steps ?? translateSource(generate, path, env)).map((step) => ({
    expression: printer.print(guarded(step)),
  }));
  const { spec } = unit.policy;
  const toggle = (enabled: boolean | undefined): { enabled: true } | undefined => (enabled ? { enabled } : undefined);
  const evaluation = withoutUnset({
    synchronize: toggle(generate.synchronize),
    generateExisting: toggle(generate.generateExisting ?? spec.generateExisting ?? spec.generateExistingOnPolicyUpdate),
    orphanDownstreamOnPolicyDelete: toggle(generate.orphanDownstreamOnPolicyDelete),
    skipBackgroundRequests: unit.rule.skipBackgroundRequests === false ? false : undefined,
  });
  if (settings.kyvernoVersion && !generate.orphanDownstreamOnPolicyDelete && generate.synchronize)
    settings.note(
      `only Thyra hands over what ${unit.rule.name} generated, so under Kyverno set its orphanDownstreamOnPolicyDelete before you delete the classic policy`,
    );
  const { kind, metadata } = unit.policy;
  // The annotation lets the new policy take over the resources that the classic rule generated.
  const origin = `${kind}/${metadata?.name}/${unit.sources.map((source) => source.name).join(',')}`;
  // A GeneratingPolicy has no failurePolicy field.
  const failsOpen = failurePolicyOf(unit.policy) === 'Ignore' && { 'thyra.io/failure-policy': 'Ignore' };
  const annotations = { ...metadata?.annotations, 'thyra.io/migrated-from': origin, ...failsOpen };
  const policy = kyvernoPolicy(
    'GeneratingPolicy',
    { metadata: { ...metadata, annotations } },
    unit.name,
    env.namespace,
    {
      ...settingsOf(unit.policy, evaluation, false),
      useServerSideApply: spec.useServerSideApply || undefined,
      matchConstraints: constraints,
      matchConditions,
      variables: printer.variables,
      generate: expressions,
    },
  );
  return { env, resources: [policy, ...writeExceptions(exemptionsOf(unit, settings.exceptions, env), policy, unit)] };
}

function translateSource(spec: GenerateForeach, path: JsonPath, env: Environment): Cel[] {
  const text = (template = ''): Cel => spellText(template, env);
  const apply = (resources: Cel): Cel =>
    method(name('generator'), 'Apply', ...(env.namespace ? [] : [text(spec.namespace)]), resources);
  const typeOf = (written: string): { apiVersion: string; resource: string } =>
    lookedUpKind(written, env) ?? refuse('a clone whose kind is a variable or of no known version');
  return at(path, () => {
    const { clone, cloneList, data = {} } = spec;
    if (cloneList?.kinds?.length) {
      if (hasVariables(JSON.stringify(cloneList.selector ?? {}))) refuse('a variable in the selector of cloneList');
      return cloneList.kinds.map(typeOf).map(({ apiVersion, resource }) => {
        const all = itemsOf(listResources(apiVersion, resource, text(cloneList.namespace), env));
        const isElsewhere = binary(
          orElse(fieldAt(all.item, ['metadata', 'namespace']), '').get,
          '!=',
          text(spec.namespace || env.namespace),
        );
        return apply(
          collect(
            where(all, and(isElsewhere, selects(cloneList.selector ?? {}, fieldAt(all.item, ['metadata', 'labels'])))),
          ).get,
        );
      });
    }
    const written = [spec.apiVersion, spec.kind].filter(Boolean).join('/');
    if (clone?.name) {
      if (!isSame(text(clone.name), text(spec.name)))
        refuse('a clone under another name, which would no longer follow its source');
      const { apiVersion, resource } = typeOf(written);
      const source = named(
        'source',
        getResource(apiVersion, resource, text(clone.namespace), text(clone.name), env).get,
      );
      return [
        apply(choose(not(binary(text(clone.namespace), '==', text(spec.namespace))), list([source]), literal([]))),
      ];
    }
    const content = withReferences(data);
    const metadata = isObject(content) ? (content['metadata'] ?? {}) : undefined;
    if (!isObject(content) || !isObject(metadata)) refuse('generated data or metadata that is one variable');
    const { namespace: _, ...kept } = metadata;
    const head = {
      apiVersion: spec.apiVersion || typeOf(written).apiVersion,
      kind: spec.kind ?? '',
      metadata: { ...kept, name: spec.name ?? '' },
    };
    const resource = at([...path, 'data'], () => translateValue({ ...head, ...content, ...head }, env));
    return [apply(list([named('downstream', resource.get)]))];
  });
}
