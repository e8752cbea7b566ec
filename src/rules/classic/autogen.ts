import { parseKindSelector } from '../../kube/kind-selector.ts';
import { POD_CONTROLLERS } from '../../kube/pod-controllers.ts';
import type {
  ClassicPolicy,
  ClassicRule,
  Match,
  MutateForeach,
  ResourceDescription,
  ResourceFilter,
} from '../../policy/types.ts';
import type { SourceLocation } from '../../runtime/source-location.ts';
import { isObject, setOwn, type Json, type JsonObject } from '../../values/json.ts';
import { pointAtTemplate } from '../cel/autogen.ts';

export const AUTOGEN_ANNOTATION = 'pod-policies.kyverno.io/autogen-controllers';
const MAX_NAME_LENGTH = 63;

interface Variant {
  readonly prefix: string;
  readonly kinds: string[];
  readonly template: readonly string[];
}

/** Given a rule about Pods, derives the same rule for the templates of the controllers that make them. */
export function autogenFor(policy: ClassicPolicy): (rule: ClassicRule) => ClassicRule[] {
  const variants = (policy.spec.rules ?? []).every(allowsAutogen) ? variantsOf(policy) : [];
  return (rule) => (isAboutPods(rule) ? variants.map((variant) => derive(rule, variant)) : []);
}

/** Gives the name of the rule that a derived one came from. */
export function writtenRuleName(name: string): string {
  return name.replace(/^autogen-(?:cronjob-)?/, '');
}

/** Refuses controllers in the annotation that autogen would not cover. */
export function checkAutogenAnnotation(
  { metadata, spec: { rules = [] } }: ClassicPolicy,
  location: SourceLocation,
): void {
  const listed = metadata?.annotations?.[AUTOGEN_ANNOTATION]?.split(',').map((name) => name.trim()) ?? [];
  const names = listed.filter((name) => !['', 'all', 'none', 'Pod'].includes(name));
  const at = location.at('metadata', 'annotations', AUTOGEN_ANNOTATION);
  for (const name of names.filter((each) => !/(?:^|\/)[A-Z]\w*$/.test(each))) {
    at.refuse(`"${name}" is not a kind`, 'name each controller by its kind, such as Deployment or Rollout');
  }
  const obstacle = rules.find((rule) => !allowsAutogen(rule));
  if (names.length === 0 || !obstacle || !rules.some(isAboutPods)) return;
  at.refuse(
    `autogen cannot cover these controllers, because of the rule ${obstacle.name}`,
    'write none here, or move that rule to another policy: one that generates, has a JSON Patch, or matches by name, selector, annotation or several kinds turns autogen off',
  );
}

/** A status names the served version of each controller, but a manifest may be written in an older one. */
export function inAnyVersion(derived: ClassicRule): ClassicRule {
  const widen = <T extends ResourceFilter>(filter: T): T => {
    const kinds = filter.resources?.kinds?.map((kind) => kind.replace(/^(apps|batch)\/v1\//, '$1/*/'));
    return kinds ? { ...filter, resources: { ...filter.resources, kinds } } : filter;
  };
  const { match, exclude } = derived;
  return { ...derived, match: mapFilters(match, widen), ...(exclude && { exclude: mapFilters(exclude, widen) }) };
}

function variantsOf({ metadata }: ClassicPolicy): Variant[] {
  const listed = metadata?.annotations?.[AUTOGEN_ANNOTATION];
  const isAll = listed === undefined || listed.trim() === 'all';
  const names = isAll ? [...POD_CONTROLLERS.keys()] : listed.split(',').map((name) => name.trim());
  const spelt = (wanted: (name: string) => boolean): string[] =>
    names
      .filter((name) => name && name !== 'none' && name !== 'Pod' && wanted(name))
      .sort()
      .map((name) => [POD_CONTROLLERS.get(name)?.apiVersion, name].filter(Boolean).join('/'));
  return [
    { prefix: 'autogen', kinds: spelt((name) => name !== 'CronJob'), template: ['spec', 'template'] },
    {
      prefix: 'autogen-cronjob',
      kinds: spelt((name) => name === 'CronJob'),
      template: ['spec', 'jobTemplate', 'spec', 'template'],
    },
  ].filter(({ kinds }) => kinds.length > 0);
}

/** One rule that could mean something else on a controller turns autogen off for its whole policy. */
function allowsAutogen(rule: ClassicRule): boolean {
  if (rule.generate || patchesByPath(rule.mutate)) return false;
  return [...descriptionsOf(rule.match), ...descriptionsOf(rule.exclude)].every(
    ({ name, names, selector, annotations, kinds = [] }) =>
      !name && !names?.length && !selector && !annotations && !(kinds.length > 1 && kinds.some(isPod)),
  );
}

function patchesByPath(mutation: MutateForeach | undefined): boolean {
  return Boolean(mutation?.patchesJson6902) || (mutation?.foreach?.some(patchesByPath) ?? false);
}

function isAboutPods(rule: ClassicRule): boolean {
  const kindsOf = (block: Match | undefined): string[] => descriptionsOf(block).flatMap(({ kinds }) => kinds ?? []);
  const excluded = kindsOf(rule.exclude);
  if (rule.name.startsWith('autogen-') || rule.mutate?.targets || rule.validate?.manifests) return false;
  return kindsOf(rule.match).some(isPod) && (excluded.length === 0 || excluded.some(isPod));
}

function descriptionsOf(block: Match | undefined): ResourceDescription[] {
  return [block, ...(block?.any ?? []), ...(block?.all ?? [])].flatMap((filter) => filter?.resources ?? []);
}

function isPod(kind: string): boolean {
  const selector = parseKindSelector(kind);
  return selector.kind === 'Pod' && ['', 'ephemeralcontainers'].includes(selector.subresource);
}

function derive(source: ClassicRule, { prefix, kinds, template }: Variant): ClassicRule {
  const rule = redirect(source, Boolean(source.validate?.cel), template) as ClassicRule;
  const wrap = (value: Json): Json => template.reduceRight<Json>((inner, key) => ({ [key]: inner }), value);
  const wrapMutation = <T extends MutateForeach>(mutation: T): T => ({
    ...mutation,
    ...(mutation.patchStrategicMerge && { patchStrategicMerge: wrap(mutation.patchStrategicMerge) }),
    ...(mutation.foreach && { foreach: mutation.foreach.map(wrapMutation) }),
  });
  const { validate, mutate, exclude } = rule;
  return {
    ...rule,
    name: `${prefix}-${rule.name}`.slice(0, MAX_NAME_LENGTH),
    // A filter for a controller beside the one for Pods must not bring it under the rule for CronJobs.
    match: retarget(rule.match, kinds, template.includes('jobTemplate') ? () => true : isPod),
    ...(exclude && { exclude: retarget(exclude, kinds) }),
    ...(mutate && { mutate: wrapMutation(mutate) }),
    ...(validate && {
      validate: {
        ...validate,
        ...(validate.pattern && { pattern: wrap(validate.pattern) }),
        ...(Array.isArray(validate.anyPattern) && { anyPattern: validate.anyPattern.map(wrap) }),
      },
    }),
  };
}

/** Puts `kinds` in the place of the kinds of each filter that is about Pods. */
export function retarget(block: Match, kinds: string[], isReplaced = isPod): Match {
  const swap = <T extends ResourceFilter>(filter: T): T =>
    filter.resources?.kinds?.some(isReplaced) ? { ...filter, resources: { ...filter.resources, kinds } } : filter;
  return mapFilters(block, swap);
}

function mapFilters(block: Match, change: <T extends ResourceFilter>(filter: T) => T): Match {
  const { any, all } = block;
  return { ...change(block), ...(any && { any: any.map(change) }), ...(all && { all: all.map(change) }) };
}

const VARIABLE_FIELD = /request\.(?:object|oldObject)(?=\."?(?:spec|metadata))/g;
const ABSOLUTE_REFERENCE = /(\$\([<>=!]*)(?=\/)/g;

/** Points every mention of the Pod's spec and metadata, and every absolute reference, at the template. */
function redirect(value: Json, isCel: boolean, template: readonly string[]): Json {
  const [dotted, inReference] = [template.join('.'), `$1/${template.join('/')}`];
  const inText = (text: string): string => {
    if (!text.includes('bject') && !text.includes('$(')) return text;
    const moved = isCel ? pointAtTemplate(text, dotted) : text.replaceAll(VARIABLE_FIELD, `$&.${dotted}`);
    return moved.replaceAll(ABSOLUTE_REFERENCE, inReference);
  };
  const visit = (part: Json): Json => {
    if (typeof part === 'string') return inText(part);
    if (Array.isArray(part)) return part.map(visit);
    if (!isObject(part)) return part;
    const copy: JsonObject = {};
    for (const key in part) setOwn(copy, inText(key), visit(part[key] as Json));
    return copy;
  };
  return visit(value);
}
