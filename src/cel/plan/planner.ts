// This folder is the last stage of compiling CEL. It turns each node of a checked tree into a closure, and computes
// constant parts once, so that a request only calls functions.
import { EvaluationError } from '../../values/errors.ts';
import { Activation } from '../activation.ts';
import type { Checked } from '../check/checker.ts';
import { withoutLeadingDot, type Reference } from '../check/context.ts';
import type { Variable } from '../check/declarations.ts';
import { Budget, chargeTo, withBudget } from '../cost.ts';
import { CelCompileError, CostLimitError, fail } from '../errors.ts';
import type { Call, Expression } from '../syntax/ast.ts';
import type { Value } from '../values/value.ts';
import { planHas, planIndex, planSelect } from './access.ts';
import { planCall } from './calls.ts';
import { planComprehension, planLocal } from './comprehensions.ts';
import { planList, planMap, planStruct } from './literals.ts';
import { planLogic } from './logic.ts';
import { planOperator } from './operators.ts';
import { constantStep, intern, type Evaluator, type Step } from './step.ts';

/** How much one expression may spend on its constant parts while it is compiled. The rest waits for run time. */
const MAX_FOLDING_COST = 100_000;

const NO_REQUEST = new Activation({}, { now: () => 0, random: () => 0 }, undefined);

/** Turns a checked expression into closures. */
export function plan(root: Expression, checked: Checked): Evaluator {
  const planner = new Planner(checked);
  const { run, constant } = withBudget(new Budget(MAX_FOLDING_COST), () => planner.step(root));
  if (constant !== undefined) return run;
  const { slots } = planner;
  return (activation) => {
    // A lazy variable runs its own program in the middle of this one.
    const { locals } = activation;
    if (slots > 0) activation.locals = Array<Value>(slots);
    const budget = chargeTo(activation.budget);
    try {
      return run(activation);
    } catch (error) {
      throw error instanceof RangeError ? new CostLimitError(`operation cancelled: ${error.message}`) : error;
    } finally {
      chargeTo(budget);
      activation.locals = locals;
    }
  };
}

class Planner {
  slots = 0;
  readonly #references: Checked['references'];
  /** For each slot in scope, whether `cel.bind` fills it. */
  readonly #isBound: boolean[] = [];
  /** How many nodes have been planned, and how many of them depend on the request. */
  #nodes = 0;
  #varying = 0;

  constructor({ references }: Checked) {
    this.#references = references;
  }

  readonly step = (node: Expression): Step => {
    this.#nodes++;
    const varying = this.#varying;
    const reference = this.#references.get(node);
    const step = this.#build(node, reference);
    if (step.constant !== undefined || this.#varying > varying) return step;
    try {
      return constantStep(step.run(NO_REQUEST));
    } catch (error) {
      if (!(error instanceof EvaluationError)) throw error;
      if (reference?.kind === 'function' && reference.checksLiterals && reference.args[0]?.kind === 'literal') {
        throw new CelCompileError(`invalid ${reference.name} argument: ${error.message}`, reference.args[0]);
      }
      return this.#varies(step);
    }
  };

  #varies(step: Step): Step {
    this.#varying++;
    return step;
  }

  #build(node: Expression, reference: Reference | undefined): Step {
    if (reference?.kind === 'variable') return this.#variable(reference.variable);
    const slot = reference?.kind === 'local' ? reference.slot : -1;
    switch (node.kind) {
      case 'literal':
        return constantStep(node.value);
      case 'identifier':
        return this.#varies(planLocal(slot, this.#isBound[slot] === true));
      case 'select':
        return planSelect(this.step(node.operand), node.field, node.optional);
      case 'has':
        return planHas(this.step(node.operand), node.field);
      case 'index':
        return planIndex(this.step(node.operand), this.step(node.key), node.optional);
      case 'call':
        return this.#call(node, reference);
      case 'list':
        return planList(node, this.step);
      case 'map':
        return planMap(node, this.step);
      case 'struct':
        return planStruct(withoutLeadingDot(node.name), node, this.step);
      case 'comprehension': {
        this.slots = Math.max(this.slots, slot + node.variables.length);
        const range = this.step(node.range);
        this.#isBound[slot] = node.macro === 'bind';
        this.#isBound[slot + 1] = false;
        const before = this.#nodes;
        const [filter, body] = [node.filter && this.step(node.filter), this.step(node.body)];
        const loop = { slot, pairs: node.variables.length === 2, cost: this.#nodes - before + 1, range, filter, body };
        return this.#varies(planComprehension(node.macro, loop));
      }
    }
  }

  #variable({ name, constant }: Variable): Step {
    if (constant !== undefined) return constantStep(constant);
    const key = intern(name);
    return this.#varies({
      run: (activation) => {
        const value = activation.bindings[key];
        return value === undefined ? fail(`no such attribute(s): ${name}`) : value;
      },
    });
  }

  #call(node: Call, reference: Reference | undefined): Step {
    if (reference?.kind !== 'function') {
      return planLogic(
        node.name === '_||_',
        this.step(node.args[0] as Expression),
        this.step(node.args[1] as Expression),
      );
    }
    const args = reference.args.map(this.step);
    const general = planCall(reference, args);
    const step = planOperator(reference.name, args, general) ?? general.step;
    return reference.overloads.some((overload) => overload.needsHost) ? this.#varies(step) : step;
  }
}
