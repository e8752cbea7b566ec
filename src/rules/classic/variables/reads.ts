import type { Node } from '../../../jmespath/ast.ts';
import { JmesPathSyntaxError } from '../../../jmespath/errors.ts';
import { parseJmesPath } from '../../../jmespath/parser.ts';
import { pathsRead } from '../../../jmespath/paths.ts';
import { parseKindSelector } from '../../../kube/kind-selector.ts';
import { formatApiVersion } from '../../../kube/resource.ts';
import { reachesSecretData } from '../../../runtime/disclosure.ts';
import { mayGiveSecret, ReadCollector, type ResourceLookup } from '../../../runtime/reads.ts';
import type { Scope } from '../../../runtime/rule.ts';
import type { SourceLocation } from '../../../runtime/source-location.ts';
import { isObject, type Json } from '../../../values/json.ts';
import { hasWildcard } from '../../../values/text/wildcard.ts';
import { parseAnchor } from '../pattern/anchor.ts';
import { hasVariables, parseTemplate, type Piece, type TextVariable } from './syntax.ts';

/** Stands for a variable within an expression or a URL path, so that the rest can be parsed. */
const HOLE = '__variable__';

/** Notes what a query reads of a rule's variables. */
export function noteQuery(query: Node, { reads }: SourceLocation): void {
  for (const path of pathsRead(query)) {
    const hole = path.findIndex((name) => name.includes(HOLE));
    const [root, ...rest] = hole < 0 ? path : path.slice(0, hole);
    if (root === undefined || root === 'request') reads.ofRequest(rest);
    else if (root === 'images') reads.ofPodSpec();
    else if (root === 'serviceAccountName' || root === 'serviceAccountNamespace') reads.requester = true;
  }
}

/** Notes the reads of a query that holds variables. Each is taken for a name, an index or a literal. */
export function noteNestedQuery(pieces: readonly Piece[], location: SourceLocation): void {
  // A tenant could have one give more of the query, such as `a || request.object`, to read without the right.
  if (location.compilation.document.value.kind === 'Policy') location.reads.ofRequest(['object']);
  const text = pieces.reduce<string>((before, piece) => {
    if (typeof piece === 'string') return before + piece;
    return before + (/[[:`]\s*$/.test(before) ? '0' : HOLE);
  }, '');
  try {
    noteQuery(parseJmesPath(text.replace(/^\s*-/, '')), location);
  } catch (error) {
    if (!(error instanceof JmesPathSyntaxError)) throw error;
    location.reads.ofRequest([]);
  }
}

/** Whether a variable may hold Secret data that its rule has read. A context entry or a loop's item always may. */
export function mayHoldSecret({ inside }: TextVariable, scope: Scope): boolean {
  const [text] = inside;
  if (inside.length > 1 || typeof text !== 'string') return true;
  return pathsRead(parseJmesPath(text.replace(/^\s*-/, ''))).some(([root = '', ...rest]) => {
    if (root !== 'request' && root !== 'target') return !/^(?:serviceAccountName|elementIndex)/.test(root);
    const reads = new ReadCollector();
    reads.ofRequest(root === 'target' ? ['object', ...rest] : rest);
    return root === 'target' ? reads.secretData : reachesSecretData(reads, scope);
  });
}

/** Notes the fields of the object that a pattern is compared with. */
export function notePattern(pattern: Json, location: SourceLocation, path: readonly string[] = ['object']): void {
  if (!isObject(pattern) || path.length > 3) return location.reads.ofRequest(path);
  for (const [key, value] of Object.entries(pattern)) {
    const name = fixed(parseAnchor(key)?.key ?? key);
    notePattern(name ? value : null, location, name ? [...path, name] : path);
  }
}

/** A field of a policy, unless it is empty or only known at run time. */
export function fixed(text: string | undefined): string | undefined {
  return text && !hasVariables(text) && !hasWildcard(text) ? text : undefined;
}

/** The type that `[[group/]version/]Kind[/subresource]` names, as far as it is known before run time. */
export function fixedType(text: string): Pick<ResourceLookup, 'apiVersion' | 'kind' | 'subresource'> {
  if (hasVariables(text)) return {};
  const { group, version, kind, subresource } = parseKindSelector(text);
  const apiVersion = fixed(version) && formatApiVersion({ group: fixed(group) ?? '', version });
  return { apiVersion, kind: fixed(kind), subresource: subresource || undefined };
}

/**
 * The lookup that a call of a URL path makes. It gives undefined for a path that names no resource, such as `/version`.
 */
function lookupOfPath(method: 'GET' | 'POST', pieces: readonly Piece[]): ResourceLookup | undefined {
  const path = pieces.map((piece) => (typeof piece === 'string' ? piece : HOLE)).join('');
  const { pathname } = new URL(`https://api.invalid/${path.replace(/^\//, '')}`);
  const [root = '', ...steps] = pathname.split('/').filter(Boolean);
  const known = (step: string | undefined): string | undefined => (step?.includes(HOLE) ? undefined : step);
  const apiVersion = steps.splice(0, root === 'api' ? 1 : 2).join('/');
  const namespace = steps[0] === 'namespaces' && steps.length > 2 ? steps.splice(0, 2)[1] : undefined;
  const [resource, name, subresource] = steps;
  const verb = method === 'POST' ? 'create' : name ? 'get' : 'list';
  if (!known(root)) return { verb };
  if ((root !== 'api' && root !== 'apis') || (!resource && known(apiVersion))) return undefined;
  return {
    verb,
    apiVersion: known(apiVersion),
    resource: known(resource),
    subresource: subresource && (known(subresource) ?? '*'),
    namespace: known(namespace),
    name: known(name),
  };
}

/** Notes the lookup of a call. What it returns says whether a path, with its variables filled in, is still that lookup. */
export function notePathCall(
  method: 'GET' | 'POST',
  urlPath: string,
  { reads }: SourceLocation,
): (path: string) => boolean {
  const stated = lookupOfPath(method, parseTemplate(urlPath));
  // Where a variable names the resource, it may hold several steps of the path.
  const isOpen = stated && !stated.resource;
  // Secrets are served under `/api`, so no group that a variable gives has them.
  const showsSecret = !!stated && !/^\/?apis\//.test(urlPath) && mayGiveSecret(stated);
  if (stated) reads.lookUp(stated, showsSecret);
  if (isOpen && method === 'GET')
    for (const verb of ['get', 'list'] as const) reads.lookUp({ ...stated, verb }, showsSecret);
  return (path) => {
    const made = lookupOfPath(method, [path]);
    const keeps = (field: keyof ResourceLookup): boolean => !stated?.[field] || stated[field] === made?.[field];
    if (!keeps('apiVersion') || !keeps('resource') || !keeps('name')) return false;
    return (
      isOpen ||
      (made?.verb === stated?.verb && (stated?.subresource === '*' || stated?.subresource === made?.subresource))
    );
  };
}
