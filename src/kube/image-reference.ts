import { EvaluationError } from '../values/errors.ts';

/** A part that the text lacks is empty: `latest` and Docker Hub's `library/` are for the caller to supply. */
export interface ImageReference {
  readonly registry: string;
  /** The repository within the registry, such as `team/app`. */
  readonly path: string;
  /** The last part of the path. */
  readonly name: string;
  readonly tag: string;
  /** The digest includes its algorithm: `sha256:…`. */
  readonly digest: string;
}

const MAX_PATH_LENGTH = 255;
/** No valid reference is this long. The bound also limits the work of the regular expressions below. */
const MAX_REFERENCE_LENGTH = 1024;

// The grammar of github.com/distribution/reference.
const HOST = /^(?:[a-z0-9]+(?:(?:\.|-+)[a-z0-9]+)*|\[[a-f0-9:]+\])(?::\d+)?$/i;
const PATH = /^[a-z0-9]+(?:(?:[./]|__?|-+)[a-z0-9]+)*$/;
const TAG = /^\w[\w.-]{0,127}$/;
const DIGEST = /^(?:sha256:[a-f0-9]{64}|sha384:[a-f0-9]{96}|sha512:[a-f0-9]{128})$/;

/** Whether the first part of a reference is a host, by Docker's rule. */
export function namesRegistry(text: string): boolean {
  const first = text.slice(0, Math.max(text.indexOf('/'), 0));
  return first === 'localhost' || /[.:A-Z]/.test(first);
}

export function parseImageReference(text: string, defaultRegistry: string): ImageReference {
  if (text.length > MAX_REFERENCE_LENGTH) {
    throw new EvaluationError(`bad image: longer than the limit of ${MAX_REFERENCE_LENGTH} characters`);
  }
  const full = namesRegistry(text) || !defaultRegistry ? text : `${defaultRegistry}/${text}`;
  const bad = (cause: string): EvaluationError => new EvaluationError(`bad image: ${full}: ${cause}`);

  const [tagged, digest] = cut(full, full.indexOf('@'));
  const colon = tagged.lastIndexOf(':');
  const [repository, tag] = cut(tagged, colon > tagged.lastIndexOf('/') ? colon : -1);
  const [first, rest] = cut(repository, repository.indexOf('/'));
  const hasHost = rest !== undefined && HOST.test(first) && namesHost(text, defaultRegistry);
  const path = hasHost ? rest : repository;

  if (!PATH.test(path)) {
    throw bad(PATH.test(path.toLowerCase()) ? 'repository name must be lowercase' : 'invalid reference format');
  }
  if (path.length > MAX_PATH_LENGTH) throw bad(`repository name must not be more than ${MAX_PATH_LENGTH} characters`);
  if (tag !== undefined && !TAG.test(tag)) throw bad('invalid reference format');
  if (digest !== undefined && !DIGEST.test(digest)) throw bad('invalid digest format');
  return {
    registry: hasHost ? first : '',
    path,
    name: path.slice(path.lastIndexOf('/') + 1),
    tag: tag ?? '',
    digest: digest ?? '',
  };
}

function namesHost(text: string, defaultRegistry: string): boolean {
  return defaultRegistry !== '' || namesRegistry(text);
}

function cut(text: string, at: number): [string, string | undefined] {
  return at < 0 ? [text, undefined] : [text.slice(0, at), text.slice(at + 1)];
}
