import { readFile } from 'node:fs/promises';
import { createSecureContext } from 'node:tls';
import type { ServingKeyPair } from '../controllers/certificates/serving.ts';
import { messageOf } from '../values/errors.ts';
import { refuse } from '../offline/input/input-error.ts';
import { pollFiles } from './poll-files.ts';
import type { ServerContext } from './source.ts';

/** Hands over what --tls-cert, --tls-key and --tls-ca hold, now and whenever they change to something usable. */
export function followCertificateFiles(
  { options, log }: ServerContext,
  use: (found: ServingKeyPair) => void,
): Promise<void> {
  const { tlsCert = '', tlsKey = '', tlsCa = tlsCert } = options;
  const paths = [tlsCert, tlsKey, tlsCa];
  async function load(): Promise<void> {
    const [cert = '', key = '', ca = ''] = await Promise.all(paths.map((path) => readFile(path, 'utf8')));
    try {
      if (!cert || !key) throw new Error('one is empty');
      createSecureContext({ cert, key });
    } catch (error) {
      refuse(`${tlsCert} and ${tlsKey} are not a certificate and its key: ${messageOf(error)}`);
    }
    use({ cert, key, ca });
  }
  return pollFiles(paths, load, (error) => log.error({ error: messageOf(error) }, 'kept the last good certificate'));
}
