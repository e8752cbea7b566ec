import { childrenOf, type Node } from '../../jmespath/ast.ts';
import { formatJson } from '../../values/json/text.ts';

const TITLES: Readonly<Record<Node['type'], string>> = {
  and: 'AndExpression',
  call: 'FunctionExpression',
  child: 'Subexpression',
  comparison: 'Comparator',
  current: 'CurrentNode',
  field: 'Field',
  filter: 'FilterProjection',
  flatten: 'Flatten',
  identity: 'Identity',
  index: 'IndexExpression',
  list: 'MultiSelectList',
  literal: 'Literal',
  not: 'NotExpression',
  object: 'MultiSelectHash',
  or: 'OrExpression',
  pipe: 'Pipe',
  projection: 'Projection',
  reference: 'ExpRef',
  slice: 'IndexExpression',
  valueProjection: 'ValueProjection',
};

const COMPARATORS = { '==': 'tEQ', '!=': 'tNE', '<': 'tLT', '<=': 'tLTE', '>': 'tGT', '>=': 'tGTE' };

/** Laid out as `kyverno jp parse` does, down to the brace of `children` that is never closed. */
export function formatTree(node: Node): string {
  return `${linesOf(node).join('\n')}\n`;
}

function linesOf(node: Node): string[] {
  return block(TITLES[node.type], valueOf(node), childLines(node));
}

function valueOf(node: Node): string | undefined {
  if (node.type === 'comparison') return COMPARATORS[node.operator];
  if (node.type === 'literal') return node.value === null ? undefined : formatJson(node.value);
  return 'name' in node ? JSON.stringify(node.name) : undefined;
}

function childLines(node: Node): string[] {
  switch (node.type) {
    case 'index':
      return [...linesOf(node.left), ...block('Index', String(node.index))];
    case 'slice':
      return [...linesOf(node.left), ...block('Slice', `[${[node.from, node.to, node.step].join(':')}]`)];
    case 'filter':
      return [node.left, node.right, node.condition].flatMap(linesOf);
    case 'object':
      return node.entries.flatMap(({ key, value }) => block('KeyValPair', JSON.stringify(key), linesOf(value)));
    default:
      return childrenOf(node).flatMap(linesOf);
  }
}

function block(title: string, value: string | undefined, children: readonly string[] = []): string[] {
  return [
    `AST${title} {`,
    ...(value === undefined ? [] : [`  value: ${value}`]),
    ...(children.length === 0 ? [] : ['  children: {', ...children.map((line) => `    ${line}`)]),
    '}',
  ];
}
