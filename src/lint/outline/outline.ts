// An outline is what the checks of `lint` see of a rule, in the same form for both languages: the kinds that it
// selects, and its patterns, queries and expressions with the schemas that each can reach. classic.ts and cel.ts build
// it.
import type { ApiResource } from '../../kube/discovery.ts';
import type { Schema } from '../../kube/openapi.ts';
import type { ClassicRule } from '../../policy/types.ts';
import { formatJson } from '../../values/json/text.ts';
import type { Json, JsonPath } from '../../values/json.ts';
import { hasWildcard } from '../../values/text/wildcard.ts';
import type { Catalog, ResourceNames } from '../catalog.ts';
import { union, type Shapes } from '../shapes.ts';

/** One kind or resource that a policy names. */
export interface Mention {
  readonly path: JsonPath;
  readonly text: string;
  readonly names: ResourceNames;
  readonly by: 'kind' | 'resource';
  readonly rows: readonly ApiResource[];
}

/** A mention that chooses what a rule applies to. */
export interface SelectingMention extends Mention {
  /** An empty list means any operation. */
  readonly operations: readonly string[];
  /** Its other restrictions, such as names or selectors, as text that can be compared. It may be empty. */
  readonly narrowing: string;
}

/** A pattern, a merge patch, a JSON Patch or generated data, with the shapes of the resource that it describes. */
export interface Fragment {
  readonly use: 'pattern' | 'merge' | 'json-patch' | 'data';
  readonly path: JsonPath;
  readonly value: Json;
  readonly shapes: Shapes;
  /** Whether it stands in a loop. */
  readonly looped: boolean;
}

/** JMESPath at `offset` within the text at `path`. */
export interface OutlinedQuery {
  readonly path: JsonPath;
  readonly onKey: boolean;
  /** Whether it stands within `{{ }}`. */
  readonly embedded: boolean;
  readonly offset: number;
  readonly text: string;
  readonly root: Shapes;
}

/** CEL at `offset` within the text at `path`. */
export interface CelExpression {
  readonly path: JsonPath;
  readonly offset: number;
  readonly text: string;
  readonly variables: ReadonlyMap<string, Shapes>;
}

/** What the checks need to know of a rule, in either language. A CEL policy is one rule. */
export interface Outline {
  readonly path: JsonPath;
  readonly effect: 'validate' | 'mutate' | 'delete' | 'other';
  readonly selections: readonly SelectingMention[];
  /** The kinds that are named for any other reason. */
  readonly mentions: readonly Mention[];
  /** Whether conditions or exclusions may keep it from a resource that it selects. */
  readonly conditional: boolean;
  /** Whether a failure or an error of it denies the request. */
  readonly blocks: boolean;
  readonly fragments: readonly Fragment[];
  readonly queries: readonly OutlinedQuery[];
  readonly expressions: readonly CelExpression[];
  readonly classic?: Pick<ClassicRule, 'match' | 'exclude' | 'preconditions'>;
}

export function mention(catalog: Catalog, path: JsonPath, text: string, names: ResourceNames): Mention {
  return { path, text, names, by: 'kind', rows: catalog.find(names) };
}

/** A wildcard also takes in kinds that are not known. */
export function isOpenEnded({ names, by }: Mention): boolean {
  return hasWildcard(names[by]);
}

export function shapesOfMentions(catalog: Catalog, mentions: readonly Mention[]): Shapes {
  const unknown: Schema[] = [catalog.anyResource];
  if (mentions.length === 0) return unknown;
  return union(...mentions.map((each) => (isOpenEnded(each) ? unknown : catalog.shapesOf(each.rows))));
}

export function selectsOperation({ operations }: SelectingMention, operation: string): boolean {
  return operations.length === 0 || operations.includes('*') || operations.includes(operation);
}

/** Gives text that is equal for equal restrictions, and empty if there are none. */
export function narrowingOf(...parts: (Json | undefined)[]): string {
  const isEmpty = (part: Json | undefined): boolean =>
    !part || (typeof part === 'object' && Object.values(part).every(isEmpty));
  return parts.every(isEmpty) ? '' : formatJson(parts.map((part) => (isEmpty(part) ? null : part)));
}
