import { Root } from '../../../jmespath/compile.ts';
import type { Json, JsonObject } from '../../../values/json.ts';
import type { Scope } from '../../../runtime/scope.ts';

/** The variables of a classic rule. To add one gives a new context, so a loop has nothing to undo. */
export abstract class Context extends Root {
  readonly scope: Scope;

  constructor(scope: Scope) {
    super();
    this.scope = scope;
  }

  /** What a values file gives for this name. */
  abstract given(name: string): Json | undefined;

  abstract names(): string[];

  with(name: string, value: Json): Context {
    return new Binding(this, name, value, undefined);
  }

  /** `load` runs when the variable is first read, and sees only the variables before it. */
  withLazy(name: string, load: (context: Context) => Json): Context {
    return new Binding(this, name, undefined, load);
  }

  all(): JsonObject {
    return Object.fromEntries(this.names().map((name) => [name, this.get(name) ?? null]));
  }
}

class Binding extends Context {
  readonly #outer: Context;
  readonly #name: string;
  readonly #load: ((context: Context) => Json) | undefined;
  #value: Json | undefined;

  constructor(outer: Context, name: string, value: Json | undefined, load: ((context: Context) => Json) | undefined) {
    super(outer.scope);
    this.#outer = outer;
    this.#name = name;
    this.#value = value;
    this.#load = load;
  }

  get(name: string): Json | undefined {
    if (name !== this.#name) return this.#outer.get(name);
    if (this.#value === undefined) this.#value = this.#load?.(this.#outer);
    return this.#value;
  }

  given(name: string): Json | undefined {
    return this.#outer.given(name);
  }

  names(): string[] {
    return [...this.#outer.names(), this.#name];
  }
}
