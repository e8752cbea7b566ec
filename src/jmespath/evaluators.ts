import { deepEqual, isNumeric, type Json, type JsonObject, setOwn } from '../values/json.ts';
import { type Comparator, fieldChain, type Node, type NodeOf } from './ast.ts';
import { compileCall } from './calls.ts';
import { AbsentValueError, JmesPathSyntaxError } from './errors.ts';
import { compileFieldChain } from './fields.ts';
import { forgiving, mapValues, project, projectFlattened, slice } from './projections.ts';
import { type QueryEvaluator, Root } from './run.ts';
import { isTruthy } from './semantics.ts';

/**
 * `[@, @]` doubles a value without copying it, so a chain of those can make one too large ever to print or compare.
 * Once an expression's multi-selects could together repeat a value this often, each further one pays for its contents.
 */
const MAX_FREE_REPEATS = 256;

const current: QueryEvaluator = (value) => (value instanceof Root ? value.all() : value);

const ordering =
  (holds: (left: number | bigint, right: number | bigint) => boolean) =>
  (left: Json, right: Json): boolean | null =>
    isNumeric(left) && isNumeric(right) ? holds(left, right) : null;

const COMPARATORS: Readonly<Record<Comparator, (left: Json, right: Json) => boolean | null>> = {
  '==': deepEqual,
  '!=': (left, right) => !deepEqual(left, right),
  '<': ordering((left, right) => left < right),
  '<=': ordering((left, right) => left <= right),
  '>': ordering((left, right) => left > right),
  '>=': ordering((left, right) => left >= right),
};

/** A missing key passes up through `.`, `[0]` and the right of `&&`. Everything else reads it as null. */
export function compileEvaluator(ast: Node): QueryEvaluator {
  let repeats = 1;

  function compile(node: Node): QueryEvaluator {
    const names = fieldChain(node);
    if (names) return compileFieldChain(names);
    switch (node.type) {
      case 'literal':
        return () => node.value;
      case 'index':
        return index(compile(node.left), node.index);
      case 'slice':
        return slice(compile(node.left), node);
      // The parser puts a flatten only on the left of a projection.
      case 'projection': {
        if (node.left.type !== 'flatten') return project(node, compile(node.left), compile(node.right));
        const [left, right] = [forgiving(compile(node.left.left)), compile(node.right)];
        return projectFlattened(node, left, right === current ? undefined : right);
      }
      case 'valueProjection':
        return project(node, mapValues(forgiving(compile(node.left))), compile(node.right));
      case 'filter':
        return project(node, forgiving(compile(node.left)), compile(node.right), compile(node.condition));
      case 'child':
      case 'pipe':
      case 'or':
      case 'and':
        return BINARY[node.type](compile(node.left), compile(node.right));
      case 'comparison':
        return comparison(node.operator, compile(node.left), compile(node.right));
      case 'not':
        return not(compile(node.operand));
      case 'list':
        return bounded(selectList(node.items.map(compile)), node.items.length);
      case 'object':
        return bounded(selectObject(node, compile), node.entries.length);
      case 'call':
        return compileCall(node, compile);
      case 'reference':
        throw new JmesPathSyntaxError('& belongs only in an argument of map, sort_by, min_by or max_by', node.span);
      default:
        return current;
    }
  }

  function bounded(select: QueryEvaluator, width: number): QueryEvaluator {
    repeats *= width;
    const free = repeats <= MAX_FREE_REPEATS;
    return (value, run) => {
      if (value === null) return null;
      const result = select(value, run) ?? null;
      if (free) run.spend(width);
      else run.spendOnContents(result);
      return result;
    };
  }

  return compile(ast);
}

const BINARY = {
  child: (left, right) => (value, run) => {
    const parent = left(value, run);
    return parent === undefined ? undefined : right(parent, run);
  },
  pipe: (left, right) => (value, run) => right(left(value, run) ?? null, run) ?? null,
  or: (left, right) => (value, run) => {
    let first: Json | undefined;
    try {
      first = left(value, run);
    } catch (error) {
      if (!(error instanceof AbsentValueError)) throw error;
    }
    return isTruthy(first) ? first : (right(value, run) ?? null);
  },
  and: (left, right) => (value, run) => {
    const first = left(value, run) ?? null;
    return isTruthy(first) ? right(value, run) : first;
  },
} satisfies Record<string, (left: QueryEvaluator, right: QueryEvaluator) => QueryEvaluator>;

function index(left: QueryEvaluator, at: number): QueryEvaluator {
  return (value, run) => {
    const items = left(value, run);
    if (items === undefined) return undefined;
    return Array.isArray(items) ? (items.at(at) ?? null) : null;
  };
}

function not(operand: QueryEvaluator): QueryEvaluator {
  return (value, run) => !isTruthy(operand(value, run));
}

function comparison(operator: Comparator, left: QueryEvaluator, right: QueryEvaluator): QueryEvaluator {
  const compare = COMPARATORS[operator];
  return (value, run) => {
    const first = left(value, run) ?? null;
    const second = right(value, run) ?? null;
    if (typeof first === 'object' && typeof second === 'object' && second !== null) run.spendOnContents(second);
    return compare(first, second);
  };
}

function selectList(items: readonly QueryEvaluator[]): QueryEvaluator {
  return (value, run) => items.map((item) => item(value, run) ?? null);
}

function selectObject(node: NodeOf<'object'>, compile: (node: Node) => QueryEvaluator): QueryEvaluator {
  const entries = node.entries.map(({ key, value }) => [key, compile(value)] as const);
  return (value, run) => {
    const result: JsonObject = {};
    for (const [key, evaluate] of entries) setOwn(result, key, evaluate(value, run) ?? null);
    return result;
  };
}
