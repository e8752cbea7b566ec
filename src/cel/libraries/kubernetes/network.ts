import ipaddr from 'ipaddr.js';
import { fail } from '../../errors.ts';
import type { Library } from '../../library.ts';
import { Opaque, TypeValue, type Value } from '../../values/value.ts';

type Address = ipaddr.IPv4 | ipaddr.IPv6;

const MAX_ADDRESS_LENGTH = 45;
const DOTTED = /^(?:(?:0|[1-9]\d{0,2})\.){3}(?:0|[1-9]\d{0,2})$/;

/** An address, or with a prefix length a network. */
class Network extends Opaque {
  readonly address: Address;
  readonly prefix: number | undefined;

  constructor(address: Address, prefix?: number) {
    super();
    this.address = address;
    this.prefix = prefix;
  }

  get typeName(): string {
    return this.prefix === undefined ? 'net.IP' : 'net.CIDR';
  }

  get bits(): number {
    return this.address.kind() === 'ipv4' ? 32 : 128;
  }

  contains(other: Network): boolean {
    const prefix = this.prefix ?? this.bits;
    return (
      this.bits === other.bits && prefix <= (other.prefix ?? other.bits) && other.address.match(this.address, prefix)
    );
  }

  masked(): Network {
    const family = this.address.kind() === 'ipv4' ? ipaddr.IPv4 : ipaddr.IPv6;
    return new Network(family.networkAddressFromCIDR(this.toPlain()), this.prefix);
  }

  override equals(other: Value): boolean {
    return other instanceof Network && other.toPlain() === this.toPlain();
  }

  override toPlain(): string {
    const text = this.address instanceof ipaddr.IPv6 ? this.address.toRFC5952String() : this.address.toString();
    return this.prefix === undefined ? text : `${text}/${this.prefix}`;
  }
}

/** Only the plain forms are accepted: no octal, hexadecimal or short IPv4, no zone, and no IPv4-mapped IPv6. */
function readIp(text: string): Network | undefined {
  if (text.length > MAX_ADDRESS_LENGTH) return undefined;
  const head = text.slice(0, text.lastIndexOf(':') + 1);
  const tail = text.slice(head.length);
  const dotted = DOTTED.test(tail) && ipaddr.IPv4.isValid(tail) ? ipaddr.IPv4.parse(tail) : undefined;
  if (head === '') return dotted && new Network(dotted);
  // The library would take `::1.2.3.4` for a mapped address.
  const groups = dotted?.toIPv4MappedAddress().parts.slice(6);
  const hexadecimal = groups ? head + groups.map((group) => group.toString(16)).join(':') : text;
  const plain = !/[^\da-f:]|[\da-f]{5}|:::|^:[^:]|[^:]:$/i.test(hexadecimal);
  const tooMany = hexadecimal.includes('::') && hexadecimal.split(':').filter(Boolean).length > 7;
  if (!plain || tooMany || !ipaddr.IPv6.isValid(hexadecimal)) return undefined;
  const address = ipaddr.IPv6.parse(hexadecimal);
  return address.isIPv4MappedAddress() ? undefined : new Network(address);
}

function readCidr(text: string): Network | undefined {
  const [, address = '', prefix] = /^([^/]*)\/(0|[1-9]\d{0,2})$/.exec(text) ?? [];
  const ip = readIp(address);
  return ip && Number(prefix) <= ip.bits ? new Network(ip.address, Number(prefix)) : undefined;
}

function ip(text: string): Network {
  return readIp(text) ?? fail(`IP Address "${text}" parse error during conversion from string`);
}

function cidr(text: string): Network {
  return readCidr(text) ?? fail(`network address parse error during conversion from string: "${text}"`);
}

function within(...ranges: string[]): (address: Network) => boolean {
  let networks: Network[] | undefined;
  return (address) => (networks ??= ranges.map(cidr)).some((range) => range.contains(address));
}

const isUnspecified = within('0.0.0.0/32', '::/128');
const isLoopback = within('127.0.0.0/8', '::1/128');
const isLinkLocalUnicast = within('169.254.0.0/16', 'fe80::/10');
const isMulticast = within('224.0.0.0/4', 'ff00::/8');
const isBroadcast = within('255.255.255.255/32');

function isLinkLocalMulticast({ address }: Network): boolean {
  const [first, second = 0, third] = address.toByteArray();
  return address.kind() === 'ipv4' ? first === 224 && second === 0 && third === 0 : first === 0xff && second % 16 === 2;
}

export const network: Library = {
  constants: { 'net.IP': new TypeValue('net.IP'), 'net.CIDR': new TypeValue('net.CIDR') },
  functions: {
    'ip(string): net.IP': ip,
    'isIP(string): bool': (text: string) => readIp(text) !== undefined,
    'ip.isCanonical(string): bool': (text: string) => ip(text).toPlain() === text,
    'string(net.IP): string': (address: Network) => address.toPlain(),
    '<net.IP>.family(): int': ({ bits }: Network) => (bits === 32 ? 4 : 6),
    '<net.IP>.isUnspecified(): bool': isUnspecified,
    '<net.IP>.isLoopback(): bool': isLoopback,
    '<net.IP>.isLinkLocalMulticast(): bool': isLinkLocalMulticast,
    '<net.IP>.isLinkLocalUnicast(): bool': isLinkLocalUnicast,
    '<net.IP>.isGlobalUnicast(): bool': (address: Network) =>
      ![isUnspecified, isLoopback, isLinkLocalUnicast, isMulticast, isBroadcast].some((test) => test(address)),
    'cidr(string): net.CIDR': cidr,
    'isCIDR(string): bool': (text: string) => readCidr(text) !== undefined,
    'string(net.CIDR): string': (range: Network) => range.toPlain(),
    '<net.CIDR>.containsIP(net.IP): bool': (range: Network, address: Network) => range.contains(address),
    '<net.CIDR>.containsIP(string): bool': (range: Network, text: string) => range.contains(ip(text)),
    '<net.CIDR>.containsCIDR(net.CIDR): bool': (range: Network, other: Network) => range.contains(other),
    '<net.CIDR>.containsCIDR(string): bool': (range: Network, text: string) => range.contains(cidr(text)),
    '<net.CIDR>.ip(): net.IP': ({ address }: Network) => new Network(address),
    '<net.CIDR>.masked(): net.CIDR': (range: Network) => range.masked(),
    '<net.CIDR>.prefixLength(): int': ({ prefix, bits }: Network) => prefix ?? bits,
  },
};
