// A pattern has the shape of the resource that it describes, with wildcards and operators as its values and anchors on
// its keys. `{ spec: { containers: [{ image: '!*:latest' }] } }` holds where no container uses that tag.
import { isObject, type Json } from '../../../values/json.ts';
import { buildMapMatcher } from './map.ts';
import { Miss, type Matcher } from './miss.ts';
import { compileScalar } from './scalar.ts';
import { meter } from '../../../values/meter.ts';

/** Compiles a pattern that has no variables. */
export function compileMatcher(pattern: Json): Matcher {
  return buildMatcher(pattern, compileMatcher);
}

/** One level of a pattern. */
export function buildMatcher(pattern: Json, child: (part: Json) => Matcher): Matcher {
  if (isObject(pattern)) return buildMapMatcher(pattern, child);
  if (Array.isArray(pattern)) return buildListMatcher(pattern, child);
  const holds = compileScalar(pattern);
  return (value) => ((Array.isArray(value) ? value.every(holds) : holds(value)) ? undefined : new Miss(value, pattern));
}

/** The first item of a list is the pattern for every item. Only a list of lists is matched by position. */
function buildListMatcher(pattern: Json[], child: (part: Json) => Matcher): Matcher {
  const [first] = pattern;
  if (first === undefined) return (value) => new Miss(value, pattern);
  const matcher = child(first);
  if (isObject(first)) {
    return (value) => (Array.isArray(value) ? matchItems(value, matcher) : new Miss(value, pattern));
  }
  if (!Array.isArray(first)) return (value) => (Array.isArray(value) ? matcher(value) : new Miss(value, pattern));
  const matchers = pattern.map(child);
  return (value) =>
    Array.isArray(value) && value.length >= matchers.length
      ? matchItems(value.slice(0, matchers.length), (item, index) => matchers[index]?.(item))
      : new Miss(value, pattern);
}

/** Items whose conditions do not hold are passed over. If that is all of them, the pattern does not apply. */
function matchItems(
  items: Json[],
  match: (item: Json | undefined, index: number) => Miss | undefined,
): Miss | undefined {
  let unmet: Miss | undefined;
  let applied = false;
  for (let index = 0; index < items.length; index++) {
    meter(10);
    const miss = match(items[index], index);
    if (!miss) applied = true;
    else if (!miss.unmet) return miss.under(index);
    else unmet ??= miss.under(index);
  }
  if (applied || !unmet) return undefined;
  unmet.decisive = false;
  return unmet;
}
