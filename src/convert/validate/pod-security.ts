import { CONTAINER_LISTS } from '../../kube/pod-controllers.ts';
import type { PodSecurity, PodSecurityExclusion } from '../../policy/types.ts';
import { type Clause, type Control, controlsOf, type Field } from '../../rules/classic/pod-security/controls.ts';
import type { Json } from '../../values/json.ts';
import { and, binary, choose, FALSE, isFalse, not, or, TRUE } from '../cel/logic.ts';
import { matchesAnyWildcard } from '../cel/text.ts';
import { type Cel, literal, select } from '../cel/tree.ts';
import { listOf } from '../query/compose.ts';
import { refuse } from '../refusal.ts';
import type { Environment } from '../rule/environment.ts';
import { podOf } from '../rule/request.ts';
import { collect, every, fieldAt, flatten, itemAt, itemsOf, keysOf, some, where } from '../value/sequence.ts';
import { spellWildcard } from '../value/shape.ts';
import { addSamples, asText, field, orElse, typeOf, type TranslatedValue } from '../value/value.ts';
import type { ValidationEntry } from './checks.ts';

/** An exclusion of the rule, which always holds, or of an exception. */
export interface TranslatedExclusion extends PodSecurityExclusion {
  readonly holds: Cel;
}

/** Whether an exclusion covers a finding at this field, given whether its values cover what was found. */
type Excuse = (path: string, covers: (values: readonly string[]) => Cel) => Cel;

/** Writes one validation for each control of the standard. */
export function translatePodSecurity(
  spec: PodSecurity,
  excepted: readonly TranslatedExclusion[],
  env: Environment,
): ValidationEntry[] {
  const pod = podOf(env, 'judged');
  const exclusions = [...(spec.exclude ?? []).map((each) => ({ ...each, holds: TRUE })), ...excepted];
  const standard = `${spec.level ?? ''}:${spec.version ?? 'latest'}`;
  const os = orElse(fieldAt(pod, ['spec', 'os', 'name']), '');
  addSamples(os, ['windows']);
  return controlsOf(spec).map((control: Control) => {
    const own = exclusions.filter(({ controlName }) => controlName === control.name);
    const holds = and(...control.clauses.map((clause) => translateClause(clause, pod, own)));
    return {
      holds: or(control.linuxOnly ? binary(os.get, '==', literal('windows')) : FALSE, holds),
      message: literal(`It violates PodSecurity "${standard}": ${control.reason}`),
    };
  });
}

function excuseFor(exclusions: readonly TranslatedExclusion[], prefix: string, container?: TranslatedValue): Excuse {
  return (path, covers) =>
    or(
      ...exclusions.map(({ holds, images = [], restrictedField, values = [] }) => {
        if (images.length > 0 !== Boolean(container) || (restrictedField && restrictedField !== `${prefix}${path}`))
          return FALSE;
        const image = container && orElse(field(container, 'image'), '');
        if (image) addSamples(image, images);
        return and(
          holds,
          image ? matchesAnyWildcard(image.get, images) : TRUE,
          values.length > 0 ? covers(values) : TRUE,
        );
      }),
    );
}

/** Gives the condition under which a Pod meets one clause of a control, or is excused from it. */
function translateClause(clause: Clause, pod: TranslatedValue, exclusions: readonly TranslatedExclusion[]): Cel {
  const spec = field(pod, 'spec');
  const ofPod = excuseFor(exclusions, 'spec.');
  // The lists are walked one by one only where an exclusion tells them apart.
  const groups = exclusions.some(({ restrictedField }) => restrictedField)
    ? CONTAINER_LISTS.map((name) => [name])
    : [CONTAINER_LISTS];
  const eachContainer = (test: (container: TranslatedValue, excuse: Excuse) => Cel): Cel =>
    and(
      ...groups.map((names) => {
        const all =
          names.length > 1
            ? flatten(listOf(names.map((name) => field(spec, name))))
            : itemsOf(field(spec, names.join()));
        return every(all, (container) => test(container, excuseFor(exclusions, `spec.${names.join()}[*].`, container)));
      }),
    );
  const allowsFields =
    (fields: readonly Field[]) =>
    (holder: TranslatedValue, excuse: Excuse): Cel =>
      and(...fields.map((each) => allowsField(each, each.path.split('[*].'), holder, excuse)));
  switch (clause.on) {
    case 'pod':
      return allowsFields(clause.fields)(spec, ofPod);
    case 'containers':
      return eachContainer(allowsFields(clause.fields));
    case 'podOrContainers': {
      const inherited = fieldAt(spec, clause.path.split('.'));
      const isInherited = clause.inherits
        ? and(inherited.present, binary(inherited.get, 'in', literal([...clause.inherits])))
        : inherited.present;
      const isSet = (container: TranslatedValue, excuse: Excuse): Cel =>
        or(
          fieldAt(container, clause.path.split('.')).present,
          excuse(clause.path, () => TRUE),
        );
      const plain = exclusions.filter(({ images }) => !images?.length);
      const excusesFirstUnset = excuseFor(plain, 'spec.containers[*].')(clause.path, () => TRUE);
      return or(
        isInherited,
        isFalse(excusesFirstUnset)
          ? eachContainer(isSet)
          : isSetExceptInFirst(spec, clause.path, excusesFirstUnset, isSet, exclusions),
      );
    }
    case 'volumes':
      return every(itemsOf(field(spec, 'volumes')), (volume) => {
        field(volume, 'hostPath');
        const excused = exclusions.map(({ restrictedField = '', holds }) => {
          const type = restrictedField.split('[*].')[1];
          return and(holds, type ? field(volume, type).present : literal(!restrictedField));
        });
        return or(...clause.types.map((type) => field(volume, type).present), ...excused);
      });
    case 'annotations': {
      const annotations = fieldAt(pod, ['metadata', 'annotations']);
      if (exclusions.some(({ restrictedField }) => restrictedField?.startsWith('metadata')))
        refuse('a Pod Security exclusion of one annotation');
      for (const key of clause.keys) addSamples(field(annotations, spellWildcard(key)), [...clause.allowed]);
      const allowed = every(keysOf(annotations), ({ get }) =>
        or(not(matchesAnyWildcard(get, clause.keys)), matchesAnyWildcard(select(annotations.get, get), clause.allowed)),
      );
      return or(
        allowed,
        ofPod('', () => FALSE),
      );
    }
  }
}

/** An exclusion without images also excuses the first ordinary container that leaves the field unset. */
function isSetExceptInFirst(
  spec: TranslatedValue,
  path: string,
  excusesFirstUnset: Cel,
  isSet: (container: TranslatedValue, excuse: Excuse) => Cel,
  exclusions: readonly TranslatedExclusion[],
): Cel {
  return and(
    ...CONTAINER_LISTS.map((name) => {
      const all = itemsOf(field(spec, name));
      const holds = isSet(all.item, excuseFor(exclusions, `spec.${name}[*].`, all.item));
      if (name !== 'containers') return every(all, () => holds);
      const others = itemsOf(field(spec, name));
      const firstUnset = itemAt(collect(where(others, not(fieldAt(others.item, path.split('.')).present))), 0);
      return every(all, (container) => or(holds, and(excusesFirstUnset, binary(container.get, '==', firstUnset.get))));
    }),
  );
}

function allowsField(
  rule: Field,
  [steps = '', ...rest]: readonly string[],
  holder: TranslatedValue,
  excuse: Excuse,
): Cel {
  const value = fieldAt(holder, steps.split('.'));
  if (rest.length > 0) return every(itemsOf(value), (item) => allowsField(rule, rest, item, excuse));
  const { allowed = [], forbidden, includes } = rule;
  const covered =
    (found: TranslatedValue) =>
    (values: readonly string[]): Cel => {
      const culprit = typeOf(found) === 'object' ? orElse(field(found, 'path'), '') : found;
      addSamples(culprit, [...values]);
      return matchesAnyWildcard(asText(culprit), values);
    };
  const isAmong = (found: TranslatedValue, listed: readonly Json[]): Cel => {
    addSamples(found, [...listed]);
    return binary(found.get, 'in', literal([...listed]));
  };
  if (includes !== undefined) {
    const coversAll = (values: readonly string[]): Cel => every(itemsOf(value), (item) => covered(item)(values));
    return or(
      some(itemsOf(value), (item) => isAmong(item, [includes])),
      excuse(rule.path, coversAll),
    );
  }
  if (rule.list) {
    const coversRest = (values: readonly string[]): Cel =>
      every(itemsOf(value), (item) => or(isAmong(item, allowed), covered(item)(values)));
    return or(
      every(itemsOf(value), (item) => isAmong(item, allowed)),
      excuse(rule.path, coversRest),
    );
  }
  // A field that may be unset reads as one of its allowed values when it is.
  const unset = rule.required ? !allowed[0] : forbidden ? 1 : allowed[0];
  const holds =
    unset === undefined
      ? not(value.present)
      : forbidden
        ? not(isAmong(orElse(value, unset), forbidden))
        : isAmong(orElse(value, unset), allowed);
  const parent = fieldAt(holder, steps.split('.').slice(0, -1));
  const coversUnset = (values: readonly string[]): Cel =>
    or(not(parent.present), matchesAnyWildcard(literal('nil'), values));
  return or(
    holds,
    excuse(rule.path, (values) =>
      choose(rule.required ? value.present : TRUE, covered(value)(values), coversUnset(values)),
    ),
  );
}
