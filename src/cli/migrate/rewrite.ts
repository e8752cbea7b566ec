// Puts the new policies and exceptions in the places of the old, and leaves the rest of each file as it is.
import type { Resource } from '../../kube/resource.ts';
import type { Document } from '../../policy/document.ts';
import type { ClassicPolicy } from '../../policy/types.ts';
import { groupBy } from '../../values/group-by.ts';
import { isObject, type Json, type JsonObject, type JsonPath } from '../../values/json.ts';
import { parseYamlSpan, splitYamlDocuments } from '../../values/yaml.ts';
import { identityOf, isConverted, type PolicyMigration, policiesNamedBy, policyKey } from './plan.ts';
import { withLineEndsOf } from './yaml/format.ts';
import { formatSuccessors, type Successor } from './yaml/successors.ts';

export interface Replacement {
  readonly document: Document;
  readonly successors: readonly Successor[];
  /** Whether the classic document stays too, as an exception does that also names a policy which stays. */
  readonly isKept?: boolean;
}

export function policyReplacement({ policy, conversion }: PolicyMigration): Replacement {
  const names = ((policy.value as ClassicPolicy).spec.rules ?? []).map(({ name }) => name);
  const successors = conversion.resources.map((resource) => {
    const translations = conversion.translations.filter(({ resources }) => resources[0] === resource);
    return { resource, rules: translations.map(({ rules }) => names.indexOf(rules[0] ?? '')) };
  });
  return { document: policy, successors };
}

/** Returns nothing for an exception that names no converted policy. */
export function exceptionReplacement(exception: Document, outcomes: readonly PolicyMigration[]): Replacement[] {
  const named = outcomes.filter(({ policy }) => policiesNamedBy(exception).includes(policyKey(policy.value)));
  if (!named.some(isConverted)) return [];
  const resources = named.filter(isConverted).flatMap(({ exceptions }) => exceptions.get(exception) ?? []);
  const distinct = new Map(resources.map((resource) => [identityOf(resource), resource]));
  const isGiven = (name: string): boolean => named.some(({ policy }) => policyKey(policy.value) === name);
  return [
    {
      document: exception,
      successors: [...distinct.values()].map((resource) => ({ resource, rules: [] })),
      isKept: !named.every(isConverted) || !policiesNamedBy(exception).every(isGiven),
    },
  ];
}

/** The successors of one document, without the rest of its file. */
export function formatReplacement({ document: { origin }, successors }: Replacement): string {
  const span = origin && !origin.prefix ? splitYamlDocuments(origin.text)[origin.index] : undefined;
  return formatSuccessors(origin && span ? origin.text.slice(span.start, span.end) : '', successors);
}

/** The new text of a file. All the replacements must be of documents in that one file. */
export function rewriteFile(file: string, text: string, replacements: readonly Replacement[]): string {
  const byIndex = groupBy(replacements, ({ document }) => document.origin?.index);
  let result = text;
  for (const [index, span] of [...splitYamlDocuments(text).entries()].toReversed()) {
    const own = byIndex.get(index) ?? [];
    const [first] = own;
    if (!first) continue;
    const original = text.slice(span.start, span.end);
    const marker = /^\s*(?:#.*\s*)*---/.test(original) ? '---\n' : '';
    let written: string;
    if (file.endsWith('.json') || first.document.origin?.prefix) {
      const items = withItemsReplaced(parseYamlSpan(text, span), [], own);
      const value = items.length === 1 && items[0] ? items[0] : { apiVersion: 'v1', kind: 'List', items };
      written = file.endsWith('.json')
        ? `${JSON.stringify(value, undefined, 2)}\n`
        : marker + formatSuccessors(original, [{ resource: value as Resource, rules: [] }]);
    } else if (first.isKept) {
      const added = first.successors.length > 0 ? `---\n${formatSuccessors('', first.successors)}` : '';
      written = `${original.trimEnd()}\n${added}`;
    } else {
      const note =
        first.successors.length === 0
          ? `# The exception ${first.document.value.metadata?.name} is now part of the policy that it named.\n`
          : '';
      written = marker + formatReplacement(first) + note;
    }
    result = result.slice(0, span.start) + withLineEndsOf(text, written) + result.slice(span.end);
  }
  return result;
}

/** A List's items are replaced within it, and the List loses its type, since they may now be of several. */
function withItemsReplaced(value: Json, prefix: JsonPath, replacements: readonly Replacement[]): Json[] {
  const own = replacements.find(({ document }) => (document.origin?.prefix ?? []).join() === prefix.join());
  if (own) return [...(own.isKept ? [value] : []), ...own.successors.map(({ resource }) => resource as Json)];
  if (!isObject(value) || !Array.isArray(value['items']) || !String(value['kind']).endsWith('List')) return [value];
  const type: JsonObject =
    value['kind'] === 'List' ? {} : { apiVersion: value['apiVersion'] ?? '', kind: String(value['kind']).slice(0, -4) };
  const items = value['items'].flatMap((item, at) =>
    withItemsReplaced(isObject(item) ? { ...type, ...item } : item, [...prefix, 'items', at], replacements),
  );
  return [{ apiVersion: 'v1', kind: 'List', items }];
}
