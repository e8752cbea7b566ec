// The state lives in the address's fragment, which a browser sends to no server.
import { deflateSync, inflateSync, strFromU8, strToU8 } from 'fflate';
import { encodeBase64 } from '../../src/values/text/base64.ts';
import { EDITORS, OPERATIONS, type Input } from '../protocol.ts';

export const MAX_LINK_LENGTH = 64 * 1024;
const MAX_STATE_BYTES = 1024 * 1024;

/** Undefined where the input is too large for a link. */
export function toFragment(input: Input): string | undefined {
  const bytes = strToU8(JSON.stringify(input));
  if (bytes.length > MAX_STATE_BYTES) return undefined;
  const base64 = encodeBase64(deflateSync(bytes));
  const fragment = base64.replaceAll('+', '-').replaceAll('/', '_').replaceAll('=', '');
  return fragment.length <= MAX_LINK_LENGTH ? fragment : undefined;
}

/** Undefined where it is damaged or too large. */
export function fromFragment(fragment: string): Input | undefined {
  if (fragment.length > MAX_LINK_LENGTH) return undefined;
  try {
    const packed = strToU8(atob(fragment.replaceAll('-', '+').replaceAll('_', '/')), true);
    // What does not fit is cut off, and is then no JSON.
    const bytes = inflateSync(packed, { out: new Uint8Array(MAX_STATE_BYTES) });
    const stored = JSON.parse(strFromU8(bytes)) as Input;
    // A link of format 1 has neither of the last two, and in an UPDATE its resource is also the old one.
    const { policy, resource, operation, user = '', old = operation === 'UPDATE' ? resource : '' } = stored;
    const input = { policy, resource, operation, user, old };
    return OPERATIONS.includes(operation) && EDITORS.every((name) => typeof input[name] === 'string')
      ? input
      : undefined;
  } catch {
    return undefined;
  }
}
