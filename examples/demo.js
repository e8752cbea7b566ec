// Starts the admission server on the example policies, and plays the API server's part for each example manifest.
import { spawn } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { readdirSync, readFileSync } from 'node:fs';
import { createInterface } from 'node:readline';
import { fileURLToPath } from 'node:url';
import { load } from 'js-yaml';

const here = (path) => fileURLToPath(new URL(path, import.meta.url));

async function addressOf(server) {
  for await (const line of createInterface({ input: server.stdout })) {
    const { msg, url } = JSON.parse(line);
    if (msg === 'listening') return url;
  }
  throw new Error('the server ended before it listened');
}

async function review(url, object) {
  const [version, group = ''] = object.apiVersion.split('/').reverse();
  const request = {
    uid: randomUUID(),
    kind: { group, version, kind: object.kind },
    resource: { group, version, resource: `${object.kind.toLowerCase()}s` },
    name: object.metadata.name,
    namespace: object.metadata.namespace,
    operation: 'CREATE',
    userInfo: { username: 'developer' },
    object,
  };
  const reply = await fetch(url, {
    method: 'POST',
    headers: { 'content-type': 'application/json' },
    body: JSON.stringify({ apiVersion: 'admission.k8s.io/v1', kind: 'AdmissionReview', request }),
  });
  return (await reply.json()).response;
}

async function admit(url, object) {
  const mutation = await review(`${url}/mutate`, object);
  if (!mutation.allowed) return ['denied', mutation.status.message];
  const changes = JSON.parse(Buffer.from(mutation.patch ?? '', 'base64').toString() || '[]');
  const validation = await review(`${url}/validate`, withChanges(object, changes));
  if (!validation.allowed) return ['denied', validation.status.message];
  const described = changes.map(({ op, path, value }) => `${op} ${path}: ${JSON.stringify(value)}`);
  return [changes.length > 0 ? 'mutated' : 'admitted', described.join('\n')];
}

// The example policies only add fields.
function withChanges(object, changes) {
  const changed = structuredClone(object);
  for (const { path, value } of changes) {
    const steps = path.split('/').slice(1);
    const last = steps.pop();
    steps.reduce((parent, step) => parent[step], changed)[last] = value;
  }
  return changed;
}

const serve = ['serve', '--policies', here('policies'), '--listen', '127.0.0.1:0', '--plain-http'];
const server = spawn(process.execPath, [here('../bin/thyra.js'), ...serve], { stdio: ['ignore', 'pipe', 'inherit'] });
process.on('exit', () => server.kill());
try {
  const url = await addressOf(server);
  server.stdout.resume();
  console.log(`Thyra is serving examples/policies at ${url}\n`);
  for (const file of readdirSync(here('manifests')).sort()) {
    const object = load(readFileSync(here(`manifests/${file}`), 'utf8'));
    const [decision, detail] = await admit(url, object);
    const lines = detail.split('\n').filter((line) => line.trim());
    console.log([`${decision.padEnd(9)} ${object.kind} ${object.metadata.name}`, ...lines].join('\n          '), '\n');
  }
} finally {
  server.kill();
}
