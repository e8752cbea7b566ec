import { formatGoValue } from '../../../values/text/go-format.ts';
import type { Json } from '../../../values/json.ts';
import type { Violation } from '../../../runtime/outcome.ts';

/** A matcher gives undefined where the value matches, so that a match allocates nothing. */
export type Matcher = (value: Json | undefined) => Miss | undefined;

/** Why a value did not match. The path is filled in on the way out. */
export class Miss implements Violation {
  readonly path: (string | number)[] = [];
  readonly found: Json | undefined;
  readonly wanted: Json;
  /** This is set where an anchor's condition did not hold, so that the pattern does not apply. */
  unmet: 'conditional' | 'global' | undefined;
  /** Whether that condition still stands for the map that is being matched, and not only for one within it. */
  decisive = false;
  /** Kyverno names the parent of a field that `*` requires. */
  namesParent = false;

  constructor(found: Json | undefined, wanted: Json) {
    this.found = found;
    this.wanted = wanted;
  }

  under(step: string | number): this {
    this.path.unshift(step);
    return this;
  }

  asUnmet(kind: 'conditional' | 'global'): this {
    this.unmet = kind;
    this.decisive = true;
    return this;
  }

  /** The path as Kyverno's messages spell it. */
  get place(): string {
    const steps = this.namesParent ? this.path.slice(0, -1) : this.path;
    return steps.length > 0 ? `/${steps.join('/')}/` : '/';
  }

  get skipReason(): string {
    const cause =
      this.found === undefined
        ? "conditional anchor key doesn't exist in the resource"
        : `resource value '${formatGoValue(this.found)}' does not match '${formatGoValue(this.wanted)}' at path ${this.place}`;
    return `${this.unmet} anchor mismatch: ${cause}`;
  }
}
