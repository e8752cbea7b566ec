// Works out what each kustomization must do to the new policies. A patch cannot be translated field by field, since
// one classic field feeds several expressions. So the patched classic policy is converted, and compared with the
// conversion of the policy before the patch.
import { dirname, relative } from 'node:path';
import { convertPolicy } from '../../../convert/convert.ts';
import type { Resource } from '../../../kube/resource.ts';
import type { Document } from '../../../policy/document.ts';
import { isException } from '../../../policy/intent.ts';
import { EvaluationError } from '../../../values/errors.ts';
import { deepEqual, isObject, type Json, valueAt } from '../../../values/json.ts';
import type { Contents } from '../contents.ts';
import { identityOf, isConverted, policiesNamedBy, policyKey, type PolicyMigration } from '../plan.ts';
import { applyBody, bodiesFor, fitsAnyKind, type KustomizedPolicy, selects } from './apply.ts';
import type { Kustomization, PatchEntry } from './read.ts';

/** What a kustomization does to one new resource. It adds one that has no `before`, and deletes one with no `after`. */
export interface OverlayChange {
  readonly before: Resource | undefined;
  readonly after: Resource | undefined;
}

export interface KustomizeOverlay {
  readonly changes: OverlayChange[];
  /** The entries that patched converted policies. True marks one that something classic may still need. */
  readonly replaced: Map<PatchEntry, boolean>;
  /** The new resources that the kustomization sees, whether or not it changes them. */
  readonly resources: Resource[];
}

interface Deployed extends KustomizedPolicy {
  readonly document: Document;
  /** What the policy converts to at this point. It is empty for an exception and for a policy that stays. */
  readonly converted: readonly Resource[];
}

export class Overlays {
  readonly overlays = new Map<Kustomization, KustomizeOverlay>();
  /** The policies that must stay classic, each with the reason. */
  readonly obstacles = new Map<Document, string>();
  readonly #contents: Contents;
  readonly #outcomes: ReadonlyMap<Document, PolicyMigration>;
  readonly #root: string;
  readonly #built = new Map<Kustomization, readonly Deployed[]>();

  constructor(contents: Contents, outcomes: readonly PolicyMigration[], root: string) {
    this.#contents = contents;
    this.#outcomes = new Map(outcomes.filter(isConverted).map((outcome) => [outcome.policy, outcome]));
    this.#root = root;
    for (const each of contents.kustomizations) if (each.value['kind'] !== 'Component') this.#build(each);
    for (const outcome of this.#outcomes.values()) this.#checkInlined(outcome);
  }

  areDeployedTogether(one: Document, other: Document): boolean {
    return [...this.#built.values()].some((all) =>
      [one, other].every((each) => all.some(({ document }) => document === each)),
    );
  }

  /** An exception that only some overlays add must not become part of the policy, which all of them share. */
  #checkInlined({ policy, inlined }: PolicyMigration): void {
    const holds = (all: readonly Deployed[], wanted: Document): boolean =>
      all.some(({ document }) => document === wanted);
    const withPolicy = [...this.#built.values()].filter((all) => holds(all, policy));
    const partial = inlined.find((exception) => new Set(withPolicy.map((all) => holds(all, exception))).size > 1);
    if (partial) {
      const reason = `only some kustomizations add the exception ${partial.value.metadata?.name}, and it would become part of the policy`;
      this.obstacles.set(policy, reason);
    }
  }

  #at(path: string): Kustomization | undefined {
    return this.#contents.kustomizations.find(({ file }) => dirname(file) === path);
  }

  #build(kustomization: Kustomization): readonly Deployed[] {
    const known = this.#built.get(kustomization);
    if (known) return known;
    // A kustomization that includes itself finds this empty entry, and so the walk ends.
    this.#built.set(kustomization, []);
    const built = this.#extend([], kustomization, []);
    this.#built.set(kustomization, built);
    return built;
  }

  /** A component starts from the resources of the kustomization that uses it. */
  #extend(
    given: readonly Deployed[],
    kustomization: Kustomization,
    within: readonly Kustomization[],
  ): readonly Deployed[] {
    const { policies, exceptions, current, fileOf } = this.#contents;
    const own = kustomization.resources.flatMap((path) => {
      const base = this.#at(path);
      if (base) return this.#build(base);
      return [...policies, ...exceptions, ...current]
        .filter((document) => fileOf.get(document) === path)
        .map((document): Deployed => {
          const converted = this.#outcomes.get(document)?.conversion.resources ?? [];
          return { document, value: document.value, names: [document.value.metadata?.name ?? ''], converted };
        });
    });
    const all = kustomization.components.reduce<readonly Deployed[]>(
      (before, path) => {
        const component = this.#at(path);
        return component && !within.includes(component)
          ? this.#extend(before, component, [...within, component])
          : before;
      },
      [...given, ...own],
    );
    const overlay: KustomizeOverlay = this.overlays.get(kustomization) ?? {
      changes: [],
      replaced: new Map(),
      resources: [],
    };
    this.overlays.set(kustomization, overlay);
    overlay.resources.push(...all.flatMap(({ converted }) => converted));
    const { namePrefix = '', nameSuffix = '' } = kustomization.value;
    return all
      .flatMap((each) => this.#patch(each, kustomization, overlay) ?? [])
      .map((each) => ({
        ...each,
        names: [...each.names, `${String(namePrefix)}${each.names.at(-1)}${String(nameSuffix)}`],
      }));
  }

  #patch(deployed: Deployed, kustomization: Kustomization, overlay: KustomizeOverlay): Deployed | undefined {
    const where = relative(this.#root, kustomization.file);
    const outcome = this.#outcomes.get(deployed.document);
    let value: Resource | undefined = deployed.value;
    try {
      for (const entry of kustomization.patches.filter((each) => !fitsAnyKind(each))) {
        const bodies: Json[] = value ? bodiesFor(entry, { ...deployed, value }) : [];
        if (bodies.length === 0) continue;
        overlay.replaced.set(entry, (overlay.replaced.get(entry) ?? false) || !outcome);
        for (const body of bodies) value &&= applyBody(value, body);
      }
      if (isReplacedInto(kustomization, deployed)) this.#block(deployed, `${where} has replacements that write into`);
    } catch (error) {
      if (!(error instanceof EvaluationError)) throw error;
      this.#block(deployed, `${where} has a patch that does not apply (${error.message}) to`);
      return deployed;
    }
    if (value && deepEqual(value as Json, deployed.value as Json)) return deployed;
    if (!outcome) {
      this.#block(deployed, `${where} patches`);
      return value && { ...deployed, value };
    }
    const conversion = value && convertPolicy({ value }, { ...outcome.options, exceptions: outcome.inlined });
    const converted = conversion?.resources.filter((each) => !isException(each)) ?? [];
    if (conversion && converted.length === 0)
      this.obstacles.set(outcome.policy, `as ${where} patches it, ${conversion.diagnostics[0]?.message}`);
    else this.#record(deployed.converted, converted, overlay, outcome, where);
    return value && { ...deployed, value, converted };
  }

  #record(
    before: readonly Resource[],
    after: readonly Resource[],
    overlay: KustomizeOverlay,
    outcome: PolicyMigration,
    where: string,
  ): void {
    for (const identity of new Set([...before, ...after].map(identityOf))) {
      const [was, is] = [before, after].map((all) => all.find((each) => identityOf(each) === identity));
      const change = { before: was, after: is };
      const earlier = overlay.changes.find((each) => identityOf(each.before ?? each.after ?? {}) === identity);
      if (earlier && !deepEqual(earlier.after as Json, is as Json))
        this.obstacles.set(outcome.policy, `${where} is applied to several versions of it`);
      else if (!was && [...outcome.exceptions.values()].some(({ length }) => length > 0))
        this.obstacles.set(
          outcome.policy,
          `as ${where} patches it, it gives a policy that its exceptions would not name`,
        );
      else if (!earlier && !deepEqual(was as Json, is as Json)) overlay.changes.push(change);
    }
  }

  /**
   * Keeps a policy classic, or every policy that an exception names. `reason` is a sentence that still lacks its last
   * word, such as "it".
   */
  #block({ document }: Deployed, reason: string): void {
    if (this.#outcomes.has(document)) this.obstacles.set(document, `${reason} it`);
    if (!this.#contents.exceptions.includes(document)) return;
    for (const policy of this.#outcomes.keys())
      if (policiesNamedBy(document).includes(policyKey(policy.value)))
        this.obstacles.set(policy, `${reason} its exception ${document.value.metadata?.name}`);
  }
}

function isReplacedInto({ value }: Kustomization, seen: KustomizedPolicy): boolean {
  const targets = [value['replacements'] ?? []].flat().flatMap((each) => valueAt(each, ['targets']) ?? []);
  return targets.some((target) => isObject(target) && isObject(target['select']) && selects(target['select'], seen));
}
