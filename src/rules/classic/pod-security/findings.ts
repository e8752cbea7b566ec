import type { Violation } from '../../../runtime/outcome.ts';
import { isObject, type Json, type JsonPath, valueAt } from '../../../values/json.ts';
import { compileWildcards } from '../../../values/text/wildcard.ts';
import type { Clause, Control, Field } from './controls.ts';
import { asList, asMap, type PodPart, type Pod, unreadable } from './pod.ts';
import { meter } from '../../../values/meter.ts';

/** One field that breaks a control. Its path is from the Pod. */
export interface ControlFinding extends Violation {
  readonly clause: Clause;
  readonly container?: PodPart | undefined;
  /** The value at fault, as messages show it and as an exclusion's `values` must cover it. */
  readonly culprit?: string | readonly string[] | undefined;
}

type Fault = Pick<ControlFinding, 'culprit'>;
type Search = (pod: Pod, findings: ControlFinding[]) => void;

const EACH = '*';

export function compileControl({ clauses, linuxOnly }: Control): (pod: Pod) => ControlFinding[] {
  const searches = clauses.map(compileClause);
  return (pod) => {
    const findings: ControlFinding[] = [];
    if (linuxOnly && valueAt(pod.spec.value, ['os', 'name']) === 'windows') return findings;
    for (const search of searches) search(pod, findings);
    return findings;
  };
}

function compileClause(clause: Clause): Search {
  if (clause.on === 'volumes') return searchVolumes(clause);
  if (clause.on === 'annotations') return searchAnnotations(clause);
  if (clause.on === 'podOrContainers') return searchUnset(clause);
  const fields = clause.fields.map((field) => compileField(field, clause));
  return (pod, findings) => {
    for (const part of clause.on === 'pod' ? [pod.spec] : pod.containers) {
      for (const search of fields) search(part, findings);
    }
  };
}

function compileField(field: Field, clause: Clause): (part: PodPart, findings: ControlFinding[]) => void {
  const steps = field.path.replaceAll('[*]', `.${EACH}`).split('.');
  const mayBeUnset = !field.required && field.includes === undefined;
  const wanted = describeWanted(field);

  function visit(value: Json | undefined, at: number, index: number, part: PodPart, findings: ControlFinding[]): void {
    const step = steps[at];
    const parent = steps[at - 1];
    if (step === EACH) {
      asList(value, parent).forEach((item, position) => visit(item, at + 1, position, part, findings));
      return;
    }
    const unset = value === undefined || value === null;
    if (unset && mayBeUnset) return;
    if (step !== undefined && !unset) return visit(asMap(value, parent)[step], at + 1, index, part, findings);
    // Kyverno says "nil" of a required field whose map is there.
    const fault = unset ? { culprit: field.required && step === undefined ? 'nil' : undefined } : judge(field, value);
    if (!fault) return;
    const path = [...part.path, ...steps.map((name) => (name === EACH ? index : name))];
    const container = clause.on === 'containers' ? part : undefined;
    findings.push({ clause, container, path, found: value ?? undefined, wanted, ...fault });
  }

  return (part, findings) => visit(part.value, 0, 0, part, findings);
}

function judge({ path, allowed, forbidden, list, includes }: Field, value: Json): Fault | undefined {
  if (includes !== undefined) {
    const items = asList(value, path);
    return items.includes(includes) ? undefined : { culprit: items.length > 0 ? distinct(items) : undefined };
  }
  if (list) {
    const others = asList(value, path).filter((item) => !allowed?.includes(item));
    return others.length > 0 ? { culprit: distinct(others) } : undefined;
  }
  if (forbidden && typeof value !== 'bigint' && typeof value !== typeof forbidden[0]) {
    throw unreadable(`${path} is not a ${typeof forbidden[0]}`);
  }
  if (forbidden ? !forbidden.includes(value) : allowed?.includes(value)) return undefined;
  // The one forbidden map is a hostPath, which goes by its path.
  return { culprit: textOf(isObject(value) ? value.path : value) || undefined };
}

function describeWanted({ allowed = [], forbidden, includes, required }: Field): string {
  if (includes !== undefined) return `a list with ${includes}`;
  if (forbidden) return `not ${forbidden.map(textOf).join(' or ')}`;
  return [...allowed.map(textOf).filter(Boolean), ...(required ? [] : ['unset'])].join(' | ');
}

function searchUnset(clause: Clause & { on: 'podOrContainers' }): Search {
  const steps = clause.path.split('.');
  const wanted = `${clause.inherits?.map(textOf).join(' | ') ?? 'set'}, here or on the Pod`;
  return (pod, findings) => {
    const inherited = valueAt(pod.spec.value, steps) ?? null;
    if (clause.inherits ? clause.inherits.includes(inherited) : inherited !== null) return;
    for (const container of pod.containers) {
      if ((valueAt(container.value, steps) ?? null) !== null) continue;
      findings.push({ clause, container, path: [...container.path, ...steps], found: undefined, wanted });
    }
  };
}

function searchVolumes(clause: Clause & { on: 'volumes' }): Search {
  const wanted = `a volume of type ${clause.types.join(' | ')}`;
  return (pod, findings) => {
    for (const [at, item] of asList(pod.spec.value.volumes, 'volumes').entries()) {
      const volume = asMap(item, 'a volume');
      if (clause.types.some((type) => isObject(volume[type]))) continue;
      const type = Object.keys(volume).find((key) => isObject(volume[key]));
      const path: JsonPath = ['spec', 'volumes', at, type ?? 'unknown'];
      findings.push({ clause, path, found: type === undefined ? undefined : volume[type], wanted });
    }
  };
}

function searchAnnotations(clause: Clause & { on: 'annotations' }): Search {
  const isRestricted = compileWildcards(clause.keys);
  const isAllowed = compileWildcards(clause.allowed);
  const wanted = describeWanted({ path: '', allowed: clause.allowed });
  return ({ annotations }, findings) => {
    const keys = Object.keys(annotations).filter(isRestricted);
    meter(100 * keys.length);
    for (const key of keys.sort()) {
      const found = annotations[key];
      const culprit = textOf(found);
      if (!isAllowed(culprit))
        findings.push({ clause, path: ['metadata', 'annotations', key], found, wanted, culprit });
    }
  };
}

function distinct(items: readonly Json[]): string[] {
  return [...new Set(items.map(textOf))].sort();
}

function textOf(value: Json | undefined): string {
  if (value === undefined || value === null) return '';
  return typeof value === 'object' ? '(not a plain value)' : String(value);
}

/** The path is written as Kubernetes writes it: `spec.containers[0].image`, `metadata.annotations[a.example/b]`. */
export function formatField(path: JsonPath): string {
  const steps = path.map((step, at) =>
    typeof step === 'number' || path[at - 1] === 'annotations' ? `[${step}]` : `.${step}`,
  );
  return steps.join('').slice(1);
}
