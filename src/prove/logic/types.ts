// The types of the logic. They refer to each other, so they stand in one file.
import type { Value } from '../../cel/index.ts';
import type { Schema } from '../../kube/openapi.ts';
import type { Document } from '../../policy/document.ts';
import type { JsonPath } from '../../values/json.ts';

/** A place in a policy. An undecided answer names the construct that stands there. */
export interface Place {
  readonly document?: Document | undefined;
  readonly path: JsonPath;
  readonly construct?: string;
}

/** Asks for the requests that reach the condition at `path` and make it `held`. They end in an error of cause `probe`. */
export interface Probe {
  readonly path: JsonPath;
  readonly held: boolean;
}

/** A formula is the number of its gate, and its negation is the negative number. Equal formulas share a number. */
export type Formula = number;

/** At least `count` members of a list or a map satisfy `body`. */
export interface Quantifier {
  readonly kind: 'some';
  readonly range: Term;
  readonly variable: Term;
  readonly body: Formula;
  readonly count: number;
  /** Gives the body for another member than `variable`. */
  readonly instantiate: (member: Term) => Formula;
}

export type Atom =
  /** The term is `present`, is the boolean `true`, or has the type of this name. */
  | { readonly kind: 'flag'; readonly term: Term; readonly name: string }
  | { readonly kind: 'test'; readonly subject: TypedTerm; readonly test: Test }
  | { readonly kind: 'same'; readonly left: TypedTerm; readonly right: TypedTerm }
  /** The logic does not model this fact, so a proof must hold whichever way it goes. */
  | { readonly kind: 'choice'; readonly place: Place }
  | Quantifier;

export type LogicGate = Atom | { readonly kind: 'and'; readonly parts: readonly Formula[] };

/** A set of texts that an automaton recognizes. */
export type Language =
  | { readonly regex: string }
  /** The wildcard patterns that match this text. */
  | { readonly patternsFor: string };

/**
 * A property of one text or number. `holds` is its meaning, and is mostly the engine's own code. The other fields
 * describe it to the solver. A test with no description can still be satisfied by a sample, but never proves anything
 * beyond being equal to itself.
 */
export interface Test {
  /** Two tests with the same key must mean the same. */
  readonly key: string;
  readonly holds: (value: never) => boolean;
  /** Values that are worth trying, on either side of the test. */
  readonly samples: readonly Value[];
  /** It holds for these values and no others. */
  readonly values?: readonly Value[];
  /** It holds for the texts of this language and no others. */
  readonly language?: Language | undefined;
  /** It holds only for texts of this language, but maybe not for all of them. */
  readonly within?: Language;
  /** It holds for the numbers that are written as a text of this language, and no others. */
  readonly written?: Language | undefined;
  /** It holds when the number, or the text's amount by some measure, reaches this bound. */
  readonly bound?: { readonly measure: string; readonly amount: number | bigint; readonly isStrict: boolean };
  readonly place?: Place;
}

/** A `fraction` is a number that is not whole. `other` is a CEL value that JSON lacks, such as a duration. */
export type TermType = 'string' | 'integer' | 'fraction' | 'boolean' | 'map' | 'list' | 'null' | 'other';

/** A term, in the case that it has this type. */
export interface TypedTerm {
  readonly kind: 'term';
  readonly term: Term;
  readonly type: TermType;
}

/** The result of a function that the logic does not model. The term is absent where the function fails. */
export interface OpaqueCall {
  readonly kind: 'call';
  readonly args: readonly Shape[];
  readonly run: (...args: Value[]) => Value;
  readonly place: Place;
}

export type TermOrigin =
  /** An input, such as the object or the answer to a lookup. */
  | { readonly kind: 'root'; readonly name: string }
  | { readonly kind: 'entry'; readonly parent: Term; readonly key: string | TypedTerm }
  /** An item of a list. With no index it may be any item. */
  | { readonly kind: 'item'; readonly parent: Term; readonly index?: number }
  /** Any key of a map. */
  | { readonly kind: 'key'; readonly parent: Term }
  | OpaqueCall;

/** What is known about a call, so that some facts about its result become facts about its arguments. */
export interface Hints {
  /** The result is a count, and this says when it reaches a number. */
  atLeast?: (count: number) => Formula | undefined;
  equals?: (text: string) => Formula | undefined;
  /** The result is a list with this size and these items. */
  size?: Shape;
  item?: (index: number) => Cases | undefined;
  /** The result is this number written out. */
  textOf?: TypedTerm;
  /** The result is the CEL quantity that this text spells. */
  quantityOf?: TypedTerm;
  /** The result is `text` with every `mark` replaced. */
  replaced?: { readonly text: Shape; readonly mark: string; readonly by: string };
  /** The result is a text that matches this regular expression, whatever the arguments are. */
  syntax?: string;
  /** The result has the items of this list, in another order. */
  reordered?: Shape;
  /** The result is the number of these items. */
  counted?: readonly Segment[];
}

/** One unknown value: a part of the request, or the result of a call. */
export interface Term {
  readonly id: number;
  readonly origin: TermOrigin;
  readonly schema: Schema | undefined;
  readonly types: readonly TermType[];
  readonly present: Formula;
  readonly hints: Hints;
  /** The fields and items that some formula has named. */
  readonly children: ReadonlyMap<string | number | TypedTerm, Term>;
  readonly parent: Term | undefined;
  readonly root: Term;
  /** The name under which its map holds it, if the policy spells that out. */
  readonly name: string | undefined;
  /** Whether its list or map holds it. */
  readonly isMember: Formula;
  /** The fields that it may have, if the schema lists them all. */
  readonly knownFields: string[] | undefined;
  flag(name: string): Formula;
  is(type: TermType): Formula;
  as(type: TermType): TypedTerm;
  entry(key: string | TypedTerm): Term;
  item(index: number, present: Formula): Term;
  /** A new name for any item of the list or any entry of the map. It may denote the same member as another name. */
  anyMember(type: 'list' | 'map'): Term;
}

/** The classic language treats a missing key and a wrong argument apart from other errors. */
export type Cause = 'probe' | 'missing' | 'argument' | 'other';

/** A list is a row of segments: single items, and the items that come from each member of an unknown list or map. */
export type Segment =
  | { readonly when: Formula; readonly value: Cases }
  | { readonly when: Formula; readonly over: TypedTerm; readonly each: (member: Term) => readonly Segment[] };

/** A value whose type is known, though its content may not be. */
export type Shape =
  | TypedTerm
  | { readonly kind: 'constant'; readonly value: Value }
  /** In a list that `isLiteral`, each segment is one item at its own index. */
  | { readonly kind: 'list'; readonly segments: readonly Segment[]; readonly isLiteral?: boolean }
  /**
   * These fields are laid over those of `base`. A field may be absent. `values` may say more of the values than `base`
   * does.
   */
  | {
      readonly kind: 'map';
      readonly base?: Term | undefined;
      readonly fields: ReadonlyMap<string, Cases>;
      readonly values?: readonly Segment[];
    }
  | { readonly kind: 'optional'; readonly content: Shape | undefined }
  | { readonly kind: 'absent' }
  | { readonly kind: 'error'; readonly cause: Cause };

/** The shape that a value has when a formula holds. */
export interface Case {
  readonly when: Formula;
  readonly shape: Shape;
}

/** Exactly one case applies to any request for which the value is asked. */
export type Cases = readonly Case[];
