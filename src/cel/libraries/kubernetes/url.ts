import { deepEqual } from '../../../values/json.ts';
import { fail } from '../../errors.ts';
import type { Library } from '../../library.ts';
import { entryOf, MapBuilder } from '../../values/maps.ts';
import { Handle, type Value } from '../../values/value.ts';
import { meter } from '../../../values/meter.ts';

// The standard URL class repairs and normalises where Go's net/url, which Kubernetes uses, refuses or keeps as written.
// A policy that allows hosts must see the same host as the API server would.

type Parts = Record<'scheme' | 'user' | 'host' | 'path' | 'query' | 'fragment', string>;

const URL_TYPE = 'kubernetes.URL';
const BAD_ESCAPE = /%(?![\da-f]{2}).{0,2}/i;

class Url extends Handle<Parts> {
  override equals(other: Value): boolean {
    return other instanceof Url && deepEqual(this.value, other.value);
  }
}

function cut(text: string, mark: string): [string, string] {
  const at = text.indexOf(mark);
  return at < 0 ? [text, ''] : [text.slice(0, at), text.slice(at + 1)];
}

function unescape(text: string): string {
  return text.replace(/(?:%[\da-f]{2})+/gi, (run) =>
    new TextDecoder().decode(Uint8Array.from(run.slice(1).split('%'), (hex) => Number.parseInt(hex, 16))),
  );
}

function escapeFault(text: string): string | undefined {
  const escape = BAD_ESCAPE.exec(text)?.[0];
  return escape && `invalid URL escape "${escape}"`;
}

function hostFault(host: string): string | undefined {
  const bracketed = host.startsWith('[');
  if (bracketed && !host.includes(']')) return "missing ']' in host";
  const port = host.slice(
    bracketed ? host.lastIndexOf(']') + 1 : host.includes(':') ? host.lastIndexOf(':') : Infinity,
  );
  if (!/^(?::\d*)?$/.test(port)) return `invalid port "${port}" after host`;
  const escape = /%(?!25)[0-7][\da-f]/i.exec(host)?.[0];
  if (escape) return `invalid URL escape "${escape}"`;
  const character = /[ #/?@\\^`{|}]/.exec(host)?.[0];
  return escapeFault(host) ?? (character && `invalid character ${JSON.stringify(character)} in host name`);
}

/** The parts, or the reason why there are none. */
function split(text: string, fragment: string): Parts | string {
  if (text === '') return 'empty url';
  if (/[^ -~\x80-\uffff]/.test(text)) return 'net/url: invalid control character in URL';
  if (text.startsWith(':')) return 'missing protocol scheme';
  const scheme = /^[a-z][a-z\d+.-]*(?=:)/i.exec(text)?.[0].toLowerCase() ?? '';
  const [rest, query] = cut(scheme ? text.slice(scheme.length + 1) : text, '?');
  const parts = { scheme, user: '', host: '', path: rest, query, fragment };
  if (text === '*') return parts;
  if (!rest.startsWith('/')) return scheme ? { ...parts, user: rest, path: '' } : 'invalid URI for request';
  if (!rest.startsWith('//') || (!scheme && rest.startsWith('///'))) return escapeFault(rest) ?? parts;
  const [authority] = cut(rest.slice(2), '/');
  const at = authority.lastIndexOf('@');
  const [user, host, path] = [authority.slice(0, at + 1), authority.slice(at + 1), rest.slice(authority.length + 2)];
  const userFault = /[^\w.:~!$&'()*+,;=%@-]/.test(user) ? 'net/url: invalid userinfo' : escapeFault(user);
  return hostFault(host) ?? userFault ?? escapeFault(path) ?? { ...parts, user, host: unescape(host), path };
}

/** Gives the reason if the text is neither an absolute URL nor an absolute path. */
export function requestUriFault(text: string): string | undefined {
  // Without a scheme, a request's `//a` is a path.
  const parts = split(text.startsWith('//') ? `/${text}` : text, '');
  return typeof parts === 'string' ? `parse ${JSON.stringify(text)}: ${parts}` : undefined;
}

function parse(text: string): Url {
  const refuse = (fault: string): never => fail(`URL parse error during conversion from string: ${fault}`);
  const fault = requestUriFault(text);
  if (fault) refuse(fault);
  const [address, fragment] = cut(text, '#');
  const parts = escapeFault(fragment) ?? split(address, fragment);
  return typeof parts === 'string' ? refuse(`parse ${JSON.stringify(address)}: ${parts}`) : new Url(URL_TYPE, parts);
}

function hostAndPort({ value: { host } }: Url): [string, string] {
  const port = /:\d*$/.exec(host)?.[0] ?? '';
  return [host.slice(0, host.length - port.length).replace(/^\[(.*)\]$/, '$1'), port.slice(1)];
}

function escapedPath({ value: { path } }: Url): string {
  if (/^[\w.~!$&'()*+,;=:@/%[\]-]*$/.test(path)) return path;
  meter(8 * path.length);
  const escape = (run: string): string =>
    Array.from(new TextEncoder().encode(run), (byte) => `%${byte.toString(16).toUpperCase().padStart(2, '0')}`).join(
      '',
    );
  return unescape(path).replace(/[^\w.~$&+,/:;=@-]+/g, escape);
}

function queryOf({ value: { query } }: Url): Value {
  meter(3 * query.length);
  const builder = new MapBuilder();
  for (const pair of query.split('&')) {
    if (pair === '' || pair.includes(';') || BAD_ESCAPE.test(pair)) continue;
    const [key = '', value = ''] = cut(pair.replaceAll('+', ' '), '=').map(unescape);
    if (!builder.has(key)) builder.set(key, []);
    (entryOf(builder.map, key) as string[]).push(value);
  }
  return builder.map;
}

export const url: Library = {
  functions: {
    [`url(string): ${URL_TYPE}`]: parse,
    'isURL(string): bool': (text: string) => requestUriFault(text) === undefined,
    [`<${URL_TYPE}>.getScheme(): string`]: ({ value }: Url) => value.scheme,
    [`<${URL_TYPE}>.getHost(): string`]: ({ value }: Url) => value.host,
    [`<${URL_TYPE}>.getHostname(): string`]: (address: Url) => hostAndPort(address)[0],
    [`<${URL_TYPE}>.getPort(): string`]: (address: Url) => hostAndPort(address)[1],
    [`<${URL_TYPE}>.getEscapedPath(): string`]: escapedPath,
    [`<${URL_TYPE}>.getQuery(): map(string, list(string))`]: queryOf,
  },
};
