import { childrenOf, type Expression } from '../../cel/index.ts';
import { mayGiveSecret, ReadCollector, type Reads, type ResourceLookup } from '../../runtime/reads.ts';

type Call = Extract<Expression, { kind: 'call' }>;
type Path = readonly string[];

const VERBS: Readonly<Record<string, ResourceLookup['verb']>> = { get: 'get', list: 'list', post: 'create' };

/** Gives what an expression reads. The `resource` functions of a namespaced policy take no namespace. */
export function readsOf(expression: Expression, namespaced: boolean): Reads {
  const reads = new ReadCollector();
  const use = (node: Expression, locals: Path): void => {
    const path = locate(node, locals);
    if (path) notePath(path, reads);
  };
  // Gives the path of a value that is a declared name or a field of one. Any other value is made from those it uses.
  const locate = (node: Expression, locals: Path): Path | undefined => {
    if (node.kind === 'identifier') return locals.includes(node.name) ? undefined : [node.name.replace(/^\./, '')];
    const field = node.kind === 'index' ? textOf(node.key) : 'field' in node ? node.field : undefined;
    if (field !== undefined && 'operand' in node) return locate(node.operand, locals)?.concat(field);
    if (node.kind === 'call' && node.target) {
      const target = locate(node.target, locals);
      if (target?.join() === 'resource') noteLookup(node, reads, namespaced);
      else if (target) notePath(target, reads);
      for (const argument of node.args) use(argument, locals);
    } else if (node.kind === 'comprehension') {
      for (const child of childrenOf(node)) use(child, child === node.range ? locals : [...locals, ...node.variables]);
    } else {
      for (const child of childrenOf(node)) use(child, locals);
    }
    return undefined;
  };
  use(expression, []);
  return reads;
}

function notePath([root, ...rest]: Path, reads: ReadCollector): void {
  if (root === 'object' || root === 'oldObject') reads.ofRequest([root, ...rest]);
  else if (root === 'request') reads.ofRequest(rest);
  else if (root === 'http' || root === 'globalContext' || root === 'authorizer') reads.services.add(root);
  else if (root === 'image') reads.services.add('registry');
  // The library was put in a variable, so its calls could be anywhere.
  else if (root === 'resource') for (const verb of Object.values(VERBS)) reads.lookUp({ verb });
  if (root === 'authorizer') reads.requester = true;
}

function noteLookup({ name, args }: Call, reads: ReadCollector, namespaced: boolean): void {
  const verb = VERBS[name.toLowerCase()];
  const [first, second] = args;
  if (!verb) return;
  let type: Omit<ResourceLookup, 'verb'>;
  if (first?.kind === 'call' && first.name.toLowerCase() === 'togvr') {
    type = { apiVersion: textOf(first.args[0]), kind: textOf(first.args[1]) };
  } else if (textOf(first) === undefined) {
    // The first argument may be a version or a whole type, so the places of the others are unknown too.
    // Only the longer form of `Get` is sure to have the resource's name second.
    const isSpelledOut = verb === 'get' && args.length === (namespaced ? 3 : 4);
    return reads.lookUp({ verb }, !isSpelledOut || mayGiveSecret({ resource: textOf(second) }));
  } else {
    const [resource, subresource] = textOf(second)?.split('/') ?? [];
    type = { apiVersion: textOf(first), resource, subresource };
  }
  const rest = args.slice('kind' in type ? 1 : 2).map(textOf);
  const namespace = namespaced ? undefined : rest.shift() || undefined;
  reads.lookUp({ verb, ...type, namespace, name: verb === 'get' ? rest[0] : undefined });
}

function textOf(node: Expression | undefined): string | undefined {
  return node?.kind === 'literal' && typeof node.value === 'string' ? node.value : undefined;
}
