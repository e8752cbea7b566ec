import { childrenOf, type Node } from './ast.ts';

type Path = readonly string[];

/** The fields of its input whose whole values a query may use. For `a.b[0].c || d`, these are `a.b` and `d`. */
export function pathsRead(query: Node): Path[] {
  const read: Path[] = [];
  const use = (node: Node, current: Path | undefined): void => {
    const path = locate(node, current);
    if (path) read.push(path);
  };
  // Gives the path of a value that is a field of the input. Any other value is made from fields, which it uses.
  const locate = (node: Node, current: Path | undefined): Path | undefined => {
    if (!current) return undefined;
    if (node.type === 'current' || node.type === 'identity') return current;
    if (node.type === 'field') return [...current, node.name];
    if (node.type === 'child' || node.type === 'pipe') return locate(node.right, locate(node.left, current));
    // The right side of a projection, like `&expression`, sees only the items of a value that is already counted.
    if (node.type === 'projection' || node.type === 'valueProjection' || node.type === 'filter')
      use(node.left, current);
    else if (node.type !== 'reference') for (const child of childrenOf(node)) use(child, current);
    return undefined;
  };
  use(query, []);
  return read;
}
