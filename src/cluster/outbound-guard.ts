import ipaddr from 'ipaddr.js';
import { mayLeadElsewhere } from '../values/text/url-path.ts';
import { compileWildcard, type TextMatcher } from '../values/text/wildcard.ts';

export interface OutboundRules {
  /** URL prefixes. When there are any, no other URL may be called. */
  readonly allow?: readonly string[] | undefined;
  /** Addresses, CIDR ranges and hosts, with or without a port or wildcards, to refuse, besides those that always are. */
  readonly block?: readonly string[] | undefined;
}

type Range = ReturnType<typeof ipaddr.parseCIDR>;

// Link-local ranges, and the metadata services of clouds that lie outside them.
const ALWAYS_BLOCKED = ['169.254.0.0/16', 'fe80::/10', 'fd00:ec2::254', '100.100.100.200', 'metadata.google.internal'];
const NAT64 = ipaddr.parseCIDR('64:ff9b::/96');

/** Decides where outbound HTTP may go. Each check throws to refuse. */
export class OutboundGuard {
  readonly #allowed: URL[];
  readonly #ranges: Range[] = [];
  readonly #hosts: TextMatcher[] = [];

  constructor({ allow = [], block = [] }: OutboundRules) {
    this.#allowed = allow.map((prefix) => {
      if (!/^https?:\/\//i.test(prefix) || !URL.canParse(prefix)) {
        throw new Error(`"${prefix}" in the HTTP allow list is not an http or https URL`);
      }
      return new URL(prefix);
    });
    for (const entry of [...ALWAYS_BLOCKED, ...block]) {
      if (ipaddr.isValidCIDR(entry)) this.#ranges.push(ipaddr.parseCIDR(entry));
      else if (ipaddr.isValid(entry)) this.#ranges.push([ipaddr.parse(entry), entry.includes(':') ? 128 : 32]);
      else if (entry.includes('/')) throw new Error(`"${entry}" in the HTTP block list is not a CIDR range`);
      else this.#hosts.push(compileWildcard(entry.toLowerCase().replace(/\.(?=$|:\d+$)/, '')));
    }
  }

  /** For the first URL and for each redirect. */
  checkUrl(url: URL): void {
    if (url.protocol !== 'https:' && url.protocol !== 'http:')
      throw new Error(`${url.protocol} URLs may not be called`);
    if (this.#allowed.length > 0 && !this.#allowed.some((prefix) => isWithin(url, prefix))) {
      throw new Error(`${url.origin}${url.pathname} is not permitted: it is not on the HTTP allow list`);
    }
    const host = url.hostname.replace(/^\[|\]$|\.$/g, '');
    const withPort = `${url.hostname.replace(/\.$/, '')}:${url.port || (url.protocol === 'https:' ? 443 : 80)}`;
    if (this.#hosts.some((matches) => matches(host) || matches(withPort)))
      throw new Error(`the host ${host} is blocked`);
    if (ipaddr.isValid(host)) this.checkAddress(host);
  }

  /** For each address that a name resolves to, just before the connection to it. */
  checkAddress(text: string): void {
    let address = ipaddr.process(text);
    if (address.kind() === 'ipv6' && address.match(NAT64)) {
      address = ipaddr.fromByteArray(address.toByteArray().slice(12));
    }
    if (this.#ranges.some((range) => range[0].kind() === address.kind() && address.match(range))) {
      throw new Error(`the address ${text} is blocked`);
    }
  }
}

function isWithin(url: URL, prefix: URL): boolean {
  const folder = prefix.pathname.replace(/\/?$/, '/');
  if (url.origin !== prefix.origin) return false;
  return folder === '/' || (`${url.pathname}/`.startsWith(folder) && !mayLeadElsewhere(url.pathname));
}
