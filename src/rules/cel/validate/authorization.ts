import { Handle, type Library, type Value } from '../../../cel/index.ts';
import type { ValidatingPolicy } from '../../../policy/types.ts';
import type { Outcome } from '../../../runtime/outcome.ts';
import type { Rule } from '../../../runtime/rule.ts';
import type { SourceLocation } from '../../../runtime/source-location.ts';
import { EvaluationError } from '../../../values/errors.ts';
import type { Json } from '../../../values/json.ts';
import { compileConditions } from '../conditions.ts';
import { kyvernoExpressions } from '../policy.ts';

/** How one kind of proxy asks whether a request may go through. */
export interface Protocol {
  readonly library: Library;
  /** The type of a finished answer, which is a Handle of its Outcome. */
  readonly responseType: string;
  /** The payload as policies read it. */
  read(payload: Json | undefined): Value;
}

export const ALLOWED: Outcome = { status: 'pass', message: 'request allowed' };

const UNDECIDED: Outcome = { status: 'skip', message: 'request does not match' };

const ADVICE = 'Thyra is not an authorization server: test this policy with Kyverno';

const serverOnlyLibrary: Library = { unsupported: { jwt: ADVICE, jwks: ADVICE, mcp: ADVICE } };

/** The `Response()` of each kind of answer, which is a Handle of its Outcome. */
export function responseMethods(responseType: string, ...answerTypes: string[]): Library['functions'] {
  const respond = ({ value }: Handle<Outcome>): Value => new Handle(responseType, value);
  return Object.fromEntries(answerTypes.map((type) => [`<${type}>.Response(): ${responseType}`, respond]));
}

/** Each validation gives an answer or null, and the first answer decides. */
export function compileAuthorization(
  spec: ValidatingPolicy['spec'],
  protocol: Protocol,
  location: SourceLocation,
): Rule['run'] {
  const expressions = kyvernoExpressions(spec, location, protocol.library, serverOnlyLibrary);
  const applies = compileConditions(expressions, spec.matchConditions, location.at('matchConditions'));
  const expect = [protocol.responseType, 'null_type'];
  const validations = (spec.validations ?? []).map(({ expression }, index) =>
    expressions.compile(expression, location.at('validations', index, 'expression'), { expect }),
  );
  return (scope) => {
    const run = expressions.start(scope);
    run.host.object = protocol.read(scope.payload);
    if (!applies(run)) return UNDECIDED;
    for (const evaluate of validations) {
      const answer = evaluate(run);
      if (answer instanceof Handle && answer.typeName === protocol.responseType) return answer.value as Outcome;
      if (answer !== null) throw new EvaluationError(`a validation must give ${expect.join(' or ')}`);
    }
    return UNDECIDED;
  };
}
