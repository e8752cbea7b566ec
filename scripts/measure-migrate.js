// Converts every classic policy of a library, and has the Kyverno CLI run the output on the library's test resources.
// Fails if too few convert, or if Kyverno's answer differs from the one recorded for the original:
//   node scripts/measure-migrate.js CORPUS [--only REGEX] [--no-replay]
// CORPUS holds library/ and expected.jsonl.
import { spawnSync } from 'node:child_process';
import { existsSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join, resolve } from 'node:path';
import { isDeepStrictEqual, parseArgs } from 'node:util';
import { importSource } from './import-source.js';

const STAND_INS = ['PodTemplate', 'Endpoints', 'LimitRange', 'ResourceQuota', 'ConfigMap', 'Secret'];
const LEAST = { validate: 0.9, mutate: 0.7, generate: 0.7 };
const { values: flags, positionals } = parseArgs({
  allowPositionals: true,
  options: { only: { type: 'string', default: '' }, 'no-replay': { type: 'boolean' } },
});
const [corpus] = positionals;
if (!corpus) throw new Error('name the folder that holds library/ and expected.jsonl');

const {
  convertPolicy,
  isConvertible,
  parseYamlDocuments,
  formatYaml,
  builtinDiscovery,
  kindOf,
  formatApiVersion,
  guessPlural,
} = await importSource(
  'src/convert/convert.ts',
  'src/values/yaml.ts',
  'src/kube/builtin.ts',
  'src/kube/resource.ts',
  'src/kube/plural.ts',
);

const read = (file) => parseYamlDocuments(readFileSync(file, 'utf8')).filter((value) => value?.kind);
const after = (args, flag) => args.filter((_, at) => args[at - 1] === flag);
const cases = readFileSync(join(corpus, 'expected.jsonl'), 'utf8')
  .trim()
  .split('\n')
  .map((line) => JSON.parse(line))
  .filter(({ id, apply, verdicts }) => id.startsWith('library/') && apply && verdicts)
  .map((each) => ({ ...each, path: (file) => resolve(corpus, each.id, file) }));

function typeOf({ spec }) {
  const rules = spec.rules ?? [];
  if (rules.some(({ validate }) => validate?.cel)) return 'validate.cel';
  return (
    ['mutate', 'generate', 'verifyImages', 'validate'].find((type) => rules.some((rule) => rule[type])) ?? 'cleanup'
  );
}

/**
 * With no cluster, Kyverno 1.17 cannot run a CEL policy on a custom kind. Each such kind is sent as a built-in one,
 * and the resource rules that cover it name that one too. The expressions are run as they are.
 */
function disguise(policies, resources) {
  const isCustom = (resource) => !builtinDiscovery().findKind(kindOf(resource));
  const spare = STAND_INS.filter((kind) => resources.every((resource) => resource.kind !== kind));
  const custom = [
    ...new Map(resources.filter(isCustom).map((each) => [`${each.apiVersion} ${each.kind}`, kindOf(each)])).values(),
  ];
  const standIn = (type) => spare[custom.findIndex((each) => isDeepStrictEqual(each, type))];
  const fits = (names, name) => names.includes(name) || names.includes('*');
  const widen = (rule) => [
    rule,
    ...custom
      .filter(
        ({ group, version, kind }) =>
          fits(rule.apiGroups, group) && fits(rule.apiVersions, version) && fits(rule.resources, guessPlural(kind)),
      )
      .map((type) => ({ ...rule, apiGroups: [''], apiVersions: ['v1'], resources: [guessPlural(standIn(type))] })),
  ];
  return {
    policies: policies.map(({ spec, ...policy }) => ({
      ...policy,
      spec: {
        ...spec,
        matchConstraints: {
          ...spec.matchConstraints,
          resourceRules: spec.matchConstraints.resourceRules.flatMap(widen),
        },
      },
    })),
    resources: resources.map((each) =>
      isCustom(each) ? { ...each, apiVersion: 'v1', kind: standIn(kindOf(each)) } : each,
    ),
    restore(resource) {
      const { group, version, kind } = custom[spare.indexOf(resource.kind)] ?? {};
      return kind ? { ...resource, apiVersion: formatApiVersion({ group, version }), kind } : resource;
    },
    isUsed: custom.length > 0,
  };
}

function askKyverno(converted, recorded, tested) {
  const { policies, resources, restore, isUsed } = disguise(converted, tested);
  const folder = mkdtempSync(join(tmpdir(), 'migrate-'));
  const write = (name, values) => {
    writeFileSync(join(folder, name), values.map((value) => formatYaml(value)).join('---\n'));
    return join(folder, name);
  };
  try {
    const files = isUsed ? [write('resources.yaml', resources)] : after(recorded.apply, '-r').map(recorded.path);
    const given = [
      ...files.flatMap((file) => ['-r', file]),
      ...after(recorded.apply, '-f').flatMap((file) => ['-f', recorded.path(file)]),
    ];

    const output = join(folder, 'out');
    const args = [
      'apply',
      write('policies.yaml', policies),
      ...given,
      '--policy-report',
      '--output-format',
      'json',
      '--continue-on-fail',
      '-o',
      output,
    ];
    const { stdout, stderr, error } = spawnSync('kyverno', args, { encoding: 'utf8', maxBuffer: 2 ** 28 });
    if (error) throw error;
    const rows = stdout
      .split('\n')
      .filter((line) => line.includes('{"kind"'))
      .flatMap((line) => JSON.parse(line.slice(line.indexOf('{"kind"'))).results ?? [])
      .map((row) => ({ ...row, resources: row.resources.map(restore) }));
    return {
      rows,
      outputs: existsSync(output) ? readdirSync(output).flatMap((file) => read(join(output, file)).map(restore)) : [],
      said: `${stderr}${stdout}`.trim().slice(0, 400),
    };
  } finally {
    rmSync(folder, { recursive: true });
  }
}

/** Each language labels what it generates in its own way, and the CLI fills in the default namespace. */
function comparable({ metadata: { labels, namespace = 'default', ...metadata }, ...resource }) {
  const own = Object.entries(labels ?? {}).filter(([key]) => !/^generate\.kyverno\.io\/|\/managed-by$/.test(key));
  return { ...resource, metadata: { ...metadata, namespace, labels: Object.fromEntries(own) } };
}

function differences({ resources: policies, translations }, recorded, resources) {
  const { rows, outputs, said } = askKyverno(policies, recorded, resources);
  if (rows.length === 0 && recorded.verdicts.some((row) => row[5] !== 'skip')) return [`no results: ${said}`];
  const nameFor = (rule) => translations.find(({ rules }) => rules.includes(rule))?.resources[0].metadata.name;
  const was = (result) =>
    new Set(
      recorded.verdicts.filter((row) => row[5] === result).map((row) => `${nameFor(row[1])} ${row[2]} ${row[4]}`),
    );
  const key = ({ policy, resources: [{ kind, name }] }) => `${policy.split('/').at(-1)} ${kind} ${name}`;
  const [failed, erred] = [was('fail'), was('error')];
  // In validate.cel a fault counts as a failure.
  const isFailure = (row) => row.result === 'fail' || (row.result === 'error' && recorded.group === 'cel-rules');
  const fails = new Set(rows.filter(isFailure).map(key));
  const wanted = (recorded.outputs ?? []).map((text) => comparable(JSON.parse(text)));
  // The CLI writes a resource after each policy, and one classic policy may have become several.
  const isKnown = (each, others) => others.some((other) => isDeepStrictEqual(other, each));
  const [written, inputs] = [outputs.map(comparable), resources.map(comparable)];
  const identity = ({ kind, metadata }) => `${kind} ${metadata.namespace} ${metadata.name}`;
  const last = [...new Map(written.map((each) => [identity(each), each])).values()];
  return [
    ...[...failed].filter((each) => !fails.has(each)).map((each) => `no longer fails: ${each}`),
    ...[...fails].filter((each) => !failed.has(each) && !erred.has(each)).map((each) => `newly fails: ${each}`),
    ...rows
      .filter((row) => row.result === 'error' && !erred.has(key(row)) && !isFailure(row))
      .map((row) => `error: ${key(row)}: ${row.message}`),
    ...wanted
      .filter((each) => !isKnown(each, [...written, ...inputs]))
      .map((each) => `not written: ${JSON.stringify(each)}`),
    ...last
      .filter((each) => !isKnown(each, [...wanted, ...inputs]))
      .map((each) => `newly written: ${JSON.stringify(each)}`),
  ];
}

/** Why a recorded answer says nothing of the converted policy, if so. */
function obstacle(policy, recorded, resources) {
  if (disguise([], resources).isUsed && JSON.stringify(policy.spec).includes('object.apiVersion'))
    return 'is about API versions that the CLI cannot load';
  if (
    /"(?:apiCall|configMap|imageRegistry|globalReference|clone|cloneList|targets|verifyImages)":/.test(
      JSON.stringify(policy.spec),
    )
  )
    return 'needs a cluster or a registry';
  const values = after(recorded.apply, '-f').map((file) => readFileSync(recorded.path(file), 'utf8'));
  return values.some((text) => /request\.|serviceAccount|subresources/.test(text))
    ? 'a values file stands in for the request'
    : undefined;
}

const counts = {};
const replays = { agreed: 0, disagreed: 0 };
const library = resolve(corpus, 'library');
const files = readdirSync(library, { recursive: true }).filter(
  (file) => file.endsWith('.yaml') && !dirname(file).includes('/.'),
);
for (const file of files.filter((each) => new RegExp(flags.only).test(each)).sort()) {
  for (const policy of read(join(library, file)).filter(isConvertible)) {
    const own = cases.filter(({ apply, path }) => path(apply[0]) === join(library, file));
    const resourcesOf = ({ apply, path }) => after(apply, '-r').flatMap((each) => read(path(each)));
    const conversion = convertPolicy({ value: policy }, { resources: own.flatMap(resourcesOf) });
    const count = (counts[typeOf(policy)] ??= { policies: 0, converted: 0, requests: 0 });
    count.policies++;
    if (conversion.resources.length === 0) {
      console.log(`refused ${typeOf(policy)} ${file}: ${conversion.diagnostics[0].message}`);
      continue;
    }
    count.converted++;
    count.requests += conversion.evidence.given + conversion.evidence.derived;
    for (const recorded of flags['no-replay'] ? [] : own) {
      const reason = obstacle(policy, recorded, resourcesOf(recorded));
      const found = reason ? [] : differences(conversion, recorded, resourcesOf(recorded));
      const outcome =
        reason ??
        (found.length > 0
          ? 'disagreed'
          : disguise([], resourcesOf(recorded)).isUsed
            ? 'agreed, on a stand-in for a custom kind'
            : 'agreed');
      replays[outcome] = (replays[outcome] ?? 0) + 1;
      for (const line of found.slice(0, 3)) console.log(`differs ${file}: ${line.slice(0, 600)}`);
    }
  }
}

console.table(counts);
if (!flags['no-replay']) console.table(replays);
const isEnough = Object.entries(LEAST).every(
  ([type, share]) => !counts[type] || counts[type].converted >= share * counts[type].policies,
);
process.exitCode = isEnough && replays.disagreed === 0 ? 0 : 1;
