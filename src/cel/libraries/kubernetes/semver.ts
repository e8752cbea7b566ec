import { compareVersions, parseVersion, type Version } from '../../../values/semver.ts';
import { fail } from '../../errors.ts';
import type { Library } from '../../library.ts';
import { narrow } from '../../values/numbers.ts';
import type { Int, Value } from '../../values/value.ts';
import { Ordered, orderingMethods } from './ordering.ts';

const SEMVER = 'kubernetes.Semver';

/** Drops a leading `v` and leading zeros, and supplies a missing minor or patch number. */
function normalize(text: string): string {
  const [major = '', minor = '0', ...rest] = text.replace(/^v/, '').split('.');
  // A short version has no place for a prerelease or a build.
  if (rest.length === 0 && /[+-]/.test(text)) return '';
  const parts = [major, minor, rest.length > 0 ? rest.join('.') : '0'];
  return parts.map((part) => (part.length > 1 ? part.replace(/^0+/, '').replace(/^(?!\d)/, '0') : part)).join('.');
}

function read(text: string, normalized = false): Version | undefined {
  return parseVersion(normalized ? normalize(text) : text);
}

function create(text: string, normalized?: boolean): Value {
  const version = read(text, normalized);
  if (version) return new Ordered(SEMVER, version, compareVersions);
  if (text === '' && !normalized) fail('Version string empty');
  return fail(
    !normalized && text.split('.').length < 3 ? 'No Major.Minor.Patch elements found' : `invalid version "${text}"`,
  );
}

function isSemver(text: string, normalized?: boolean): boolean {
  return read(text, normalized) !== undefined;
}

function part(name: 'major' | 'minor' | 'patch'): (version: Ordered<Version>) => Int {
  return ({ value }) => narrow(BigInt.asIntN(64, value[name]));
}

export const semver: Library = {
  functions: {
    [`semver(string): ${SEMVER}`]: create,
    [`semver(string, bool): ${SEMVER}`]: create,
    'isSemver(string): bool': isSemver,
    'isSemver(string, bool): bool': isSemver,
    [`<${SEMVER}>.major(): int`]: part('major'),
    [`<${SEMVER}>.minor(): int`]: part('minor'),
    [`<${SEMVER}>.patch(): int`]: part('patch'),
    ...orderingMethods(SEMVER),
  },
};
