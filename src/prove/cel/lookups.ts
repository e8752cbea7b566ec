// The CEL functions that ask the cluster, a registry or a service.
import { celImageData } from '../../rules/cel/libraries/image-data.ts';
import type { JsonObject } from '../../values/json.ts';
import { call } from '../logic/calls.ts';
import { fieldOf } from '../logic/maps.ts';
import { naming, Unsupported } from '../logic/place.ts';
import { concatenate, equalTexts } from '../logic/text.ts';
import type { Cases, Place, Shape } from '../logic/types.ts';
import {
  ABSENT,
  bind,
  choose,
  constant,
  ERROR,
  isConstant,
  literalOf,
  mapOf,
  NULL,
  only,
  orElse,
  typeOf,
} from '../logic/value.ts';
import type { SymbolicLookups } from '../requests/lookups.ts';

export const LOOKUP_RECEIVERS = ['resource', 'image', 'http', 'globalContext'];

export function lookUp(
  receiver: string,
  method: string,
  args: readonly Shape[],
  lookups: SymbolicLookups,
  place: Place,
): Cases {
  const name = `${receiver}.${method.charAt(0).toUpperCase()}${method.slice(1)}`;
  const [first = constant(''), second = constant(''), third, fourth] = args;
  if (name === 'image.GetMetadata')
    return typeOf(first) === 'string' ? imageData(lookups.image(first).as('map'), place) : ERROR;
  if (name === 'globalContext.Get') {
    if (!args.every((arg) => typeOf(arg) === 'string')) return ERROR;
    return lookups.other('globalContext', [
      isConstant(second, '') ? first : concatenate([first, constant('.'), second], place),
    ]);
  }
  if (name === 'http.Get' || name === 'http.Post') return lookups.other('unanswerable', [constant(name), ...args]);
  const [apiVersion, resource] = [literalOf(first), literalOf(second)];
  const row =
    receiver === 'resource' && apiVersion && resource && !resource.includes('/')
      ? lookups.rowOf(apiVersion, { resource })
      : undefined;
  if (!row || !third) throw new Unsupported(place, `${receiver}.${method}() with these arguments`);
  if (name === 'resource.Post') {
    if (fourth && !isConstant(third, '')) return lookups.other('unanswerable', [constant(name), ...args]);
    return lookups.other('apiCall', [
      constant('POST'),
      constant(`/${row.group ? 'apis' : 'api'}/${apiVersion}/${resource}`),
      fourth ?? third,
    ]);
  }
  if (typeOf(third) !== 'string') return ERROR;
  if (name === 'resource.List')
    return fourth ? lookups.other('unanswerable', [constant(name), ...args]) : lookups.list(row, third);
  if (!fourth || typeOf(fourth) !== 'string') return ERROR;
  return choose(
    equalTexts(fourth, constant('')),
    () => ERROR,
    () => orElse(lookups.get(row, third, fourth), NULL),
  );
}

/** CEL sees the answer that a classic `imageRegistry` entry gets, with a few fields under other names. */
function imageData(data: Shape, place: Place): Cases {
  const derived = (field: string): Cases => {
    const signature = {
      name: `image ${field}`,
      run: (found: JsonObject) => celImageData(found)[field] ?? null,
      place: naming(place, `the ${field} of an image`),
      isTotal: true,
    };
    return bind(call(signature, [data]), (shape) => (isConstant(shape, null) ? ABSENT : only(shape)));
  };
  const renamed = { config: fieldOf(data, 'configData'), configData: ABSENT, manifestList: ABSENT };
  return only(
    mapOf(
      { ...renamed, imageIndex: derived('imageIndex'), tag: derived('tag'), digest: derived('digest') },
      data.kind === 'term' ? data.term : undefined,
    ),
  );
}
