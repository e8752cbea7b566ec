import { targetsType, typeKey } from '../../cluster/scan-types.ts';
import type { Result } from '../../engine/evaluation.ts';
import { NamespaceIndex } from '../../engine/namespace-index.ts';
import type { PolicySet } from '../../engine/policy-set.ts';
import type { AdmissionRequest, Operation } from '../../kube/admission.ts';
import type { ApiResource, Discovery } from '../../kube/discovery.ts';
import type { Ports } from '../../runtime/ports.ts';
import type { Exception, Policy, Rule, Target } from '../../runtime/rule.ts';
import { groupBy } from '../../values/group-by.ts';
import { deepEqual, type Json } from '../../values/json.ts';
import { listChanges, sameItems } from '../../values/list-changes.ts';
import type { PolicyRule } from '../framework/rules.ts';
import { unitOf } from '../reports/rows.ts';
import { canOwnReport } from '../reports/settings.ts';
import { judgeStored } from './judge.ts';
import { Namespaces } from './namespaces.ts';

/** Some of the scanned rules of one type, as the plan has them at the time of each call. */
export interface ScanSelection {
  /** Whether it gives this unit's rows. */
  has(unit: string): boolean;
  evaluate(created: AdmissionRequest, ports: Ports): Promise<Result[]>;
}

export interface ScannedType {
  readonly row: ApiResource;
  readonly all: ScanSelection;
}

/** Some units that are to be judged again, and where. */
export interface Rescan {
  readonly units: Set<string>;
  readonly namespaces: Namespaces;
}

export interface PlanChanges {
  /** Its keys are `typeKey`s. */
  readonly rescans: Map<string, Rescan>;
  /** Reports in these may hold rows of a rule that is gone, or that is no longer about their kind. */
  readonly stale: Namespaces;
}

/** Knows which rules are reported and which types they scan. An update costs as much as the policies that changed. */
export class ScanPlan {
  sets: readonly PolicySet[] = [];
  /** The units that have a rule which is scanned. */
  readonly units = new Set<string>();
  /** The types to scan, by `typeKey`, each in the most preferred version that a rule allows. */
  readonly types = new Map<string, ScannedType>();
  readonly #reports: (rule: PolicyRule) => boolean;
  readonly #isScanning: boolean;
  readonly #reported = new Map<string, readonly PolicyRule[]>();
  /** For each stored type, in each of its versions, how many scanned rules are about it. */
  #counts = new Map<ApiResource, number>();
  #rowsByTarget = new Map<string, ApiResource[]>();
  #discovery: Discovery | undefined;
  #updatedAt = 0;

  constructor(
    sets: readonly PolicySet[],
    discovery: Discovery,
    reports: (rule: PolicyRule) => boolean,
    isScanning = true,
  ) {
    this.#reports = reports;
    this.#isScanning = isScanning;
    this.update(sets, discovery);
  }

  /** When an exception next expires, which calls for an update too. */
  get nextExpiry(): number {
    const times = this.sets.flatMap(({ exceptions }) => exceptions.map(({ expiresAt = Infinity }) => expiresAt));
    return times.reduce((next, time) => (time >= this.#updatedAt ? Math.min(next, time) : next), Infinity);
  }

  /** The rules that may have rows of this unit in reports. */
  rulesOf(unit: string): readonly PolicyRule[] {
    return this.#reported.get(unit) ?? [];
  }

  /** Without `units`, it selects every rule that is scanned. */
  select(row: ApiResource, units?: ReadonlySet<string>): ScanSelection {
    const isChosen = (each: PolicyRule): boolean => (units?.has(unitOf(each)) ?? true) && this.scans(each);
    return {
      has: (unit) => (units?.has(unit) ?? true) && this.#covers(unit, row),
      evaluate: async (created, ports) => {
        let results: Result[] = [];
        for (const set of this.sets) {
          if (set.policies.length > 0) results = results.concat(await judgeStored(set, isChosen, created, ports));
        }
        return results;
      },
    };
  }

  /** Each set must be a later state of the one that was given in its place before. */
  update(sets: readonly PolicySet[], discovery: Discovery, now = Date.now()): PlanChanges {
    if (discovery !== this.#discovery) this.#discover(discovery);
    const changes: PlanChanges = { rescans: new Map(), stale: new Namespaces() };
    for (const [at, set] of sets.entries()) {
      const previous = this.sets[at];
      const policies = listChanges(previous?.policies ?? [], set.policies);
      const [removed, added] = [this.#rulesIn(policies.removed), this.#rulesIn(policies.added)];
      for (const each of removed) this.#file(each, -1);
      for (const each of added) this.#file(each, 1);
      for (const each of removed) if (!this.#hasSuccessor(each)) changes.stale.add(homeOf(each.policy));
      // The first plan starts every scan afresh.
      if (!previous) continue;
      for (const each of [...removed, ...added])
        this.#rescan(changes, each, homeOf(each.policy) ?? allNamespaces(each.rule.targets));
      const exceptions = listChanges(previous.exceptions, set.exceptions);
      const expired = set.exceptions.filter(
        ({ expiresAt = Infinity }) => expiresAt >= this.#updatedAt && expiresAt < now,
      );
      this.#rescanExcepted(changes, set, [...exceptions.removed, ...exceptions.added, ...expired]);
    }
    this.#updatedAt = now;
    if (!sameItems(this.sets, sets)) this.sets = sets;
    this.types.clear();
    for (const [row, count] of this.#counts) {
      if (count > 0 && !this.types.has(typeKey(row))) this.types.set(typeKey(row), { row, all: this.select(row) });
    }
    return changes;
  }

  #covers(unit: string, row: ApiResource): boolean {
    return this.rulesOf(unit).some(
      (each) => this.scans(each) && each.rule.targets.some((target) => targetsType(target, row)),
    );
  }

  scans(each: PolicyRule): boolean {
    const { policy, rule } = each;
    return (
      this.#isScanning &&
      policy.background &&
      !policy.payloadMode &&
      (rule.phase === 'validate' || rule.phase === 'verifyImages' || rule.scansStored === true) &&
      (handles(rule, 'CREATE') || (rule.scansStored === true && handles(rule, 'UPDATE'))) &&
      this.#reports(each)
    );
  }

  #discover(discovery: Discovery): void {
    const isStored = (row: ApiResource): boolean =>
      !row.subresource && row.verbs.includes('list') && row.verbs.includes('watch') && canOwnReport(row);
    this.#discovery = discovery;
    this.#counts = new Map(discovery.resources.filter(isStored).map((row) => [row, 0]));
    this.#rowsByTarget = new Map();
    for (const rules of this.#reported.values()) for (const each of rules) this.#count(each, 1);
  }

  #rulesIn(policies: readonly Policy[]): PolicyRule[] {
    return policies.flatMap((policy) => policy.rules.map((rule) => ({ policy, rule }))).filter(this.#reports);
  }

  #file(each: PolicyRule, change: 1 | -1): void {
    const unit = unitOf(each);
    const rules = this.rulesOf(unit)
      .filter(({ rule }) => rule !== each.rule)
      .concat(change > 0 ? each : []);
    if (rules.length > 0) this.#reported.set(unit, rules);
    else this.#reported.delete(unit);
    if (rules.some((other) => this.scans(other))) this.units.add(unit);
    else this.units.delete(unit);
    this.#count(each, change);
  }

  #count(each: PolicyRule, change: number): void {
    for (const row of this.#rowsOf(each)) this.#counts.set(row, (this.#counts.get(row) ?? 0) + change);
  }

  #rowsOf(each: PolicyRule): Set<ApiResource> {
    const rows = this.scans(each) ? each.rule.targets.flatMap((target) => this.#rowsOfTarget(target)) : [];
    return new Set(rows.filter(({ namespaced }) => namespaced || !each.policy.namespace));
  }

  #rowsOfTarget(target: Target): ApiResource[] {
    const { group, version, kind, resource, subresource, scope } = target;
    const key = JSON.stringify([group, version, kind, resource, subresource, scope]);
    const rows = this.#rowsByTarget.get(key) ?? [...this.#counts.keys()].filter((row) => targetsType(target, row));
    // Policies name kinds freely, so only those that the cluster serves are remembered.
    if (rows.length > 0) this.#rowsByTarget.set(key, rows);
    return rows;
  }

  #hasSuccessor(old: PolicyRule): boolean {
    const reachOf = ({ rule }: PolicyRule): Json => [rule.phase, rule.targets] as unknown as Json;
    return this.rulesOf(unitOf(old)).some((each) => deepEqual(reachOf(each), reachOf(old)));
  }

  #rescan({ rescans }: PlanChanges, each: PolicyRule, namespaces: readonly string[] | undefined): void {
    const unit = unitOf(each);
    for (const row of this.#rowsOf(each)) {
      if (!this.#covers(unit, row)) continue;
      const rescan = rescans.get(typeKey(row)) ?? { units: new Set<string>(), namespaces: new Namespaces() };
      rescans.set(typeKey(row), rescan);
      rescan.units.add(unit);
      rescan.namespaces.add(row.namespaced ? namespaces : undefined);
    }
  }

  #rescanExcepted(changes: PlanChanges, { policies }: PolicySet, exceptions: readonly Exception[]): void {
    if (exceptions.length === 0) return;
    const named = exceptions.flatMap((exception) => exception.policyNames.map((name) => ({ name, exception })));
    const byName = groupBy(named, ({ name }) => name);
    const index = new NamespaceIndex<Exception>(({ namespaces }) => namespaces).with([], exceptions);
    for (const policy of policies) {
      const naming = byName.get(policy.name);
      if (!naming) continue;
      // Many tenants may give their policies one name.
      const candidates = policy.namespace
        ? index.general.concat(...index.find(policy.namespace))
        : naming.map(({ exception }) => exception);
      for (const each of candidates.length > 0 ? this.#rulesIn([policy]) : []) {
        const own = candidates.filter((exception) => exception.names(policy, each.rule));
        if (own.length > 0) this.#rescan(changes, each, homeOf(policy) ?? allNamespaces(own));
      }
    }
  }
}

function handles({ targets }: Rule, operation: Operation): boolean {
  return targets.some(({ operations }) => operations.includes(operation));
}

function homeOf({ namespace }: Policy): string[] | undefined {
  return namespace ? [namespace] : undefined;
}

/** It gives undefined if one of them is not bounded. */
function allNamespaces(parts: readonly (Target | Exception)[]): string[] | undefined {
  return parts.every(({ namespaces }) => namespaces) ? parts.flatMap(({ namespaces = [] }) => namespaces) : undefined;
}
