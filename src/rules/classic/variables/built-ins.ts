import { isObject, own, type Json, type JsonObject } from '../../../values/json.ts';
import { overlay, splitDottedKey } from '../../../values/json/overlay.ts';
import { compileImageExtraction, imagesVariable } from '../images.ts';
import type { Scope } from '../../../runtime/rule.ts';
import type { ImageExtractor } from '../../../policy/types.ts';
import type { SourceLocation } from '../../../runtime/source-location.ts';
import { Context } from './context.ts';

type Loaders = ReadonlyMap<string, (scope: Scope) => Json | undefined>;

const SERVICE_ACCOUNT = /^system:serviceaccount:([^:]*):([^:]*)/;

/** Makes the context that a rule starts with. */
export function compileBuiltIns(
  location: SourceLocation,
  extractors?: Readonly<Record<string, ImageExtractor[]>>,
): (scope: Scope) => Context {
  const extract = compileImageExtraction(extractors, location);
  if (extractors) location.reads.ofRequest(['object']);
  const images = (scope: Scope): Json | undefined => imagesVariable(extract(scope));
  const loaders: Loaders = new Map([
    // Roles take a lookup, so only a rule that reads them pays for it.
    ['request', (scope) => scope.shared(location.reads.roles ? requestWithRoles : plainRequest)],
    ['images', (scope) => scope.shared(images)],
    ['serviceAccountName', (scope) => serviceAccount(scope)?.[2] ?? ''],
    ['serviceAccountNamespace', (scope) => serviceAccount(scope)?.[1] ?? ''],
  ]);
  return (scope) => new BuiltIns(scope, loaders);
}

function plainRequest({ admission }: Scope): JsonObject {
  const isComplete = admission.object !== undefined && admission.oldObject !== undefined;
  return (isComplete ? admission : { object: null, oldObject: null, ...admission }) as JsonObject;
}

export function requestWithRoles(scope: Scope): JsonObject {
  return { ...plainRequest(scope), ...scope.client.roles(scope.admission.userInfo) };
}

function serviceAccount({ admission }: Scope): RegExpExecArray | null {
  return SERVICE_ACCOUNT.exec(admission.userInfo.username ?? '');
}

class BuiltIns extends Context {
  readonly #loaders: Loaders;
  readonly #given: JsonObject | undefined;

  constructor(scope: Scope, loaders: Loaders) {
    super(scope);
    this.#loaders = loaders;
    const values = valuesFor(scope);
    this.#given = values && nest(values);
  }

  get(name: string): Json | undefined {
    const value = this.#loaders.get(name)?.(this.scope);
    const given = this.given(name);
    return given === undefined ? value : overlay(value, given);
  }

  given(name: string): Json | undefined {
    return this.#given && own(this.#given, name);
  }

  names(): string[] {
    return [...this.#loaders.keys(), ...Object.keys(this.#given ?? {})];
  }
}

/** A derived rule has the values of its source, too. */
function valuesFor({ request: { values }, policy, rule }: Scope): JsonObject | undefined {
  const given = values?.(policy.name, rule.name);
  if (!values || !rule.autogen) return given;
  const inherited = values(policy.name, rule.name.replace(/^autogen-(?:cronjob-)?/, ''));
  return inherited ? { ...inherited, ...given } : given;
}

/** Turns keys such as `a."b.c"` into nested maps. */
function nest(values: JsonObject): JsonObject {
  let result: Json = {};
  for (const [key, value] of Object.entries(values)) result = overlay(result, value, splitDottedKey(key));
  return isObject(result) ? result : {};
}
