// Variables of the classic language. A text such as `team-{{ request.namespace }}` is compiled to a function of a
// Context, which holds `request`, the rule's context entries and a loop's `element`. `template.ts` does the same for
// whole JSON values.
import { AbsentValueError, MissingKeyError, type Query } from '../../../jmespath/compile.ts';
import { checkTextLength } from '../../../jmespath/run.ts';
import { EvaluationError } from '../../../values/errors.ts';
import { formatGoJson } from '../../../values/text/go-format.ts';
import type { Json, JsonPath } from '../../../values/json.ts';
import { countingLevels, MAX_FREE_LEVELS } from '../../../values/limit-error.ts';
import { meter, unitsSpent } from '../../../values/meter.ts';
import { parseAnchor } from '../pattern/anchor.ts';
import { hasReadSecret, WITHHELD } from '../../../runtime/disclosure.ts';
import type { SourceLocation } from '../../../runtime/source-location.ts';
import type { Context } from './context.ts';
import { noteHeld } from './held.ts';
import { cachedQuery, compileQuery, type QueryInput } from './queries.ts';
import { mayHoldSecret, noteNestedQuery } from './reads.ts';
import { parseTemplate, type Piece, type TextVariable } from './syntax.ts';

export type Render<T = Json> = (context: Context) => T;

/**
 * Text that is one variable and nothing else gives that variable's value, of any type. What a variable gives is
 * data: it is never searched for variables again. `place` is the field that `{{ @ }}` stands for.
 */
export function compileText(text: string, location: SourceLocation, place: JsonPath = []): Render {
  const pieces = parseTemplate(text);
  const [first] = pieces;
  if (pieces.length === 1 && typeof first === 'object') return compileVariable(first, location, place);
  const parts = pieces.map((piece) => (typeof piece === 'string' ? piece : compileVariable(piece, location, place)));
  return (context) => {
    let result = '';
    for (const part of parts) {
      result += typeof part === 'string' ? part : asText(part(context));
      checkTextLength(result.length);
    }
    return result;
  };
}

export function compileString(text: string, location: SourceLocation): Render<string> {
  const render = compileText(text.replaceAll('\\$(', '$('), location);
  return (context) => asText(render(context));
}

/** Compiles a text for people. Once the rule has read Secret data, a variable that may hold some is left out. */
export function compileMessage(text: string, location: SourceLocation): Render<string> {
  const render = compileString(text, location);
  return (context) => {
    const { scope } = context;
    // To fill in the variables may be what first reads a Secret.
    const whole = render(context);
    if (!hasReadSecret(scope)) return whole;
    const show = (piece: TextVariable): string =>
      mayHoldSecret(piece, scope) ? WITHHELD : asText(compileVariable(piece, location)(context));
    return parseTemplate(text)
      .map((piece) => (typeof piece === 'string' ? piece : show(piece)))
      .join('');
  };
}

export function asText(value: Json): string {
  if (typeof value === 'string') return value;
  const text = formatGoJson(value);
  meter(text.length);
  return text;
}

/** A field that holds JMESPath, and may hold variables too. */
export function compileQueryField(
  text: string,
  location: SourceLocation,
  input: QueryInput = 'variables',
): Render<Query['run']> {
  const pieces = parseTemplate(text);
  if (pieces.every((piece) => typeof piece === 'string')) {
    const run = compileQuery(pieces.join(''), location, input);
    return () => run;
  }
  if (input === 'variables') noteNestedQuery(pieces, location);
  const spell = compileSpelling(pieces, location, []);
  return (context) => cachedQuery(spell(context), location.settings).run;
}

export function compileVariable(
  { inside, start }: TextVariable,
  location: SourceLocation,
  place: JsonPath = [],
): Render {
  const [first] = inside;
  if (inside.length > 1 || typeof first !== 'string') return compileNested(inside, location, place);
  const expression = bare(first);
  if (expression === '@') return compileCurrentValue(place, location);
  const run = compileQuery(expression, location, 'variables', start + 2 + first.indexOf(expression));
  const onDelete = forDeletion(expression);
  if (onDelete === expression) return (context) => resolve(run, context, expression, location);
  return (context) =>
    resolve(isDeletion(context) ? cachedQuery(onDelete, location.settings).run : run, context, expression, location);
}

function compileNested(inside: readonly Piece[], location: SourceLocation, place: JsonPath): Render {
  noteNestedQuery(inside, location);
  const spell = compileSpelling(inside, location, place);
  return (context) => {
    const expression = bare(spell(context));
    const { run } = cachedQuery(isDeletion(context) ? forDeletion(expression) : expression, location.settings);
    return resolve(run, context, expression, location);
  };
}

/** Writes values into an expression. A value that lands between quotes cannot end them. */
function compileSpelling(pieces: readonly Piece[], location: SourceLocation, place: JsonPath): Render<string> {
  let quote: string | undefined;
  const parts = pieces.map((piece): Render<string> => {
    if (typeof piece === 'string') {
      for (const [mark] of piece.matchAll(/\\.|['"`]/g)) {
        if (mark === quote) quote = undefined;
        else if (mark.length === 1) quote ??= mark;
      }
      return () => piece;
    }
    const render = compileVariable(piece, location, place);
    const around = quote;
    return (context) => escapeWithin(around, asText(render(context)));
  });
  // Braces within braces take the stack as a deep expression does.
  return countingLevels(MAX_FREE_LEVELS + 1, (context) => {
    let expression = '';
    for (const part of parts) checkTextLength((expression += part(context)).length);
    return expression;
  });
}

function escapeWithin(quote: string | undefined, text: string): string {
  if (quote === '"') return JSON.stringify(text).slice(1, -1);
  return quote ? text.replaceAll(quote, `\\${quote}`) : text;
}

function compileCurrentValue(place: JsonPath, location: SourceLocation): Render {
  const path = place
    .map((step) => (typeof step === 'number' ? `[${step}]` : `.${JSON.stringify(parseAnchor(step)?.key ?? step)}`))
    .join('');
  const [ofTarget, ofObject] = [
    compileQuery(`target${path}`, location),
    compileQuery(`request.object${path}`, location),
  ];
  return (context) => resolve(context.get('target') ? ofTarget : ofObject, context, '@', location);
}

// A leading dash asks Kyverno not to substitute again, which Thyra never does.
function bare(expression: string): string {
  return expression.trim().replace(/^-\s*/, '');
}

function isDeletion(context: Context): boolean {
  return context.scope.admission.operation === 'DELETE';
}

function forDeletion(expression: string): string {
  return expression.replaceAll('request.object', 'request.oldObject');
}

function resolve(run: Query['run'], context: Context, expression: string, place: object): Json {
  try {
    const started = unitsSpent();
    return noteHeld(run(context, context.scope), started, place, context.scope);
  } catch (error) {
    if (error instanceof AbsentValueError) {
      error.message = `failed to resolve ${expression} at path : ${error.message}`;
    } else if (error instanceof MissingKeyError) {
      error.message = `failed to resolve ${expression} at path : JMESPath query failed: Unknown key "${error.key}" in path`;
    } else if (error instanceof EvaluationError) {
      throw new EvaluationError(`failed to resolve ${expression} at path : ${error.message}`);
    }
    throw error;
  }
}
