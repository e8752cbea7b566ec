import type { Command } from 'commander';

/** What every command that verifies images takes. */
export function addTrustFlags(command: Command): Command {
  return command
    .option('--allow-insecure-registry', 'reach registries without verified TLS')
    .option('--sigstore-trusted-root <file>', 'trust this trusted_root.json, and fetch none through TUF')
    .option('--tuf-mirror <url>', "where to fetch the Sigstore trust root (default: Sigstore's public mirror)")
    .option('--tuf-root <file>', 'the first root.json of that mirror');
}
