import { InvalidArgumentError, type Command } from 'commander';
import { CREDENTIAL_PROVIDERS } from '../runtime/image-ports.ts';
import { commaList } from './flag-values.ts';

/** Adds the flags of every command that verifies images. */
export function addTrustFlags(command: Command): Command {
  return command
    .option('--allow-insecure-registry', 'reach registries without verified TLS')
    .option(
      '--registry-credential-helpers <list>',
      `where to get registry credentials (default: ${CREDENTIAL_PROVIDERS.join(',')})`,
      providerList,
    )
    .option('--sigstore-trusted-root <file>', 'trust this trusted_root.json, and fetch none through TUF')
    .option('--tuf-mirror <url>', "where to fetch the Sigstore trust root (default: Sigstore's public mirror)")
    .option('--tuf-root <file>', 'the first root.json of that mirror');
}

function providerList(text: string, earlier?: string[]): string[] {
  const names = commaList(text, earlier);
  if (names.every((name) => CREDENTIAL_PROVIDERS.includes(name))) return names;
  throw new InvalidArgumentError(`Each must be one of ${CREDENTIAL_PROVIDERS.join(', ')}.`);
}
