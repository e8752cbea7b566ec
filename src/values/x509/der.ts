// This reader serves `x509_decode` and revocation checks. It is not @peculiar/x509, because the engine also runs in
// browsers and in short commands: that library would add a fifth to the engine's bundle, and it patches `Reflect`.
import { EvaluationError } from '../errors.ts';

export const TAG = {
  boolean: 0x01,
  integer: 0x02,
  octetString: 0x04,
  null: 0x05,
  oid: 0x06,
  utcTime: 0x17,
  generalizedTime: 0x18,
  bmpString: 0x1e,
  sequence: 0x30,
};

const MAX_PARTS = 20_000;

/** One ASN.1 value in DER. Its parts are read when asked for, so nesting costs nothing that is not looked at. */
export class Der {
  readonly tag: number;
  /** These bytes include the tag and the length. */
  readonly raw: Uint8Array;
  readonly content: Uint8Array;

  /** Reads the value at the start of the bytes. */
  constructor(bytes: Uint8Array) {
    const [tag = 0, first = 0] = bytes;
    const start = 2 + (first > 0x80 ? first - 0x80 : 0);
    const length = first > 0x80 ? Number(unsigned(bytes.subarray(2, start))) : first;
    if (first === 0x80 || start + length > bytes.length) throw malformed();
    this.tag = tag;
    this.raw = bytes.subarray(0, start + length);
    this.content = this.raw.subarray(start);
  }

  parts(): Der[] {
    const parts: Der[] = [];
    for (const part of this.eachPart()) if (parts.push(part) > MAX_PARTS) throw malformed();
    return parts;
  }

  /** Reads the parts one at a time, however many there are. */
  *eachPart(): Generator<Der> {
    for (let at = 0; at < this.content.length;) {
      const part = new Der(this.content.subarray(at));
      yield part;
      at += part.raw.length;
    }
  }

  /** A negative index counts from the end. */
  part(index: number): Der {
    const part = this.parts().at(index);
    if (!part) throw malformed();
    return part;
  }

  /** Finds the part with a context tag, which ASN.1 writes `[number]`. */
  tagged(number: number): Der | undefined {
    return this.parts().find((part) => part.contextTag === number);
  }

  get contextTag(): number | undefined {
    return this.tag >> 6 === 2 ? this.tag & 0x1f : undefined;
  }

  integer(): bigint {
    return BigInt.asIntN(this.content.length * 8, unsigned(this.content));
  }

  /** Gives the bytes of a BIT STRING, without the first, which says how many bits are padding. */
  bits(): Uint8Array {
    return this.content.subarray(1);
  }

  text(): string {
    return new TextDecoder(this.tag === TAG.bmpString ? 'utf-16be' : 'utf-8').decode(this.content);
  }

  /** Gives a time as RFC 3339 text. RFC 5280 reads two-digit years as 1950 to 2049. */
  time(): string {
    const text = this.text();
    const century = this.tag === TAG.utcTime ? (text < '50' ? '20' : '19') : '';
    return (century + text).replace(/^(\d{4})(\d\d)(\d\d)(\d\d)(\d\d)(\d\d)/, '$1-$2-$3T$4:$5:$6');
  }

  oid(): number[] {
    const arcs: number[] = [];
    let arc = 0;
    for (const byte of this.content) {
      arc = arc * 128 + (byte & 0x7f);
      if (byte >= 0x80) continue;
      arcs.push(arc);
      arc = 0;
    }
    const [first, ...rest] = arcs;
    if (this.tag !== TAG.oid || first === undefined || !arcs.every(Number.isSafeInteger)) throw malformed();
    const top = Math.min(Math.floor(first / 40), 2);
    return [top, first - top * 40, ...rest];
  }

  dottedOid(): string {
    return this.oid().join('.');
  }
}

export function malformed(): EvaluationError {
  return new EvaluationError('x509: malformed certificate');
}

function unsigned(bytes: Uint8Array): bigint {
  return BigInt(`0x0${Array.from(bytes, (byte) => byte.toString(16).padStart(2, '0')).join('')}`);
}
