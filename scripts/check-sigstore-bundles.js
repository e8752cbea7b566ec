// Checks Thyra's verifier against the bundles of https://github.com/sigstore/sigstore-conformance, with no network.
// Usage: node scripts/check-sigstore-bundles.js PATH/test/assets/bundle-verify
import { createHash } from 'node:crypto';
import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { join } from 'node:path';
import { importSource } from './import-source.js';

/** The suite's cases were signed by this identity, unless they name another. */
const SUBJECT =
  'https://github.com/sigstore-conformance/extremely-dangerous-public-oidc-beacon/.github/workflows/extremely-dangerous-oidc-beacon.yml@refs/heads/main';
const ISSUER = 'https://token.actions.githubusercontent.com';

const [folder] = process.argv.slice(2);
if (!folder) throw new Error('name the bundle-verify folder');
const { verifyCosign, TrustRoots } = await importSource('src/images/cosign/verify.ts', 'src/images/trust/roots.ts');
const seeds = createRequire(import.meta.url)('@sigstore/tuf/seeds.json');
const publicRoot = Buffer.from(seeds['https://tuf-repo-cdn.sigstore.dev'].targets['trusted_root.json'], 'base64');
const traffic = { send: () => Promise.reject(new Error('the network is not used')) };

/** Stands for a repository in which the artifact is an image's manifest, with the bundle attached to it. */
function repositoryWith(artifact, bundle) {
  return {
    sibling: () => repositoryWith(artifact, bundle),
    manifest: async () => ({ bytes: artifact }),
    referrers: async () => [{ content: { layers: [{}] } }],
    blob: async () => bundle,
  };
}

/** Gives the reason for a refusal, or undefined. */
async function verify(name) {
  const read = (file) => (existsSync(join(folder, name, file)) ? readFileSync(join(folder, name, file)) : undefined);
  const text = (file) => read(file)?.toString().trim();
  const artifact = read('artifact') ?? read('../a.txt');
  const identities = [{ subject: text('identity') ?? SUBJECT, issuer: text('issuer') ?? ISSUER, literal: true }];
  const trustedRoot = text('trusted_root.json') ?? publicRoot.toString();
  const signer = { scheme: 'cosign', formats: ['bundles'], key: text('key.pub'), identities, trustedRoot };
  const repository = repositoryWith(artifact, read('bundle.sigstore.json'));
  const digest = `sha256:${createHash('sha256').update(artifact).digest('hex')}`;
  const sigstore = { traffic, roots: new TrustRoots({}, traffic) };
  return verifyCosign(repository, digest, signer, undefined, sigstore).then(
    () => undefined,
    ({ message }) => message,
  );
}

const names = readdirSync(folder).filter((name) => existsSync(join(folder, name, 'bundle.sigstore.json')));
let agreed = 0;
for (const name of names) {
  const refused = await verify(name);
  if (Boolean(refused) === name.endsWith('_fail')) agreed++;
  else console.log(`${name}: ${refused ?? 'accepted'}`);
}
console.log(`${agreed} of ${names.length} bundles get their expected verdict`);
process.exitCode = agreed > 0 && agreed === names.length ? 0 : 1;
