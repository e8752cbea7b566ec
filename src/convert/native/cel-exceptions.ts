import type { CelException, NamedExpression } from '../../policy/types.ts';
import { CelPrinter } from '../cel/print.ts';
import { literal } from '../cel/tree.ts';
import { refuse } from '../refusal.ts';
import { objectName } from '../rule/unit.ts';
import { enclose, mapExpressions, replaceName } from './source.ts';

interface Conditional {
  readonly failurePolicy?: string;
  readonly matchConditions?: NamedExpression[];
  readonly variables?: NamedExpression[];
}

const LISTS = { allowedImages: 'images', allowedValues: 'allowedValues' } as const;

/** Gives the spec with its exceptions written into it, as conditions and as variables in place of `exceptions`. */
export function withExceptions<Spec extends Conditional>(spec: Spec, exceptions: readonly CelException[]): Spec {
  for (const { metadata, spec: own } of exceptions) {
    if (own.expiresAt) refuse(`the exception ${metadata?.name}, since the API server would not let it expire`);
    if (own.validations?.length) refuse(`the exception ${metadata?.name}, whose validations have no native form`);
    if (own.matchConditions?.length && spec.failurePolicy === 'Ignore') {
      refuse(`the exception ${metadata?.name} under failurePolicy Ignore, where a fault in it would exempt`);
    }
  }
  const unless = exceptions
    .filter(({ spec: own }) => !own.images?.length && !own.allowedValues?.length)
    .map((exception) => {
      const [first, ...others] = exception.spec.matchConditions ?? [];
      if (first && others.length === 0) return { name: first.name, expression: `!${enclose(first.expression)}` };
      return { name: objectName('unless', exception.metadata?.name ?? ''), expression: `!(${testOf(exception)})` };
    });
  const conditional = { ...spec, matchConditions: withUniqueNames([...unless, ...(spec.matchConditions ?? [])]) };
  return Object.entries(LISTS).reduce(
    (changed, [name, field]) => withList(changed, name, listOf(exceptions, field)),
    conditional,
  );
}

function testOf({ spec }: CelException): string {
  return (spec.matchConditions ?? []).map(({ expression }) => enclose(expression)).join(' && ') || 'true';
}

function listOf(exceptions: readonly CelException[], field: 'images' | 'allowedValues'): string {
  const lists = exceptions.flatMap((exception) => {
    const items = (exception.spec[field] ?? []).map((item) => new CelPrinter().print(literal(item)));
    if (items.length === 0) return [];
    const list = `[${items.join(', ')}]`;
    return exception.spec.matchConditions?.length ? `(${testOf(exception)} ? ${list} : [])` : list;
  });
  return lists.join(' + ') || '[]';
}

function withList<Spec extends Conditional>(spec: Spec, field: string, expression: string): Spec {
  const name = unusedName(field, spec.variables ?? []);
  let isUsed = false;
  const changed = mapExpressions(spec, (text) => {
    const replaced = replaceName(text, `exceptions.${field}`, `variables.${name}`);
    isUsed ||= replaced !== text;
    return replaced;
  });
  if (!isUsed) return spec;
  // A variable can read only those before it.
  const variables = changed.variables ?? [];
  const reader = variables.findIndex((each, index) => each.expression !== spec.variables?.[index]?.expression);
  return {
    ...changed,
    variables: variables.toSpliced(reader < 0 ? variables.length : reader, 0, { name, expression }),
  };
}

export function unusedName(name: string, taken: readonly NamedExpression[]): string {
  return taken.some((each) => each.name === name) ? unusedName(`${name}2`, taken) : name;
}

export function withUniqueNames(conditions: readonly NamedExpression[]): NamedExpression[] {
  const unique: NamedExpression[] = [];
  for (const each of conditions) unique.push({ ...each, name: unusedName(each.name, unique) });
  return unique;
}
