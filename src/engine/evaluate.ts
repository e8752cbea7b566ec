// The engine is two functions. `compile` turns documents into a PolicySet, and `evaluate` runs a request through it,
// phase by phase. It has no side effects, and learns of the world only through its ports. For example:
//
//   const evaluation = await evaluate(compile([{ value: policy }]), { admission }, noPorts);
//   const { allowed, patch } = decide(evaluation, admission);
import type { Resource } from '../kube/resource.ts';
import { Suspension } from '../runtime/lookups.ts';
import type { Awaitable, Ports } from '../runtime/ports.ts';
import { PHASES, type Phase, type Request } from '../runtime/request.ts';
import type { Rule } from '../runtime/rule.ts';
import { withPlainMaps } from '../values/json/wide-maps.ts';
import type { Evaluation, Result, RuleTrace } from './evaluation.ts';
import { recordMutations } from './mutation-record.ts';
import { Pacer } from './pacer.ts';
import type { Plan, PolicySet, PlanStep } from './policy-set.ts';
import { RequestScope } from './request-scope.ts';
import { runStep } from './run-step.ts';
import { Screen } from './screen.ts';
import { followsSecretMutation } from './secret-mutations.ts';

/** Gives its answer at once, unless a rule has to wait for a port. A fault in a rule is a result, and is not thrown. */
export function evaluate(set: PolicySet, request: Request, ports: Ports): Awaitable<Evaluation> {
  const scope = new RequestScope(request, ports);
  const plan = request.payload
    ? set.planForPayload(request.payload.mode)
    : set.planForResource(request.admission, scope.kind);
  return new Evaluator(set, scope, plan).start();
}

const NO_TRACES: readonly RuleTrace[] = [];

class Evaluator {
  readonly #set: PolicySet;
  readonly #scope: RequestScope;
  readonly #plan: Plan;
  readonly #warnings: readonly string[] | undefined;
  readonly #pacer: Pacer | undefined;
  readonly #results: Result[] = [];
  readonly #traces: RuleTrace[] | undefined;
  #late: Awaitable<Evaluation>[] | undefined;

  constructor(set: PolicySet, scope: RequestScope, plan: Plan) {
    const { request, ports } = scope;
    this.#set = set;
    this.#scope = scope;
    this.#plan = plan;
    this.#warnings = set.unenforced.size > 0 ? unenforcedWarnings(set, request) : undefined;
    this.#traces = set.settings.trace ? [] : undefined;
    const { scheduler } = ports;
    this.#pacer = scheduler && !this.#traces ? new Pacer(scheduler, this.#scope, set.settings) : undefined;
  }

  start(): Awaitable<Evaluation> {
    try {
      this.#scope.holdsSecretData = followsSecretMutation(this.#plan, this.#scope);
    } catch (error) {
      if (!(error instanceof Suspension)) throw error;
      return error.settled.then(() => this.start());
    }
    return this.from(0);
  }

  from(firstPhase: number): Awaitable<Evaluation> {
    for (let at = firstPhase; at < PHASES.length; at++) {
      const waiting = this.#runPhase(PHASES[at] as Phase);
      if (waiting) return waiting.then(() => this.from(at + 1));
    }
    // Under `failurePolicy: Ignore` a review with no verdict is admitted, so a denial must not be given up.
    const overload = this.#pacer?.overload;
    if (overload && !this.#results.some(({ actions }) => actions.deny)) throw overload;
    const { subject, request } = this.#scope;
    const recorded = request.recordMutations ? recordMutations(request, subject, this.#results) : subject;
    const given = request.payload?.value ?? request.admission.object;
    // A scan only asks whether the resource changed, and to copy a wide map for that would hold up reviews.
    const patched = request.trigger === 'background' ? recorded : withPlainMaps(recorded, given);
    const late = this.#late && Promise.all(this.#late).then((all) => all.flatMap(({ results }) => results));
    return { results: this.#results, patched, late, warnings: this.#warnings, traces: this.#traces ?? NO_TRACES };
  }

  #runPhase(phase: Phase): Promise<void> | undefined {
    const { phases, admission, payload } = this.#scope.request;
    const steps = this.#plan.get(phase);
    if (!steps || (phases && !phases.includes(phase))) return undefined;
    if (phase === 'validate') this.#scope.screen = Screen.of(steps, this.#scope);
    if (phase !== 'mutate' && phase !== 'verifyImages') return this.#runSideBySide(steps);
    if (!payload && !admission.object) return undefined;
    // Patching an object that is on its way out could put back the finalizer that was just taken off.
    if (phase === 'mutate' && admission.operation === 'UPDATE' && admission.object?.metadata?.deletionTimestamp) {
      return undefined;
    }
    return this.#runInTurn(this.#mutations(steps));
  }

  /** Each policy mutates the output of the last. One that asks for it runs again if a later one changed the object. */
  *#mutations(steps: readonly PlanStep[]): Generator<PolicyRun, void> {
    const outputs = new Map<PlanStep, Resource | undefined>();
    for (const step of steps) {
      yield { step, results: this.#results };
      if (step.policy.reinvoke) outputs.set(step, this.#scope.subject);
    }
    for (const [step, output] of outputs) {
      if (output === this.#scope.subject) continue;
      const again: Result[] = [];
      yield { step, results: again };
      this.#results.push(...again.filter(({ outcome }) => outcome.status === 'error'));
    }
  }

  #runInTurn(turns: Iterator<PolicyRun, void>): Promise<void> | undefined {
    for (let turn = turns.next(); !turn.done; turn = turns.next()) {
      const suspension = this.#attempt(turn.value);
      if (suspension) return this.#resume(turn.value, suspension).then(() => this.#runInTurn(turns));
    }
    return undefined;
  }

  /** Policies that change nothing wait for their lookups together. Their results keep the policies' order. */
  #runSideBySide(steps: readonly PlanStep[]): Promise<void> | undefined {
    let late: { at: number; results: Result[]; done: Promise<void> }[] | undefined;
    for (const step of steps) {
      const suspension = this.#attempt({ step, results: this.#results });
      if (!suspension) continue;
      const results: Result[] = [];
      (late ??= []).unshift({ at: this.#results.length, results, done: this.#resume({ step, results }, suspension) });
    }
    const waiting = late;
    return (
      waiting &&
      Promise.all(waiting.map(({ done }) => done)).then(() => {
        for (const { at, results } of waiting) this.#results.splice(at, 0, ...results);
      })
    );
  }

  async #resume(first: PolicyRun, cause: Suspension): Promise<void> {
    let turn = first;
    for (let suspension: Suspension | undefined = cause; suspension; suspension = this.#attempt(turn)) {
      // Other policies use the scope while this one waits, so the rule that asked is noted now.
      const { rule } = this.#scope;
      const patience = this.#patienceWith(turn.step, rule);
      if (!patience) await suspension.settled;
      else if (await Promise.race([suspension.settled.then(() => false), patience.then(() => true)])) {
        turn = { ...turn, step: this.#detach(turn.step, rule) };
      }
      this.#scope.lap();
    }
  }

  /** Resolves when to go on without the rule. It gives undefined if the verdict or an image may depend on it. */
  #patienceWith({ phase, policy, rules }: PlanStep, rule: Rule): Promise<unknown> | undefined {
    const { waitForAudit } = this.#scope.request;
    if (!waitForAudit || (phase !== 'validate' && phase !== 'verifyImages')) return undefined;
    // Under `applyRules: One` its result decides whether the next rule runs.
    if (!rules.some((planned) => planned.rule === rule) || (policy.stopAtFirst && rules.length > 1)) return undefined;
    try {
      const { deny, warn } = rule.actions(this.#scope);
      const isVisible = warn || phase === 'verifyImages' || !!policy.warnsOnPass || !!policy.annotatesAudit;
      return deny || rule.pins?.(this.#scope) ? undefined : waitForAudit(isVisible);
    } catch {
      // The action itself needs a lookup, or is an error, so the rule may yet deny.
      return undefined;
    }
  }

  /** Lets the rule finish by itself, and gives the rest of the step. */
  #detach(step: PlanStep, rule: Rule): PlanStep {
    const alone = { ...step, rules: step.rules.filter((planned) => planned.rule === rule) };
    const evaluator = new Evaluator(this.#set, this.#scope.detached(), new Map([[step.phase, [alone]]]));
    (this.#late ??= []).push(evaluator.from(0));
    return { ...step, rules: step.rules.filter((planned) => planned.rule !== rule) };
  }

  #attempt({ step, results }: PolicyRun): Suspension | undefined {
    if (isSkippedByTrigger(step, this.#scope.request)) return undefined;
    try {
      if (this.#pacer) this.#pacer.run(step, results);
      else runStep(step, this.#scope, results, this.#traces);
      return undefined;
    } catch (error) {
      if (error instanceof Suspension) return error;
      throw error;
    }
  }
}

export function unenforcedWarnings({ unenforced }: PolicySet, { admission, phases }: Request): string[] {
  if (phases && !phases.includes('validate')) return [];
  return [...unenforced].flatMap(([{ value }, fault]) => {
    const { name = '', namespace } = value.metadata ?? {};
    return namespace && namespace !== admission.namespace ? [] : `policy ${name} is invalid and NOT ENFORCED: ${fault}`;
  });
}

interface PolicyRun {
  readonly step: PlanStep;
  readonly results: Result[];
}

function isSkippedByTrigger({ policy, phase }: PlanStep, { trigger }: Request): boolean {
  return (
    (trigger === 'admission' && !policy.admission) ||
    (trigger === 'background' && !policy.background && phase !== 'mutateExisting')
  );
}
