// A loophole is a pair of requests that differ in one way that should not matter, of which a rule fails only the first.
import type { Json } from '../values/json.ts';
import type { SearchGoal, SearchOptions } from './find.ts';
import { all, and, any, gateOf } from './logic/formula.ts';
import { literalList } from './logic/lists.ts';
import { fieldOf, withFields } from './logic/maps.ts';
import { resetLogic } from './logic/state.ts';
import { requiredFields } from './logic/term.ts';
import type { Cases, Formula, Shape, Term } from './logic/types.ts';
import { ABSENT, bind, constant, is, isPresent, known, only, read, typeOf } from './logic/value.ts';
import { failsAny } from './policies.ts';
import { fieldNameOf, NEEDED, NOT_FOR_EPHEMERAL } from './requests/conventions.ts';
import { type UnknownRequest, unknownRequest } from './requests/request.ts';
import type { ServedKinds, RequestType } from './requests/served-kinds.ts';
import type { WrittenRule } from './written-rules.ts';

/** The query gives two examples: the one that the rule fails, and the one that it lets through. */
export interface Loophole {
  readonly message: string;
  /** Loopholes in the same field are reported once. */
  readonly field: string;
  readonly query: SearchGoal;
}

type Pair = readonly [failing: UnknownRequest, passing: UnknownRequest];

function queryFor(
  rule: WrittenRule,
  type: RequestType,
  catalog: ServedKinds,
  build: (request: UnknownRequest) => { pair: Pair; given: Formula },
): SearchGoal {
  return {
    types: [type],
    goal: (request) => {
      const { pair, given } = build(request);
      const isRejected = any(rule.policies.outcomes(pair[0], rule.includes).map(({ outcome }) => is(outcome, 'fail')));
      return { formula: and(given, isRejected, -rule.policies.fails(pair[1], rule.includes)), requests: pair };
    },
    confirm: (examples) => {
      const [failing, passing] = examples.map((example) => rule.judge(example, catalog)?.failures);
      return (
        passing?.length === 0 && Boolean(failing?.some(({ outcome }) => outcome.status === 'fail' && !outcome.isFault))
      );
    },
  };
}

function baseOf({ object }: UnknownRequest): Term {
  return (object as { base: Term }).base;
}

/** Looks for a container that passes once it is moved from `containers` to one of the other lists. */
export function containerLoopholes(rule: WrittenRule, type: RequestType, catalog: ServedKinds): Loophole[] {
  const subresource =
    catalog.discovery.resources.find((row) => row.kind === 'Pod' && row.subresource === 'ephemeralcontainers') ??
    type.row;
  return ['initContainers', 'ephemeralContainers'].map((list) => ({
    message: `a container that fails in containers passes in ${list}`,
    field: list,
    query: queryFor(rule, type, catalog, (request) => {
      const spec = baseOf(request).entry('spec');
      const [good, bad] = [spec.entry('containers').anyMember('list'), spec.entry('containers').anyMember('list')];
      const listOf = (...items: Term[]): Cases => literalList(items.map(read));
      const podWith = (lists: Record<string, Cases>): UnknownRequest => {
        const fields = Object.entries({
          containers: listOf(good),
          initContainers: ABSENT,
          ephemeralContainers: ABSENT,
          ...lists,
        });
        return { ...request, object: withFields(request.object, [['spec', only(withFields(spec.as('map'), fields))]]) };
      };
      const moved = podWith({ [list]: listOf(bad) });
      const name = known(subresource.subresource ?? '');
      const envelope = { ...request.envelope, subResource: name, requestSubResource: name };
      // An ephemeral container is added to a running Pod, through a subresource.
      const added: UnknownRequest = {
        ...moved,
        row: subresource,
        operation: 'UPDATE',
        oldObject: podWith({}).object,
        envelope,
      };
      const refused =
        list === 'initContainers'
          ? NOT_FOR_EPHEMERAL.filter((field) => /Probe|lifecycle/.test(field))
          : NOT_FOR_EPHEMERAL;
      // The rule must object to this container, and not merely to a second one.
      const given = all([
        ...refused.map((field) => -bad.entry(field).present),
        -rule.policies.fails(podWith({ containers: listOf(good, good) }), rule.includes),
      ]);
      return { pair: [podWith({ containers: listOf(good, bad) }), list === 'initContainers' ? moved : added], given };
    }),
  }));
}

const ITEM = '[]';

/**
 * What an absent field amounts to, where that is not the zero of its type. It is undefined where leaving it out is
 * harmless.
 */
const WHEN_ABSENT: Readonly<Record<string, Json | undefined>> = {
  'SecurityContext.allowPrivilegeEscalation': true,
  'PodSpec.automountServiceAccountToken': true,
  'ServiceAccount.automountServiceAccountToken': true,
  'PodSpec.enableServiceLinks': true,
  'PodSpec.hostUsers': true,
  'PodSpec.serviceAccountName': 'default',
  'Container.imagePullPolicy': 'IfNotPresent',
  'ServiceSpec.type': 'ClusterIP',
  'DeploymentSpec.replicas': 1,
  'StatefulSetSpec.replicas': 1,
  'Capabilities.drop': ['NET_RAW'],
  'ContainerPort.hostPort': undefined,
  'SecurityContext.procMount': undefined,
  'SELinuxOptions.type': undefined,
};

/** To leave one of these maps out says no more than to leave out the fields in it. */
const GROUPINGS = [
  'securityContext',
  'resources',
  'limits',
  'requests',
  'capabilities',
  'labels',
  'annotations',
  'spec',
];

function valueWhenAbsent(term: Term): Json | undefined {
  const name = fieldNameOf(term);
  if (name in WHEN_ABSENT) return WHEN_ABSENT[name];
  if (term.schema?.title === 'Quantity') return term.parent?.name === 'limits' ? '1Ei' : '0';
  if (term.schema?.enum) return undefined;
  if (term.types.length > 1) return term.children.size === 0 && !term.schema ? '' : undefined;
  return { boolean: false, integer: 0, string: '' }[term.types[0] as string];
}

function isOptional({ name = '', parent }: Term): boolean {
  return (
    !requiredFields(parent?.schema).includes(name) && !Object.hasOwn(NEEDED[parent?.schema?.title ?? ''] ?? {}, name)
  );
}

function pathOf(term: Term): (string | undefined)[] {
  return term.parent ? [...pathOf(term.parent), term.origin.kind === 'item' ? ITEM : term.name] : [];
}

/** Finds the fields of the object whose values a formula looks at. */
function fieldsIn(formula: Formula, root: Term): Map<string, { term: Term; path: string[] }> {
  const fields = new Map<string, { term: Term; path: string[] }>();
  const reached = new Set([Math.abs(formula)]);
  for (const each of reached) {
    const gate = gateOf(each);
    for (const part of gate.kind === 'and' ? gate.parts : gate.kind === 'some' ? [gate.body] : [])
      reached.add(Math.abs(part));
    const term =
      gate.kind === 'test'
        ? gate.subject.term
        : gate.kind === 'some'
          ? gate.range
          : gate.kind === 'flag'
            ? gate.term
            : undefined;
    const path = term?.root === root && term.name !== undefined ? pathOf(term) : [undefined];
    if (term && path.every((step) => step !== undefined))
      fields.set(path.join('.').replaceAll(`.${ITEM}`, ITEM), { term, path });
  }
  return fields;
}

/** Gives the object with one item in each list on the path, and with `value` at step `depth` of it. */
function withValueAt(
  shape: Shape,
  path: readonly string[],
  depth: number,
  value: Cases,
  items: Map<Term, Term>,
): Cases {
  const [step, ...rest] = path;
  if (step === ITEM && shape.kind === 'term' && shape.type === 'list') {
    if (!items.has(shape.term)) items.set(shape.term, shape.term.anyMember('list'));
    return literalList([
      bind(read(items.get(shape.term) as Term), (item) => withValueAt(item, rest, depth - 1, value, items)),
    ]);
  }
  if (step === undefined || typeOf(shape) !== 'map') return only(shape);
  return only(
    withFields(shape, [
      [
        step,
        depth === 0 ? value : bind(fieldOf(shape, step), (inner) => withValueAt(inner, rest, depth - 1, value, items)),
      ],
    ]),
  );
}

/**
 * Looks for a field that escapes a rule by being absent, although its default fails, or by being empty, although it may
 * not be absent.
 */
export function fieldLoopholes(
  rule: WrittenRule,
  type: RequestType,
  { catalog, isPastDeadline }: SearchOptions,
): Loophole[] {
  resetLogic(isPastDeadline);
  const sample = unknownRequest(type, catalog);
  const fields = fieldsIn(failsAny(rule.policies.outcomes(sample, rule.includes)), baseOf(sample));
  return [...fields]
    .filter(([, { term }]) => isOptional(term))
    .flatMap(([field, { term, path }]) => {
      const last = path.length - 1;
      const loophole = (message: string, failing: Cases, passing: Cases, depth = last): Loophole => ({
        message,
        field: field.replace(/(?:init|ephemeral)Containers/, 'containers'),
        query: queryFor(rule, type, catalog, (request) => {
          const items = new Map<Term, Term>();
          const variant = (value: Cases, at = last): UnknownRequest => ({
            ...request,
            object: withValueAt(request.object, path, at, value, items)[0]?.shape ?? constant(null),
          });
          const pair: Pair = [variant(failing), variant(passing, depth)];
          const own = path.reduce(
            (outer, step) => (step === ITEM ? (items.get(outer) ?? outer) : outer.entry(step)),
            baseOf(request),
          );
          // Where no value passes, the rule forbids the field, and to leave it out is what the rule asks for.
          const somePasses = and(isPresent(read(own)), -rule.policies.fails(variant(read(own)), rule.includes));
          return { pair, given: and(somePasses, ...[...items.keys()].map((list) => list.is('list'))) };
        }),
      });
      const fallback = valueWhenAbsent(term);
      const depths = [last];
      for (
        let outer = term.parent;
        outer && GROUPINGS.includes(outer.name ?? '') && isOptional(outer);
        outer = outer.parent
      )
        depths.push(last - depths.length);
      const absent =
        fallback === undefined
          ? []
          : depths.map((depth) => {
              const missing = depth === last ? 'it' : path[depth];
              return loophole(
                `${field} fails as ${JSON.stringify(fallback)}, but passes when ${missing} is absent`,
                known(fallback),
                ABSENT,
                depth,
              );
            });
      const empty =
        term.schema?.enum || term.types.length > 1 ? undefined : { list: [], string: '' }[term.types[0] as string];
      return empty === undefined
        ? absent
        : [
            ...absent,
            loophole(`${field} fails when it is absent, but passes as ${JSON.stringify(empty)}`, ABSENT, known(empty)),
          ];
    });
}
