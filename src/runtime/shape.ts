import type { Json } from '../values/json.ts';

/** Describes JSON values as data, so that the engine can check a resource against many descriptions in one walk. */
export type Shape =
  | { readonly type: 'map'; readonly fields: readonly FieldShape[] }
  | { readonly type: 'list'; readonly item: Shape }
  | { readonly type: 'value'; readonly holds: (value: Json) => boolean };

export interface FieldShape {
  /** This is never a key that every object inherits, such as `constructor`. */
  readonly key: string;
  readonly shape: Shape;
  readonly isOptional: boolean;
}
