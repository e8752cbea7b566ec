import { tryRender } from '../conditions/conditions.ts';
import { hasReadSecret } from '../../../runtime/disclosure.ts';
import type { Outcome } from '../../../runtime/outcome.ts';
import type { Validate } from '../../../policy/types.ts';
import type { Scope, Shortcut } from '../../../runtime/rule.ts';
import { shapeOf } from '../pattern/shape.ts';
import { buildMatcher } from '../pattern/matcher.ts';
import type { Miss } from '../pattern/miss.ts';
import type { SourceLocation } from '../../../runtime/source-location.ts';
import type { Context } from '../variables/context.ts';
import { explained } from '../variables/entries.ts';
import { notePattern } from '../variables/reads.ts';
import { compileBuilt, isLiteral } from '../variables/template.ts';
import { asText } from '../variables/text.ts';
import type { Json, JsonObject, JsonPath } from '../../../values/json.ts';
import { isLargerThan } from '../../../values/json/size.ts';
import { formatJson } from '../../../values/json/text.ts';
import { passed, type ValidateCheck, type Wording } from './check.ts';

/** A screen is built from many shortcuts at once, and that cannot be interrupted. */
const MAX_SHORTCUT_VALUES = 200;

type Match = (context: Context, subject: JsonObject) => Miss | undefined;

export function compilePattern(pattern: Json, location: SourceLocation, wording: Wording): ValidateCheck {
  const match = compileMatch(pattern, location);
  const pass = passed(wording.ruleName);
  return (context, element) => {
    const subject = element ?? subjectOf(context.scope);
    if (!subject) return undefined;
    const miss = match(context, subject);
    if (!miss) return pass;
    if (miss.unmet) return { status: 'skip', message: miss.skipReason };
    return failure(`rule ${wording.ruleName} failed at path ${miss.place}`, [miss], context, wording);
  };
}

export function compileAnyPattern(patterns: Json, location: SourceLocation, wording: Wording): ValidateCheck {
  if (!Array.isArray(patterns) || patterns.length === 0) {
    location.error('anyPattern must be a list of at least one pattern');
    return () => undefined;
  }
  const { ruleName } = wording;
  const alternatives = patterns.map((pattern, index) => ({
    match: compileMatch(pattern, location.at(index)),
    pass: alternativePassed(ruleName, index),
  }));
  return (context, element) => {
    const subject = element ?? subjectOf(context.scope);
    if (!subject) return undefined;
    const misses: Miss[] = [];
    for (const { match, pass } of alternatives) {
      const miss = match(context, subject);
      if (!miss) return pass;
      misses.push(miss);
    }
    const failed = misses.filter((miss) => !miss.unmet);
    const label = (miss: Miss): string => `rule ${ruleName}[${misses.indexOf(miss)}]`;
    if (failed.length === 0) {
      return { status: 'skip', message: misses.map((miss) => `${label(miss)} skipped: ${miss.skipReason}`).join(' ') };
    }
    return failure(
      failed.map((miss) => `${label(miss)} failed at path ${miss.place}`).join(' '),
      failed,
      context,
      wording,
    );
  };
}

function alternativePassed(ruleName: string, index: number): Outcome {
  return { status: 'pass', message: `validation rule '${ruleName}' anyPattern[${index}] passed.` };
}

/** Of several patterns only the first gives a shortcut, since the message names the first that matches. */
export function patternShortcut({ pattern, anyPattern }: Validate, ruleName: string): Shortcut | undefined {
  const first = pattern ?? (Array.isArray(anyPattern) ? anyPattern[0] : undefined);
  const shape =
    first !== undefined && !isLargerThan(first, MAX_SHORTCUT_VALUES) && isLiteral(first) ? shapeOf(first) : undefined;
  const outcome = first === pattern ? passed(ruleName) : alternativePassed(ruleName, 0);
  return shape && { subject: subjectOf, shape, outcome };
}

// A pattern says what may be stored, so it has nothing to say of a deletion.
export function subjectOf(scope: Scope): JsonObject | undefined {
  return scope.admission.operation === 'DELETE' ? undefined : scope.resource;
}

function compileMatch(pattern: Json, location: SourceLocation): Match {
  notePattern(pattern, location);
  const { constant, render } = compileBuilt(pattern, location, buildMatcher);
  const match: Match = render
    ? (context, subject) => explained('variable substitution failed', () => render(context))(subject)
    : (_, subject) => constant(subject);
  if (!location.settings.trace) return match;
  return (context, subject) => {
    const miss = match(context, subject);
    const values = miss && { [miss.place]: miss.found ?? null };
    const text = !miss ? 'pattern' : miss.unmet ? miss.skipReason : `${miss.place} must match ${asText(miss.wanted)}`;
    context.scope.trace?.push({ step: 'pattern', path: location.path, held: !miss, text, values });
    return miss;
  };
}

function failure(
  detail: string,
  violations: readonly Miss[],
  context: Context,
  { message, ruleName }: Wording,
): Outcome {
  const text = message && tryRender(message, context);
  const lead = text ? `${text}${text.endsWith('.') ? '' : '.'} ` : '';
  // A path within looked-up data, or one that a variable spells, may itself be Secret data.
  const isSafe = !hasReadSecret(context.scope) || violations.every(({ path }) => isPlainPath(path, context));
  if (!isSafe) return { status: 'fail', message: `validation error: ${lead}rule ${ruleName} failed` };
  return { status: 'fail', message: `validation error: ${lead}${detail}`, violations };
}

/** Whether each step is written in the policy, or is a key of a resource into which no rule wrote Secret data. */
function isPlainPath(path: JsonPath, { scope }: Context): boolean {
  const known = formatJson([scope.holdsSecretData ? null : scope.resource, scope.policy.document.value]);
  return path.every(
    (step) => typeof step === 'number' || [`"${step}":`, `(${step})":`].some((key) => known.includes(key)),
  );
}
