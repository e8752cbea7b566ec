import { meter } from '../meter.ts';

const ALPHABET = /^[A-Za-z\d+/]*={0,2}$/;

export function encodeBase64(bytes: Uint8Array): string {
  meter(3 * bytes.length);
  return btoa(Array.from(bytes, (byte) => String.fromCharCode(byte)).join(''));
}

/** Decodes as Go's standard encoding does: padding is required, and line breaks are ignored. */
export function decodeBase64(text: string): Uint8Array | undefined {
  meter(2 * text.length);
  const joined = text.replace(/[\r\n]/g, '');
  if (joined.length % 4 !== 0 || !ALPHABET.test(joined)) return undefined;
  return Uint8Array.from(atob(joined), (character) => character.charCodeAt(0));
}

export function encodeBase64Text(text: string): string {
  return encodeBase64(new TextEncoder().encode(text));
}

export function decodeBase64Text(text: string): string | undefined {
  const bytes = decodeBase64(text);
  return bytes && new TextDecoder('utf-8', { ignoreBOM: true }).decode(bytes);
}
