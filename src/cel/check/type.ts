/** A type as the checker sees it. `list`, `map`, `optional_type` and `type` have parameters. */
export interface Type {
  readonly name: string;
  readonly parameters: readonly Type[];
  /** The fields of a type that is made for one policy, such as that of `variables`. */
  readonly fields?: ReadonlyMap<string, Type>;
  /** Whether this stands for a type that the checker has yet to infer. */
  readonly variable?: boolean;
}

export function namedType(name: string, ...parameters: Type[]): Type {
  return { name, parameters };
}

export function objectType(name: string, fields: ReadonlyMap<string, Type>): Type {
  return { name, parameters: [], fields };
}

export const DYN = namedType('dyn');
export const BOOL = namedType('bool');
export const INT = namedType('int');

const SHORT_NAMES = new Map([
  ['timestamp', 'google.protobuf.Timestamp'],
  ['duration', 'google.protobuf.Duration'],
  ['optional', 'optional_type'],
]);

/** Reads the types of a declaration, separated by commas. These are the project's own text, never a policy's. */
export function parseTypes(text: string): Type[] {
  const tokens = text.match(/[\w.]+|[()]/g) ?? [];
  let at = 0;
  const sequence = (): Type[] => {
    const types: Type[] = [];
    for (let name = tokens[at++]; name !== undefined && name !== ')'; name = tokens[at++]) {
      const parameters = tokens[at] === '(' && ++at ? sequence() : [];
      types.push({ name: SHORT_NAMES.get(name) ?? name, parameters, variable: /^[A-Z]$/.test(name) });
    }
    return types;
  };
  return sequence();
}

export function parseType(text: string): Type {
  return parseTypes(text)[0] ?? DYN;
}

export function parameterOf(type: Type, index: number): Type {
  return type.parameters[index] ?? DYN;
}

export function formatType(type: Type): string {
  if (type.variable) return 'dyn';
  return type.parameters.length > 0 ? `${type.name}(${type.parameters.map(formatType).join(', ')})` : type.name;
}
