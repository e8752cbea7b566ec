// Fields, keys and indexes, with CEL's optionals.
import type { Value } from '../../cel/index.ts';
import { Optional } from '../../cel/values/optional.ts';
import { isOpaque, plainNumber } from '../logic/equality.ts';
import { itemAt } from '../logic/lists.ts';
import { entryOf } from '../logic/maps.ts';
import type { Cases, Shape } from '../logic/types.ts';
import { ABSENT, bind, constant, ERROR, only, orElse, typeOf } from '../logic/value.ts';

export function optional(content: Shape | undefined): Cases {
  return only({ kind: 'optional', content: content?.kind === 'absent' ? undefined : content });
}

/** The engine's optionals become the logic's, so that there is one form of them. */
export function fromEngine(value: Value): Shape {
  return value instanceof Optional
    ? { kind: 'optional', content: value.value === undefined ? undefined : fromEngine(value.value) }
    : constant(value);
}

/** The value is absent if the container lacks the key. Gives undefined where that cannot be modelled. */
function find(container: Shape, key: Shape): Cases | undefined {
  if (container.kind === 'optional') return container.content ? find(container.content, key) : ABSENT;
  if (isOpaque(container)) return undefined;
  const type = typeOf(container);
  if (type === 'map') return typeOf(key) === 'string' ? entryOf(container, key) : isOpaque(key) ? undefined : ABSENT;
  if (type !== 'list') return ABSENT;
  const index = plainNumber(key);
  if (typeOf(index) !== 'integer') return isOpaque(index) ? undefined : ERROR;
  return index.kind === 'constant' ? itemAt(container, Number(index.value)) : undefined;
}

/** Translates `container[key]` or `container[?key]`. Reading from an optional gives an optional. */
export function select(container: Shape, key: Shape, isOptional: boolean): Cases | undefined {
  const found = find(container, key);
  return found && (isOptional || container.kind === 'optional' ? bind(found, optional) : orElse(found, ERROR));
}
