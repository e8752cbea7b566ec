// Reading and changing CEL as text, for expressions that are copied rather than translated.
import { dottedName, nodesOf, parse } from '../../cel/index.ts';
import type { Json, JsonPath } from '../../values/json.ts';
import { mapLeaves } from '../../values/json/walk.ts';
import { refuse } from '../refusal.ts';

/** Kyverno has these, and Kubernetes 1.34 refuses them in a new policy. */
const UNSERVED = /(?<=^|\.)(?:sort|sortBy|distinct|flatten|slice|reverse|lists\.range|cel\.bind)$/;
const EXPRESSION_KEYS = ['expression', 'messageExpression', 'valueExpression'];

export function readsAny(expression: string, names: readonly string[]): boolean {
  return nodesOf(parse(expression)).some((node) => node.kind === 'identifier' && names.includes(node.name));
}

/** Replaces each use of a dotted name. A text that spells the name stays as it is. */
export function replaceName(expression: string, name: string, replacement: string): string {
  return nodesOf(parse(expression))
    .filter((node) => dottedName(node) === name)
    .sort((left, right) => right.start - left.start)
    .reduce((text, { start, end }) => text.slice(0, start) + replacement + text.slice(end), expression);
}

/** A comment at the end would swallow the bracket. */
export function enclose(expression: string): string {
  const text = expression.trim();
  return text.split('\n').at(-1)?.includes('//') ? `(${text}\n)` : `(${text})`;
}

export function mapExpressions<T>(spec: T, change: (expression: string) => string): T {
  const isExpression = (path: JsonPath): boolean =>
    EXPRESSION_KEYS.includes(String(path.at(-1))) && !path.includes('matchConstraints');
  return mapLeaves(spec as Json, (leaf, path) =>
    leaf && typeof leaf === 'string' && isExpression(path) ? change(leaf) : leaf,
  ) as T;
}

export function refuseUnserved(spec: Json): void {
  mapExpressions(spec, (expression) => {
    const code = expression.replaceAll(/'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*"|\/\/[^\n]*/g, "''");
    if (code.includes('`')) refuse('a name in backticks, which the API server does not read');
    for (const [, called = ''] of code.matchAll(/(?<![\w.])([\w.]+)\s*\(/g)) {
      const [name] = UNSERVED.exec(called) ?? [];
      if (name) refuse(`what needs ${name}(), which the API server does not have`);
    }
    return expression;
  });
}
