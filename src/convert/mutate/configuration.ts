// Apply configurations: the partial objects that server-side apply merges into a resource.
import type { Schema } from '../../kube/openapi.ts';
import { isFalse, isTrue, macro, or, TRUE } from '../cel/logic.ts';
import { type Cel, constantOf, isIdentifier, isSame, list, name } from '../cel/tree.ts';
import { type Iteration, typeOf, type TranslatedValue } from '../value/value.ts';

/** A part of an apply configuration. It becomes CEL last, because the name of its type depends on where it stands. */
export type ConfigurationPart =
  | { readonly form: 'value'; readonly value: Cel }
  | { readonly form: 'fields'; readonly isStruct: boolean; readonly members: readonly Member[] }
  | { readonly form: 'items'; readonly items: readonly ConfigurationPart[] }
  | { readonly form: 'each'; readonly loop: Iteration; readonly item: ConfigurationPart };

/** A part, and the condition under which it is included. Without that, it would create empty maps and lists. */
export interface Included {
  readonly when: Cel;
  readonly part: ConfigurationPart;
}

export interface Member extends Included {
  readonly key: Cel;
}

export const plainValue = (value: Cel): Included => ({ when: TRUE, part: { form: 'value', value } });

export const isStruct = (part: ConfigurationPart | undefined): part is ConfigurationPart & { form: 'fields' } =>
  part?.form === 'fields' && part.isStruct;

export function isScalar(value: Pick<TranslatedValue, 'schema'>): boolean {
  return !['array', 'object', 'unknown'].includes(typeOf(value));
}

/** Whether an apply configuration may write into this map or list. The API server refuses an atomic one. */
export function isMergeable(schema: Schema | undefined): boolean {
  if (schema?.type === 'array') return ['map', 'set'].includes(schema['x-kubernetes-list-type'] ?? '');
  return schema?.type === 'object' && schema['x-kubernetes-map-type'] !== 'atomic';
}

/** Gives the members as a part of `holder`. It gives undefined if an apply configuration cannot write there. */
export function fieldsOf(holder: TranslatedValue, given: readonly Member[]): Included | undefined {
  const members = given.filter(({ when }) => !isFalse(when));
  if (members.length > 0 && !isMergeable(holder.schema)) return undefined;
  const hasFields = Boolean(holder.schema?.properties) && members.every(({ key }) => isFieldName(key));
  // Kubernetes and Kyverno read an apply configuration's plain maps only one level deep.
  if (!hasFields && members.some(({ part }) => part.form !== 'value')) return undefined;
  const when =
    isTrue((holder.stored ?? holder).present) && members.length > 0
      ? TRUE
      : or(...members.map((member) => member.when));
  const inner = members.map((member) => (isSame(member.when, when) ? { ...member, when: TRUE } : member));
  return { when, part: { form: 'fields', isStruct: hasFields, members: inner } };
}

// Kubernetes reads two underscores in the name of a field as an escape.
function isFieldName(key: Cel): boolean {
  const text = constantOf(key);
  return typeof text === 'string' && isIdentifier(text) && !text.includes('__');
}

/** `type` is the name that a struct has in this place, such as `Object.spec`. */
export function spellPart(part: ConfigurationPart, type: string): Cel {
  switch (part.form) {
    case 'value':
      return part.value;
    case 'items':
      return list(part.items.map((item) => spellPart(item, type)));
    case 'each': {
      const { over, local, where } = part.loop;
      return macro(
        isTrue(where) ? over : macro(over, 'filter', local, where),
        'map',
        local,
        spellPart(part.item, type),
      );
    }
    case 'fields': {
      const own = part.isStruct ? type : undefined;
      const entries = part.members.map(({ key, when, part: inner }): [Cel, Cel] => {
        const field = String(constantOf(key));
        const value = spellPart(inner, `${type}.${field}`);
        return [own ? name(field) : key, isTrue(when) ? value : { op: 'when', test: when, operand: value }];
      });
      return { op: 'map', type: own, entries };
    }
  }
}
