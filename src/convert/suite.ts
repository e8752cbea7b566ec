import { isObject, type Json, type JsonObject } from '../values/json.ts';
import { present, type Translation } from './manifest.ts';

/** What became of a policy, which a test names as `name` or `namespace/name`. */
export interface Converted {
  readonly name: string;
  readonly translations: readonly Translation[];
}

const FILE_FIELDS = [
  'resources',
  'targetResources',
  'paramResources',
  'clusterResources',
  'variables',
  'userinfo',
  'context',
  'jsonPayload',
  'jsonPayloads',
];
const RESULT_FILE_FIELDS = ['patchedResources', 'generatedResource', 'generatedResources', 'cloneSourceResource'];

/** A `kyverno-test.yaml` for the converted policies. `relocate` gives the path to one of its files from its new place. */
export function rewriteSuite(
  test: JsonObject,
  converted: readonly Converted[],
  files: { policies: string[]; exceptions: string[] },
  relocate: (path: string) => string,
): JsonObject {
  const moved = (holder: JsonObject, fields: readonly string[]): JsonObject => {
    const move = (path: Json): Json => (Array.isArray(path) ? path.map(move) : relocate(String(path)));
    return Object.fromEntries(
      Object.entries(holder).map(([key, value]) => [key, fields.includes(key) ? move(value) : value]),
    );
  };
  const results = (Array.isArray(test['results']) ? test['results'] : []).filter(isObject).flatMap((result) => {
    const { policy, rule, ...rest } = moved(result, RESULT_FILE_FIELDS);
    const source = converted.find(({ name }) => name === String(policy).split('/').at(-1));
    const successors = source?.translations.filter(({ rules }) => !rule || rules.includes(String(rule))) ?? [];
    if (successors.length === 0) return [result];
    return successors.flatMap(({ resources: [written] }) => {
      const flag = `is${written?.kind?.replace('Namespaced', '')}`;
      return [{ policy: written?.metadata?.name ?? '', [flag]: true, ...rest }];
    });
  });
  return present({ ...moved(test, FILE_FIELDS), ...files, results });
}
