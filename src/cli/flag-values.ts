// The parsers of the values of flags. Each throws commander's InvalidArgumentError, which it prints beside the flag's
// name.
import { InvalidArgumentError } from 'commander';
import { parseDuration } from '../values/time/duration.ts';
import type { ListenAddress } from '../server/webhook/server.ts';

/** With no host, as in `:9443`, it is every IPv4 and IPv6 address. */
export function address(text: string): ListenAddress {
  const [, bracketed, plain, port] = /^(?:\[(.+)\]|([^:]*)):(\d+)$/.exec(text) ?? [];
  if (port === undefined || Number(port) > 65_535) invalid('HOST:PORT, such as 127.0.0.1:9443');
  return { host: bracketed ?? (plain || undefined), port: Number(port) };
}

export function duration(text: string): number {
  const nanoseconds = parseDuration(text);
  if (nanoseconds === undefined || nanoseconds < 0n) invalid('a duration, such as 30s or 12h');
  return Number(nanoseconds) / 1e6;
}

export function httpsUrl(text: string): string {
  if (!/^https:\/\/[^?#@]+$/.test(text) || !URL.canParse(text)) invalid('an https URL with no query');
  return text.replace(/\/$/, '');
}

export function label(text: string): string {
  if (!/^[a-z\d](?:[a-z\d-]{0,61}[a-z\d])?$/.test(text)) invalid('at most 63 lower-case letters, digits and dashes');
  return text;
}

export function wholeNumber(least: number, most: number): (text: string) => number {
  return (text) => {
    const value = Number(text);
    return Number.isInteger(value) && value >= least && value <= most ? value : invalid(`from ${least} to ${most}`);
  };
}

/** The parser of a flag that may be repeated and may hold several values with commas between. */
export function commaList(text: string, earlier: readonly string[] = []): string[] {
  return [...earlier, ...text.split(',').filter(Boolean)];
}

export function exitStatus(text: string): number {
  if (!/^\d{1,3}$/.test(text) || Number(text) > 255)
    throw new InvalidArgumentError('It must be a number from 0 to 255.');
  return Number(text);
}

function invalid(wanted: string): never {
  throw new InvalidArgumentError(`It must be ${wanted}.`);
}
