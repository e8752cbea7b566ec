// The small functions that Kyverno adds to CEL. Each library is a table from signatures to functions.
import { md5, sha1 } from '@noble/hashes/legacy.js';
import { sha256 } from '@noble/hashes/sha2.js';
import { bytesToHex } from '@noble/hashes/utils.js';
import { randomText } from '../../../values/text/random.ts';
import { formatCron, timeFromMilliseconds, truncateTime } from '../../../values/time.ts';
import type { Activation } from '../../activation.ts';
import { charge } from '../../cost.ts';
import type { Library } from '../../library.ts';
import { Bytes } from '../../values/bytes.ts';
import { type Duration, Timestamp } from '../../values/time.ts';
import type { Int, Value } from '../../values/value.ts';
import { round } from '../extensions/math.ts';

export const hash: Library = {
  functions: Object.fromEntries(
    Object.entries({ md5, sha1, sha256 }).flatMap(([name, digest]) => {
      const inHex = (text: string): string => bytesToHex(digest(Bytes.of(text).value));
      return [name, `hash.${name}`].map((spelling) => [`${spelling}(string): string`, inHex]);
    }),
  ),
};

export const math: Library = {
  functions: {
    'math.round(double, int): double': (value: number, places: Int) => {
      const scale = Number(`1e${places}`);
      return round(value * scale) / scale;
    },
  },
};

/** Kyverno lets `orValue` follow a value that is known to be no optional, and take a fallback of another type. */
export const lenientOrValueLibrary: Library = { functions: { '<dyn>.orValue(dyn): dyn': (value: Value) => value } };

function generate({ sources }: Activation, pattern = '[0-9a-z]{8}'): string {
  const text = randomText(pattern, () => sources.random());
  charge(pattern.length * 10 + text.length);
  return text;
}

export const random: Library = {
  hostFunctions: {
    'random(): string': generate,
    'random(string): string': generate,
    'random.random(): string': generate,
    'random.random(string): string': generate,
  },
};

export const time: Library = {
  hostFunctions: { 'time.now(): timestamp': ({ sources }) => new Timestamp(timeFromMilliseconds(sources.now())) },
  functions: {
    'time.truncate(timestamp, duration): timestamp': (at: Timestamp, step: Duration) =>
      new Timestamp(truncateTime({ nanos: at.nanos, offset: at.offset }, step.nanos)),
    'time.toCron(timestamp): string': formatCron,
  },
};

function parseServiceAccount(user: string): Value {
  const [, namespace = '', name = ''] = /^system:serviceaccount:([^:]*):(.*)$/s.exec(user) ?? [];
  return { Name: name, Namespace: namespace };
}

export const user: Library = {
  objects: { 'user.ServiceAccount': { fields: { Name: 'string', Namespace: 'string' } } },
  functions: {
    'parseServiceAccount(string): user.ServiceAccount': parseServiceAccount,
    'user.parseServiceAccount(string): user.ServiceAccount': parseServiceAccount,
  },
};
