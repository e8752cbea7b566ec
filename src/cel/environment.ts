import { countingLevels } from '../values/limit-error.ts';
import type { Activation } from './activation.ts';
import { check } from './check/checker.ts';
import { Declarations } from './check/declarations.ts';
import { formatType, parseType, type Type } from './check/type.ts';
import { CelCompileError } from './errors.ts';
import type { Library } from './library.ts';
import { plan } from './plan/planner.ts';
import type { Expression } from './syntax/ast.ts';
import { heightOf } from './syntax/nesting.ts';
import { parse } from './syntax/parser.ts';
import type { Value } from './values/value.ts';

export interface EnvironmentOptions {
  readonly libraries?: readonly Library[];
  readonly variables?: Readonly<Record<string, Type | string>>;
  /** Refuse list and map literals that mix types, as Kubernetes does. Inherited by `extend`. */
  readonly homogeneousLiterals?: boolean;
}

export interface ProgramOptions {
  /** Runs each stage of compiling, so that a server can pause between them. */
  readonly stage?: <T>(name: string, make: () => T) => T;
  /** The types that the result may have, by name (`bool`, `list`). Name `dyn` to allow that too. */
  readonly expect?: readonly string[];
}

/** A compiled expression. It holds no state of any request. */
export interface Program {
  readonly source: string;
  readonly ast: Expression;
  readonly type: Type;
  /** The declared variables that it reads. */
  readonly variables: ReadonlySet<string>;
  /** Throws an EvaluationError for a fault, and lets pass whatever else a host function or a getter throws. */
  evaluate(activation: Activation): Value;
}

/** The names that expressions may use. It is immutable, and cheap to extend. */
export class CelEnvironment {
  readonly #declarations: Declarations;
  readonly #homogeneousLiterals: boolean;

  constructor(options: EnvironmentOptions, parent?: CelEnvironment) {
    const variables = Object.entries(options.variables ?? {}).map(([name, type]): [string, Type] => [
      name,
      typeof type === 'string' ? parseType(type) : type,
    ]);
    this.#declarations = new Declarations(options.libraries ?? [], variables, parent && parent.#declarations);
    this.#homogeneousLiterals = options.homogeneousLiterals ?? (parent ? parent.#homogeneousLiterals : false);
  }

  /** A variable that is declared again takes its new type. */
  extend(options: EnvironmentOptions): CelEnvironment {
    return new CelEnvironment(options, this);
  }

  /** Throws a CelCompileError. */
  compile(source: string, { expect, stage = (_, make) => make() }: ProgramOptions = {}): Program {
    const ast = stage('parse', () => parse(source));
    const checked = stage('check', () => check(ast, this.#declarations, this.#homogeneousLiterals));
    const { type, variables } = checked;
    if (expect && !expect.includes(type.name)) {
      throw new CelCompileError(`must evaluate to ${expect.join(' or ')} but got ${formatType(type)}`, ast);
    }
    const evaluate = stage('plan', () => countingLevels(heightOf(ast), plan(ast, checked)));
    return { source, ast, type, variables, evaluate };
  }
}
