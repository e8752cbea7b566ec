import ipaddr from 'ipaddr.js';
import { normalizeImage } from '../../kube/image-info.ts';
import { EvaluationError } from '../../values/errors.ts';
import { functionError, HostError } from '../errors.ts';
import type { QueryHost } from '../run.ts';
import { define } from './definition.ts';

const INTERNAL_RANGES = new Set(['loopback', 'private', 'uniqueLocal', 'linkLocal', 'unspecified']);

export const locationFunctions = [
  define('path_canonicalize', ['string'], 'string', 'a path without repeated slashes, "." or ".."', cleanPath),
  define('image_normalize', ['string'], 'string', 'an image with its registry and its tag spelt out', (image, run) =>
    normalizeImage(image, run.images),
  ),
  define(
    'is_external_url',
    ['string'],
    'bool',
    "whether none of the addresses of a URL's host is loopback, private or link-local",
    (url, { environment }) =>
      addressesOf(hostOf(url), environment).every((address) => !INTERNAL_RANGES.has(ipaddr.process(address).range())),
  ),
];

function cleanPath(path: string): string {
  if (path === '') return '';
  const root = path.startsWith('/') ? '/' : '';
  const steps: string[] = [];
  for (const step of path.split('/')) {
    if (step === '' || step === '.') continue;
    if (step !== '..') steps.push(step);
    else if (steps.length > 0 && steps.at(-1) !== '..') steps.pop();
    else if (!root) steps.push(step);
  }
  return root + steps.join('/') || '.';
}

function hostOf(url: string): string {
  const host = URL.canParse(url) ? new URL(url).hostname : '';
  if (host === '') throw functionError('is_external_url', 'the argument is not a URL with a host');
  return host.replace(/^\[|\]$/g, '');
}

function addressesOf(host: string, environment: QueryHost): readonly string[] {
  if (ipaddr.isValid(host)) return [host];
  if (/(?:^|\.)localhost\.?$/.test(host)) return ['127.0.0.1'];
  try {
    const addresses = environment.addressesOf?.(host) ?? [];
    if (addresses.length > 0) return addresses;
  } catch (error) {
    throw error instanceof EvaluationError ? new HostError(error.message) : error;
  }
  throw new HostError(`lookup ${host}: the name cannot be resolved here`);
}
