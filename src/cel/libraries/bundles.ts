// A library declares CEL functions by their signatures, such as `'x509.decode(string): dyn'`. `standard/` holds those
// of the CEL specification, `extensions/` those of its optional extensions, and `kubernetes/` and `kyverno/` those that
// each project adds. This file says which policies get which libraries.
import type { Library } from '../library.ts';
import { encoders } from './extensions/encoders.ts';
import { formatLibrary } from './extensions/format.ts';
import { lists } from './extensions/lists.ts';
import { math } from './extensions/math.ts';
import { regex } from './extensions/regex.ts';
import { sets } from './extensions/sets.ts';
import { strings } from './extensions/strings.ts';
import { formats } from './kubernetes/formats.ts';
import { lists as kubernetesLists } from './kubernetes/lists.ts';
import { network } from './kubernetes/network.ts';
import { quantity } from './kubernetes/quantity.ts';
import { regex as kubernetesRegex } from './kubernetes/regex.ts';
import { semver } from './kubernetes/semver.ts';
import { url } from './kubernetes/url.ts';
import { documents, x509 } from './kyverno/documents.ts';
import { gzip } from './kyverno/gzip.ts';
import {
  hash,
  lenientOrValueLibrary,
  math as kyvernoMath,
  random,
  time as kyvernoTime,
  user,
} from './kyverno/helpers.ts';
import { image } from './kyverno/image.ts';
import { transform } from './kyverno/transform.ts';
import { arithmetic } from './standard/arithmetic.ts';
import { collections } from './standard/collections.ts';
import { comparison } from './standard/comparison.ts';
import { conversions } from './standard/conversions.ts';
import { optionals } from './standard/optionals.ts';
import { time } from './standard/time.ts';

const standardLibraries: readonly Library[] = [arithmetic, comparison, conversions, collections, time, optionals];

const shared: readonly Library[] = [
  ...standardLibraries,
  strings,
  formatLibrary,
  lists,
  sets,
  kubernetesLists,
  kubernetesRegex,
  url,
  quantity,
  network,
  semver,
  formats,
];

/** What the API server offers to an admission policy, but for the authorizer and mutation. */
export const kubernetesLibraries: readonly Library[] = [
  ...shared,
  { checkedLiterals: ['bool', 'int', 'uint', 'double', 'duration', 'timestamp', 'matches', 'find', 'findAll'] },
];

/** What Kyverno offers to its own kinds, but for the functions that look things up. */
export const kyvernoLibraries: readonly Library[] = [
  ...shared,
  math,
  encoders,
  regex,
  image,
  user,
  hash,
  documents,
  kyvernoMath,
  kyvernoTime,
  transform,
  gzip,
  random,
  x509,
  lenientOrValueLibrary,
];
