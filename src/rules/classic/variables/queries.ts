import { compileJmesPath, JmesPathSyntaxError, type Query } from '../../../jmespath/compile.ts';
import type { CompileSettings, SourceLocation } from '../../../runtime/source-location.ts';
import { noteQuery } from './reads.ts';

const MAX_CACHED_QUERIES = 2000;
/** A compiled query takes up to a hundred times the memory of its text, and a resource can supply that text. */
const MAX_CACHED_LENGTH = 500;
const caches = new WeakMap<CompileSettings, Map<string, Query>>();

/** Compiles an expression that holds the values of nested variables. Requests tend to repeat these. */
export function cachedQuery(text: string, settings: CompileSettings): Query {
  const cache = caches.get(settings) ?? new Map<string, Query>();
  let query = cache.get(text);
  if (query) return query;
  query = compileJmesPath(text, settings);
  if (text.length > MAX_CACHED_LENGTH) return query;
  if (cache.size >= MAX_CACHED_QUERIES) cache.clear();
  caches.set(settings, cache.set(text, query));
  return query;
}

/** What a query is run on: the rule's variables, or some other data, such as the answer to a lookup. */
export type QueryInput = 'variables' | 'data';

/** Reports a syntax error at `offset` within the text at `location`. The rule is then broken, so the query never runs. */
export function compileQuery(
  text: string,
  location: SourceLocation,
  input: QueryInput = 'variables',
  offset = 0,
): Query['run'] {
  try {
    const { ast, run } = compileJmesPath(text, location.settings);
    if (input === 'variables') noteQuery(ast, location);
    return run;
  } catch (error) {
    if (!(error instanceof JmesPathSyntaxError)) throw error;
    location.error(error.message, {
      span: { start: offset + error.span.start, end: offset + error.span.end },
      fix: error.fix,
    });
    return () => {
      throw error;
    };
  }
}
