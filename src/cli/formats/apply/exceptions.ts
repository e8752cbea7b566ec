import type { Result } from '../../../engine/evaluation.ts';
import type { Resource } from '../../../kube/resource.ts';
import { writtenRuleName } from '../../../rules/classic/autogen.ts';
import { formatDuration, parseDuration } from '../../../values/time/duration.ts';
import type { JsonObject } from '../../../values/json.ts';
import { formatYaml } from '../../../values/yaml.ts';
import { refuse } from '../../../offline/input/input-error.ts';
import { formatTotals, type PrintedResult, type Printer, type PrintContext } from './printer.ts';

export function createPrinter({ flags: { generatedExceptionTtl = '0', outputFormat }, output }: PrintContext): Printer {
  const ttl =
    parseDuration(generatedExceptionTtl) ?? refuse(`"${generatedExceptionTtl}" is not a duration, such as 720h`);
  const labels = ttl > 0n ? { 'cleanup.kyverno.io/ttl': formatDuration(ttl) } : undefined;
  const items: object[] = [];
  return {
    add({ subject: { resource, payload } }, entries) {
      for (const entry of entries) {
        const { row, result, known } = entry;
        if (row.result !== 'fail' || known || payload || result.policy.language === 'native') continue;
        const { kind, metadata: { namespace, name } = {} } = resource;
        const words = [result.policy.name, row.rule, namespace, kind, name].filter(Boolean).join('-');
        const metadata = {
          name: words
            .toLowerCase()
            .replace(/[^a-z0-9]+/g, '-')
            .slice(0, 253)
            .replace(/-$/, ''),
          labels,
        };
        const [apiVersion, spec] =
          result.policy.language === 'classic'
            ? ['kyverno.io/v2', classicSpec(resource, entry)]
            : ['policies.kyverno.io/v1', celSpec(resource, result)];
        const exception = { apiVersion, kind: 'PolicyException', metadata, spec };
        if (outputFormat === 'json') items.push(exception);
        else output.write(`---\n${formatYaml(exception)}`);
      }
    },
    end(totals) {
      if (outputFormat === 'json') output.write(`${JSON.stringify({ apiVersion: 'v1', kind: 'List', items })}\n`);
      console.error(formatTotals(totals));
    },
  };
}

/** An exception for a Pod controller has to cover what the controller makes too. */
function classicSpec(
  { kind = '', metadata: { name = '', namespace } = {} }: Resource,
  { row, result }: PrintedResult,
): JsonObject {
  const { autogen, name: rule } = result.rule;
  const base = writtenRuleName(rule);
  const between = { CronJob: ['Job'], Deployment: ['ReplicaSet'] }[kind] ?? [];
  const resources = {
    kinds: autogen ? [kind, ...between, 'Pod'] : [kind],
    names: autogen ? [name, `${name}-*`] : [name],
    ...(namespace && { namespaces: [namespace] }),
  };
  const controls = JSON.parse(row.properties.controlsJSON ?? '[]') as { Name: string; Images?: string[] | null }[];
  const podSecurity = controls.map(({ Name, Images }) => ({
    controlName: Name,
    ...(Images?.length ? { images: Images.map((image) => image.replace(/(?::[^/@]*)?(?:@.*)?$/, '*')) } : {}),
  }));
  return {
    exceptions: [
      { policyName: row.policy, ruleNames: autogen ? [...new Set([rule, `autogen-${base}`, base])] : [rule] },
    ],
    match: { all: [{ resources }] },
    ...(podSecurity.length > 0 && { podSecurity }),
  };
}

function celSpec({ kind, metadata: { name, namespace } = {} }: Resource, { policy }: Result): JsonObject {
  const expression = Object.entries({ kind, 'metadata.namespace': namespace, 'metadata.name': name })
    .flatMap(([field, value]) => (value ? `object.${field} == ${JSON.stringify(value)}` : []))
    .join(' && ');
  return {
    policyRefs: [{ name: policy.name, kind: policy.kind }],
    matchConditions: [{ name: 'resource', expression }],
  };
}
