// Fails unless our CRDs accept all that Kyverno's do, under the same names: node scripts/compare-crds.js FOLDER
import { readFileSync } from 'node:fs';
import { isDeepStrictEqual } from 'node:util';
import { load } from 'js-yaml';
import { globSync } from 'tinyglobby';
import { importSource } from './import-source.js';

/** Kyverno's own working state, which no user writes and Thyra has no use for. */
const INTERNAL_GROUP = 'reports.kyverno.io';
const SAME_IF_OURS = ['type', 'minimum', 'maximum', 'minLength', 'maxLength', 'minItems', 'maxItems', 'not'];

const [folder] = process.argv.slice(2);
if (!folder) throw new Error("name the folder that holds Kyverno's CRDs");

const { customResourceDefinitions } = await importSource('src/install/crds.ts');
const ours = new Map(customResourceDefinitions().map((crd) => [crd.metadata.name, crd.spec]));
const theirs = globSync('**/*.yaml', { cwd: folder, absolute: true })
  .map((file) => load(readFileSync(file, 'utf8')))
  .filter((crd) => crd.spec.group !== INTERNAL_GROUP);
const faults = [];
let fields = 0;

function expectSame(place, mine, wanted) {
  if (!isDeepStrictEqual(mine, wanted)) faults.push(`${place}: ${JSON.stringify(mine)}, not ${JSON.stringify(wanted)}`);
}

function compareSchemas(place, mine, wanted) {
  fields++;
  if (!mine) return faults.push(`${place}: missing`);
  if (mine['x-kubernetes-preserve-unknown-fields'] && !mine.properties) return;
  if (wanted['x-kubernetes-preserve-unknown-fields']) faults.push(`${place}: does not keep unknown fields`);
  if ('default' in wanted) expectSame(`${place} default`, mine.default, wanted.default);
  for (const key of SAME_IF_OURS) if (key in mine) expectSame(`${place} ${key}`, mine[key], wanted[key]);
  for (const key of mine.required ?? []) if (!wanted.required?.includes(key)) faults.push(`${place}: requires ${key}`);
  if (mine.enum && !wanted.enum?.every((value) => mine.enum.includes(value))) faults.push(`${place}: fewer values`);
  for (const key of ['items', 'additionalProperties'])
    if (wanted[key]) compareSchemas(`${place}[]`, mine[key], wanted[key]);
  for (const [key, field] of Object.entries(wanted.properties ?? {}))
    compareSchemas(`${place}.${key}`, mine.properties?.[key], field);
}

function compareCrds(name, mine, wanted) {
  if (!mine) return faults.push(`${name}: missing`);
  expectSame(`${name} scope`, mine.scope, wanted.scope);
  for (const [key, value] of Object.entries(wanted.names)) expectSame(`${name} ${key}`, mine.names[key], value);
  for (const version of wanted.versions.filter(({ served }) => served)) {
    const place = `${name} ${version.name}`;
    const found = mine.versions.find((candidate) => candidate.name === version.name);
    expectSame(`${place} storage`, found?.storage, version.storage);
    expectSame(`${place} status`, found?.subresources?.status, version.subresources?.status);
    if (version.selectableFields) expectSame(`${place} selectable`, found?.selectableFields, version.selectableFields);
    for (const { jsonPath, priority } of version.additionalPrinterColumns ?? []) {
      const isSame = (column) => column.jsonPath === jsonPath && column.priority === priority;
      if (!found?.additionalPrinterColumns.some(isSame)) faults.push(`${place}: no column for ${jsonPath}`);
    }
    compareSchemas(`${place} `, found?.schema.openAPIV3Schema, version.schema.openAPIV3Schema);
  }
}

for (const { metadata, spec } of theirs) compareCrds(metadata.name, ours.get(metadata.name), spec);
console.log([...faults, `${theirs.length} CRDs, ${fields} fields, ${faults.length} differences`].join('\n'));
process.exitCode = faults.length > 0 || theirs.length === 0 ? 1 : 0;
