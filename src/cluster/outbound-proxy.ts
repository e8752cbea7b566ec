import ipaddr from 'ipaddr.js';

const NEVER_PROXIED = ['localhost', '127.0.0.1', '::1'];

/** Gives the proxy that the environment names for a URL, by the rules that Go programs such as kubectl follow. */
export function proxyFor(url: URL, env: NodeJS.ProcessEnv = process.env): string | undefined {
  const name = url.protocol === 'https:' ? 'HTTPS_PROXY' : 'HTTP_PROXY';
  const proxy = (env[name] || env[name.toLowerCase()])?.trim();
  if (!proxy) return undefined;
  const exempt = [...NEVER_PROXIED, ...(env.NO_PROXY || env.no_proxy || '').split(',')];
  if (exempt.some((entry) => isExempt(url, entry.trim().toLowerCase()))) return undefined;
  const address = proxy.includes('://') ? proxy : `http://${proxy}`;
  // The value may hold a password, so the message does not quote it.
  if (!URL.canParse(address)) throw new Error(`${name} is not the address of a proxy`);
  return address;
}

function isExempt(url: URL, entry: string): boolean {
  if (entry === '*') return true;
  const host = url.hostname.replace(/^\[|\]$/g, '');
  const address = ipaddr.isValid(host) ? ipaddr.process(host) : undefined;
  if (ipaddr.isValidCIDR(entry)) {
    const range = ipaddr.parseCIDR(entry);
    return address?.kind() === range[0].kind() && address.match(range);
  }
  const [, bracketed, plain, port] = /^(?:\[(.*)\]|([^:]*))(?::(\d+))?$/.exec(entry) ?? [];
  const name = bracketed ?? plain ?? entry;
  if (!name || (port && port !== (url.port || (url.protocol === 'https:' ? '443' : '80')))) return false;
  if (address) return ipaddr.isValid(name) && ipaddr.process(name).toString() === address.toString();
  // `example.com` covers itself and its subdomains. `.example.com` and `*.example.com` cover only the subdomains.
  const domain = name.replace(/^\*\./, '.');
  return domain.startsWith('.') ? host.endsWith(domain) : host === domain || host.endsWith(`.${domain}`);
}
