import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { parseYamlDocuments } from '../../../src/values/yaml.ts';
import { pod, policy } from '../../classic/harness.ts';
import { program } from '../programs.js';
import { THYRA } from '../thyra.js';
import { startRegistry } from './registry.js';

const SCAN = 'https://example.test/scan';

const EXPECTED = {
  signed: 'pass',
  unsigned: 'fail',
  'wrong-key': 'fail',
  copied: 'fail',
  altered: 'fail',
  moved: 'fail',
  'two-of-two': 'pass',
  'one-of-two': 'fail',
  attested: 'pass',
  'bad-attestation': 'fail',
};

const RULES = { 'two-of-two': 'both', 'one-of-two': 'both', attested: 'scan', 'bad-attestation': 'scan' };

const decode = (text) => Buffer.from(text, 'base64').toString();

// The classic format is behind a password, and bundles are not.
describe.each([
  { type: 'Cosign', bundles: false },
  { type: 'SigstoreBundle', bundles: true },
])('$type signatures', ({ type, bundles }) => {
  let registry;
  const images = {};
  const keys = {};

  /** Puts the signature of one image where that of another is looked for, with `edit` applied to its blob. */
  async function transplant(from, to, edit) {
    const tagOf = ({ digest }) => `${digest.replace(':', '-')}${bundles ? '' : '.sig'}`;
    const read = async (id) => JSON.parse(await registry.get('app', `manifests/${id}`));
    const top = await read(tagOf(from));
    const manifest = bundles ? await read(top.manifests[0].digest) : top;
    const [layer] = manifest.layers;
    Object.assign(layer, await registry.putBlob('app', edit(await registry.get('app', `blobs/${layer.digest}`))));
    if (bundles) {
      manifest.subject.digest = to.digest;
      Object.assign(top.manifests[0], await registry.putManifest('app', manifest));
    }
    await registry.putManifest('app', top, tagOf(to));
  }

  function retarget(blob) {
    const swap = (text) => text.replace(images.signed.digest.slice(7), images.altered.digest.slice(7));
    if (!bundles) return swap(blob);
    const bundle = JSON.parse(blob);
    bundle.dsseEnvelope.payload = Buffer.from(swap(decode(bundle.dsseEnvelope.payload))).toString('base64');
    return JSON.stringify(bundle);
  }

  function policies() {
    const signer = (name) => ({
      keys: { publicKeys: keys[name], rekor: { ignoreTlog: true }, ctlog: { ignoreSCT: true } },
    });
    const conditions = [{ all: [{ key: '{{ critical }}', operator: 'Equals', value: 0 }] }];
    const demands = {
      alice: { attestors: [{ entries: [signer('alice')] }] },
      both: { attestors: [{ entries: [signer('alice'), signer('bob')] }] },
      scan: { attestations: [{ type: SCAN, attestors: [{ entries: [signer('alice')] }], conditions }] },
    };
    const rules = Object.entries(demands).map(([name, demand]) => ({
      name,
      match: { any: [{ resources: { kinds: ['Pod'], selector: { matchLabels: { rule: name } } } }] },
      verifyImages: [{ type, imageReferences: ['*'], failureAction: 'Enforce', ...demand }],
    }));
    return policy(rules);
  }

  /** The results of each Pod in the policy report, in order. */
  async function apply(command, args, { file = 'policy.yaml', env } = {}) {
    const { stdout, stderr } = await registry.run(
      command,
      [...args, 'apply', file, '-r', 'pods.yaml', '--registry', '--policy-report'],
      env,
    );
    const rows = parseYamlDocuments(stdout.slice(stdout.indexOf('apiVersion:'))).flatMap(
      (report) => report?.results ?? [],
    );
    expect(rows, stdout + stderr).not.toEqual([]);
    const resultsOf = (name) => rows.filter(({ resources }) => resources[0].name === name).map(({ result }) => result);
    return Object.fromEntries(Object.keys(EXPECTED).map((name) => [name, resultsOf(name)]));
  }

  const thyra = (options) => apply(process.execPath, [THYRA], options);
  const expectedRows = (count) =>
    Object.fromEntries(Object.entries(EXPECTED).map(([name, result]) => [name, Array(count).fill(result)]));

  beforeAll(async () => {
    registry = await startRegistry({ password: !bundles });
    [keys.alice, keys.bob] = await Promise.all(['alice', 'bob'].map(registry.generateKey));
    for (const name of Object.keys(EXPECTED)) images[name] = await registry.push('app', name);
    const sign = (name, key) => registry.sign('sign', images[name], key, bundles);
    const attest = (name, critical) =>
      registry.sign(
        'attest',
        images[name],
        'alice',
        bundles,
        `--type=${SCAN}`,
        `--predicate=${registry.write(`${name}.json`, { critical })}`,
      );
    for (const name of ['signed', 'moved', 'one-of-two', 'two-of-two']) await sign(name, 'alice');
    for (const name of ['wrong-key', 'two-of-two']) await sign(name, 'bob');
    await attest('attested', 0);
    await attest('bad-attestation', 3);
    await transplant(images.signed, images.copied, (blob) => blob);
    await transplant(images.signed, images.altered, retarget);
    await registry.push('app', 'moved');
    const pods = Object.entries(images).map(([name, { tagged }]) =>
      pod({ containers: [{ name: 'app', image: tagged }] }, { name, labels: { rule: RULES[name] ?? 'alice' } }),
    );
    registry.write('pods.yaml', pods.map((each) => JSON.stringify(each)).join('\n---\n'));
    registry.write('policy.yaml', policies());
  });

  afterAll(() => registry?.stop());

  test('thyra apply --registry gives the expected verdicts', async () => {
    expect(await thyra()).toEqual(expectedRows(2));
  });

  test('cosign verify gives the same', async () => {
    const root = registry.write('root.json', {
      mediaType: 'application/vnd.dev.sigstore.trustedroot+json;version=0.1',
    });
    const flags = [
      '--insecure-ignore-tlog',
      `--new-bundle-format=${bundles}`,
      ...(bundles ? [`--trusted-root=${root}`] : []),
    ];
    const scanFlags = [`--type=${SCAN}`, `--policy=${registry.write('scan.cue', 'predicate: critical: 0')}`];
    const verdicts = Object.entries(images).map(async ([name, { tagged }]) => {
      const verb = RULES[name] === 'scan' ? ['verify-attestation', ...scanFlags] : ['verify'];
      const signers = RULES[name] === 'both' ? ['alice', 'bob'] : ['alice'];
      const runs = await Promise.all(
        signers.map((key) => registry.run(program('cosign'), [...verb, ...flags, `--key=${key}.pub`, tagged])),
      );
      return [name, runs.every(({ code }) => code === 0) ? 'pass' : 'fail'];
    });
    expect(Object.fromEntries(await Promise.all(verdicts))).toEqual(EXPECTED);
  });

  if (bundles) {
    test('an ImageValidatingPolicy finds the bundles', async () => {
      const signed = (...names) =>
        `verifyImageSignatures(i, [${names.map((name) => `attestors.${name}`)}]) == ${names.length}`;
      const scanned =
        'verifyAttestationSignatures(i, attestations.scan, [attestors.alice]) > 0 && extractPayload(i, attestations.scan).predicate.critical == 0';
      const rule = 'object.metadata.labels.rule';
      const spec = {
        matchConstraints: {
          resourceRules: [{ apiGroups: [''], apiVersions: ['v1'], resources: ['pods'], operations: ['CREATE'] }],
        },
        attestors: Object.entries(keys).map(([name, data]) => ({
          name,
          cosign: { key: { data }, ctlog: { insecureIgnoreTlog: true } },
        })),
        attestations: [{ name: 'scan', intoto: { type: SCAN } }],
        validations: [
          {
            expression: `images.containers.all(i, ${rule} == 'scan' ? ${scanned} : ${rule} == 'both' ? ${signed('alice', 'bob')} : ${signed('alice')})`,
          },
        ],
      };
      const file = registry.write('cel.yaml', {
        apiVersion: 'policies.kyverno.io/v1',
        kind: 'ImageValidatingPolicy',
        metadata: { name: 'signed' },
        spec,
      });
      expect(await thyra({ file })).toEqual(expectedRows(1));
    });
  } else {
    // Kyverno 1.17 verifies no bundle without Sigstore's public trust root.
    test('kyverno apply --registry gives the same', async () => {
      expect(await apply(program('kyverno'), [])).toEqual(expectedRows(2));
    });

    test('without the password nothing passes', async () => {
      const results = await thyra({ env: { DOCKER_CONFIG: '/nonexistent' } });
      expect(new Set(Object.values(results).flat())).toEqual(new Set(['fail']));
    });

    test('thyra test --registry reaches the registry', async () => {
      const results = [{ policy: 'sample', rule: 'alice', kind: 'Pod', resources: ['shop/signed'], result: 'pass' }];
      const suite = {
        apiVersion: 'cli.kyverno.io/v1alpha1',
        kind: 'Test',
        metadata: { name: 't' },
        policies: ['policy.yaml'],
        resources: ['pods.yaml'],
        results,
      };
      registry.write('kyverno-test.yaml', suite);
      const run = (...flags) => registry.run(process.execPath, [THYRA, 'test', '.', ...flags]);
      expect(await Promise.all([run('--registry'), run()])).toMatchObject([{ code: 0 }, { code: 1 }]);
    });
  }
});
