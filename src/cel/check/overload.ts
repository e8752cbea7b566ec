import { parseTypes, type Type } from './type.ts';

type Implementation = (...args: never[]) => unknown;

export interface Overload {
  readonly method: boolean;
  /** The arguments start with the receiver, if there is one. */
  readonly parameters: readonly Type[];
  readonly repeatsLast: boolean;
  readonly result: Type;
  readonly implementation: Implementation;
  readonly needsHost: boolean;
}

/** An entry of a library's table. Its signature is read when an expression first names the function. */
export class DeclaredOverload {
  readonly name: string;
  readonly #signature: string;
  readonly #implementation: Implementation;
  readonly #needsHost: boolean;
  #overload: Overload | undefined;

  constructor(signature: string, implementation: Implementation, needsHost: boolean) {
    const start = signature.startsWith('<') ? signature.indexOf('>.') + 2 : 0;
    this.name = signature.slice(start, signature.indexOf('(', start));
    this.#signature = signature;
    this.#implementation = implementation;
    this.#needsHost = needsHost;
  }

  get overload(): Overload {
    return (this.#overload ??= this.#read());
  }

  #read(): Overload {
    const [, receiver = '', list = '', dots, result] =
      /^(?:<(.+)>\.)?[^(]+\((.*?)(\.\.\.)?\): (.+)$/.exec(this.#signature) ?? [];
    const [resultType, ...parameters] = parseTypes(`${result}, ${receiver}, ${list}`);
    if (!result || !resultType) throw new Error(`bad signature: ${this.#signature}`);
    return {
      method: receiver !== '',
      parameters,
      repeatsLast: dots !== undefined,
      result: resultType,
      implementation: this.#implementation,
      needsHost: this.#needsHost,
    };
  }
}

/** The overload for a call with so many arguments, if it takes them. */
export function withArity(overload: Overload, count: number): Overload | undefined {
  const { parameters, repeatsLast } = overload;
  if (count === parameters.length) return overload;
  if (!repeatsLast || count < parameters.length) return undefined;
  const repeated = Array.from({ length: count }, (_, at) => parameters[Math.min(at, parameters.length - 1)] as Type);
  return { ...overload, parameters: repeated };
}
