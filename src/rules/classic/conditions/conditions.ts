// The conditions of `preconditions` and `deny`, such as `{ key: '{{ request.operation }}', operator: Equals, value:
// CREATE }`, joined by `any` and `all`.
import type { Condition, Conditions } from '../../../policy/types.ts';
import { EvaluationError } from '../../../values/errors.ts';
import type { Json } from '../../../values/json.ts';
import { didYouMean } from '../../../values/text/nearest.ts';
import type { SourceLocation } from '../../../runtime/source-location.ts';
import type { TraceEvent } from '../../../runtime/trace.ts';
import type { Context } from '../variables/context.ts';
import { parseValue } from '../variables/template.ts';
import { asText, compileMessage, type Render } from '../variables/text.ts';
import { findOperator, OPERATORS } from './operators.ts';

export interface ConditionResult {
  readonly held: boolean;
  /** The messages of the conditions that decided it. */
  readonly messages: readonly Render<string>[];
}

interface Check {
  readonly holds: Render<boolean>;
  readonly message: Render<string> | undefined;
}

const HELD: ConditionResult = { held: true, messages: [] };
const NOT_HELD: ConditionResult = { held: false, messages: [] };

/** No conditions at all hold. */
export function compileConditions(
  conditions: Conditions | undefined,
  location: SourceLocation,
  step: TraceEvent['step'] = 'condition',
): Render<ConditionResult> {
  const compileAll = (list: readonly Condition[] | undefined, at: SourceLocation): Check[] | undefined =>
    list?.map((condition, index) => compileCondition(condition, at.at(index), step));
  const isList = Array.isArray(conditions);
  const any = isList ? undefined : compileAll(conditions?.any, location.at('any'));
  const all = (isList ? compileAll(conditions, location) : compileAll(conditions?.all, location.at('all'))) ?? [];
  const hasMessages = [...(any ?? []), ...all].some(({ message }) => message);
  return (context) => {
    const holding = any && firstThatGives(true, any, context);
    const failing = firstThatGives(false, all, context);
    const noneHeld = any !== undefined && !holding;
    const held = !noneHeld && !failing;
    if (!hasMessages) return held ? HELD : NOT_HELD;
    const deciding = held ? [holding, ...all] : [...(noneHeld ? any : []), failing];
    return { held, messages: deciding.flatMap((check) => check?.message ?? []) };
  };
}

function firstThatGives(answer: boolean, checks: readonly Check[], context: Context): Check | undefined {
  for (const check of checks) if (check.holds(context) === answer) return check;
  return undefined;
}

/** A message that cannot be filled in is left out: it must not turn a verdict into an error. */
export function joinMessages(messages: readonly (Render<string> | undefined)[], context: Context): string {
  return messages
    .map((message) => message && tryRender(message, context))
    .filter(Boolean)
    .join('; ');
}

export function tryRender(message: Render<string>, context: Context): string | undefined {
  try {
    return message(context);
  } catch (error) {
    if (error instanceof EvaluationError) return undefined;
    throw error;
  }
}

/** Says which side failed. The error keeps its class, by which a missing key is told from other faults. */
function substituting(side: string, render: Render | undefined): Render | undefined {
  if (!render) return undefined;
  return (context) => {
    try {
      return render(context);
    } catch (error) {
      if (error instanceof EvaluationError) {
        error.message = `failed to substitute variables in condition ${side}: ${error.message}`;
      }
      throw error;
    }
  };
}

function compileCondition(condition: Condition, location: SourceLocation, step: TraceEvent['step']): Check {
  const name = condition.operator ?? '';
  const operator = findOperator(name);
  if (!operator) {
    location.at('operator').error(`entered value of \`operator\` is invalid: "${name}" is not an operator`, {
      fix: didYouMean(name, [...OPERATORS.keys()]),
    });
    return { holds: () => false, message: undefined };
  }
  const key = parseValue(condition.key ?? null, location.at('key'));
  const value = parseValue(condition.value ?? null, location.at('value'));
  const keyOf = substituting('key', key.render) ?? ((): Json => key.source);
  const valueOf = substituting('value', value.render);
  const fixedTest = operator(value.source);
  const message = condition.message ? compileMessage(condition.message, location.at('message')) : undefined;
  if (!location.settings.trace) {
    const holds: Render<boolean> = valueOf
      ? (context) => operator(valueOf(context))(keyOf(context))
      : (context) => fixedTest(keyOf(context));
    return { holds, message };
  }
  const [keyText, valueText] = [asText(key.source), asText(value.source)];
  const traced = (context: Context): boolean => {
    const [left, right] = [keyOf(context), valueOf ? valueOf(context) : value.source];
    const held = operator(right)(left);
    const values = { ...(key.render && { [keyText]: left }), ...(valueOf && { [valueText]: right }) };
    context.scope.trace?.push({ step, path: location.path, held, text: `${keyText} ${name} ${valueText}`, values });
    return held;
  };
  return { holds: traced, message };
}
