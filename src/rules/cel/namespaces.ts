// Reads from match conditions and selectors the namespaces in which they can hold, so that the engine can index them.
import { dottedName, type Expression, parseIfValid } from '../../cel/index.ts';
import type { LabelSelector } from '../../kube/selector.ts';
import type { NamedExpression } from '../../policy/types.ts';
import { hasWildcard } from '../../values/text/wildcard.ts';

const NAMESPACE_NAMES = ['object.metadata.namespace', 'request.namespace', 'namespaceObject.metadata.name'];
const NAME_LABEL = 'kubernetes.io/metadata.name';

/** The names that a namespaceSelector lists. It selects every cluster-wide resource too, whose namespace is empty. */
export function namespacesOfSelector({ matchLabels, matchExpressions }: LabelSelector = {}): string[] | undefined {
  const named = matchLabels?.[NAME_LABEL];
  const listed = matchExpressions?.find(({ key, operator }) => key === NAME_LABEL && operator === 'In')?.values;
  const names = named === undefined ? listed : [named];
  return names && [...names, ''];
}

/** Wildcard patterns. Outside them one of the conditions is false, if the request has an object in a namespace. */
export function namespacesOfConditions(conditions: readonly NamedExpression[] = []): string[] | undefined {
  return conditions.map(({ expression }) => namespacesOf(parseIfValid(expression))).find(Boolean);
}

function namespacesOf(node: Expression | undefined): string[] | undefined {
  if (node?.kind !== 'call') return undefined;
  const [left, right] = node.args;
  switch (node.name) {
    case '_&&_':
      return node.args.map(namespacesOf).find(Boolean);
    case '_||_': {
      const parts = node.args.map(namespacesOf);
      return parts.every((part) => part !== undefined) ? parts.flat() : undefined;
    }
    case '_==_':
      return isNamespaceName(left) ? textsOf([right]) : isNamespaceName(right) ? textsOf([left]) : undefined;
    case '@in':
      return isNamespaceName(left) && right?.kind === 'list'
        ? textsOf(right.items.map(({ value }) => value))
        : undefined;
    case 'startsWith':
      return isNamespaceName(node.target) ? textsOf([left])?.map((start) => `${start}*`) : undefined;
    case 'endsWith':
      return isNamespaceName(node.target) ? textsOf([left])?.map((end) => `*${end}`) : undefined;
    default:
      return undefined;
  }
}

function isNamespaceName(node: Expression | undefined): boolean {
  return node !== undefined && NAMESPACE_NAMES.includes(dottedName(node) ?? '');
}

function textsOf(nodes: readonly (Expression | undefined)[]): string[] | undefined {
  const values = nodes.map((node) => (node?.kind === 'literal' ? node.value : undefined));
  return values.every((value): value is string => typeof value === 'string' && !hasWildcard(value))
    ? values
    : undefined;
}
