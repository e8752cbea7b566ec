// A function with no model is an unknown function: equal uses give equal results, and nothing else is known.
import type { Value } from '../../cel/index.ts';
import type { Schema } from '../../kube/openapi.ts';
import { EvaluationError } from '../../values/errors.ts';
import { TRUE, truth } from './formula.ts';
import { withVariable } from './lists.ts';
import { newTerm } from './term.ts';
import type { Cases, Formula, Hints, Place, Segment, Shape, TermType } from './types.ts';
import { ABSENT, constant, is, known, read, typeOfValue } from './value.ts';

export interface FunctionSignature {
  /** Two functions with the same name must mean the same. */
  readonly name: string;
  readonly run: (...args: never[]) => Value;
  readonly place: Place;
  readonly types?: readonly TermType[] | undefined;
  readonly schema?: Schema | undefined;
  /** The function never fails on these arguments. */
  readonly isTotal?: boolean | undefined;
  /** The result depends on more than the arguments, such as the time. */
  readonly isImpure?: boolean;
  readonly hints?: Hints | undefined;
}

let calls = new Map<string, Cases>();

export function resetCalls(): void {
  calls = new Map();
}

/** Gives the calls whose results are unknown. */
export function callKeys(): string[] {
  return [...calls].filter(([, result]) => result.length > 1 || result[0]?.shape.kind === 'term').map(([key]) => key);
}

/** The result is absent where the function fails. With constant arguments, the function is simply run. */
export function call(signature: FunctionSignature, args: readonly Shape[]): Cases {
  const key = `${signature.name}(${args.map(describe).join()})`;
  let result = calls.get(key);
  if (!result) calls.set(key, (result = apply(signature, args)));
  return result;
}

function apply(
  { run, place, types, schema, isTotal, isImpure, hints }: FunctionSignature,
  args: readonly Shape[],
): Cases {
  const compute = run as (...args: Value[]) => Value;
  const values = args.flatMap((arg) => (arg.kind === 'constant' ? [arg.value] : []));
  if (isImpure || values.length < args.length) {
    const present = isTotal ? TRUE : undefined;
    return read(newTerm({ kind: 'call', args, run: compute, place }, { types, schema, present, hints }));
  }
  try {
    return known(compute(...values));
  } catch (error) {
    if (error instanceof EvaluationError) return ABSENT;
    throw error;
  }
}

/** Models a call that never fails and always gives a value of one type. */
export function totalCall(type: TermType, signature: FunctionSignature, args: readonly Shape[]): Shape {
  return call({ ...signature, types: [type], isTotal: true }, args)[0]?.shape ?? constant(null);
}

export function predicate(name: string, run: (...args: never[]) => boolean, place: Place, args: Shape[]): Formula {
  const [first] = args;
  if (args.length === 1 && first?.kind === 'constant') return truth(run(first.value as never));
  return is(call({ name, run, place, types: ['boolean'], isTotal: true }, args), true);
}

/** Gives a text that only equal shapes share. */
export function describe(shape: Shape | undefined): string {
  switch (shape?.kind) {
    case 'term':
      return `#${shape.term.id}${shape.type}`;
    case 'constant':
      return describeValue(shape.value);
    case 'list':
      return `[${describeSegments(shape.segments)}]`;
    case 'map':
      return `{#${shape.base?.id} ${[...shape.fields].map(([name, value]) => JSON.stringify(name) + describeCases(value)).join()}}`;
    case 'optional':
      return `?${describe(shape.content)}`;
    default:
      return shape?.kind ?? 'none';
  }
}

function describeCases(cases: Cases): string {
  return `<${cases.map(({ when, shape }) => `${when}:${describe(shape)}`).join()}>`;
}

function describeSegments(segments: readonly Segment[]): string {
  const parts = segments.map((segment) => {
    if ('value' in segment) return `${segment.when}${describeCases(segment.value)}`;
    return withVariable(
      segment.over,
      (variable) => `${segment.when}@${variable.id}[${describeSegments(segment.each(variable))}]`,
    );
  });
  return parts.join();
}

const identities = new WeakMap<object, number>();
let lastIdentity = 0;

function describeValue(value: Value): string {
  if (typeof value !== 'object' || value === null)
    return typeof value === 'string' ? JSON.stringify(value) : String(value);
  if (Array.isArray(value)) return `[${value.map(describeValue).join()}]`;
  if (typeOfValue(value) === 'map') {
    return `{${Object.entries(value)
      .map(([key, item]) => JSON.stringify(key) + describeValue(item as Value))
      .join()}}`;
  }
  if (!identities.has(value)) identities.set(value, ++lastIdentity);
  return `&${identities.get(value)}`;
}
