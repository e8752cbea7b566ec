import type { Library, ObjectDeclaration } from '../library.ts';
import { TypeValue, typeNameOf, type Value } from '../values/value.ts';
import { DeclaredOverload, type Overload } from './overload.ts';
import { DYN, namedType, parseType, type Type } from './type.ts';

export interface Variable {
  readonly name: string;
  readonly type: Type;
  readonly constant?: Value;
}

const indexes = new WeakMap<Library, ReadonlyMap<string, DeclaredOverload[]>>();

function functionsOf(library: Library): ReadonlyMap<string, DeclaredOverload[]> {
  const known = indexes.get(library);
  if (known) return known;
  const index = new Map<string, DeclaredOverload[]>();
  for (const table of [library.functions, library.hostFunctions]) {
    for (const [signature, implementation] of Object.entries(table ?? {})) {
      const declared = new DeclaredOverload(signature, implementation, table !== library.functions);
      index.set(declared.name, [...(index.get(declared.name) ?? []), declared]);
    }
  }
  indexes.set(library, index);
  return index;
}

export function typeOfConstant(value: Value): Type {
  if (value instanceof TypeValue) return namedType('type', withDynParameters(value.name));
  return withDynParameters(typeNameOf(value));
}

function withDynParameters(name: string): Type {
  if (name === 'list' || name === 'optional_type') return namedType(name, DYN);
  return name === 'map' ? namedType(name, DYN, DYN) : namedType(name);
}

/** The variables, functions and types of an environment, over those of the one that it extends. */
export class Declarations {
  readonly #parent: Declarations | undefined;
  readonly #libraries: readonly Library[];
  readonly #variables = new Map<string, Variable>();
  readonly #overloads = new Map<string, readonly Overload[]>();
  readonly #objects: ReadonlyMap<string, ObjectDeclaration>;

  constructor(libraries: readonly Library[], variables: readonly [string, Type][], parent?: Declarations) {
    this.#parent = parent;
    this.#libraries = libraries;
    this.#objects = new Map(libraries.flatMap((library) => Object.entries(library.objects ?? {})));
    for (const library of libraries) {
      for (const [name, constant] of Object.entries(library.constants ?? {})) {
        this.#variables.set(name, { name, type: typeOfConstant(constant), constant });
      }
      for (const [name, type] of Object.entries(library.variables ?? {})) {
        this.#variables.set(name, { name, type: parseType(type) });
      }
    }
    for (const [name, type] of variables) this.#variables.set(name, { name, type });
  }

  variable(name: string): Variable | undefined {
    return this.#variables.get(name) ?? this.#parent?.variable(name);
  }

  overloads(name: string): readonly Overload[] {
    const known = this.#overloads.get(name);
    if (known) return known;
    const declared = this.#libraries.flatMap((library) => functionsOf(library).get(name) ?? []);
    const overloads = [...(this.#parent?.overloads(name) ?? []), ...declared.map(({ overload }) => overload)];
    // Only declared names are kept, since policies can ask for any number of others.
    if (overloads.length > 0) this.#overloads.set(name, overloads);
    return overloads;
  }

  object(name: string): ObjectDeclaration | undefined {
    const root = this.#objects.get(name.split('.', 1)[0] ?? '');
    return this.#objects.get(name) ?? (root?.literal === 'nested' ? root : this.#parent?.object(name));
  }

  checksLiterals(name: string): boolean {
    const own = this.#libraries.some((library) => library.checkedLiterals?.includes(name));
    return own || (this.#parent?.checksLiterals(name) ?? false);
  }

  variableNames(): string[] {
    return [...this.#variables.keys(), ...(this.#parent?.variableNames() ?? [])];
  }

  functionNames(): string[] {
    const own = this.#libraries.flatMap((library) => [...functionsOf(library).keys()]);
    return [...own, ...(this.#parent?.functionNames() ?? [])];
  }
}
