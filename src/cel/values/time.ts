import { fitsDuration, SECOND } from '../../values/time/duration.ts';
import { formatRfc3339, type Time } from '../../values/time.ts';
import { fail } from '../errors.ts';
import { Opaque, type Value } from './value.ts';

const FIRST_INSTANT = -62_135_596_800n * SECOND;
const END_OF_9999 = 253_402_300_800n * SECOND;

/** Gives `.25` for a quarter of a second, and an empty text for zero. */
function fraction(nanos: bigint): string {
  return nanos === 0n ? '' : `.${String(nanos).padStart(9, '0').replace(/0+$/, '')}`;
}

export class Duration extends Opaque {
  readonly nanos: bigint;

  constructor(nanos: bigint) {
    super();
    this.nanos = fitsDuration(nanos) ? nanos : fail('integer overflow');
  }

  get typeName(): string {
    return 'google.protobuf.Duration';
  }

  override compare(other: this): number {
    return Math.sign(Number(this.nanos - other.nanos));
  }

  override toPlain(): Value {
    const size = this.nanos < 0n ? -this.nanos : this.nanos;
    return `${this.nanos < 0n ? '-' : ''}${size / SECOND}${fraction(size % SECOND)}s`;
  }
}

export class Timestamp extends Opaque implements Time {
  readonly nanos: bigint;
  readonly offset: number;

  constructor({ nanos, offset }: Time) {
    super();
    this.nanos = nanos >= FIRST_INSTANT && nanos < END_OF_9999 ? nanos : fail('timestamp overflow');
    this.offset = offset;
  }

  get typeName(): string {
    return 'google.protobuf.Timestamp';
  }

  /** Gives the nanoseconds past the whole second. */
  get nanosecond(): bigint {
    return (this.nanos - FIRST_INSTANT) % SECOND;
  }

  get seconds(): number {
    return Number((this.nanos - this.nanosecond) / SECOND);
  }

  plus(nanos: bigint): Timestamp {
    return new Timestamp({ nanos: this.nanos + nanos, offset: this.offset });
  }

  override compare(other: this): number {
    return Math.sign(Number(this.nanos - other.nanos));
  }

  override toPlain(): Value {
    // In a zone ahead of UTC the last hours fall in the year 10000, to which JavaScript gives a sign.
    return formatRfc3339(this)
      .replace(/^\+0/, '')
      .replace(/(?=Z$|[+-]\d\d:\d\d$)/, fraction(this.nanosecond));
  }
}
