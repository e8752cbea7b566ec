import { meter } from './meter.ts';

/** A semantic version (semver.org, 2.0.0). */
export interface Version {
  readonly major: bigint;
  readonly minor: bigint;
  readonly patch: bigint;
  readonly prerelease: readonly (string | bigint)[];
  readonly build: readonly string[];
}

export type VersionRange = (version: Version) => boolean;

const MAX_VERSION_LENGTH = 1000;
const VERSION = /^(\d+)\.(\d+)\.(\d+)(?:-([\dA-Za-z.-]+))?(?:\+([\dA-Za-z.-]+))?$/;
const WILDCARD_VERSION = /^(\d+)\.(?:x|x\.x|(\d+)\.x)$/;
const DIGITS = /^\d+$/;

const OPERATORS = new Map<string, (order: number) => boolean>([
  ['', (order) => order === 0],
  ['=', (order) => order === 0],
  ['==', (order) => order === 0],
  ['!', (order) => order !== 0],
  ['!=', (order) => order !== 0],
  ['<', (order) => order < 0],
  ['<=', (order) => order <= 0],
  ['>', (order) => order > 0],
  ['>=', (order) => order >= 0],
]);

/** Parses strictly: there must be three numbers, with no leading `v` and no leading zeros. */
export function parseVersion(text: string): Version | undefined {
  const match = text.length > MAX_VERSION_LENGTH ? null : VERSION.exec(text);
  if (!match) return undefined;
  const [, major = '', minor = '', patch = ''] = match;
  const prerelease = match[4]?.split('.') ?? [];
  const build = match[5]?.split('.') ?? [];
  if (build.includes('') || ![major, minor, patch, ...prerelease].every(isIdentifier)) return undefined;
  return {
    major: BigInt(major),
    minor: BigInt(minor),
    patch: BigInt(patch),
    prerelease: prerelease.map((part) => (DIGITS.test(part) ? BigInt(part) : part)),
    build,
  };
}

export function compareVersions(left: Version, right: Version): -1 | 0 | 1 {
  return (
    compareParts(left.major, right.major) ||
    compareParts(left.minor, right.minor) ||
    compareParts(left.patch, right.patch) ||
    comparePrereleases(left.prerelease, right.prerelease)
  );
}

/** Reads the ranges of Go's blang/semver: `>=1.2.0 <2.0.0 || 3.x`, where a space is "and". */
export function parseVersionRange(text: string): VersionRange | undefined {
  meter(8 * text.length);
  const alternatives: VersionRange[][] = [];
  for (const alternative of text.split('||')) {
    const words = alternative.split(' ').filter(Boolean).join(' ');
    const conditions = words.split(/(?<![<>=]) /).map(parseCondition);
    if (!conditions.every((condition) => condition !== undefined)) return undefined;
    alternatives.push(conditions);
  }
  return (version) => alternatives.some((conditions) => conditions.every((holds) => holds(version)));
}

function parseCondition(text: string): VersionRange | undefined {
  const start = text.search(/\d/);
  const accepts = start < 0 ? undefined : OPERATORS.get(text.slice(0, start).replaceAll(' ', ''));
  const order = parseOperand(text.slice(start));
  return accepts && order && ((version) => accepts(order(version)));
}

/** Says whether a version is below, at or above the operand, which with a wildcard is a whole interval. */
function parseOperand(text: string): ((version: Version) => number) | undefined {
  const [, major, minor] = WILDCARD_VERSION.exec(text) ?? [];
  const low = parseVersion(major === undefined ? text : `${major}.${minor ?? 0}.0`);
  if (!low) return undefined;
  if (major === undefined) return (version) => compareVersions(version, low);
  const high = minor === undefined ? { ...low, major: low.major + 1n } : { ...low, minor: low.minor + 1n };
  return (version) => (compareVersions(version, low) < 0 ? -1 : Number(compareVersions(version, high) >= 0));
}

function isIdentifier(part: string): boolean {
  return DIGITS.test(part) ? String(BigInt.asUintN(64, BigInt(part))) === part : part !== '';
}

function compareParts(left: string | bigint, right: string | bigint): -1 | 0 | 1 {
  if (left === right) return 0;
  if (typeof left !== typeof right) return typeof left === 'bigint' ? -1 : 1;
  return left < right ? -1 : 1;
}

function comparePrereleases(left: Version['prerelease'], right: Version['prerelease']): -1 | 0 | 1 {
  // A release comes after its prereleases.
  if (left.length === 0 || right.length === 0) return compareParts(BigInt(right.length), BigInt(left.length));
  for (const [at, part] of left.entries()) {
    const other = right[at];
    const order = other === undefined ? 1 : compareParts(part, other);
    if (order !== 0) return order;
  }
  return left.length < right.length ? -1 : 0;
}
