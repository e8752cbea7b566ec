import { spawnSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import { existsSync, mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { STAND_IN } from './edits.js';
import { readDocuments } from './library.js';
import { formatYaml } from './product.js';

const apiVersion = 'cli.kyverno.io/v1alpha1';

/** The CLI has no stand-in for these two, and would use the network. */
export const callsService = (policy) => /\bhttp(?:Lookup)?\.(?:Get|Post|Client)\(/.test(JSON.stringify(policy.spec));
export const verifiesImages = ({ kind }) => kind.endsWith('ImageValidatingPolicy');

const CACHE = fileURLToPath(new URL('../../.cache/kyverno-answers', import.meta.url));
const VERSION = spawnSync('kyverno', ['version'], { encoding: 'utf8' }).stdout;

/** The CLI takes about a second a call, so its answers are kept by their input. */
export function askKyverno(question) {
  const file = join(
    CACHE,
    createHash('sha256')
      .update(JSON.stringify([VERSION, question]))
      .digest('hex'),
  );
  if (!existsSync(file)) {
    mkdirSync(CACHE, { recursive: true });
    writeFileSync(file, JSON.stringify(runKyverno(question)));
  }
  return JSON.parse(readFileSync(file, 'utf8'));
}

/** Returns the rows of the report, the resources that were written, and a `fault` if the CLI did not get through. */
function runKyverno({ policies, resources, values, context, username, standsFor }) {
  const folder = mkdtempSync(join(tmpdir(), 'migrate-'));
  const write = (name, documents) => {
    const defined = JSON.parse(JSON.stringify(documents));
    writeFileSync(join(folder, name), defined.map((value) => formatYaml(value)).join('---\n'));
    return name;
  };
  const restore = (resource) =>
    standsFor && resource.kind === STAND_IN.kind ? { ...resource, ...standsFor } : resource;
  try {
    mkdirSync(join(folder, 'out'));
    const args = [
      ['apply', write('policies.yaml', policies), '-r', write('resources.yaml', resources)],
      ['-f', write('values.yaml', [{ apiVersion, kind: 'Values', ...values }])],
      context ? ['--context-file', write('context.yaml', [{ apiVersion, kind: 'Context', spec: context }])] : [],
      username ? ['--userinfo', write('user.yaml', [{ apiVersion, kind: 'UserInfo', userInfo: { username } }])] : [],
      ['--policy-report', '--output-format', 'json', '-o', 'out'],
    ];
    const { stdout, stderr, status, error } = spawnSync('kyverno', args.flat(), {
      cwd: folder,
      encoding: 'utf8',
      maxBuffer: 2 ** 28,
    });
    if (error) throw error;
    const rows = (stdout.match(/\{"kind".*/g) ?? []).flatMap((report) => JSON.parse(report).results ?? []);
    // Policies that cannot be read are only logged.
    const isThrough =
      !/\bERR\b/.test(stderr) && (status === 0 || rows.some(({ result }) => ['fail', 'error'].includes(result)));
    return {
      rows: rows.map(({ policy, result, message, resources: [resource] }) => ({
        ...restore(resource),
        policy: policy.split('/').at(-1),
        result,
        message,
      })),
      outputs: readdirSync(join(folder, 'out')).flatMap((file) =>
        readDocuments(join(folder, 'out', file)).map(restore),
      ),
      fault: isThrough ? undefined : `${stderr}${stdout}`.trim(),
    };
  } finally {
    rmSync(folder, { recursive: true });
  }
}
