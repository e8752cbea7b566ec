import { type CelEnvironment, formatType, objectType, type Program, type Type } from '../../cel/index.ts';
import { meter } from '../../values/meter.ts';
import { part, stage } from '../../values/parts.ts';

export const VARIABLES_TYPE = 'kyverno.variables';

/** The cache of programs is emptied when it is full, and never takes a long expression. */
const MAX_REMEMBERED = 1000;
const MAX_REMEMBERED_LENGTH = 4000;

/** What all policies of one environment share. Those with no variables share the environment that says so. */
const remembered = new WeakMap<CelEnvironment, { programs: Map<string, Program>; withoutVariables: CelEnvironment }>();

/** Compiles within one policy's `variables`. Autogen variants and related policies repeat much, and share that. */
export class Compiler {
  readonly #base: CelEnvironment;
  readonly #programs: Map<string, Program>;
  #environment: CelEnvironment;
  #types: Map<string, Type> | undefined;
  #signature = '';

  constructor(base: CelEnvironment) {
    const shared = remembered.get(base) ?? { programs: new Map(), withoutVariables: withVariables(base, new Map()) };
    remembered.set(base, shared);
    this.#base = base;
    this.#programs = shared.programs;
    this.#environment = shared.withoutVariables;
  }

  declareVariable(name: string, type: Type): void {
    if (!this.#types) this.#environment = withVariables(this.#base, (this.#types = new Map()));
    this.#types.set(name, type);
    this.#signature += `${JSON.stringify(name)}${formatType(type)}`;
  }

  /** Throws a CelCompileError. */
  compile(source: string, expect?: readonly string[]): Program {
    const key = `${expect ?? ''}\n${source.includes('variables') ? this.#signature : ''}\n${source}`;
    meter(key.length >> 3);
    const known = this.#programs.get(key);
    if (known) return known;
    const program = part(this.#base, key, 'a CEL expression', () =>
      this.#environment.compile(source, { expect, stage: (name, make) => stage(this.#base, `${name} ${key}`, make) }),
    );
    if (this.#programs.size >= MAX_REMEMBERED) this.#programs.clear();
    if (key.length <= MAX_REMEMBERED_LENGTH) this.#programs.set(key, program);
    return program;
  }
}

function withVariables(base: CelEnvironment, types: Map<string, Type>): CelEnvironment {
  return base.extend({ variables: { variables: objectType(VARIABLES_TYPE, types) } });
}
