/**
 * Whether a server may route a parsed path outside the folder that it starts with: it may decode an escaped separator
 * or dot first, and Node 20's parser leaves `..` in place after a name that starts with a dot, as in `/.a/../..`.
 */
export function mayLeadElsewhere(pathname: string): boolean {
  return /%(?:2f|5c|2e|25)|\/\.\.(?:\/|$)/i.test(pathname);
}
