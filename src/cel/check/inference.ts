import { CelCompileError } from '../errors.ts';
import { DYN, type Type } from './type.ts';

/** Types can double with each macro of a chain. Past this many parts one is taken as `dyn`. */
const MAX_TYPE_SIZE = 64;

const MAX_INFERENCE_STEPS = 2_000_000;

const NEVER_NULL = new Set(['bool', 'int', 'uint', 'double', 'string', 'bytes', 'list', 'map', 'type']);
const STRING: Type = { name: 'string', parameters: [] };

export function sameType(left: Type, right: Type): boolean {
  if (left.variable || right.variable) return left === right;
  return left.name === right.name && pairwise(left, right, sameType);
}

function pairwise(left: Type, right: Type, test: (left: Type, right: Type) => boolean): boolean {
  const others = right.parameters;
  return left.parameters.length === others.length && left.parameters.every((one, at) => test(one, others[at] as Type));
}

function isAtLeastAsGeneral(left: Type, right: Type): boolean {
  if (left.name === 'dyn' || left.variable) return true;
  return left.name === right.name && (left.name === 'type' || pairwise(left, right, isAtLeastAsGeneral));
}

export function mostGeneral(left: Type, right: Type): Type {
  if (left.name === 'null_type' || right.name === 'null_type') return left.name === 'null_type' ? right : left;
  return isAtLeastAsGeneral(left, right) ? left : right;
}

export function freshVariable(): Type {
  return { name: '?', parameters: [], variable: true };
}

/** The types of a signature, with type parameters of their own for one call. */
export function instantiate(types: readonly Type[]): Type[] {
  const fresh = new Map<string, Type>();
  const copy = (type: Type): Type => {
    if (type.name === 'pattern') return STRING;
    if (!type.variable) return type.parameters.length > 0 ? { ...type, parameters: type.parameters.map(copy) } : type;
    if (!fresh.has(type.name)) fresh.set(type.name, freshVariable());
    return fresh.get(type.name) as Type;
  };
  return types.map(copy);
}

/** What the type variables of one expression have been found to be. A variable may later widen to `dyn`. */
export class Inference {
  readonly #bound = new Map<Type, Type>();
  #steps = 0;
  #trail: [Type, Type | undefined][] = [];

  /** Whether each type fits its counterpart. Nothing is learnt from a failure. */
  fit(actual: readonly Type[], wanted: readonly Type[]): boolean {
    this.#trail = [];
    if (actual.every((type, at) => this.#fits(type, wanted[at] ?? DYN))) return true;
    for (const [variable, before] of this.#trail.reverse()) {
      if (before) this.#bound.set(variable, before);
      else this.#bound.delete(variable);
    }
    return false;
  }

  /** The type with what is known put in. `unknown` replaces the variables that remain. */
  resolve(root: Type, unknown?: Type): Type {
    if (!root.variable && root.parameters.length === 0) return root;
    let size = 0;
    const visit = (type: Type): Type => {
      if (++size > MAX_TYPE_SIZE) return DYN;
      const bound = this.#bound.get(type);
      if (bound) return visit(bound);
      if (type.variable) return unknown ?? type;
      return type.parameters.length > 0 ? { ...type, parameters: type.parameters.map(visit) } : type;
    };
    return visit(root);
  }

  #fits(left: Type, right: Type): boolean {
    if (++this.#steps > MAX_INFERENCE_STEPS) {
      const message = `checking the types takes more than the limit of ${MAX_INFERENCE_STEPS} steps`;
      throw new CelCompileError(message, { start: 0, end: 1 });
    }
    if (right.variable) {
      if (this.#bind(right, left)) return true;
      if (this.#bound.has(right)) return false;
    }
    if (left.variable) return this.#bind(left, right);
    if (left.name === 'dyn' || right.name === 'dyn') return true;
    if (left.name === 'null_type') return !NEVER_NULL.has(right.name);
    if (right.name === 'null_type') return !NEVER_NULL.has(left.name);
    if (left.name !== right.name) return false;
    // A signature may say `list` for `list(dyn)`.
    return left.name === 'type' || left.parameters.every((one, at) => this.#fits(one, right.parameters[at] ?? DYN));
  }

  #bind(variable: Type, type: Type): boolean {
    if (variable === type) return true;
    const before = this.#bound.get(variable);
    if (before && sameType(before, type)) return true;
    if (before && !this.#fits(type, before)) return false;
    const after = before ? mostGeneral(type, before) : type;
    if (this.#mentions(after, variable, new Set())) return before !== undefined;
    this.#trail.push([variable, before]);
    this.#bound.set(variable, after);
    return true;
  }

  #mentions(type: Type, variable: Type, seen: Set<Type>): boolean {
    if (type === variable) return true;
    if (seen.has(type)) return false;
    seen.add(type);
    const bound = this.#bound.get(type);
    return (bound ? [bound] : type.parameters).some((part) => this.#mentions(part, variable, seen));
  }
}
