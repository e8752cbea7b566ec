import { MissingKeyError } from '../../../jmespath/compile.ts';
import type { ValidateForeach } from '../../../policy/types.ts';
import type { Outcome } from '../../../runtime/outcome.ts';
import type { SourceLocation } from '../../../runtime/source-location.ts';
import type { Context } from '../variables/context.ts';
import { EvaluationError } from '../../../values/errors.ts';
import { isObject, pathTo, type Json, type JsonObject } from '../../../values/json.ts';
import { checkExactlyOne } from '../checks.ts';
import { compileLoop, type Loop } from '../loop.ts';
import type { ValidateCheck, Wording } from './check.ts';
import { compileDeny } from './deny.ts';
import { compileAnyPattern, compilePattern } from './pattern.ts';

const PASSED: Outcome = { status: 'pass', message: 'rule passed' };

/** The check of a rule or of a loop, which may be more loops. */
export function compileCheck(
  spec: ValidateForeach,
  location: SourceLocation,
  wording: Wording,
  depth: number,
): ValidateCheck {
  if (spec.deny) return compileDeny(spec.deny.conditions, location.at('deny'), wording);
  if (spec.pattern !== undefined) return compilePattern(spec.pattern, location.at('pattern'), wording);
  if (spec.anyPattern !== undefined) return compileAnyPattern(spec.anyPattern, location.at('anyPattern'), wording);
  const loops = (spec.foreach ?? []).map((each, index) =>
    compileItems(each, location.at('foreach', index), wording, depth),
  );
  return (context, element) => {
    let result: Outcome | undefined;
    for (const loop of loops) {
      const outcome = loop(context, element);
      if (outcome && outcome !== PASSED) return outcome;
      result ??= outcome;
    }
    return result;
  };
}

/** Stops at the first item that fails. If no item was checked, there is no result. */
function compileItems(spec: ValidateForeach, location: SourceLocation, wording: Wording, depth: number): ValidateCheck {
  checkExactlyOne(spec, ['pattern', 'anyPattern', 'deny', 'foreach'], location);
  const loop = compileLoop(spec, location, depth, 'empty');
  const check = compileCheck(spec, location, wording, depth + 1);
  return (context, outer) => {
    let result: Outcome | undefined;
    const items = loop.items(context);
    for (let index = 0; index < items.length; index++) {
      const item = items[index] ?? null;
      if (item === null) continue;
      const inner = loop.enter(context, item, index);
      const element = scopedElement(item, spec.elementScope);
      const outcome = isPassedOver(loop, inner) ? undefined : check(inner, element ?? outer);
      if (outcome?.status === 'fail') return itemFailure(outcome, element, context);
      if (outcome?.status === 'pass') result = PASSED;
    }
    return result;
  };
}

// Policies rely on a precondition about a field to pass over the items that lack it.
function isPassedOver(loop: Loop, context: Context): boolean {
  try {
    return loop.check(context) !== undefined;
  } catch (error) {
    if (error instanceof MissingKeyError) return true;
    throw error;
  }
}

function scopedElement(item: Json, elementScope: boolean | undefined): JsonObject | undefined {
  if (isObject(item)) return elementScope === false ? undefined : item;
  if (elementScope)
    throw new EvaluationError('cannot use elementScope=true foreach rules for elements that are not maps');
  return undefined;
}

/** Paths within an item become paths within the resource, where the item is part of it. */
function itemFailure(outcome: Outcome, element: JsonObject | undefined, { scope }: Context): Outcome {
  const message = `validation failure: ${outcome.message}`;
  const isPlaced = !element || !outcome.violations || outcome.message.startsWith('validation failure: ');
  if (isPlaced) return { ...outcome, message };
  const prefix = pathTo(scope.resource, element);
  const violations =
    prefix && outcome.violations?.map(({ path, found, wanted }) => ({ path: [...prefix, ...path], found, wanted }));
  return { status: 'fail', message, violations };
}
