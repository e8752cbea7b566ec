// `podSecurity`, from the engine's own table of controls.
import { CONTAINER_LISTS, podTemplatePath } from '../../kube/pod-controllers.ts';
import type { PodSecurity, PodSecurityExclusion } from '../../policy/types.ts';
import { type Clause, type Control, controlsOf, type Field } from '../../rules/classic/pod-security/controls.ts';
import type { Json } from '../../values/json.ts';
import { equalCases } from '../logic/equality.ts';
import { all, and, any, choice, FALSE, or, TRUE, truth } from '../logic/formula.ts';
import { atLeast, every, flatMap, gather, itemsOf, single, some } from '../logic/lists.ts';
import { entriesOf, fieldAt } from '../logic/maps.ts';
import { naming, NOWHERE, Unsupported } from '../logic/place.ts';
import { equalTexts, matchesAnyGlob } from '../logic/text.ts';
import type { Cases, Formula, Place } from '../logic/types.ts';
import {
  boolean,
  choose,
  constant,
  ERROR,
  holds,
  is,
  isPresent,
  known,
  only,
  orElse,
  typeOf,
  valuesIn,
} from '../logic/value.ts';
import type { UnknownRequest } from '../requests/request.ts';
import { asText } from './functions.ts';

/** An exclusion of the rule, or of an exception that applies `when` it matches. */
export interface SymbolicExclusion extends Readonly<PodSecurityExclusion> {
  readonly when?: Formula;
}

interface Finding {
  /** This is spelt as an exclusion's `restrictedField`. */
  readonly field: string;
  readonly container?: Cases | undefined;
  /** Whether all the values at fault match some wildcards. */
  readonly isCoveredBy: (globs: readonly string[]) => Formula;
}

type IsExcused = (finding: Finding) => Formula;

const ORDINARY = 'spec.containers[*]';

export function podSecurityOutcome(
  spec: PodSecurity,
  request: UnknownRequest,
  excepted: readonly SymbolicExclusion[],
  place: Place,
): Cases {
  if (request.operation === 'DELETE') return known('skip');
  const path = podTemplatePath(request.row.bodyKind?.kind ?? request.row.kind);
  if (!path && !request.row.isAnyKind && request.object.kind === 'map' && request.object.base?.schema?.title)
    return ERROR;
  if (!path || !['', 'apps', 'batch'].includes(request.row.group))
    throw new Unsupported(place, 'podSecurity on a custom kind');
  const pod = fieldAt(only(request.object), ...path);
  const fails = (exclusions: readonly SymbolicExclusion[]): Formula =>
    any(
      controlsOf(spec).map((control) =>
        breaks(
          control,
          pod,
          exclusions.filter(({ controlName }) => controlName === control.name),
          place,
        ),
      ),
    );
  const own = spec.exclude ?? [];
  return choose(
    fails([...own, ...excepted]),
    () => known('fail'),
    () =>
      choose(
        excepted.length > 0 ? fails(own) : FALSE,
        () => known('skip'),
        () => known('pass'),
      ),
  );
}

function breaks(
  { clauses, linuxOnly }: Control,
  pod: Cases,
  exclusions: readonly SymbolicExclusion[],
  place: Place,
): Formula {
  const isExcused: IsExcused = ({ field, container, isCoveredBy }) =>
    any(
      exclusions.map(({ when = TRUE, images, restrictedField, values }) => {
        if (Boolean(images?.length) !== Boolean(container)) return FALSE;
        if (restrictedField && restrictedField !== field) return FALSE;
        const hasImage = container
          ? holds(orElse(fieldAt(container, 'image'), known('')), (image) => matchesAnyGlob(image, images ?? []))
          : TRUE;
        return and(when, hasImage, values?.length ? isCoveredBy(values) : TRUE);
      }),
    );
  const dependsOnOrder = (clause: Clause): boolean =>
    clause.on === 'podOrContainers'
      ? podWideExclusions(clause.path, exclusions).length > 1
      : clause.on === 'annotations' &&
        exclusions.some(({ restrictedField }) => restrictedField?.startsWith('metadata'));
  if (clauses.some(dependsOnOrder)) throw new Unsupported(place, 'this Pod Security exclusion');
  const isWindows = linuxOnly ? isAmong(fieldAt(pod, 'spec', 'os', 'name'), ['windows']) : FALSE;
  return and(-isWindows, any(clauses.map((clause) => breaksClause(clause, pod, isExcused, exclusions, place))));
}

/** As in Kyverno, an exclusion with no images excuses one ordinary container for leaving unset what it could inherit. */
function podWideExclusions(path: string, exclusions: readonly SymbolicExclusion[]): SymbolicExclusion[] {
  return exclusions.filter(
    ({ images, restrictedField }) => !images?.length && (!restrictedField || restrictedField === `${ORDINARY}.${path}`),
  );
}

function isAmong(value: Cases, allowed: readonly Json[]): Formula {
  return any(allowed.map((each) => equalCases(value, known(each), NOWHERE)));
}

function someItem(list: Cases, test: (item: Cases) => Formula): Formula {
  return holds(list, (shape) => typeOf(shape) === 'list' && some(itemsOf(shape), test));
}

function breaksClause(
  clause: Clause,
  pod: Cases,
  isExcused: IsExcused,
  exclusions: readonly SymbolicExclusion[],
  place: Place,
): Formula {
  const spec = fieldAt(pod, 'spec');
  const someContainer = (test: (container: Cases, prefix: string) => Formula): Formula =>
    any(
      CONTAINER_LISTS.map((list) => someItem(fieldAt(spec, list), (container) => test(container, `spec.${list}[*]`))),
    );
  const isCoveredBy = (): Formula => TRUE;
  switch (clause.on) {
    case 'pod':
      return any(
        clause.fields.map((field) =>
          breaksField(field, spec, (finding) => isExcused({ ...finding, field: `spec.${field.path}` })),
        ),
      );
    case 'containers':
      return someContainer((container, prefix) =>
        any(
          clause.fields.map((field) =>
            breaksField(field, container, (finding) =>
              isExcused({ ...finding, container, field: `${prefix}.${field.path}` }),
            ),
          ),
        ),
      );
    case 'podOrContainers': {
      const steps = clause.path.split('.');
      const inherited = fieldAt(spec, ...steps);
      const leavesUnset = (container: Cases): Formula => -isPresent(fieldAt(container, ...steps));
      const isAtFault = (container: Cases, prefix: string): Formula =>
        and(leavesUnset(container), -isExcused({ container, field: `${prefix}.${clause.path}`, isCoveredBy }));
      const ordinary = gather(valuesIn(fieldAt(spec, 'containers')), itemsOf);
      const several = (test: (item: Cases) => Formula): Formula =>
        atLeast(
          flatMap(ordinary, (item) => single(item, test(item))),
          2,
        ) ?? TRUE;
      const [podWide] = podWideExclusions(clause.path, exclusions);
      // That exclusion goes to the first container that leaves the field unset, which may be one that is excused
      // anyway.
      const isFirst = (): Formula =>
        exclusions.length === 1
          ? TRUE
          : or(
              -several(leavesUnset),
              choice(
                `first unset ${exclusions.indexOf(podWide as SymbolicExclusion)} ${several(leavesUnset)} ${JSON.stringify(exclusions)}`,
                naming(place, 'the order of containers'),
              ),
            );
      const isFirstExcused = podWide
        ? and(podWide.when ?? TRUE, -several((item) => isAtFault(item, ORDINARY)), isFirst())
        : FALSE;
      const isUnset = someContainer((container, prefix) =>
        and(isAtFault(container, prefix), prefix === ORDINARY ? -isFirstExcused : TRUE),
      );
      return and(-(clause.inherits ? isAmong(inherited, clause.inherits) : isPresent(inherited)), isUnset);
    }
    case 'volumes':
      return someItem(fieldAt(spec, 'volumes'), (volume) => {
        const named = exclusions.flatMap(
          ({ restrictedField }) => /^spec\.volumes\[\*\]\.(\w+)$/.exec(restrictedField ?? '')?.[1] ?? [],
        );
        const excuses = named.map((type) =>
          and(isPresent(fieldAt(volume, type)), isExcused({ field: `spec.volumes[*].${type}`, isCoveredBy })),
        );
        return -any([
          ...clause.types.map((type) => isPresent(fieldAt(volume, type))),
          ...excuses,
          isExcused({ field: '', isCoveredBy }),
        ]);
      });
    case 'annotations':
      return holds(fieldAt(pod, 'metadata', 'annotations'), (map) => {
        if (typeOf(map) !== 'map') return FALSE;
        const faults = entriesOf(map, (key, value) =>
          boolean(and(matchesAnyGlob(key, clause.keys), -holds(value, (text) => matchesAnyGlob(text, clause.allowed)))),
        );
        return and(
          some(faults, (fault) => is(fault, true)),
          -isExcused({ field: '', isCoveredBy }),
        );
      });
  }
}

function breaksField(
  field: Field,
  start: Cases,
  isExcused: (finding: Pick<Finding, 'isCoveredBy'>) => Formula,
): Formula {
  const [before = '', after] = field.path.split('[*].');
  const steps = before.split('.');
  const value = fieldAt(start, ...steps);
  if (after !== undefined) return someItem(value, (item) => breaksField({ ...field, path: after }, item, isExcused));
  const { allowed = [], forbidden, list, includes, required } = field;
  const spelt = (item: Cases, globs: readonly string[]): Formula =>
    holds(item, (shape) => matchesAnyGlob(asText(shape, NOWHERE), globs));
  if (list || includes !== undefined) {
    const isAtFault = (item: Cases): Formula => (list ? -isAmong(item, allowed) : TRUE);
    const isBroken = list ? someItem(value, isAtFault) : -someItem(value, (item) => isAmong(item, [includes ?? null]));
    const isCoveredBy = (globs: readonly string[]): Formula =>
      holds(
        value,
        (shape) =>
          typeOf(shape) !== 'list' || every(itemsOf(shape), (item) => or(-isAtFault(item), spelt(item, globs))),
      );
    return and(isBroken, -isExcused({ isCoveredBy }));
  }
  const isBroken = or(
    and(isPresent(value), forbidden ? isAmong(value, forbidden) : -isAmong(value, allowed)),
    and(truth(Boolean(required)), -isPresent(value)),
  );
  const isCoveredBy = (globs: readonly string[]): Formula =>
    holds(value, (shape) => {
      // Kyverno says "nil" of a required field whose map is there, and names a hostPath by its path.
      if (shape.kind === 'absent')
        return or(-isPresent(fieldAt(start, ...steps.slice(0, -1))), spelt(known('nil'), globs));
      const culprit = typeOf(shape) === 'map' ? fieldAt(only(shape), 'path') : only(shape);
      return or(
        holds(culprit, (text) => typeOf(text) === 'string' && equalTexts(text, constant(''))),
        spelt(culprit, globs),
      );
    });
  return all([isBroken, -isExcused({ isCoveredBy })]);
}
