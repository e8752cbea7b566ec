import ipaddr from 'ipaddr.js';
import { mayLeadElsewhere } from '../values/text/url-path.ts';
import { compileWildcard, type TextMatcher } from '../values/text/wildcard.ts';

export interface OutboundRules {
  /** URL prefixes. When there are any, no other URL may be called. */
  readonly allow?: readonly string[] | undefined;
  /** Addresses, CIDR ranges and hosts, with or without a port or wildcards, to refuse, besides those that always are. */
  readonly block?: readonly string[] | undefined;
  /**
   * The private hosts that a namespaced policy may reach, written like `block`. A server gives this list, even if it
   * is empty. Without it, namespaced policies are not held to public addresses, which suits a command on a laptop.
   */
  readonly namespacedPolicyHosts?: readonly string[] | undefined;
}

type Address = ipaddr.IPv4 | ipaddr.IPv6;

// Link-local ranges, and the metadata services of clouds that lie outside them.
const ALWAYS_BLOCKED = [
  '169.254.0.0/16',
  'fe80::/10',
  'fd00:ec2::254',
  'fd00:ec2::23',
  '100.100.100.200',
  'metadata.google.internal',
];
/** Azure's node agent answers at this address, which is in a public range. */
const AZURE_WIRE_SERVER = '168.63.129.16';
const NAT64 = ipaddr.parseCIDR('64:ff9b::/96');
const GLOBAL_IPV6 = ipaddr.parseCIDR('2000::/3');

/** Decides where outbound HTTP may go. Each check throws to refuse. */
export class OutboundGuard {
  readonly #allowed: URL[];
  readonly #blocked: HostList;
  readonly #openToNamespaced: HostList | undefined;

  constructor({ allow = [], block = [], namespacedPolicyHosts: open }: OutboundRules) {
    this.#allowed = allow.map((prefix) => {
      if (!/^https?:\/\//i.test(prefix) || !URL.canParse(prefix)) {
        throw new Error(`"${prefix}" in the HTTP allow list is not an http or https URL`);
      }
      return new URL(prefix);
    });
    this.#blocked = new HostList([...ALWAYS_BLOCKED, ...block], 'the HTTP block list');
    this.#openToNamespaced = open && new HostList(open, '--namespaced-policy-hosts');
  }

  /** Says whether a namespaced policy that calls this URL is held to public addresses. */
  needsPublicAddress(url: URL): boolean {
    return this.#openToNamespaced !== undefined && !this.#openToNamespaced.hasHostOf(url);
  }

  /** The client calls this for the first URL and for each redirect. */
  checkUrl(url: URL, publicOnly = false): void {
    if (url.protocol !== 'https:' && url.protocol !== 'http:')
      throw new Error(`${url.protocol} URLs may not be called`);
    if (this.#allowed.length > 0 && !this.#allowed.some((prefix) => isWithin(url, prefix))) {
      throw new Error(`${url.origin}${url.pathname} is not permitted: it is not on the HTTP allow list`);
    }
    const host = hostOf(url);
    if (this.#blocked.hasHostOf(url)) throw new Error(`the host ${host} is blocked`);
    if (ipaddr.isValid(host)) this.checkAddress(host, publicOnly);
  }

  /** The client calls this for each address that a name resolves to, just before it connects. */
  checkAddress(text: string, publicOnly = false): void {
    let address = ipaddr.process(text);
    if (address.kind() === 'ipv6' && address.match(NAT64)) {
      address = ipaddr.fromByteArray(address.toByteArray().slice(12));
    }
    if (this.#blocked.hasAddress(address)) throw new Error(`the address ${text} is blocked`);
    if (publicOnly && !isPublic(address) && !this.#openToNamespaced?.hasAddress(address)) {
      throw new Error('a namespaced policy may reach a private address only if --namespaced-policy-hosts names it');
    }
  }
}

class HostList {
  readonly #ranges: [Address, number][] = [];
  readonly #hosts: TextMatcher[] = [];

  constructor(entries: readonly string[], title: string) {
    for (const entry of entries) {
      if (ipaddr.isValidCIDR(entry)) this.#ranges.push(ipaddr.parseCIDR(entry));
      else if (ipaddr.isValid(entry)) this.#ranges.push([ipaddr.parse(entry), entry.includes(':') ? 128 : 32]);
      else if (entry.includes('/')) throw new Error(`"${entry}" in ${title} is not a CIDR range`);
      else this.#hosts.push(compileWildcard(entry.toLowerCase().replace(/\.(?=$|:\d+$)/, '')));
    }
  }

  hasHostOf(url: URL): boolean {
    const withPort = `${url.hostname.replace(/\.$/, '')}:${url.port || (url.protocol === 'https:' ? 443 : 80)}`;
    return this.#hosts.some((matches) => matches(hostOf(url)) || matches(withPort));
  }

  hasAddress(address: Address): boolean {
    return this.#ranges.some((range) => range[0].kind() === address.kind() && address.match(range));
  }
}

function hostOf(url: URL): string {
  return url.hostname.replace(/^\[|\]$|\.$/g, '');
}

function isPublic(address: Address): boolean {
  if (address.range() !== 'unicast') return false;
  return address.kind() === 'ipv6' ? address.match(GLOBAL_IPV6) : address.toString() !== AZURE_WIRE_SERVER;
}

function isWithin(url: URL, prefix: URL): boolean {
  const folder = prefix.pathname.replace(/\/?$/, '/');
  if (url.origin !== prefix.origin) return false;
  return folder === '/' || (`${url.pathname}/`.startsWith(folder) && !mayLeadElsewhere(url.pathname));
}
