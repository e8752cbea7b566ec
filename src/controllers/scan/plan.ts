import { scanTypes, targetsType, typeKey } from '../../cluster/scan-types.ts';
import { evaluate } from '../../engine/evaluate.ts';
import type { Result } from '../../engine/evaluation.ts';
import type { PolicySet } from '../../engine/policy-set.ts';
import type { AdmissionRequest, Operation } from '../../kube/admission.ts';
import type { ApiResource, Discovery } from '../../kube/discovery.ts';
import type { Ports } from '../../runtime/ports.ts';
import type { Phase, PolicyIdentity } from '../../runtime/request.ts';
import type { Exception, Rule } from '../../runtime/rule.ts';
import { deepEqual } from '../../values/json.ts';
import { isReportable, unitOf } from '../reports/rows.ts';
import { canOwnReport } from '../reports/settings.ts';
import type { PolicyRule } from '../framework/rules.ts';

const NOT_APPLIED = { status: 'fail', message: 'mutation is not applied' } as const;

interface Scanned extends PolicyRule {
  readonly set: PolicySet;
  readonly unit: string;
  readonly exceptions: readonly Exception[];
}

/** A pass is one call of the engine. */
interface Pass {
  readonly set: PolicySet;
  readonly phases: readonly Phase[];
  readonly isUpdate: boolean;
  readonly rules: Map<PolicyIdentity, Set<string>>;
}

/** Some of the scanned rules of one type. */
export class ScanSelection {
  readonly units: ReadonlySet<string>;
  readonly #passes = new Map<unknown, Pass>();

  constructor(rules: readonly Scanned[]) {
    this.units = new Set(rules.map(({ unit }) => unit));
    for (const { set, policy, rule } of rules) {
      // Each rule judges the resource as it is stored, so rules that change it get a pass of their own.
      const key = rule.phase === 'mutate' ? policy : rule.phase === 'validate' ? set : rule.phase;
      const pass = this.#passes.get(key) ?? {
        set,
        phases: [rule.phase],
        isUpdate: !covers(rule, 'CREATE'),
        rules: new Map(),
      };
      pass.rules.set(policy, (pass.rules.get(policy) ?? new Set<string>()).add(rule.name));
      this.#passes.set(key, pass);
    }
  }

  async evaluate(created: AdmissionRequest, ports: Ports): Promise<Result[]> {
    const all: Result[] = [];
    for (const { set, phases, isUpdate, rules } of this.#passes.values()) {
      const admission = isUpdate ? { ...created, operation: 'UPDATE' as const, oldObject: created.object } : created;
      const only = (policy: PolicyIdentity, rule: string): boolean => rules.get(policy)?.has(rule) === true;
      const { results, patched } = await evaluate(set, { admission, phases, trigger: 'background', only }, ports);
      const isUnapplied = phases[0] === 'mutate' && !deepEqual(patched, admission.object);
      for (const result of results.filter(isReportable)) {
        const { status, properties, name } = result.outcome;
        const fails = isUnapplied && status === 'pass';
        all.push(fails ? { ...result, outcome: { ...NOT_APPLIED, properties, name } } : result);
      }
    }
    return all;
  }
}

export interface ScannedType {
  readonly row: ApiResource;
  readonly rules: readonly Scanned[];
  readonly all: ScanSelection;
}

/** What a scan covers, for one state of the policies and of discovery. */
export class ScanPlan {
  readonly units: ReadonlySet<string>;
  /** Its keys are `typeKey`s. */
  readonly types = new Map<string, ScannedType>();

  constructor(sets: readonly PolicySet[], discovery: Discovery, reports: (rule: PolicyRule) => boolean) {
    const scanned = sets.flatMap((set) =>
      set.policies
        .flatMap((policy) => policy.rules.map((rule) => ({ policy, rule })))
        .filter((each) => isScanned(each) && reports(each))
        .map(({ policy, rule }) => ({
          set,
          policy,
          rule,
          unit: unitOf({ policy, rule }),
          exceptions: set.exceptionsOf(policy, rule),
        })),
    );
    this.units = new Set(scanned.map(({ unit }) => unit));
    for (const row of scanTypes(
      discovery,
      scanned.flatMap(({ rule }) => rule.targets),
    )) {
      if (!canOwnReport(row) || !row.verbs.includes('watch')) continue;
      const rules = scanned.filter(({ rule }) => rule.targets.some((target) => targetsType(target, row)));
      this.types.set(typeKey(row), { row, rules, all: new ScanSelection(rules) });
    }
  }

  /** The units of a type that are new, or whose policy or exceptions differ. */
  changesSince(previous: ScanPlan | undefined, type: string): Set<string> {
    const before = new Map(previous?.types.get(type)?.rules.map((each) => [each.rule, each.exceptions]));
    const changed = this.types.get(type)?.rules.filter(({ rule, exceptions }) => {
      const old = before.get(rule);
      return old?.length !== exceptions.length || old.some((exception, at) => exception !== exceptions[at]);
    });
    return new Set(changed?.map(({ unit }) => unit));
  }
}

// A stored resource is judged as if it were being created or, for a mutation of updates alone, updated.
function isScanned({ policy, rule }: PolicyRule): boolean {
  return (
    policy.background &&
    !policy.payloadMode &&
    (rule.phase === 'validate' || rule.phase === 'verifyImages' || rule.scansStored === true) &&
    (covers(rule, 'CREATE') || (rule.scansStored === true && covers(rule, 'UPDATE')))
  );
}

function covers({ targets }: Rule, operation: Operation): boolean {
  return targets.some(({ operations }) => operations.includes(operation));
}
