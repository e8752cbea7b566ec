// Lints a policy library as it is, then with one letter of one schema field changed in each policy on a built-in kind.
// Fails if fewer than 90% of the misspellings are found: node scripts/measure-lint.js FOLDER [ROUNDS]
import { createHash } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { globSync } from 'tinyglobby';
import { importSource } from './import-source.js';

const LEAST_FOUND = 0.9;
const KEYED = ['pattern', 'anyPattern', 'patchStrategicMerge', 'data'];
const BARE_EXPRESSIONS = ['list', 'jmesPath', 'expression', 'messageExpression', 'valueExpression'];

const [folder, rounds = 1] = process.argv.slice(2);
if (!folder) throw new Error('name the folder that holds the policies');

const { lint, isLintable, builtinDiscovery, builtinSchema, parseYamlDocuments, summarizeDiagnostic } =
  await importSource(
    'src/lint/lint.ts',
    'src/kube/builtin.ts',
    'src/values/yaml.ts',
    'src/policy/format-diagnostic.ts',
  );

function* walk(value, path = []) {
  yield { value, path };
  if (typeof value !== 'object' || value === null) return;
  for (const [key, child] of Object.entries(value))
    yield* walk(child, [...path, Array.isArray(value) ? Number(key) : key]);
}

/** Every field name in the schemas of the built-in kinds that the policy matches. */
function schemaFields(policy) {
  const matched = [...walk(policy.spec)]
    .filter(
      ({ value, path }) =>
        typeof value === 'string' && path.some((step) => step === 'match' || step === 'resourceRules'),
    )
    .filter(({ path }) => ['kinds', 'resources'].includes(path.at(-2)))
    .map(({ value }) => value.split('/').at(-1));
  const rows = builtinDiscovery().resources.filter(
    (row) => matched.includes(row.kind) || matched.includes(row.resource),
  );
  const schemas = new Set(rows.map(builtinSchema));
  const fields = new Set();
  for (const schema of schemas) {
    if (schema.items) schemas.add(schema.items);
    for (const [name, field] of Object.entries(schema.properties ?? {})) {
      fields.add(name);
      schemas.add(field);
    }
  }
  return fields;
}

/** Places are found in the text, with no help from lint: keys of patterns, and names after a dot or in a patch path. */
function* places(policy, fields) {
  for (const { value, path } of walk(policy.spec, ['spec'])) {
    const key = path.at(-1);
    const word = /^(?:[=X^+<]?\()?(\w+)\)?$/d.exec(key);
    if (fields.has(word?.[1]) && path.slice(0, -1).some((step) => KEYED.includes(step))) {
      yield { path, onKey: true, start: word.indices[1][0], name: word[1] };
    }
    if (typeof value !== 'string') continue;
    const blank = (text) => ' '.repeat(text.length);
    const code = BARE_EXPRESSIONS.includes(key) ? value : value.replace(/(^|\}\})[^]*?(\{\{|$)/g, blank);
    const found = [
      ...code.replace(/'[^']*'|"[^"]*"|\/\/.*/g, blank).matchAll(/(?<=(?<!variables|request)\.\??)\w+\b(?!\()/g),
    ];
    if (key === 'patchesJson6902') found.push(...value.matchAll(/(?<=path: +["']?\S*\/)\w+/g));
    for (const match of found.filter(([name]) => fields.has(name))) yield { path, start: match.index, name: match[0] };
  }
}

function plant(policy, { path, onKey, start, name }, random) {
  const at = start + 1 + (random % (name.length - 1));
  const misspell = (text) =>
    text.slice(0, at) + (random & 256 ? '' : text[at] === 'x' ? 'z' : 'x') + text.slice(at + 1);
  const planted = structuredClone(policy);
  const holder = path.slice(0, -1).reduce((value, step) => value[step], planted);
  const key = path.at(-1);
  if (!onKey) holder[key] = misspell(holder[key]);
  else {
    holder[misspell(key)] = holder[key];
    delete holder[key];
  }
  return { planted, path: onKey ? path.with(-1, misspell(key)) : path };
}

const policies = globSync('**/*.yaml', { cwd: folder })
  .sort()
  .flatMap((file) => parseYamlDocuments(readFileSync(join(folder, file), 'utf8')).map((value) => ({ file, value })))
  .filter(({ value }) => value?.spec && isLintable(value));
const totals = { errors: 0, warnings: 0, planted: 0, found: 0 };

for (const { file, value } of policies) {
  const before = lint([{ value }]);
  for (const diagnostic of before) {
    totals[`${diagnostic.severity}s`]++;
    console.log(`${diagnostic.severity}[${diagnostic.code}] ${file} ${summarizeDiagnostic(diagnostic)}`);
  }
  const known = new Set(before.map(summarizeDiagnostic));
  const candidates = [...places(value, schemaFields(value))];
  for (let round = 0; round < rounds && candidates.length > 0; round++) {
    const hash = createHash('sha256').update(`${file} ${round}`).digest();
    const place = candidates[hash.readUInt32BE(0) % candidates.length];
    const { planted, path } = plant(value, place, hash.readUInt16BE(4));
    const isPlanted = (found) => String(found.path) === String(path) && !known.has(summarizeDiagnostic(found));
    totals.planted++;
    if (lint([{ value: planted }]).some(isPlanted)) totals.found++;
    else console.log(`missed ${file} ${path.join('.')} ${place.name}`);
  }
}

const share = totals.found / totals.planted;
console.log(`${policies.length} policies: ${totals.errors} errors, ${totals.warnings} warnings`);
console.log(`${totals.found} of ${totals.planted} misspellings found at their place (${(100 * share).toFixed(1)}%)`);
process.exitCode = share >= LEAST_FOUND ? 0 : 1;
