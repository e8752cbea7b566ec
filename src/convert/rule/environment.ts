import type { Operation } from '../../kube/admission.ts';
import type { KindCatalog } from '../catalog.ts';
import type { Cel } from '../cel/tree.ts';
import type { MatchedResource } from '../match/kinds.ts';
import type { InputShape } from '../value/shape.ts';
import type { TranslatedValue } from '../value/value.ts';

export type ConversionTarget = 'cel' | 'native';

/** The translation records here all that a rule reads, so that the self-check can vary it. */
export interface RecordedReads {
  readonly object: InputShape;
  /** The metadata and spec of a Pod, wherever the object keeps them. */
  readonly pod: InputShape;
  readonly request: InputShape;
  readonly namespace: InputShape;
  /** The key is `apiVersion resource`, or `image`, `http` or `global`. */
  readonly lookups: Map<string, InputShape>;
  /** The kinds of those resources, where the rule names them. */
  readonly kinds: Map<string, string>;
}

/** Unless `present` holds, the classic rule gives an error where it reads `get`. */
export interface Need extends Pick<TranslatedValue, 'get' | 'present'> {
  /** Whether the error is that a function refuses an argument. Loops forgive a missing key, but not this. */
  readonly isArgument?: boolean | undefined;
}

/** What an expression can refer to, at its place in the rule that is being translated. */
export interface Environment {
  readonly target: ConversionTarget;
  readonly catalog: KindCatalog;
  readonly readings: RecordedReads;
  /** A Policy has a namespace, and a ClusterPolicy has none. */
  readonly namespace: string | undefined;
  readonly matched: readonly MatchedResource[];
  readonly operations: readonly Operation[];
  /** Whether the rule is written for Pods and reaches into the templates of their controllers too. */
  readonly autogen: boolean;
  /** Whether the rule is asked about the old object, as if an unknown user had just created it. */
  readonly asOld: boolean;
  /** Context entries and loop variables. Each use is translated anew, so that it has macro variables of its own. */
  readonly names: ReadonlyMap<string, () => TranslatedValue>;
  /** Collects what must be present for the variables that were read to have a value. */
  readonly required?: Cel[] | undefined;
  /** Collects the values without which the classic rule gives an error, where such an error would deny the request. */
  readonly needs?: Need[] | undefined;
  /** Whether a condition that holds here leads to a violation, so that missing a match would admit too much. */
  readonly matchDenies?: boolean | undefined;
  /** Whether a context entry's `default` takes the place of an error here. */
  readonly hasDefault?: boolean | undefined;
  /** Whether the kind, name and namespace are read from the object, as mutations and deletions must. */
  readonly fromObject?: boolean | undefined;
  /** Whether the expression belongs to a mutation. The API server does not check those against a kind's schema. */
  readonly isMutation?: boolean | undefined;
  /** Whether `object` is an existing resource that is being changed, and no longer that of the request. */
  readonly inTarget?: boolean | undefined;
  /** Whether the rule is about stored resources and sees no real request. */
  readonly isScan?: boolean | undefined;
  /** A map whose fields are variables too, as those of an attestation's predicate are. */
  readonly outermost?: TranslatedValue | undefined;
  note(text: string): void;
}

export function withName(env: Environment, name: string, value: () => TranslatedValue): Environment {
  return { ...env, names: new Map([...env.names, [name, value]]) };
}
