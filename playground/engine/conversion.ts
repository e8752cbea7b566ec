import { convertPolicy, isClassicException, isConvertible } from '../../src/convert/convert.ts';
import { isMeantAsPolicy } from '../../src/policy/intent.ts';
import { formatYaml } from '../../src/values/yaml.ts';
import type { Conversion, Input, Problem } from '../protocol.ts';
import { manifestsIn, readEditor } from './editors.ts';
import { problemOf } from './problems.ts';

/** Gives the policy editor's text in CEL, with all that stood beside the classic policies, so it can take their place. */
export async function convert(input: Input): Promise<Conversion> {
  const problems: Problem[] = [];
  const written = (await readEditor('policy', input, problems, manifestsIn)) ?? [];
  // Old and new are compared on the resources too, but a conversion does not need them.
  const samples = (await readEditor('resource', input, [], manifestsIn)) ?? [];
  const resources = [...written, ...samples].map(({ value }) => value).filter((value) => !isMeantAsPolicy(value));
  const exceptions = written.filter(({ value }) => isClassicException(value));
  const conversions = new Map(
    written
      .filter(({ value }) => isConvertible(value))
      .map((policy) => [policy, convertPolicy(policy, { exceptions, resources })]),
  );
  const all = [...conversions.values()];
  problems.push(...(await Promise.all(all.flatMap(({ diagnostics }) => diagnostics).map(problemOf))));
  const converted = all.filter((conversion) => conversion.resources.length > 0);
  if (converted.length === 0) return { problems };

  // A classic policy that did not convert stays, and still needs its exceptions.
  const kept = converted.length < all.length ? written : written.filter((document) => !exceptions.includes(document));
  const documents = kept.flatMap((document) => {
    const replacements = conversions.get(document)?.resources ?? [];
    return replacements.length > 0 ? replacements : [document.value];
  });
  return { problems, yaml: documents.map((document) => formatYaml(document)).join('---\n') };
}
