import { encodeBase64 } from '../../values/text/base64.ts';
import { chargeText } from '../cost.ts';
import { fail } from '../errors.ts';
import { Opaque, type Value } from './value.ts';

const encoder = new TextEncoder();
const decoder = new TextDecoder('utf-8', { fatal: true, ignoreBOM: true });

export class Bytes extends Opaque {
  readonly value: Uint8Array;

  constructor(value: Uint8Array) {
    super();
    chargeText(value.length);
    this.value = value;
  }

  static of(text: string): Bytes {
    return new Bytes(encoder.encode(text));
  }

  get typeName(): string {
    return 'bytes';
  }

  override compare(other: this): number {
    chargeText(this.value.length);
    const at = this.value.findIndex((byte, index) => byte !== other.value[index]);
    if (at < 0) return this.value.length < other.value.length ? -1 : 0;
    return Math.sign((this.value[at] ?? 0) - (other.value[at] ?? -1));
  }

  override toPlain(): Value {
    return encodeBase64(this.value);
  }

  text(): string {
    try {
      return decoder.decode(this.value);
    } catch {
      return fail('invalid UTF-8 in bytes, cannot convert to string');
    }
  }
}
