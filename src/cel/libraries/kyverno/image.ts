import { deepEqual } from '../../../values/json.ts';
import { fail } from '../../errors.ts';
import type { Library } from '../../library.ts';
import { Handle, type Value } from '../../values/value.ts';

// In CEL, Kyverno reads references by go-containerregistry's rules, which are looser than Docker's and fill in
// `index.docker.io`, `library/` and `latest`. A reference with a digest has no tag.

type Parts = Record<'text' | 'registry' | 'repository' | 'tag' | 'digest', string>;

const IMAGE = 'kyverno.image';
const DOCKER_HUB = 'index.docker.io';

class Image extends Handle<Parts> {
  override equals(other: Value): boolean {
    return other instanceof Image && deepEqual(this.value, other.value);
  }

  override toPlain(): Value {
    return this.value.text;
  }
}

function read(text: string): Parts | undefined {
  const [tagged = '', digest, extra] = text.split('@');
  if (extra !== undefined || (digest !== undefined && !/^sha256:[a-f\d]{64}$/.test(digest))) return undefined;
  const colon = tagged.lastIndexOf(':');
  const [name, tag] =
    colon > tagged.lastIndexOf('/') ? [tagged.slice(0, colon), tagged.slice(colon + 1)] : [tagged, 'latest'];
  const first = name.slice(0, Math.max(name.indexOf('/'), 0));
  const host = first === 'localhost' || /[.:]/.test(first) ? first : '';
  const path = host ? name.slice(host.length + 1) : name;
  const validHost = /^(?:[\w.~!$&'()*+,;=-]*|\[[\da-f:.]+\])(?::\d*)?$/i.test(host);
  if (!validHost || !/^[a-z\d_./-]{2,255}$/.test(path) || !/^[\w.-]{1,128}$/.test(tag)) return undefined;
  const registry = host === '' || host === 'docker.io' ? DOCKER_HUB : host;
  const repository = registry === DOCKER_HUB && !path.includes('/') ? `library/${path}` : path;
  return { text, registry, repository, tag: digest ? '' : tag, digest: digest ?? '' };
}

function parse(text: string): Image {
  return new Image(IMAGE, read(text) ?? fail(`could not parse reference: ${text}`));
}

export const image: Library = {
  functions: {
    [`image(string): ${IMAGE}`]: parse,
    [`parseImageReference(string): ${IMAGE}`]: parse,
    'isImage(string): bool': (text: string) => read(text) !== undefined,
    [`<${IMAGE}>.containsDigest(): bool`]: ({ value }: Image) => value.digest !== '',
    [`<${IMAGE}>.registry(): string`]: ({ value }: Image) => value.registry,
    [`<${IMAGE}>.repository(): string`]: ({ value }: Image) => value.repository,
    [`<${IMAGE}>.identifier(): string`]: ({ value }: Image) => value.digest || value.tag,
    [`<${IMAGE}>.tag(): string`]: ({ value }: Image) => value.tag,
    [`<${IMAGE}>.digest(): string`]: ({ value }: Image) => value.digest,
  },
};
