// The same cases go to `thyra apply`, to `thyra serve` and to the engine's bundle in Chromium.
import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { load, loadAll } from 'js-yaml';
import { afterAll, expect, test } from 'vitest';
import { applyPatch } from '../../../src/values/json/patch.ts';
import { freePort, startChild, temporaryFolder } from '../child.js';
import { exchange } from '../http.js';
import { runThyra, THYRA } from '../thyra.js';
import { startPlayground } from './browser.js';

const filesIn = (folder) => readdirSync(folder).map((name) => join(folder, name));
const joined = (files) => files.map((file) => readFileSync(file, 'utf8')).join('\n---\n');
const examples = filesIn('playground/examples');
const MORE = 'test/cluster/browser/fixtures';

const policy = joined([
  // The example of mistakes misspells a kind, which `apply` refuses.
  ...examples.filter((file) => file.endsWith('.policy.yaml') && !file.includes('mistakes')),
  'examples/policies/no-host-access.yaml',
  `${MORE}/policies.yaml`,
]);
const resource = joined(['playground/examples/pods.yaml', ...filesIn('examples/manifests'), `${MORE}/resources.yaml`]);
const resources = loadAll(resource);

const folder = temporaryFolder('parity');
const [policyFile, resourceFile] = Object.entries({ policy, resource }).map(([name, text]) => {
  writeFileSync(join(folder.path, `${name}.yaml`), text);
  return join(folder.path, `${name}.yaml`);
});
afterAll(folder.remove);

const rowsOf = (results) =>
  results
    .map(({ policy: name, rule = '', result, status, message }) => [name, rule, result ?? status, message].join(' | '))
    .sort();

async function askBrowser() {
  const playground = await startPlayground();
  try {
    const { page } = await playground.open();
    const { verdicts, problems } = await page.evaluate(
      (input) =>
        new Promise((resolve) => {
          const worker = new Worker('engine.js', { type: 'module' });
          worker.addEventListener('message', ({ data }) => resolve(data));
          worker.postMessage(input);
        }),
      { policy, resource, old: '', user: '', operation: 'CREATE' },
    );
    expect(verdicts, JSON.stringify(problems)).toHaveLength(resources.length);
    return verdicts.map(({ decision, results, changes }, at) => ({
      allowed: decision !== 'denied',
      results: results.filter(({ status }) => status !== 'unmatched'),
      object: load(changes.find(({ title }) => title.startsWith('Mutated'))?.yaml ?? '') ?? resources[at],
    }));
  } finally {
    await playground.stop();
  }
}

const browser = await askBrowser();

test('the cases cover every verdict, and mutation', () => {
  expect(new Set(browser.map(({ allowed }) => allowed))).toEqual(new Set([true, false]));
  const statuses = browser.flatMap(({ results }) => results.map(({ status }) => status));
  expect(new Set(statuses)).toEqual(new Set(['pass', 'fail', 'skip', 'error']));
  expect(browser.map(({ object }) => object)).not.toEqual(resources);
});

test('the command line gives the results and resources that the browser gives', async () => {
  const output = join(folder.path, 'mutated.yaml');
  const inputs = [policyFile, '-r', resourceFile, '--target-resource', policyFile, '--exceptions-within-policies'];
  const { stdout, stderr } = await runThyra(
    'apply',
    ...inputs,
    '--policy-report',
    '--output-format=json',
    '-o',
    output,
  );
  expect(stdout, stderr).not.toBe('');
  const { results } = JSON.parse(stdout);
  const written = loadAll(readFileSync(output, 'utf8')).filter(Boolean);
  for (const [at, original] of resources.entries()) {
    const { name } = original.metadata;
    expect(rowsOf(results.filter((row) => row.resources[0].name === name)), name).toEqual(rowsOf(browser[at].results));
    expect(written.findLast(({ metadata }) => metadata.name === name) ?? original).toEqual(browser[at].object);
  }
});

test('the webhook gives the verdicts, messages and resources that the browser gives', async () => {
  const address = `127.0.0.1:${await freePort()}`;
  const server = startChild(process.execPath, [
    THYRA,
    'serve',
    '--policies',
    policyFile,
    '--plain-http',
    '--listen',
    address,
  ]);
  async function review(route, object) {
    const [version, group = ''] = object.apiVersion.split('/').reverse();
    const { name, namespace } = object.metadata;
    const kind = { group, version, kind: object.kind };
    const plural = { group, version, resource: `${object.kind.toLowerCase()}s` };
    const request = { uid: name, kind, resource: plural, name, namespace, operation: 'CREATE', userInfo: {}, object };
    const body = JSON.stringify({ apiVersion: 'admission.k8s.io/v1', kind: 'AdmissionReview', request });
    const headers = { 'content-type': 'application/json' };
    return JSON.parse((await exchange(`http://${address}/${route}`, { method: 'POST', headers, body })).text).response;
  }
  try {
    await server.until(async () => (await exchange(`http://${address}/readyz`)).status === 200);
    for (const [at, original] of resources.entries()) {
      const { patch } = await review('mutate', original);
      const object = patch ? applyPatch(original, JSON.parse(Buffer.from(patch, 'base64').toString())) : original;
      const { allowed, status } = await review('validate', object);
      expect({ allowed, object }).toEqual({ allowed: browser[at].allowed, object: browser[at].object });
      // A denial is YAML, which folds lines and doubles quotes.
      const denial = (status?.message ?? '').replace(/\s+/g, ' ').replaceAll("''", "'");
      for (const result of browser[at].results) {
        if (['fail', 'error'].includes(result.status)) expect(denial).toContain(result.message);
        else if (result.rule) expect(denial).not.toContain(` ${result.rule}: ${result.message}`);
      }
    }
  } finally {
    await server.kill();
  }
});
