import { EvaluationError } from '../../values/errors.ts';
import { compileRegex } from '../../values/text/regex.ts';
import type { Activation } from '../activation.ts';
import type { Reference } from '../check/context.ts';
import type { Overload } from '../check/overload.ts';
import { parameterOf, type Type } from '../check/type.ts';
import { charge, chargeText } from '../cost.ts';
import { CelCompileError, fail } from '../errors.ts';
import { double, numberIn } from '../values/numbers.ts';
import { isList, typeNameOf, type Value } from '../values/value.ts';
import { noOverloadMessage } from './wording.ts';
import type { Evaluator, Step } from './step.ts';

type Callee = Extract<Reference, { kind: 'function' }>;
type Test = (value: Value) => boolean;
type Apply = (activation: Activation, args: Value[]) => Value;

export interface PlannedCall {
  readonly step: Step;
  /** Calls the overload that the values fit. */
  readonly apply: Apply;
}

/** Each character of a pattern that must be compiled at run time costs this much. */
const PATTERN_COST = 10;

export function planCall(callee: Callee, args: readonly Step[]): PlannedCall {
  // Even with one overload the values are tested: a `dyn` may hold anything.
  const candidates = callee.overloads.map((overload) => ({
    tests: overload.parameters.map(testFor),
    call: adapt(overload, callee, args),
  }));
  const apply: Apply = (activation, values) => {
    for (const { tests, call } of candidates) {
      let at = 0;
      while (at < tests.length && (tests[at] as Test)(values[at] as Value)) at++;
      if (at < tests.length) continue;
      const result = call(activation, values);
      chargeForSize(result);
      return result;
    }
    return fail(noOverloadMessage(callee.name, values));
  };
  const runs = args.map(({ run }) => run);
  return { apply, step: { run: gather(runs, apply) } };
}

function gather(runs: readonly Evaluator[], apply: Apply): Evaluator {
  const [first, second] = runs;
  if (first && runs.length === 1) return (activation) => apply(activation, [first(activation)]);
  if (first && second && runs.length === 2) {
    return (activation) => apply(activation, [first(activation), second(activation)]);
  }
  return (activation) =>
    apply(
      activation,
      runs.map((run) => run(activation)),
    );
}

function chargeForSize(value: Value): void {
  if (typeof value === 'string') chargeText(value.length);
  else if (isList(value)) charge(value.length);
}

/** A search costs what Kubernetes estimates, and at least one unit for each character. */
function chargeForSearch(text: string, pattern: string): void {
  charge(text.length * Math.ceil(pattern.length / 40));
}

function testFor(type: Type): Test {
  const { name } = type;
  if (name === 'dyn' || type.variable) return () => true;
  if (name === 'string' || name === 'pattern') return (value) => typeof value === 'string';
  if (name === 'list') {
    // As in cel-go, only the first item's type is tested.
    const item = testFor(parameterOf(type, 0));
    return (value) => isList(value) && (value.length === 0 || item(value[0] as Value));
  }
  return (value) => typeNameOf(value) === name;
}

function adapt(overload: Overload, callee: Callee, args: readonly Step[]): Apply {
  const implementation = overload.implementation as (...args: unknown[]) => Value;
  const converters = overload.parameters.map(({ name }, at) => {
    if (name === 'pattern') return patternConverter(callee, at, args[at]?.constant);
    return name === 'double' ? numberIn : undefined;
  });
  const converts = converters.some(Boolean);
  const boxes = overload.result.name === 'double';
  const { needsHost } = overload;
  const patternAt = overload.parameters.findIndex(({ name }) => name === 'pattern');
  return (activation, values) => {
    for (const value of values) chargeForSize(value);
    if (patternAt > 0) chargeForSearch(values[0] as string, values[patternAt] as string);
    const given = converts ? values.map((value, at) => converters[at]?.(value) ?? value) : values;
    const result = needsHost ? implementation(activation, ...given) : implementation(...given);
    return boxes && typeof result === 'number' ? double(result) : result;
  };
}

function patternConverter(callee: Callee, at: number, constant: Value | undefined): (value: Value) => unknown {
  if (typeof constant === 'string') {
    try {
      const compiled = compileRegex(constant);
      return () => compiled;
    } catch (error) {
      if (!(error instanceof EvaluationError)) throw error;
      const node = callee.args[at];
      if (callee.checksLiterals && node) {
        throw new CelCompileError(`invalid ${callee.name} argument: ${error.message}`, node);
      }
    }
  }
  return (value) => {
    charge((value as string).length * PATTERN_COST);
    return compileRegex(value as string);
  };
}
