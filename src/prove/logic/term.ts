// A term is one unknown value of the request. Its fields and items are made when a formula first names them.
import { fieldSchema, isClosed, type Schema } from '../../kube/openapi.ts';
import { allowedTypes } from '../../kube/schema-faults.ts';
import { all, and, FALSE, intern, TRUE } from './formula.ts';
import type { Formula, Hints, TermOrigin, Term, TermType, TypedTerm } from './types.ts';

export const JSON_TYPES: readonly TermType[] = ['string', 'integer', 'boolean', 'map', 'list', 'fraction', 'null'];

const TYPES_OF_SCHEMA: Readonly<Record<string, readonly TermType[]>> = {
  string: ['string'],
  integer: ['integer'],
  number: ['integer', 'fraction'],
  boolean: ['boolean'],
  object: ['map'],
  array: ['list'],
};

interface Traits {
  readonly schema?: Schema | undefined;
  readonly types?: readonly TermType[] | undefined;
  /** Without this, the term may be absent. */
  readonly present?: Formula | undefined;
  readonly hints?: Hints | undefined;
}

let terms: Term[] = [];

export function resetTerms(): void {
  terms = [];
}

export function allTerms(): Term[] {
  return [...terms];
}

export function newTerm(origin: TermOrigin, traits?: Traits): Term {
  return new Unknown(origin, traits);
}

class Unknown implements Term {
  readonly id: number = terms.push(this);
  readonly origin: TermOrigin;
  readonly schema: Schema | undefined;
  readonly types: readonly TermType[];
  readonly present: Formula;
  readonly hints: Hints;
  readonly children = new Map<string | number | TypedTerm, Term>();
  readonly #typed: Partial<Record<TermType, TypedTerm>> = {};
  readonly #is: Partial<Record<TermType, Formula>> = {};

  constructor(origin: TermOrigin, { schema, types, present, hints = {} }: Traits = {}) {
    this.origin = origin;
    this.schema = schema;
    this.types = types ?? typesOf(schema);
    this.hints = hints;
    this.present = present ?? and(origin.kind === 'entry' ? origin.parent.is('map') : TRUE, this.flag('present'));
  }

  get parent(): Term | undefined {
    return 'parent' in this.origin ? this.origin.parent : undefined;
  }

  get root(): Term {
    return this.parent?.root ?? this;
  }

  get name(): string | undefined {
    return this.origin.kind === 'entry' && typeof this.origin.key === 'string' ? this.origin.key : undefined;
  }

  get isMember(): Formula {
    return this.origin.kind === 'item' && this.origin.index === undefined ? this.flag('present') : this.present;
  }

  get knownFields(): string[] | undefined {
    return this.schema && isClosed(this.schema) ? Object.keys(this.schema.properties ?? {}).sort() : undefined;
  }

  flag(name: string): Formula {
    return intern(`${this.id} ${name}`, () => ({ kind: 'flag', term: this, name }));
  }

  /** A term has the first of its types whose flag is set, or else the last. So it always has exactly one. */
  is(type: TermType): Formula {
    const at = this.types.indexOf(type);
    if (at < 0) return FALSE;
    return (this.#is[type] ??= all([
      this.present,
      ...this.types.slice(0, at).map((earlier) => -this.flag(earlier)),
      at === this.types.length - 1 ? TRUE : this.flag(type),
    ]));
  }

  as(type: TermType): TypedTerm {
    return (this.#typed[type] ??= { kind: 'term', term: this, type });
  }

  entry(key: string | TypedTerm): Term {
    let child = this.children.get(key);
    if (child) return child;
    const { schema } = this;
    const origin: TermOrigin = { kind: 'entry', parent: this, key };
    if (typeof key === 'string') {
      const known = fieldSchema(schema, key);
      const isRuledOut = !known && schema !== undefined && isClosed(schema);
      const present = isRuledOut ? FALSE : isRequired(schema, key) ? this.is('map') : undefined;
      const isNullable = SENT_AS_NULL[schema?.title ?? '']?.includes(key);
      child = newTerm(origin, { schema: known, present, types: isNullable ? [...typesOf(known), 'null'] : undefined });
    } else {
      const values = schema?.properties ? undefined : schema?.additionalProperties;
      child = newTerm(origin, { schema: typeof values === 'object' ? values : undefined });
    }
    this.children.set(key, child);
    return child;
  }

  item(index: number, present: Formula): Term {
    let child = this.children.get(index);
    if (!child) {
      child = newTerm({ kind: 'item', parent: this, index }, { schema: this.schema?.items, present });
      this.children.set(index, child);
    }
    return child;
  }

  anyMember(type: 'list' | 'map'): Term {
    if (type === 'list') return newTerm({ kind: 'item', parent: this }, { schema: this.schema?.items, present: TRUE });
    return this.entry(newTerm({ kind: 'key', parent: this }, { types: ['string'], present: TRUE }).as('string'));
  }
}

/** The API server demands these fields, although its schemas mark them optional. */
const ALSO_REQUIRED: Readonly<Record<string, readonly string[]>> = {
  Pod: ['spec'],
  PodTemplateSpec: ['spec'],
  JobTemplateSpec: ['spec'],
  CronJob: ['spec'],
  DaemonSet: ['spec'],
  Deployment: ['spec'],
  Job: ['spec'],
  ReplicaSet: ['spec'],
  ReplicaSetSpec: ['template'],
  ReplicationController: ['spec'],
  ReplicationControllerSpec: ['template'],
  StatefulSet: ['spec'],
};

/** The API server sends these lists as null when they are unset. It leaves out nearly all other such fields. */
const SENT_AS_NULL: Readonly<Record<string, readonly string[]>> = {
  ClusterRole: ['rules'],
  EndpointSlice: ['endpoints', 'ports'],
  Role: ['rules'],
};

export function requiredFields(schema: Schema | undefined): string[] {
  return [...(schema?.required ?? []), ...(ALSO_REQUIRED[schema?.title ?? ''] ?? [])];
}

function isRequired(schema: Schema | undefined, key: string): boolean {
  return requiredFields(schema).includes(key);
}

function typesOf(schema: Schema | undefined): readonly TermType[] {
  const types = schema ? allowedTypes(schema).flatMap((type) => TYPES_OF_SCHEMA[type] ?? []) : [];
  if (types.length === 0) return JSON_TYPES;
  return (schema as { nullable?: boolean }).nullable ? [...types, 'null'] : types;
}
