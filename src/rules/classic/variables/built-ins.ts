import { isObject, own, type Json, type JsonObject } from '../../../values/json.ts';
import { overlay, splitDottedKey } from '../../../values/json/overlay.ts';
import { once } from '../../../values/once.ts';
import { compileImageExtraction, imagesVariable } from '../images.ts';
import type { Reads } from '../../../runtime/reads.ts';
import type { Scope } from '../../../runtime/rule.ts';
import type { ImageExtractor } from '../../../policy/types.ts';
import type { SourceLocation } from '../../../runtime/source-location.ts';
import { Context } from './context.ts';

type Loader = (scope: Scope) => Json | undefined;

/** What differs from rule to rule. */
interface Source {
  readonly reads: Reads;
  images(): Loader;
}

const LOADERS = new Map<string, (scope: Scope, source: Source) => Json | undefined>([
  // Roles take a lookup, so only a rule that reads them pays for it.
  ['request', (scope, { reads }) => scope.shared(reads.roles ? requestWithRoles : plainRequest)],
  ['images', (scope, { images }) => scope.shared(images())],
  ['serviceAccountName', (scope) => serviceAccount(scope)?.[2] ?? ''],
  ['serviceAccountNamespace', (scope) => serviceAccount(scope)?.[1] ?? ''],
]);

const SERVICE_ACCOUNT = /^system:serviceaccount:([^:]*):([^:]*)/;

/** Makes the context that a rule starts with. */
export function compileBuiltIns(
  location: SourceLocation,
  extractors?: Readonly<Record<string, ImageExtractor[]>>,
): (scope: Scope) => Context {
  const images = once((): Loader => {
    const extract = compileImageExtraction(extractors, location);
    return (scope) => imagesVariable(extract(scope));
  });
  if (extractors) {
    // Their faults are reported now.
    images();
    location.reads.ofRequest(['object']);
  }
  const source = { reads: location.reads, images };
  return (scope) => new BuiltIns(scope, source);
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
  readonly #source: Source;
  readonly #given: JsonObject | undefined;

  constructor(scope: Scope, source: Source) {
    super(scope);
    this.#source = source;
    const values = valuesFor(scope);
    this.#given = values && nest(values);
  }

  get(name: string): Json | undefined {
    const value = LOADERS.get(name)?.(this.scope, this.#source);
    const given = this.given(name);
    return given === undefined ? value : overlay(value, given);
  }

  given(name: string): Json | undefined {
    return this.#given && own(this.#given, name);
  }

  names(): string[] {
    return [...LOADERS.keys(), ...Object.keys(this.#given ?? {})];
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
