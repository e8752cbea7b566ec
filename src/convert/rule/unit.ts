// This folder translates the parts that every type of rule has: its context, preconditions, loops and exceptions. This
// file divides a policy into units, each of which becomes one new policy.
import { OPERATIONS, type Operation } from '../../kube/admission.ts';
import { parseKindSelector } from '../../kube/kind-selector.ts';
import type { Document } from '../../policy/document.ts';
import type { ClassicPolicy, ClassicRule, Match } from '../../policy/types.ts';
import { autogenFor, retarget } from '../../rules/classic/autogen.ts';
import { filtersIn } from '../../rules/classic/match.ts';
import type { JsonPath } from '../../values/json.ts';
import type { KindCatalog } from '../catalog.ts';
import { commonSchema, lacksPlural, requirePlural } from '../match/kinds.ts';
import { type MatchedKinds, matchedKindsOf } from '../match/selection.ts';
import { InputShape } from '../value/shape.ts';
import type { Environment, ConversionTarget } from './environment.ts';
import { podSchema, REQUEST } from './request.ts';

/** The options that all the rules of one policy are translated with. */
export interface ConversionSettings {
  readonly target: ConversionTarget;
  readonly catalog: KindCatalog;
  /** Classic exceptions, of any policy. */
  readonly exceptions: readonly Document[];
  /** The Kyverno that is to run the output, such as `1.18`. Without one, the output is for Thyra. */
  readonly kyvernoVersion?: string | undefined;
  note(text: string): void;
}

/** A rule, together with those derived from it for Pod controllers where one policy can say them all. */
export interface Unit {
  readonly policy: ClassicPolicy;
  readonly rule: ClassicRule;
  readonly path: JsonPath;
  /** This is the name of the policy that is written for it. */
  readonly name: string;
  /** The rules that it stands for. With several, each has the kinds that it is about. */
  readonly sources: readonly {
    readonly name: string;
    readonly kinds?: readonly string[];
    readonly isDerived?: boolean;
  }[];
}

const MAX_NAME_LENGTH = 63;

/**
 * Divides a policy into units. A rule for Pods alone and its autogen variants become one unit, and other rules one
 * each.
 */
export function unitsOf(policy: ClassicPolicy): Unit[] {
  const derive = autogenFor(policy);
  const units = (policy.spec.rules ?? []).flatMap((rule, index): Pick<Unit, 'rule' | 'path' | 'sources'>[] => {
    const path = ['spec', 'rules', index];
    const all = [rule, ...derive(rule)];
    if (all.length === 1 || !kindsIn(rule.match).every(isPod))
      return all.map((each) => ({ rule: each, path, sources: [{ name: each.name, isDerived: each !== rule }] }));
    const sources = all.map(({ name, match }) => ({ name, kinds: [...new Set(kindsIn(match))] }));
    const kinds = sources.flatMap((source) => source.kinds);
    return [
      {
        rule: {
          ...rule,
          match: retarget(rule.match, kinds, isPod),
          ...(rule.exclude && { exclude: retarget(rule.exclude, kinds, isPod) }),
        },
        path,
        sources,
      },
    ];
  });
  const own = policy.metadata?.name ?? '';
  return units.map((unit) => ({ ...unit, policy, name: units.length === 1 ? own : objectName(own, unit.rule.name) }));
}

/** Names are label values in reports, so a long one is cut and ends in a digest of the whole. */
export function objectName(...parts: string[]): string {
  const whole = parts
    .join('-')
    .toLowerCase()
    .replaceAll(/[^a-z\d.]+/g, '-')
    .replace(/[-.]+$/, '');
  if (whole.length <= MAX_NAME_LENGTH) return whole;
  const digest = [...whole].reduce((sum, character) => (sum * 31 + character.charCodeAt(0)) % 36 ** 5, 0).toString(36);
  return `${whole.slice(0, MAX_NAME_LENGTH - 6).replace(/[-.]+$/, '')}-${digest}`;
}

function kindsIn(block: Match): string[] {
  return filtersIn(block).flatMap(({ resources }) => resources?.kinds ?? (block.any?.length ? ['*'] : []));
}

function isPod(text: string): boolean {
  const { kind, subresource } = parseKindSelector(text);
  return kind === 'Pod' && subresource === '';
}

/** Gives the environment in which a rule is translated. `byDefault` holds the operations of a match that names none. */
export function environmentOf(
  unit: Pick<Unit, 'sources'> & { policy: Pick<ClassicPolicy, 'kind' | 'metadata'>; rule: { match: Match } },
  byDefault: readonly Operation[],
  { target, catalog, note }: ConversionSettings,
): { env: Environment; matchedKinds: MatchedKinds[] } {
  const matchedKinds = matchedKindsOf(unit.rule.match, byDefault, catalog);
  const matched = matchedKinds.flatMap((each) => each.matched);
  const unnamed = matched.filter(lacksPlural);
  if (matched.every(({ kind }) => catalog.hasSample?.(kind) === false)) unnamed.forEach(requirePlural);
  for (const { kind, group } of unnamed) {
    note(
      `no CRD gives the plural name of ${kind}, so the policy is asked about every resource ${group === '*' ? 'there is' : `of ${group}`} and tests the kind itself; give the CRD with -r, or use --cluster`,
    );
  }
  const { kind = '', metadata } = unit.policy;
  const readings = {
    object: new InputShape(commonSchema(matched, catalog)),
    pod: new InputShape(podSchema()),
    request: new InputShape(REQUEST),
    namespace: new InputShape(catalog.schemaOf({ group: '', version: 'v1', kind: 'Namespace' })),
    lookups: new Map<string, InputShape>(),
    kinds: new Map<string, string>(),
  };
  const operations = OPERATIONS.filter((operation) => matchedKinds.some((each) => each.operations.includes(operation)));
  const namespace = kind.startsWith('Cluster') ? undefined : metadata?.namespace || 'default';
  const autogen = unit.sources.length > 1;
  return {
    matchedKinds,
    env: { target, catalog, readings, namespace, matched, operations, autogen, asOld: false, names: new Map(), note },
  };
}
