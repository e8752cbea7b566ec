import { MissingKeyError } from '../../jmespath/compile.ts';
import type { Conditions, ContextEntry } from '../../policy/types.ts';
import type { SourceLocation } from '../../runtime/source-location.ts';
import type { Context } from './variables/context.ts';
import { compileQueryField } from './variables/text.ts';
import { EvaluationError } from '../../values/errors.ts';
import type { Json } from '../../values/json.ts';
import { compilePreconditions, type Preconditions } from './preconditions.ts';
import { meter } from '../../values/meter.ts';

/** What the `foreach` of every rule type shares. */
export interface Loop {
  /** A value that is not a list is a list of one. Null items keep their places, and are for the caller to pass over. */
  items(context: Context): readonly Json[];
  /** The context of one item, with `element`, `elementIndex`, their numbered forms and the loop's entries. */
  enter(context: Context, item: Json, index: number): Context;
  readonly check: Preconditions['check'];
}

// Nested loops multiply, so the bound is on a whole request.
const MAX_ITEMS = 1_000_000;
const newCount = (): { items: number } => ({ items: 0 });

export function compileLoop(
  spec: { list?: string; context?: ContextEntry[]; preconditions?: Conditions },
  location: SourceLocation,
  depth: number,
  missingList: 'empty' | 'error',
): Loop {
  if (!spec.list) location.error('foreach.list is required');
  const query = compileQueryField(spec.list || '@', location.at('list'));
  const preconditions = compilePreconditions(spec, location);
  const numbered = { element: `element${depth}`, index: `elementIndex${depth}` };
  const listed = (context: Context): Json => {
    try {
      return query(context)(context, context.scope);
    } catch (error) {
      if (error instanceof MissingKeyError && missingList === 'empty') return null;
      if (!(error instanceof EvaluationError)) throw error;
      throw new EvaluationError(`failed to evaluate list ${spec.list}: ${error.message}`);
    }
  };
  return {
    items: (context) => {
      const value = listed(context);
      const items = Array.isArray(value) ? value : [value];
      if ((context.scope.shared(newCount).items += items.length) > MAX_ITEMS) {
        throw new EvaluationError(`the loops of one request may visit at most ${MAX_ITEMS} items`);
      }
      return items;
    },
    enter: (context, item, index) => {
      meter(100);
      return preconditions.enter(context.withItem(numbered, item, index));
    },
    check: preconditions.check,
  };
}
