import { convertPolicy, isClassicException, isConvertible } from '../../src/convert/convert.ts';
import type { Resource } from '../../src/kube/resource.ts';
import type { Document } from '../../src/policy/document.ts';
import { formatYaml } from '../../src/values/yaml.ts';
import type { Conversion } from '../protocol.ts';
import { problemOf } from './problems.ts';

/** Undefined where no policy is classic. Old and new are compared on `resources` too. */
export async function conversionOf(
  policies: readonly Document[],
  resources: readonly Resource[],
): Promise<Conversion | undefined> {
  const exceptions = policies.filter(({ value }) => isClassicException(value));
  const conversions = policies
    .filter(({ value }) => isConvertible(value))
    .map((policy) => convertPolicy(policy, { exceptions, resources }));
  if (conversions.length === 0) return undefined;
  const converted = conversions.flatMap((conversion) => conversion.resources);
  return {
    yaml: converted.map((resource) => formatYaml(resource)).join('---\n'),
    problems: await Promise.all(conversions.flatMap(({ diagnostics }) => diagnostics).map(problemOf)),
  };
}
