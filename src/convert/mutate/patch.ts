import type { JsonPath } from '../../values/json.ts';
import type { Cel } from '../cel/tree.ts';
import type { Environment } from '../rule/environment.ts';
import type { TranslatedValue } from '../value/value.ts';
import type { Included, ConfigurationPart } from './configuration.ts';
import type { Edit } from './edits.ts';

/** One entry of `mutations`. It sees the resource as the entry before it left it. */
export interface Patch {
  readonly when: Cel;
  readonly edits: readonly Edit[];
  /** The same change as an apply configuration, where one has the same effect. */
  readonly configuration?: ConfigurationPart | undefined;
  /** The same change as two patches, of which the first is an apply configuration. */
  readonly steps?: readonly Patch[] | undefined;
}

/** What a part of a `patchStrategicMerge` does to a part of the resource. */
export interface TranslatedOverlay {
  /** Holds if an anchor's condition does not. That rules out the item around it, or else the whole patch. */
  readonly unmet: Cel;
  /** Holds if there is something to merge. */
  readonly active: Cel;
  readonly edits: readonly Edit[];
  /** This is undefined where an apply configuration cannot do what the edits do. */
  readonly included: Included | undefined;
}

/** Where in the policy a part of a patch stands. */
export interface PatchPlace {
  readonly path: JsonPath;
  readonly env: Environment;
  /** In a loop whose patch picks list items by a field of the element, this finds the element for an item. */
  readonly elementFor?:
    | ((list: TranslatedValue, item: TranslatedValue, address: ElementReference) => { env: Environment; holds: Cel })
    | undefined;
  /** Whether the patch is repeated for each element of a loop. */
  readonly isRepeated?: boolean | undefined;
}

/** How an item of a patch refers to the element of a loop, as in `(name): '{{ element.name }}'`. */
export interface ElementReference {
  /** The key as it is written. */
  readonly written: string;
  readonly field: string;
  /** Without an anchor, an element that has no item in the list adds one. */
  readonly isAnchored: boolean;
}

export const within = (place: PatchPlace, step: string | number): PatchPlace => ({
  ...place,
  path: [...place.path, step],
});
