import { type Environment, formatType, objectType, type Program, type Type } from '../../cel/index.ts';

export const VARIABLES_TYPE = 'kyverno.variables';

/** The cache of programs is emptied when it is full, and never takes a long expression. */
const MAX_REMEMBERED = 1000;
const MAX_REMEMBERED_LENGTH = 4000;

const remembered = new WeakMap<Environment, Map<string, Program>>();

/** Compiles within one policy's `variables`. Autogen variants and related policies repeat much, and share that. */
export class Compiler {
  readonly #environment: Environment;
  readonly #types = new Map<string, Type>();
  readonly #programs: Map<string, Program>;
  #signature = '';

  constructor(base: Environment) {
    this.#environment = base.extend({ variables: { variables: objectType(VARIABLES_TYPE, this.#types) } });
    this.#programs = remembered.get(base) ?? new Map();
    remembered.set(base, this.#programs);
  }

  declareVariable(name: string, type: Type): void {
    this.#types.set(name, type);
    this.#signature += `${JSON.stringify(name)}${formatType(type)}`;
  }

  /** Throws a CelCompileError. */
  compile(source: string, expect?: readonly string[]): Program {
    const key = `${expect ?? ''}\n${source.includes('variables') ? this.#signature : ''}\n${source}`;
    const known = this.#programs.get(key);
    if (known) return known;
    const program = this.#environment.compile(source, { expect });
    if (this.#programs.size >= MAX_REMEMBERED) this.#programs.clear();
    if (key.length <= MAX_REMEMBERED_LENGTH) this.#programs.set(key, program);
    return program;
  }
}
