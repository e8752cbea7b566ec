// `{{ }}` variables and the values that hold them.
import { LRUCache } from 'lru-cache';
import type { Node } from '../../jmespath/ast.ts';
import { parseJmesPath } from '../../jmespath/parser.ts';
import { resolveReferences } from '../../rules/classic/variables/references.ts';
import { hasVariables, parseTemplate, type Piece } from '../../rules/classic/variables/syntax.ts';
import { SourceLocation } from '../../runtime/source-location.ts';
import { EvaluationError } from '../../values/errors.ts';
import { ExpressionError } from '../../values/text-error.ts';
import { isObject, type Json } from '../../values/json.ts';
import { and, any, choice } from '../logic/formula.ts';
import { afterErrors, literalList } from '../logic/lists.ts';
import { naming, Unsupported } from '../logic/place.ts';
import { concatenate, hasAffix } from '../logic/text.ts';
import type { Cases, Place, Probe, Shape } from '../logic/types.ts';
import {
  bind,
  bindAll,
  branch,
  choose,
  constant,
  ERROR,
  failure,
  known,
  literalOf,
  mapOf,
  only,
  typeOf,
  valuesIn,
} from '../logic/value.ts';
import type { UnknownRequest } from '../requests/request.ts';
import { asText, IMAGE_SETTINGS } from './functions.ts';
import { search, type QueryRoot } from './jmespath.ts';

/** What a part of a classic rule can read. */
export interface SymbolicContext {
  readonly request: UnknownRequest;
  /** This is absent for a name that is not defined. */
  readonly variable: (name: string) => Cases;
  readonly probe?: Probe | undefined;
}

/** A nested variable whose value is unknown is written into the expression as a marker, which is then filled in. */
const MARKER = /\uE000(\d+)\uE001/;
const parsed = new LRUCache<string, Node>({ max: 5000 });

/** Runs a JMESPath text that may hold variables. `run` gets a function that searches any subject with it. */
export function withQuery(
  pieces: readonly Piece[],
  context: SymbolicContext,
  place: Place,
  run: (query: (subject: QueryRoot) => Cases) => Cases,
  rewrite: (text: string) => string = String,
): Cases {
  const nested = pieces.map((piece) =>
    typeof piece === 'string' ? known(piece) : variableValue(piece.inside, context, place),
  );
  return bindAll(nested, (values) => {
    const holes: Shape[] = [];
    const quoted: Shape[] = [];
    let quote: string | undefined;
    const parts = values.map((value, at) => {
      const piece = pieces[at];
      if (typeof piece === 'string') {
        for (const [mark] of piece.matchAll(/\\.|['"`]/g))
          quote = mark === quote ? undefined : (quote ?? (mark.length === 1 ? mark : undefined));
        return piece;
      }
      const text = asText(value, place);
      const literal = literalOf(text);
      if (literal !== undefined)
        return quote === '"'
          ? JSON.stringify(literal).slice(1, -1)
          : quote
            ? literal.replaceAll(quote, `\\${quote}`)
            : literal;
      const isWhole =
        String(pieces[at - 1]).endsWith('`') && String(pieces[at + 1]).startsWith('`') && typeOf(value) !== 'string';
      if (!quote || (quote === '`' && !isWhole))
        throw new Unsupported(place, 'a value of the request written into an expression');
      const marker = `\uE000${holes.push(quote === '`' ? value : text) - 1}\uE001`;
      if (quote === "'" && typeOf(value) === 'string') quoted.push(text);
      return quote === '`' ? `"${marker}"` : marker;
    });
    const ast = parse(rewrite(parts.join('')));
    if (!ast) return ERROR;
    const fill = (value: Json): Shape => {
      if (typeof value !== 'string' || holes.length === 0) return constant(value);
      const shapes = value
        .split(MARKER)
        .flatMap((part, at) => (at % 2 ? (holes[Number(part)] as Shape) : part ? constant(part) : []));
      return shapes.length === 1 ? (shapes[0] as Shape) : concatenate(shapes, place);
    };
    // A backslash at the end of a value swallows the closing quote, if that follows at once.
    const breaksQuote = and(
      any(quoted.map((text) => hasAffix('endsWith', text, constant('\\'), place))),
      choice(`quote ${parts.join('')}`, naming(place, 'a backslash before a quote')),
    );
    return choose(
      breaksQuote,
      () => ERROR,
      () => run((subject) => finish(search(ast, subject, { place, fill }))),
    );
  });
}

function parse(text: string): Node | undefined {
  try {
    if (!parsed.has(text)) parsed.set(text, parseJmesPath(text));
    return parsed.get(text);
  } catch (error) {
    if (error instanceof ExpressionError || error instanceof EvaluationError) return undefined;
    throw error;
  }
}

/** A whole query fails on a missing key, and nothing outside it forgives a wrong argument. */
function finish(result: Cases): Cases {
  return branch(result, (shape) =>
    shape.kind === 'absent'
      ? failure('missing')
      : shape.kind === 'error' && shape.cause === 'argument'
        ? ERROR
        : only(shape),
  );
}

function variableValue(inside: readonly Piece[], context: SymbolicContext, place: Place): Cases {
  const rewrite = (text: string): string => {
    const bare = text.trim().replace(/^-\s*/, '');
    return context.request.operation === 'DELETE' ? bare.replaceAll('request.object', 'request.oldObject') : bare;
  };
  return withQuery(inside, context, place, (query) => query(context.variable), rewrite);
}

/** A text that is one variable gives that variable's value, of any type. */
function renderText(text: string, context: SymbolicContext, place: Place): Cases {
  const pieces = parseTemplate(text);
  const parts = pieces.map((piece) =>
    typeof piece === 'string' ? known(piece) : variableValue(piece.inside, context, place),
  );
  if (parts.length === 1) return parts[0] as Cases;
  return bindAll(parts, (values) =>
    only(
      concatenate(
        values.map((value) => asText(value, place)),
        place,
      ),
    ),
  );
}

export function renderString(text: string, context: SymbolicContext, place: Place): Cases {
  return bind(renderText(text.replaceAll('\\$(', '$('), context, place), (value) => only(asText(value, place)));
}

/** Fills in the variables in the texts of any JSON value. What holds no variable stays a constant. */
export function renderValue(value: Json, context: SymbolicContext, place: Place): Cases {
  const { document, path } = place;
  const hasReferences =
    document && JSON.stringify(value, (_, item) => (typeof item === 'bigint' ? 0 : item)).includes('$(');
  const location =
    hasReferences &&
    new SourceLocation({ document, settings: { trace: false, ...IMAGE_SETTINGS }, diagnostics: [] }, path);
  return render(location ? resolveReferences(value, location) : value, context, place);
}

function render(value: Json, context: SymbolicContext, place: Place): Cases {
  if (typeof value === 'string')
    return hasVariables(value) ? renderText(value, context, place) : known(value.replaceAll('\\{{', '{{'));
  if (!Array.isArray(value) && !isObject(value)) return known(value);
  const keys = Object.keys(value).map((key) => {
    const [name, other] = render(key, context, place);
    const literal = other ? undefined : literalOf(name?.shape);
    if (literal === undefined) throw new Unsupported(place, 'a key that comes from the request');
    return literal;
  });
  const members = Object.values(value).map((member) => render(member, context, place));
  const constants = members.flatMap(([first, other]) =>
    first?.shape.kind === 'constant' && !other ? [first.shape.value] : [],
  );
  const isConstant = constants.length === members.length;
  if (Array.isArray(value)) return isConstant ? known(constants) : literalList(members);
  if (isConstant) return known(Object.fromEntries(keys.map((key, at) => [key, constants[at] ?? null])));
  return afterErrors(members, () =>
    only(mapOf(Object.fromEntries(keys.map((key, at) => [key, valuesIn(members[at] as Cases)])))),
  );
}
