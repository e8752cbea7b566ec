// What a proof assumes of a request, and what more a witness must satisfy for an API server to accept it.
import { all, and, implies, or, TRUE } from '../logic/formula.ts';
import { isEmpty, itemsOf } from '../logic/lists.ts';
import { keyOf } from '../logic/maps.ts';
import { hasAmount, orderOfNumbers, orderOfText, QUANTITY } from '../logic/numbers.ts';
import { NOWHERE } from '../logic/place.ts';
import { requiredFields } from '../logic/term.ts';
import { containsWildcard, equalTexts, hasAffix, isOneOf, matchesRegex, oneOf, testText } from '../logic/text.ts';
import type { Formula, Term, TermType, TypedTerm } from '../logic/types.ts';
import { constant } from '../logic/value.ts';
import { FIELDS, fieldNameOf, holdsName, NEEDED, SYNTAX } from './conventions.ts';
import type { UnknownRequest } from './request.ts';

export const ASSUMPTIONS = [
  "Objects fit their kinds' schemas, a Pod has a container, and names, labels and AppArmor profiles are no patterns.",
  'The cluster serves the built-in kinds and those that the policies name, and a request comes from a known user.',
  'A custom kind with no CRD is namespaced, and has the regular plural.',
  'Lookups succeed, and their answers are unknowns that both sides share.',
  "No request reaches the engine's limits on size and cost.",
];

/** An RBAC object may have nearly any name. */
function hasFreeNames({ row }: UnknownRequest): boolean {
  return row.group === 'rbac.authorization.k8s.io';
}

function isMetadata(term: Term | undefined, ...fields: string[]): boolean {
  return term?.parent?.schema?.title === 'ObjectMeta' && fields.includes(term.name ?? '');
}

function isLabelKey({ origin, parent }: Term): boolean {
  return origin.kind === 'key' && isMetadata(parent, 'labels', 'annotations');
}

function isLabelValue({ origin, parent }: Term): boolean {
  return origin.kind === 'entry' && isMetadata(parent, 'labels');
}

function isFilled(list: Term): Formula {
  return implies(list.is('list'), -isEmpty(itemsOf(list.as('list'))));
}

const APP_ARMOR = 'container.apparmor.security.beta.kubernetes.io/';

function isPlain(text: TypedTerm): Formula {
  return and(-containsWildcard(text), -matchesRegex(text, '[|&<>]'));
}

/** A text that can stand in a path as one step. */
export const PATH_STEP = '^[^/%?#\\\\]+$';

/** Gives what a proof may assume of one value. `ASSUMPTIONS` says the same to the user. */
export function assumed(term: Term, request: UnknownRequest): Formula {
  const { schema, origin } = term;
  if (term.name === 'containers' && term.parent?.schema?.title === 'PodSpec') return isFilled(term);
  // The API server puts every user in a group, such as `system:authenticated`.
  if (fieldNameOf(term) === 'UserInfo.groups') return isFilled(term);
  if (term.hints.syntax) return matchesRegex(term.as('string'), term.hints.syntax);
  if (!term.types.includes('string') || origin.kind === 'call') return TRUE;
  const text = term.as('string');
  const root = origin.kind === 'root' ? origin.name : undefined;
  if (root === 'name' || root === 'namespace') {
    return and(matchesRegex(text, PATH_STEP), root === 'name' && hasFreeNames(request) ? TRUE : isPlain(text));
  }
  if (root && schema?.not?.enum) {
    return and(
      -testText(text, oneOf([...new Set(schema.not.enum.map(String))])),
      matchesRegex(text, PATH_STEP),
      isPlain(text),
    );
  }
  if (isLabelKey(term) || isLabelValue(term) || holdsName(fieldNameOf(term))) return isPlain(text);
  if (origin.kind === 'entry' && isMetadata(term.parent, 'annotations')) {
    const isProfile = hasAffix('startsWith', keyOf(term), constant(APP_ARMOR), NOWHERE);
    return implies(
      isProfile,
      or(hasAffix('startsWith', text, constant('localhost/'), NOWHERE), -matchesRegex(text, '[|&<>]')),
    );
  }
  if (fieldNameOf(term) === 'UserInfo.username') return -equalTexts(text, constant(''));
  if (schema?.title === 'Quantity') return implies(term.is('string'), hasAmount(text, QUANTITY));
  return schema?.enum
    ? implies(
        term.is('string'),
        isOneOf(
          text,
          schema.enum.filter((value) => typeof value === 'string'),
        ),
      )
    : TRUE;
}

/** Models the API server's validation, as far as it is known here. A proof never relies on it. */
export function acceptable(term: Term, request: UnknownRequest): Formula {
  const { parent, name = '' } = term;
  if (term.root.origin.kind === 'call') return TRUE;
  const title = parent?.schema?.title ?? '';
  if (title === 'PodSpec' && name === 'ephemeralContainers') {
    // An ephemeral container can only be added to a Pod that exists.
    return request.row.kind === 'Pod' && request.operation !== 'CREATE' ? TRUE : -term.present;
  }
  if (title === 'Volume' && name !== 'name') {
    const others = [...(parent as Term).children.values()].filter((other) => other !== term && other.name !== 'name');
    return implies(term.present, all(others.map((other) => -other.present)));
  }
  const field = FIELDS[fieldNameOf(term)];
  if (field?.isRefused || (title === 'Container' && isInitOnlyRefusal(term))) return -term.present;
  const isNeeded = Object.hasOwn(NEEDED[title] ?? {}, name);
  return all([
    isNeeded ? and(implies((parent as Term).is('map'), term.present), isFilled(term)) : TRUE,
    term.types.includes('string') ? implies(term.is('string'), hasSyntax(term, request)) : TRUE,
    ...(['integer', 'fraction'] as const).map((type) =>
      term.schema && term.types.includes(type) ? implies(term.is(type), isInRange(term, type)) : TRUE,
    ),
    term.schema?.title === 'SecurityContext'
      ? -and(isSet(term.entry('privileged'), true), isSet(term.entry('allowPrivilegeEscalation'), false))
      : TRUE,
  ]);
}

function isInitOnlyRefusal({ name = '', parent }: Term): boolean {
  return parent?.parent?.name === 'initContainers' && /Probe$|^lifecycle$/.test(name);
}

function isSet(term: Term, value: boolean): Formula {
  return and(term.is('boolean'), value ? term.flag('true') : -term.flag('true'));
}

function hasSyntax(term: Term, request: UnknownRequest): Formula {
  const { origin, schema, parent, name = '' } = term;
  const text = term.as('string');
  if (origin.kind === 'root' && origin.name === 'name' && hasFreeNames(request)) return TRUE;
  if (schema?.title === 'Quantity') return -orderOfText(text, QUANTITY, 0n).less;
  const syntax =
    (isLabelKey(term) && SYNTAX.labelKey) ||
    (isLabelValue(term) && SYNTAX.labelValue) ||
    (schema?.title === 'IntOrString' && (/port/i.test(name) ? SYNTAX.portName : SYNTAX.percentage)) ||
    (schema?.format === 'date-time' && SYNTAX.time) ||
    FIELDS[fieldNameOf(term)]?.syntax;
  if (syntax) return matchesRegex(text, syntax);
  if (origin.kind === 'entry' && isMetadata(parent, 'annotations')) {
    // An AppArmor annotation must name a container of the Pod, and the first container of a witness is `app`.
    const key = keyOf(term);
    const namesProfile = and(equalTexts(key, constant(`${APP_ARMOR}app`)), matchesRegex(text, SYNTAX.appArmorProfile));
    return and(
      matchesRegex(text, '^[ -~]*$'),
      implies(hasAffix('startsWith', key, constant(APP_ARMOR), NOWHERE), namesProfile),
    );
  }
  const isRequired = requiredFields(parent?.schema).includes(name) && name !== 'apiGroup';
  return matchesRegex(text, isRequired ? '^[ -~]+$' : '^[ -~]*$');
}

function isInRange(term: Term, type: 'integer' | 'fraction'): Formula {
  const isPort = /port$/i.test(term.name ?? '');
  const [least, most] =
    FIELDS[fieldNameOf(term)]?.range ??
    (isPort ? [1, 65_535] : [0, term.schema?.format === 'int32' ? 2 ** 31 - 1 : 2 ** 52]);
  const orderTo = (bound: number): ReturnType<typeof orderOfNumbers> =>
    orderOfNumbers(term.as(type), constant(bound), NOWHERE);
  return and(-orderTo(term.schema?.minimum ?? least).less, -orderTo(term.schema?.maximum ?? most).greater);
}

/** With no schema, a field most likely has the type that its use suggests. Witnesses of that sort are tried first. */
export function likely(term: Term): Formula {
  // The API server sends a quantity as a text, however it was written.
  if (term.schema?.title === 'Quantity') return implies(term.present, term.is('string'));
  if (term.schema || term.root.origin.kind === 'call' || term.origin.kind === 'key') return TRUE;
  const hasFields = [...term.children.values()].some(({ name }) => name !== undefined);
  if (hasFields) return implies(term.present, term.is('map'));
  const name = term.name ?? '';
  if (/(?:mapping|labels|annotations|selector)$/i.test(name)) return implies(term.present, term.is('map'));
  const types: TermType[] = /(?:[^su]s|list)$/i.test(name) ? ['list', 'integer'] : ['string', 'integer', 'boolean'];
  return implies(term.present, or(...types.map((type) => term.is(type))));
}

/** The classic language reads `*` and `?` in a resource as wildcards, which is a known difference from CEL. */
export function withoutWildcards(term: Term): Formula {
  return term.types.includes('string') && term.root.origin.kind !== 'call'
    ? -containsWildcard(term.as('string'))
    : TRUE;
}
