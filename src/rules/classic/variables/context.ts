import { Root } from '../../../jmespath/compile.ts';
import type { Json, JsonObject } from '../../../values/json.ts';
import type { Scope } from '../../../runtime/rule.ts';
import { loadVariable } from '../../../values/limit-error.ts';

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

  /** Adds `element` and `elementIndex`, and the same under the names for the loop's depth. */
  withItem(numbered: ItemNames, item: Json, index: number): Context {
    return new LoopItem(this, numbered, item, index);
  }

  all(): JsonObject {
    return Object.fromEntries(this.names().map((name) => [name, this.get(name) ?? null]));
  }
}

export interface ItemNames {
  readonly element: string;
  readonly index: string;
}

class LoopItem extends Context {
  readonly #outer: Context;
  readonly #numbered: ItemNames;
  readonly #item: Json;
  readonly #index: number;

  constructor(outer: Context, numbered: ItemNames, item: Json, index: number) {
    super(outer.scope);
    this.#outer = outer;
    this.#numbered = numbered;
    this.#item = item;
    this.#index = index;
  }

  get(name: string): Json | undefined {
    if (name === 'element' || name === this.#numbered.element) return this.#item;
    return name === 'elementIndex' || name === this.#numbered.index ? this.#index : this.#outer.get(name);
  }

  given(name: string): Json | undefined {
    return this.#outer.given(name);
  }

  names(): string[] {
    return [...this.#outer.names(), this.#numbered.index, this.#numbered.element, 'elementIndex', 'element'];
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
    if (name !== this.#name) return Binding.#holderOf(this.#outer, name).get(name);
    if (this.#value === undefined) this.#value = loadVariable(() => this.#load?.(this.#outer));
    return this.#value;
  }

  given(name: string): Json | undefined {
    return Binding.#holderOf(this.#outer, undefined).given(name);
  }

  names(): string[] {
    const names = [this.#name];
    let context = this.#outer;
    for (; context instanceof Binding; context = context.#outer) names.push(context.#name);
    return [...context.names(), ...names.reverse()];
  }

  /** A loop and not a recursion, since a rule may have thousands of entries. */
  static #holderOf(start: Context, name: string | undefined): Context {
    let context = start;
    while (context instanceof Binding && context.#name !== name) context = context.#outer;
    return context;
  }
}
