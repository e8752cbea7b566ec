import type { Value } from '../../cel/index.ts';
import type { Document } from '../../policy/document.ts';
import type { CelException } from '../../policy/types.ts';
import type { Outcome } from '../../runtime/outcome.ts';
import type { Reads } from '../../runtime/reads.ts';
import type { Exception, Policy, Scope } from '../../runtime/rule.ts';
import { SourceLocation } from '../../runtime/source-location.ts';
import { EvaluationError } from '../../values/errors.ts';
import { parseRfc3339 } from '../../values/time.ts';
import { compileConditions } from './conditions.ts';
import { kyvernoEnvironment } from './environments.ts';
import { Expressions, type CompiledCondition } from './expressions.ts';
import { faultOf } from './faults.ts';
import { namespacesOfConditions } from './namespaces.ts';
import { KYVERNO_GROUP } from './policy.ts';
import type { PolicyActivation } from './run.ts';
import { compileChecks, type FailureWording } from './validate/checks.ts';
import { expiryByLabel } from '../expiry.ts';
import type { KindCompiler } from '../kind-compiler.ts';

const PRIORITY_LABEL = 'polex.kyverno.io/priority';
const MODES = ['Kubernetes', 'JSON', 'HTTP', 'Envoy'];

/** A control that cannot be evaluated grants nothing. It is no error, or an exception could deny a sound resource. */
const CONTROL_WORDING: FailureWording = {
  failure: ({ message, expression }) => ({
    status: 'fail',
    message: message || `the exception requires ${expression}`,
  }),
  computed(evaluate, run) {
    try {
      return String(evaluate(run));
    } catch (error) {
      faultOf(error);
      return '';
    }
  },
  fault: (message) => ({
    status: 'fail',
    message: `a validation of the exception is not met: ${message}`,
    isFault: true,
  }),
};

class ConditionalException implements Exception {
  readonly document: Document;
  readonly key: string;
  readonly partial: boolean;
  readonly exempts: readonly string[];
  readonly reads: Reads;
  readonly expiresAt: number | undefined;
  readonly policyNames: readonly string[];
  readonly namespaces: readonly string[] | undefined;
  readonly needsObject = true;
  readonly #spec: CelException['spec'];
  readonly #expressions: Expressions;
  readonly #conditions: CompiledCondition;
  readonly #controls: (run: PolicyActivation) => Outcome | undefined;

  constructor({ spec, metadata }: CelException, location: SourceLocation) {
    this.document = location.compilation.document;
    this.key = [metadata?.namespace, metadata?.name].filter(Boolean).join('/');
    this.exempts = [...(spec.images ?? []), ...(spec.allowedValues ?? [])];
    this.partial = this.exempts.length > 0;
    this.reads = location.reads;
    this.policyNames = spec.policyRefs.map(({ name }) => name);
    this.namespaces = namespacesOfConditions(spec.matchConditions);
    this.#spec = spec;
    const stated = spec.expiresAt === undefined ? Infinity : parseExpiry(spec.expiresAt, location.at('expiresAt'));
    const expiry = Math.min(stated, expiryByLabel(location) ?? Infinity);
    this.expiresAt = expiry === Infinity ? undefined : expiry;
    // Kyverno compiles the conditions with each policy that is named, so a namespaced one brings its own functions.
    const namespaced = spec.policyRefs.length > 0 && spec.policyRefs.every(({ kind }) => kind.startsWith('Namespaced'));
    this.#expressions = new Expressions(kyvernoEnvironment(namespaced), location, { namespaced });
    // A trace's paths lie in the policy's document, so these conditions are not traced one by one.
    const untraced = new SourceLocation(
      { ...location.compilation, settings: { ...location.settings, trace: false } },
      location.path,
      location.reads,
    );
    this.#conditions = compileConditions(this.#expressions, spec.matchConditions, untraced.at('matchConditions'));
    this.#controls = compileChecks(this.#expressions, spec.validations, untraced.at('validations'), CONTROL_WORDING);
    if (spec.evaluationMode && !MODES.includes(spec.evaluationMode)) {
      location
        .at('evaluationMode')
        .refuse(`the mode must be one of ${MODES.join(', ')}`, 'name the mode of its policies, or remove it');
    }
  }

  names(policy: Policy): boolean {
    const mode = policy.payloadMode ?? 'Kubernetes';
    return (
      policy.language === 'cel' &&
      (MODES.find((each) => each === this.#spec.evaluationMode) ?? mode) === mode &&
      this.#spec.policyRefs.some(({ kind, name }) => kind === policy.kind && name === policy.name)
    );
  }

  /** `object` stands in for that of the request. */
  matches(scope: Scope, object?: Value): boolean {
    const run = this.#expressions.start(scope);
    if (object !== undefined) run.host.object = object;
    return this.#selects(run, scope) && !this.#controls(run);
  }

  unmetControl(scope: Scope): Outcome | undefined {
    if (!this.#spec.validations?.length) return undefined;
    const run = this.#expressions.start(scope);
    return this.#selects(run, scope) ? this.#controls(run) : undefined;
  }

  #selects(run: PolicyActivation, scope: Scope): boolean {
    try {
      return this.#conditions(run);
    } catch (error) {
      // An error that is ignored would exempt the resource as surely as a match.
      const isIgnored = scope.policy.failurePolicy === 'Ignore' && scope.rule.phase !== 'generate';
      if (error instanceof EvaluationError && isIgnored) return false;
      throw error;
    }
  }

  outcome(matched: readonly Exception[]): Outcome {
    const { document } = matched.reduce((best, next) => (priorityOf(next) > priorityOf(best) ? next : best));
    const passes = (document.value as CelException).spec.reportResult === 'pass';
    const exceptions = matched.map(({ key }) => key);
    const message = `rule is ${passes ? 'passed' : 'skipped'} due to policy exception: ${exceptions.join(', ')}`;
    return { status: passes ? 'pass' : 'skip', name: 'exception', message, exceptions };
  }
}

export const exceptionCompiler: KindCompiler = {
  group: KYVERNO_GROUP,
  kinds: ['PolicyException'],
  compile: (value, location) => ({ exception: new ConditionalException(value as CelException, location.at('spec')) }),
};

/** Gives the exceptions that cover `object`, for a rule that applies its own. */
export function exceptionsCovering(object: Value, scope: Scope): Exception[] {
  return scope.exceptions.filter((each) => each instanceof ConditionalException && each.matches(scope, object));
}

function priorityOf({ document }: Exception): number {
  return Math.max(Number(document.value.metadata?.labels?.[PRIORITY_LABEL]) || 0, 0);
}

function parseExpiry(text: string, location: SourceLocation): number {
  const expiry = parseRfc3339(text);
  if (!expiry) location.error('expiresAt must be an RFC 3339 time, such as 2027-05-01T00:00:00Z');
  return expiry ? Number(expiry.nanos / 1_000_000n) : -Infinity;
}
