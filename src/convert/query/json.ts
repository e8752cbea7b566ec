import { compareText } from '../../values/text/go-format.ts';
import { binary, choose, macro, TRUE } from '../cel/logic.ts';
import { call, type Cel, concat, constantOf, list, literal, local, method, select } from '../cel/tree.ts';
import { attempt, refuse } from '../refusal.ts';
import type { Environment } from '../rule/environment.ts';
import { collect, itemsOf, keysOf } from '../value/sequence.ts';
import { computed, field, STRING, asPresent, typeOf, type TranslatedValue } from '../value/value.ts';

const MAX_FIELDS = 8;

const enclosed = (open: string, parts: Cel, close: string): Cel =>
  concat([literal(open), method(parts, 'join', literal(',')), literal(close)]);

/** Gives a value as JSON with sorted keys. A small type is spelt out, since only later Kyvernos have `json.marshal`. */
export function toJson(value: TranslatedValue, { target }: Environment): Cel {
  if (target === 'native') return spellJson(value);
  return attempt(() => spellJson(value)) ?? call('json.marshal', value.get);
}

function spellJson(value: TranslatedValue): Cel {
  const type = typeOf(value);
  if (type === 'string') return call('strings.quote', value.get);
  if (type === 'number' || type === 'boolean') return call('string', value.get);
  if (type === 'object') return enclosed('{', members(value), '}');
  if (type !== 'array') refuse('a value of no known type written as JSON');
  const items = itemsOf(value);
  const item = { ...computed(spellJson(asPresent(items.item)), STRING), present: items.item.present };
  return enclosed('[', collect({ ...items, item }).get, ']');
}

function members(map: TranslatedValue): Cel {
  const { properties, additionalProperties: schema } = map.schema ?? {};
  if (typeof schema === 'object') {
    const key = local('name');
    const spelt = spellJson({ get: select(map.get, key), present: TRUE, schema });
    const keys = method(collect(keysOf(map)).get, 'sort');
    return macro(keys, 'map', key, concat([call('strings.quote', key), literal(':'), spelt]));
  }
  const written = map.get.op === 'map' ? map.get.entries.map(([key]) => constantOf(key)) : undefined;
  const keys = (written ?? Object.keys(properties ?? {})).filter((key) => typeof key === 'string');
  if (keys.length === 0 || keys.length > MAX_FIELDS || keys.length < (written?.length ?? 0)) {
    refuse('a whole object written as JSON');
  }
  const parts = keys.toSorted(compareText).map((key) => {
    const [member, label] = [field(map, key), `${JSON.stringify(key)}:`];
    const spelt = concat([literal(label), spellJson(asPresent(member))]);
    return call('string', choose(member.present, spelt, literal(written ? `${label}null` : '')));
  });
  const part = local('part');
  return written ? list(parts) : macro(list(parts), 'filter', part, binary(part, '!=', literal('')));
}
