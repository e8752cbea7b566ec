// Kyverno refuses these policies when they are applied, although they could run. The messages are Kyverno's.
import { builtinDiscovery } from '../../kube/builtin.ts';
import { parseKindSelector } from '../../kube/kind-selector.ts';
import type { ActionOverride, ClassicPolicy, ClassicRule, GenerateForeach, Match } from '../../policy/types.ts';
import type { SourceLocation } from '../../runtime/source-location.ts';
import { type Json, objectsAt } from '../../values/json.ts';
import { partsOf } from '../../values/json/walk.ts';
import { didYouMean } from '../../values/text/nearest.ts';
import { matchWildcard } from '../../values/text/wildcard.ts';
import { AUTOGEN_ANNOTATION } from './autogen.ts';
import { filtersOf } from './match.ts';
import { fixed } from './variables/reads.ts';
import { hasVariables, parseTemplate, type Piece } from './variables/syntax.ts';

const NO_BACKGROUND = 'set spec.background to false';
const ONLY_SELECT = 'only select variables are allowed in background mode';
const USER_VARIABLE = /(?<![.\w])(?:serviceAccountName(?:space)?|request\.(?:userInfo|roles|clusterRoles))\b/;
/** Kyverno lets any variable pass that holds one of these words, so a cluster may already have such a policy. */
const KNOWN_WORDS = /request|element|image|serviceAccountName/;

/** Settings of a policy that contradict each other or are out of range. `location` is the whole document. */
export function refuseSettings({ spec, metadata }: ClassicPolicy, location: SourceLocation): void {
  const [at, webhook] = [location.at('spec'), spec.webhookConfiguration ?? {}];
  for (const [place, seconds = 1] of [
    [at.at('webhookTimeoutSeconds'), spec.webhookTimeoutSeconds],
    [at.at('webhookConfiguration', 'timeoutSeconds'), webhook.timeoutSeconds],
  ] as const) {
    if (seconds < 1 || seconds > 30)
      place.refuse('the timeout value must be between 1 and 30 seconds', 'write 1 to 30');
  }
  for (const [field, successor, clashes] of [
    ['webhookTimeoutSeconds', 'spec.webhookConfiguration.timeoutSeconds', webhook.timeoutSeconds],
    ['failurePolicy', 'spec.webhookConfiguration.failurePolicy', webhook.failurePolicy],
    ['generateExistingOnPolicyUpdate', 'generate.generateExisting', true],
  ] as const) {
    if (clashes && spec[field] !== undefined) at.at(field).refuse('remove the deprecated field', `use ${successor}`);
  }
  if (metadata?.annotations?.[AUTOGEN_ANNOTATION] === 'all') {
    location
      .at('metadata', 'annotations', AUTOGEN_ANNOTATION)
      .refuse("Autogen annotation does not support 'all' anymore", 'remove it');
  }
  if (spec.admission === false && spec.rules?.some(({ validate }) => !validate)) {
    const message = 'disabling admission processing is only allowed with validation policies';
    at.at('admission').refuse(message, 'move the other rules to a policy of their own');
  }
  refuseOverlaps(spec.validationFailureActionOverrides, at.at('validationFailureActionOverrides'));
}

export function refuseRule(rule: ClassicRule, policy: ClassicPolicy, location: SourceLocation): void {
  const { mutate, validate, generate, context } = rule;
  if (
    mutate &&
    !mutate.targets?.length &&
    (policy.spec.mutateExistingOnPolicyUpdate || mutate.mutateExistingOnPolicyUpdate)
  ) {
    location
      .at('mutate')
      .refuse('mutate.targets has to be specified when mutateExistingOnPolicyUpdate is set', 'add targets');
  }
  if (validate?.cel && context?.length) {
    const message = 'context variables are not supported for CEL expressions in validate rules';
    location.at('context').refuse(message, 'use cel.variables or paramRef');
  }
  refuseOverlaps(validate?.failureActionOverrides, location.at('validate', 'failureActionOverrides'));
  for (const block of ['match', 'exclude'] as const) refuseFilters(rule, block, policy, location);
  refuseVariables(rule, policy, location);
  generate?.foreach?.forEach((each, index) => refuseGenerated(each, policy, location.at('generate', 'foreach', index)));
  if (generate && !generate.foreach) refuseGenerated(generate, policy, location.at('generate'));
  mutate?.targets?.forEach(({ namespace }, index) => {
    if (namespace)
      refuseOtherNamespace(namespace, 'change resources in', policy, location.at('mutate', 'targets', index));
  });
}

/** A scan has no requester. */
export function refuseRequester(block: Match, location: SourceLocation, message: (field: string) => string): void {
  for (const { filter, location: at } of filtersOf(block, location)) {
    const field = (['roles', 'clusterRoles', 'subjects'] as const).find((name) => filter[name]?.length);
    if (field) at.at(field).refuse(message(field), NO_BACKGROUND);
  }
}

function refuseOverlaps(overrides: readonly ActionOverride[] = [], location: SourceLocation): void {
  const namespacesOf = (wanted: string): string[] =>
    overrides.flatMap(({ action, namespaces = [] }) => (action?.toLowerCase() === wanted ? namespaces : []));
  const enforced = namespacesOf('enforce');
  const both = namespacesOf('audit').filter((audited) =>
    enforced.some((name) => matchWildcard(name, audited) || matchWildcard(audited, name)),
  );
  if (both.length > 0)
    location.refuse(`conflicting namespaces found: ${both.join(', ')}`, 'give each namespace one action');
}

function refuseFilters(
  rule: ClassicRule,
  field: 'match' | 'exclude',
  { kind, spec }: ClassicPolicy,
  location: SourceLocation,
): void {
  const [block = {}, isScanned] = [rule[field], spec.background !== false];
  if (isScanned) {
    refuseRequester(
      block,
      location.at(field),
      (name) => `${ONLY_SELECT}: invalid variable used: ${name} is not known in a scan`,
    );
  }
  for (const { filter, location: place } of filtersOf(block, location.at(field))) {
    const [{ kinds = [], namespaces = [] } = {}, at] = [filter.resources, place.at('resources')];
    if (isScanned && kinds.includes('*'))
      at.at('kinds').refuse('wildcard policy not allowed in background mode', NO_BACKGROUND);
    if (field === 'match' && kind === 'Policy' && namespaces.length > 0) {
      at.at('namespaces').refuse(
        'Filtering namespaces not allowed in namespaced policies',
        'remove it, or write a ClusterPolicy',
      );
    }
    kinds.forEach((text, index) =>
      refuseKind(text, isScanned && field === 'match' && !!rule.validate, at.at('kinds', index)),
    );
  }
}

function refuseKind(text: string, isScanned: boolean, location: SourceLocation): void {
  const { group, kind, subresource } = parseKindSelector(text);
  if (isScanned && subresource) location.refuse(`background scan enabled with subresource ${text}`, NO_BACKGROUND);
  // Most policies are about Pods, and so need no table of kinds to be loaded.
  if (kind === 'Pod' || group !== '*') return;
  const { discovery = builtinDiscovery() } = location.compilation;
  const carrier = !discovery.findKind({ kind }) && discovery.resources.find(({ bodyKind }) => bodyKind?.kind === kind);
  if (carrier) {
    const fix = `name the subresource, as in ${carrier.kind}/${carrier.subresource}`;
    location.refuse(`${kind} is what is sent to a subresource, and not a resource`, fix);
  }
}

/** Variables that a scan does not have, and any plain `{{ name.field }}` that nothing in the rule defines. */
function refuseVariables(rule: ClassicRule, { spec }: ClassicPolicy, location: SourceLocation): void {
  // A rule with targets keeps the request that triggered it.
  const isScanned = (): boolean =>
    spec.background !== false && !spec.rules?.some(({ mutate }) => mutate?.targets?.length);
  const check = (piece: Piece, at: SourceLocation): void => {
    if (typeof piece === 'string') return;
    for (const nested of piece.inside) check(nested, at);
    const text = piece.inside.map((part) => (typeof part === 'string' ? part : '{}')).join('');
    if (USER_VARIABLE.test(text) && isScanned())
      at.refuse(`${ONLY_SELECT}: variable {{${text}}} is not allowed`, NO_BACKGROUND);
    const name = KNOWN_WORDS.test(text) ? undefined : /^-?\s*([a-z_]\w*)(?:\.(?:\w+|"[^"{]*"))*\s*$/i.exec(text)?.[1];
    if (name === undefined || location.compilation.givenVariables?.includes(name)) return;
    const hasTarget = rule.mutate?.targets?.length && isTargetFound(at.path.slice(location.path.length));
    const entries = partsOf(rule).flatMap(({ value }) => objectsAt(value, 'context'));
    const defined = [...entries.map((entry) => String(entry.name)), ...(hasTarget ? ['target'] : [])];
    if (defined.some((each) => name.startsWith(each.split('.')[0] ?? ''))) return;
    const start = piece.start + 2 + text.indexOf(name);
    const fix = didYouMean(name, [...defined, 'request', 'images']) ?? "add it to the rule's context";
    at.refuse(`policy contains invalid variables: ${name} is not defined`, fix, { start, end: start + name.length });
  };
  const visit = (value: Json | undefined, at: () => SourceLocation): void => {
    if (typeof value === 'string' && value.includes('{{')) for (const piece of parseTemplate(value)) check(piece, at());
    if (typeof value !== 'object' || value === null) return;
    for (const [key, item] of Object.entries(value)) {
      // An attestation's conditions read its fields as variables, and CEL has no variables of this sort.
      if (['verifyImages', 'manifests', 'cel', 'celPreconditions'].includes(key)) continue;
      const next = (): SourceLocation => at().at(Array.isArray(value) ? Number(key) : key);
      visit(key, next);
      visit(item, next);
    }
  };
  visit(rule, () => location);
}

/** `target` is defined throughout `mutate`, except in the fields that select a target. `path` starts at the rule. */
function isTargetFound([type, block, , field]: SourceLocation['path']): boolean {
  return type === 'mutate' && (block !== 'targets' || field === 'context' || field === 'preconditions');
}

/** A namespace that does not fit the generated kind. A kind that is not known is not checked. */
function refuseGenerated(generate: GenerateForeach, policy: ClassicPolicy, location: SourceLocation): void {
  const { apiVersion, kind, namespace, clone, cloneList } = generate;
  const { discovery = builtinDiscovery() } = location.compilation;
  const listed = cloneList?.kinds ?? [];
  const types = (listed.length > 0 ? listed : [`${apiVersion}/${kind}`]).map(parseKindSelector);
  const scopes = new Set(
    types.flatMap(
      (type) =>
        discovery.findKind({ ...type, group: fixed(type.group), version: fixed(type.version) })?.namespaced ?? [],
    ),
  );
  const [at, given] = listed.length > 0 ? [location.at('cloneList'), cloneList?.namespace] : [location, namespace];
  if (scopes.size > 1) {
    at.at('kinds').refuse('mixed scope of target resources is forbidden', 'write one rule for each scope');
  } else if (scopes.has(true) && !given) {
    at.refuse('target namespace must be set for a namespaced resource', 'add namespace');
  } else if (scopes.has(false) && given) {
    at.at('namespace').refuse('target namespace must not be set for a cluster-wide resource', 'remove it');
  }
  if (policy.kind === 'Policy' && scopes.has(false))
    at.refuse('the target must be a namespaced resource', 'write a ClusterPolicy');
  refuseOtherNamespace(namespace, 'generate resources in', policy, location);
  if (clone?.name) refuseOtherNamespace(clone.namespace, 'clone resources from', policy, location.at('clone'));
  if (listed.length > 0) refuseOtherNamespace(cloneList?.namespace, 'clone resources from', policy, at);
}

/** The engine confines a namespaced policy as it runs, too. */
function refuseOtherNamespace(
  namespace = '',
  action: string,
  { kind, metadata }: ClassicPolicy,
  location: SourceLocation,
): void {
  // In a file, a policy may leave its namespace to whoever applies it.
  const own = metadata?.namespace;
  if (kind !== 'Policy' || (own === undefined ? !hasVariables(namespace) : namespace === own)) return;
  location
    .at('namespace')
    .refuse(`a namespaced policy cannot ${action} other namespaces`, "write the policy's own namespace");
}
