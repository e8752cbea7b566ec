import { spawnSync } from 'node:child_process';
import { mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { onTestFinished } from 'vitest';
import { formatYaml } from '../../src/values/yaml.ts';

export const THYRA = fileURLToPath(new URL('../../bin/thyra.js', import.meta.url));

/** A list becomes several YAML documents. */
export const toText = (content) =>
  typeof content === 'string' || Buffer.isBuffer(content)
    ? content
    : [content]
        .flat()
        .map((each) => formatYaml(each))
        .join('---\n');

/** A folder of files in which the built command runs. It goes when the test ends. */
export function workspace(files = {}) {
  const folder = mkdtempSync(join(tmpdir(), 'thyra-cli-'));
  onTestFinished(() => rmSync(folder, { recursive: true, force: true }));
  const path = (name) => join(folder, name);
  const write = (name, content) => {
    mkdirSync(dirname(path(name)), { recursive: true });
    writeFileSync(path(name), toText(content));
  };
  for (const [name, content] of Object.entries(files)) write(name, content);
  const env = { ...process.env, NODE_EXTRA_CA_CERTS: undefined, FORCE_COLOR: undefined };
  const run = (line, input = '') =>
    spawnSync(process.execPath, [THYRA, ...line.split(' ')], {
      cwd: folder,
      env,
      input,
      encoding: 'utf8',
      maxBuffer: 2 ** 26,
    });
  return { folder, path, write, run, read: (name) => readFileSync(path(name), 'utf8') };
}

export const pod = (name, image, metadata = {}) => ({
  apiVersion: 'v1',
  kind: 'Pod',
  metadata: { name, ...metadata },
  spec: { containers: [{ name: 'app', image }] },
});

export const policy = (name, rule, resources = {}) => ({
  apiVersion: 'kyverno.io/v1',
  kind: 'ClusterPolicy',
  metadata: { name },
  spec: {
    background: false,
    rules: [{ name: 'check', match: { any: [{ resources: { kinds: ['Pod'], ...resources } }] }, ...rule }],
  },
});

export const noLatest = (failureAction = 'Enforce', message = 'Pin it.') => ({
  validate: { failureAction, message, pattern: { spec: { containers: [{ image: '!*:latest' }] } } },
});

export const denyIf = (key, operator, value) => ({
  validate: { failureAction: 'Enforce', deny: { conditions: { all: [{ key, operator, value }] } } },
});

export const addLabel = (labels) => ({ mutate: { patchStrategicMerge: { metadata: { labels } } } });
