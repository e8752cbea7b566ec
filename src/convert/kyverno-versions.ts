// What a converted policy needs of the Kyverno that is to run it. An older Kyverno drops a field that it does not know.
import { dottedName, nodesOf, parseIfValid } from '../cel/index.ts';
import type { Resource } from '../kube/resource.ts';
import { ONLY_ON_TRIGGER } from '../rules/cel/mutate/existing.ts';
import { isObject, type Json, own } from '../values/json.ts';
import { mapExpressions } from './native/source.ts';

export interface Requirement {
  /** The first Kyverno that has the feature, or `Thyra` if none has. */
  readonly since: string;
  readonly feature: string;
}

/** Fields of a spec. A list on the way stands for each of its items. */
const FIELDS: Readonly<Record<string, string>> = {
  'targetMatchConstraints.expression': '1.19',
  'evaluation.skipBackgroundRequests': '1.19',
  useServerSideApply: '1.19',
  'attestors.cosign.keyless.additionalExtensions': '1.19',
  'attestors.cosign.keyless.identities.subjectExpression': '1.19',
};

const FUNCTIONS: Readonly<Record<string, string>> = { 'regex.replace': '1.19', 'json.marshal': '1.19' };

export function requirementsOf({ metadata, spec = {} }: Resource): Requirement[] {
  const called = new Set<string>();
  mapExpressions(spec, (expression) => {
    const root = parseIfValid(expression);
    for (const node of root ? nodesOf(root) : [])
      if (node.kind === 'call' && node.target) called.add(`${dottedName(node.target)}.${node.name}`);
    return expression;
  });
  const controllers = valuesAt(spec as Json, ['autogen', 'podControllers', 'controllers']);
  return [
    ...Object.entries(FIELDS).filter(([path]) => valuesAt(spec as Json, path.split('.')).length > 0),
    ...Object.entries(FUNCTIONS).flatMap(([name, since]) => (called.has(name) ? [[`${name}()`, since]] : [])),
    ...(controllers.includes('replicationcontrollers') ? [['autogen for ReplicationControllers', 'Thyra']] : []),
    ...(metadata?.annotations?.[ONLY_ON_TRIGGER]
      ? [['mutate.targets without mutateExistingOnPolicyUpdate', 'Thyra']]
      : []),
  ].map(([feature = '', since = '']) => ({ feature, since }));
}

function valuesAt(value: Json | undefined, path: readonly string[]): Json[] {
  if (Array.isArray(value)) return value.flatMap((item) => valuesAt(item, path));
  const [key, ...rest] = path;
  if (key === undefined) return value === undefined ? [] : [value];
  return isObject(value) ? valuesAt(own(value, key), rest) : [];
}

/** Both are versions such as `1.18`. */
export function isAtLeast(version: string, since: string): boolean {
  return since !== 'Thyra' && version.localeCompare(since, 'en', { numeric: true }) >= 0;
}
