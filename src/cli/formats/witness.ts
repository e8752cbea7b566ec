import { locate } from '../../policy/position.ts';
import type { Place } from '../../prove/logic/types.ts';
import type { Witness } from '../../prove/witness.ts';
import { labelOf } from '../../prove/written-rules.ts';
import { formatYaml } from '../../values/yaml.ts';

export interface FileLine {
  readonly file?: string;
  readonly line?: number;
}

export async function locationOf({ document, path }: Place): Promise<FileLine> {
  if (!document?.origin) return {};
  const { file, line } = await locate(document.origin, path);
  return { file, line };
}

export function prefixOf({ file, line }: FileLine): string {
  return file ? `${file}:${line}: ` : '';
}

export function indent(text: string, margin = '  '): string {
  return text.trimEnd().replace(/^(?=.)/gm, margin);
}

export function describeRequest({ operation, object, subResource, name, namespace, dryRun }: Witness): string {
  const target = name ? ` of ${namespace}/${name}` : '';
  return `${operation} of this ${object.kind}${subResource ? `, through the subresource ${subResource}${target}` : ''}${dryRun ? ', as a dry run' : ''}`;
}

/** The manifest, and whatever else the verdict depends on. */
export function formatWitness(witness: Witness): string {
  const { operation, object, oldObject, userInfo, context = [], lookups } = witness;
  const old = operation === 'UPDATE' && oldObject && formatYaml(oldObject);
  const sections = [
    [`${describeRequest(witness)}:`, formatYaml(object)],
    old && (old === formatYaml(object) ? ['The old object is the same.', ''] : ['The old object:', old]),
    userInfo && ['The user:', formatYaml(userInfo)],
    context.length > 0 && ['The cluster holds:', context.map((resource) => formatYaml(resource)).join('---\n')],
    lookups && ['The lookups answer:', formatYaml(lookups)],
  ];
  return sections
    .flatMap((section) => (section ? [`${section[0]}\n${indent(section[1] ?? '')}`.trimEnd()] : []))
    .join('\n');
}

export function formatFailures({ failures }: Witness): string {
  return failures
    .map(
      ({ policy, rule, status, message }) =>
        `${status} ${labelOf(policy, rule)}: ${message.replace(/\s+/g, ' ').trim()}`,
    )
    .join('\n');
}

/** The UserInfo and Context files that `apply` and `test` take, where the witness needs them. */
export function witnessFiles({ userInfo, context }: Witness): { user?: string; context?: string } {
  const apiVersion = 'cli.kyverno.io/v1alpha1';
  const { roles, clusterRoles, ...user } = userInfo ?? {};
  return {
    ...(userInfo && { user: formatYaml({ apiVersion, kind: 'UserInfo', roles, clusterRoles, userInfo: user }) }),
    ...(context && { context: formatYaml({ apiVersion, kind: 'Context', spec: { resources: context } }) }),
  };
}
