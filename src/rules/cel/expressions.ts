import {
  Activation,
  type Bindings,
  CelCompileError,
  checkDepth,
  DYN,
  type CelEnvironment,
  LazyFields,
  type Program,
  type Value,
} from '../../cel/index.ts';
import type { NamedExpression } from '../../policy/types.ts';
import { describeFault, hasReadSecret, reachesSecretData } from '../../runtime/disclosure.ts';
import type { Scope } from '../../runtime/rule.ts';
import { SourceLocation } from '../../runtime/source-location.ts';
import type { TraceEvent } from '../../runtime/trace.ts';
import { EvaluationError } from '../../values/errors.ts';
import { MAX_VALUE_DEPTH } from '../../values/json/size.ts';
import { meter } from '../../values/meter.ts';
import { part } from '../../values/parts.ts';
import { MAX_DEPTH } from '../../values/text-error.ts';
import { Compiler, VARIABLES_TYPE } from './compiler.ts';
import { inContext } from './faults.ts';
import { readsOf } from './reads.ts';
import { ExpressionInputs, type PolicyActivation } from './run.ts';
import { tracedTest, tracedVariable } from './tracing.ts';

export type Evaluate = (run: PolicyActivation) => Value;

export type CompiledCondition = (run: PolicyActivation) => boolean;

interface Options {
  readonly variables?: readonly NamedExpression[] | undefined;
  /** Whether faults name their expression, in the API server's words. */
  readonly kubernetesWording?: boolean;
  readonly namespaced?: boolean;
}

interface Expectation {
  /** The names of the types that the result may have. */
  readonly expect?: readonly string[];
  /** This is the offset of the expression within the field's text. */
  readonly offset?: number;
  /** Whether the policy loads in spite of a fault. */
  readonly optional?: boolean;
}

/** Compiles the expressions of one policy, which share its `variables`, and starts their runs. */
export class Expressions {
  readonly #compiler: Compiler;
  readonly #options: Options;
  readonly #variables = new Map<string, { evaluate: Evaluate }>();

  /** `location` is the place of the object that has the field `variables`. */
  constructor(base: CelEnvironment, location: SourceLocation, options: Options = {}) {
    this.#compiler = new Compiler(base);
    this.#options = options;
    // Each level that a variable adds to its input takes a bracket or a `?`, so most policies need no check of depth.
    let mostLevels = MAX_DEPTH;
    options.variables?.forEach(({ name, expression }, index) => {
      const at = location.at('variables', index, 'expression');
      const program = this.#program(expression, at, {});
      let evaluate = this.#worded(program, `composited variable "${name}" fails to evaluate`);
      if (program) mostLevels += expression.match(/[[{(?]/g)?.length ?? 0;
      if (mostLevels > MAX_VALUE_DEPTH) evaluate = withDepthCheck(evaluate);
      if (location.settings.trace) evaluate = tracedVariable(evaluate, name, at);
      this.#compiler.declareVariable(name, program?.type ?? DYN);
      this.#variables.set(name, { evaluate });
    });
  }

  /** A fault is reported at `location`, and what is returned then always throws. */
  compile(source: string, location: SourceLocation, expectation: Expectation = {}): Evaluate {
    return this.#worded(this.#program(source, location, expectation), `expression '${source}' resulted in error`);
  }

  /** Compiles a message or an annotation. It gives an empty text where its value may hold Secret data. */
  compileText(source: string, location: SourceLocation, expectation: Expectation): Evaluate {
    const own = new SourceLocation(location.compilation, location.path);
    const program = this.#program(source, own, expectation);
    const evaluate = this.#worded(program, `expression '${source}' resulted in error`);
    const { secretData, lookups, services } = own.reads;
    const isIndirect =
      lookups.length + services.size > 0 || ['variables', 'params'].some((name) => program?.variables.has(name));
    location.reads.add(own.reads);
    return (run) => {
      const { scope } = run.host;
      try {
        const value = evaluate(run);
        const readsData = reachesSecretData(own.reads, scope) || (secretData && scope.rule.phase === 'mutateExisting');
        return (isIndirect || readsData) && hasReadSecret(scope) ? '' : value;
      } catch (error) {
        throw error instanceof EvaluationError ? new EvaluationError(describeFault(error.message, scope)) : error;
      }
    };
  }

  compileTest(source: string, location: SourceLocation, step: TraceEvent['step']): CompiledCondition {
    const program = this.#program(source, location, { expect: ['bool'] });
    const evaluate = this.#worded(program, `expression '${source}' resulted in error`);
    const test: CompiledCondition = (run) => {
      const value = evaluate(run);
      if (typeof value === 'boolean') return value;
      throw new EvaluationError(`expression '${source}' did not evaluate to a bool`);
    };
    return program && location.settings.trace ? tracedTest(test, program, this.#compiler, { step, location }) : test;
  }

  /** Pass `inputs` to bind other values than the request's, or a subclass to bind more names. */
  start(scope: Scope, inputs: ExpressionInputs = new ExpressionInputs(scope)): PolicyActivation {
    const run = new Activation(inputs as unknown as Bindings, scope, inputs);
    if (this.#variables.size > 0) inputs.variables = new LazyFields(VARIABLES_TYPE, this.#variables, run);
    return run;
  }

  #program(
    source: string,
    location: SourceLocation,
    { expect, offset = 0, optional }: Expectation,
  ): Program | undefined {
    meter(50 + source.length);
    try {
      const program = this.#compiler.compile(source, expect);
      const { namespaced = false } = this.#options;
      location.reads.add(part(program, `reads ${namespaced}`, 'an expression', () => readsOf(program.ast, namespaced)));
      if (namespaced && program.variables.has('http')) {
        location.error('http.* is not allowed in namespaced policies');
      }
      return program;
    } catch (error) {
      if (!(error instanceof CelCompileError)) throw error;
      const detail = { span: { start: offset + error.span.start, end: offset + error.span.end }, fix: error.fix };
      if (optional) location.warn(error.message, detail);
      else location.error(error.message, detail);
      return undefined;
    }
  }

  #worded(program: Program | undefined, context: string): Evaluate {
    if (!program) return invalid;
    const { evaluate } = program;
    if (!this.#options.kubernetesWording) return evaluate;
    return (run) => {
      try {
        return evaluate(run);
      } catch (error) {
        throw inContext(context, error);
      }
    };
  }
}

function withDepthCheck(evaluate: Evaluate): Evaluate {
  return (run) => checkDepth(evaluate(run));
}

function invalid(): never {
  throw new EvaluationError('the expression is not valid');
}
