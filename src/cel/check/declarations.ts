import type { Library, ObjectDeclaration } from '../library.ts';
import { TypeValue, typeNameOf, type Value } from '../values/value.ts';
import { DeclaredOverload, type Overload } from './overload.ts';
import { DYN, namedType, parseType, type Type } from './type.ts';

export interface Variable {
  readonly name: string;
  readonly type: Type;
  readonly constant?: Value;
}

function functionsOf(libraries: readonly Library[]): ReadonlyMap<string, DeclaredOverload[]> {
  const index = new Map<string, DeclaredOverload[]>();
  const add = (table: Library['functions' | 'hostFunctions'], needsHost: boolean): void => {
    for (const [signature, implementation] of Object.entries(table ?? {})) {
      const declared = new DeclaredOverload(signature, implementation, needsHost);
      if (!index.get(declared.name)?.push(declared)) index.set(declared.name, [declared]);
    }
  };
  for (const library of libraries) {
    add(library.functions, false);
    add(library.hostFunctions, true);
  }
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
  readonly #functions: ReadonlyMap<string, DeclaredOverload[]>;
  readonly #checkedLiterals: ReadonlySet<string>;
  readonly #unsupported: ReadonlyMap<string, string>;
  readonly #variables = new Map<string, Variable>();
  readonly #overloads = new Map<string, readonly Overload[]>();
  readonly #objects: ReadonlyMap<string, ObjectDeclaration>;

  constructor(libraries: readonly Library[], variables: readonly [string, Type][], parent?: Declarations) {
    this.#parent = parent;
    this.#functions = functionsOf(libraries);
    this.#checkedLiterals = new Set(libraries.flatMap((library) => library.checkedLiterals ?? []));
    this.#objects = new Map(libraries.flatMap((library) => Object.entries(library.objects ?? {})));
    this.#unsupported = new Map(libraries.flatMap((library) => Object.entries(library.unsupported ?? {})));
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
    const inherited = this.#parent?.overloads(name) ?? [];
    const declared = this.#functions.get(name);
    if (!declared) return inherited;
    const overloads = [...inherited, ...declared.map(({ overload }) => overload)];
    this.#overloads.set(name, overloads);
    return overloads;
  }

  object(name: string): ObjectDeclaration | undefined {
    const root = this.#objects.get(name.split('.', 1)[0] ?? '');
    return this.#objects.get(name) ?? (root?.literal === 'nested' ? root : this.#parent?.object(name));
  }

  checksLiterals(name: string): boolean {
    return this.#checkedLiterals.has(name) || (this.#parent?.checksLiterals(name) ?? false);
  }

  adviceOnUnsupported(namespace: string): string | undefined {
    return this.#unsupported.get(namespace) ?? this.#parent?.adviceOnUnsupported(namespace);
  }

  variableNames(): string[] {
    return [...this.#variables.keys(), ...(this.#parent?.variableNames() ?? [])];
  }

  functionNames(): string[] {
    return [...this.#functions.keys(), ...(this.#parent?.functionNames() ?? [])];
  }
}
