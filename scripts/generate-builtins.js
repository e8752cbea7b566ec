// Rewrites src/kube/generated/ from a real API server with every API turned on: node scripts/generate-builtins.js
import { mkdirSync, writeFileSync } from 'node:fs';
import { startControlPlane } from '../test/cluster/control-plane.js';

const FOLDER = new URL('../src/kube/generated/', import.meta.url);

const cluster = await startControlPlane({
  apiServerFlags: ['--runtime-config=api/all=true', '--feature-gates=AllAlpha=true,AllBeta=true'],
});
const get = (path) => cluster.request('GET', path);

try {
  const { gitVersion } = await get('/version');
  const heading = `// Written by scripts/generate-builtins.js from kube-apiserver ${gitVersion} (Apache-2.0). Do not edit.\n`;
  const versions = await groupVersions();
  const { definitions, kinds } = await readSchemas(versions);
  const rows = (await Promise.all(versions.map(readResources))).flat();
  mkdirSync(FOLDER, { recursive: true });
  writeFileSync(
    new URL('discovery.ts', FOLDER),
    `${heading}export const RESOURCES: readonly string[] = [\n${rows.map((row) => `${literal(row)},\n`).join('')}];\n`,
  );
  writeFileSync(new URL('openapi.ts', FOLDER), heading + table('KINDS', kinds) + table('DEFINITIONS', definitions));
} finally {
  await cluster.stop();
}

/** The server lists groups by priority, and the versions of each with the preferred one first. */
async function groupVersions() {
  const { groups } = await get('/apis');
  const named = groups.flatMap(({ name, versions }) =>
    versions.map(({ version }) => ({ group: name, version, path: `apis/${name}/${version}` })),
  );
  return [{ group: '', version: 'v1', path: 'api/v1' }, ...named];
}

async function readResources({ group, version, path }) {
  const { resources } = await get(`/${path}`);
  return resources.map((row) => {
    const [resource, subresource] = row.name.split('/');
    const { kind } = resources.find(({ name }) => name === resource);
    const bodyKind = subresource && { group: row.group ?? group, version: row.version ?? version, kind: row.kind };
    return { group, version, kind, resource, subresource, bodyKind, namespaced: row.namespaced, verbs: row.verbs };
  });
}

async function readSchemas(versions) {
  const all = {};
  for (const { path } of versions) Object.assign(all, (await get(`/openapi/v3/${path}`)).components.schemas);
  const definitions = {};
  const kinds = {};

  function keep(fullName) {
    const name = fullName.replace(/^io\.k8s\.(api\.|.*\.pkg\.(apis\.)?)/, '');
    if (!(name in definitions)) {
      definitions[name] = undefined;
      definitions[name] = trim(all[fullName]);
    }
    return name;
  }

  function trim({ description: _text, 'x-kubernetes-group-version-kind': _kinds, allOf, $ref, ...schema }) {
    const reference = $ref ?? allOf?.[0].$ref;
    if (reference) schema.$ref = keep(reference.split('/').pop());
    if (typeof schema.default === 'object') delete schema.default;
    for (const key of ['items', 'additionalProperties']) if (schema[key]) schema[key] = trim(schema[key]);
    for (const [key, field] of Object.entries(schema.properties ?? {})) schema.properties[key] = trim(field);
    return schema;
  }

  for (const [fullName, schema] of Object.entries(all)) {
    const [gvk, another] = schema['x-kubernetes-group-version-kind'] ?? [];
    if (!gvk || another || gvk.kind.endsWith('List')) continue;
    kinds[`${gvk.group}/${gvk.version}/${gvk.kind}`] = keep(fullName);
  }
  return { definitions, kinds };
}

// Each item is JSON text, which costs nothing at start-up and is parsed when it is first used.
function literal(value) {
  return `'${(typeof value === 'string' ? value : JSON.stringify(value)).replace(/['\\]/g, '\\$&')}'`;
}

function table(name, entries) {
  const lines = Object.keys(entries)
    .sort()
    .map((key) => `${literal(key)}: ${literal(entries[key])},\n`);
  return `export const ${name}: Readonly<Record<string, string>> = {\n${lines.join('')}};\n`;
}
