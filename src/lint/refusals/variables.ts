import { fieldChain } from '../../jmespath/ast.ts';
import { isObject, type Json } from '../../values/json.ts';
import { didYouMean } from '../../values/text/nearest.ts';
import { HOLE, parseQueryIfValid } from '../jmespath-shapes.ts';
import { fieldNames } from '../shapes.ts';
import type { RefusalInput } from './refusal.ts';

/** Kyverno lets any variable pass that holds one of these words, so a cluster may already have such a policy. */
const PASSES = /request|element|image|serviceAccountName/;

/** A plain `{{ name.field }}` that nothing in the rule defines. */
export function refuseUndefinedVariables({ rule, outline, refuse }: RefusalInput): void {
  const defined = contextNames(rule);
  for (const { path, text, root, embedded, offset } of outline.queries) {
    const ast = embedded && !PASSES.test(text) && !text.includes(HOLE) ? parseQueryIfValid(text) : undefined;
    const [name] = (ast && fieldChain(ast)) ?? [];
    if (
      name === undefined ||
      fieldNames(root).includes(name) ||
      defined.some((prefix) => text.trim().startsWith(prefix))
    )
      continue;
    const start = offset + text.indexOf(name);
    const fix = didYouMean(name, fieldNames(root)) ?? "add it to the rule's context";
    refuse(path, `policy contains invalid variables: ${name} is not defined`, fix, { start, end: start + name.length });
  }
}

function contextNames(value: Json): string[] {
  if (typeof value !== 'object' || value === null) return [];
  const entries = isObject(value) && Array.isArray(value.context) ? value.context.filter(isObject) : [];
  return [
    ...entries.flatMap(({ name }) => (typeof name === 'string' ? name : [])),
    ...Object.values(value).flatMap(contextNames),
  ];
}
