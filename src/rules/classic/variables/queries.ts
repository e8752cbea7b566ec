import { compileJmesPath, JmesPathSyntaxError, type Query } from '../../../jmespath/compile.ts';
import type { Settings, Site } from '../../../runtime/site.ts';
import { noteQuery } from './reads.ts';

const MAX_CACHED_QUERIES = 2000;
const caches = new WeakMap<Settings, Map<string, Query>>();

/** Compiles an expression that holds the values of nested variables. Requests tend to repeat these. */
export function cachedQuery(text: string, settings: Settings): Query {
  const cache = caches.get(settings) ?? new Map<string, Query>();
  let query = cache.get(text);
  if (query) return query;
  query = compileJmesPath(text, settings);
  if (cache.size >= MAX_CACHED_QUERIES) cache.clear();
  caches.set(settings, cache.set(text, query));
  return query;
}

/** What a query is run on: the rule's variables, or some other data, such as the answer to a lookup. */
export type Input = 'variables' | 'data';

/** Reports a syntax error at `offset` within the text at `site`. The rule is then broken, so the query never runs. */
export function compileQuery(text: string, site: Site, input: Input = 'variables', offset = 0): Query['run'] {
  try {
    const { ast, run } = compileJmesPath(text, site.settings);
    if (input === 'variables') noteQuery(ast, site);
    return run;
  } catch (error) {
    if (!(error instanceof JmesPathSyntaxError)) throw error;
    site.error(error.message, {
      span: { start: offset + error.span.start, end: offset + error.span.end },
      fix: error.fix,
    });
    return () => {
      throw error;
    };
  }
}
