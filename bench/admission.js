// Thyra's webhook beside an empty webhook and beside OPA, with the Pod Security checks. Rounds are interleaved.
//
//   node bench/admission.js [--only latency|rate] [--rounds 7] [--seconds 2] [--pods 119] [--no-opa]
//
// `latency` creates Pods through a real API server, as dry runs. `rate` loads each server directly with wrk.
// It exits 1 unless Thyra, in both languages, and OPA deny the same Pods for the same checks. `latency` also holds
// them against the API server's own Pod Security admission.
import { execFileSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { Option, program as command } from 'commander';
import { freePort, startChild, temporaryFolder } from '../test/cluster/child.js';
import { startControlPlane } from '../test/cluster/control-plane.js';
import { eventually } from '../test/cluster/eventually.js';
import { ensurePrograms, program } from '../test/cluster/programs.js';
import { median, medianRatio, podSecurityPolicies, workloadPods } from './inputs.js';
import { mebibytes, post, reviewText, saturate, startStandalone } from './servers.js';

const options = command
  .addOption(new Option('--only <part>').choices(['latency', 'rate']))
  .option('--rounds <count>', 'measured rounds, after one that warms up', Number, 7)
  .option('--seconds <count>', 'of load on each server in a round', Number, 2)
  .option('--pods <count>', 'distinct Pods', Number, 119)
  .option('--no-opa', 'leave OPA out')
  .parse()
  .opts();

const here = (path) => fileURLToPath(new URL(path, import.meta.url));
const pods = workloadPods(options.pods);
const checks = podSecurityPolicies().map(({ metadata }) => metadata.name);
const folder = temporaryFolder('admission');
const [certificate, key] = ['tls.crt', 'tls.key'].map((name) => join(folder.path, name));

/** The list, starting one place later in each round, so that no server always follows the same one. */
const rotated = (list, by) => list.map((_, at) => list[(at + by) % list.length]);

async function startPeer(path, argumentsFor) {
  const port = await freePort();
  const child = startChild(path, argumentsFor(port));
  const url = `https://127.0.0.1:${port}/`;
  await child.until(async () => (await post(url, reviewText(pods[0]), false)).status === 200);
  return { url, pid: child.pid, stop: () => child.kill() };
}

async function startServers() {
  const request = 'req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=bench -addext'.split(' ');
  const files = ['-out', certificate, '-keyout', key];
  execFileSync(program('openssl'), [...request, 'subjectAltName=IP:127.0.0.1', ...files], { stdio: 'pipe' });
  const tls = ['--tls-cert', certificate, '--tls-key', key];
  const servers = {
    empty: await startPeer(process.execPath, (port) => [here('empty-webhook.js'), port, certificate, key]),
    classic: await startStandalone(podSecurityPolicies(), ...tls),
    cel: await startStandalone(podSecurityPolicies({ cel: true }), ...tls),
  };
  if (!options.opa) return servers;
  // By default OPA asks the internet for its newest version, and logs two lines for each request.
  const quiet = ['--skip-version-check', '--log-level=error'];
  const opaTls = [`--tls-cert-file=${certificate}`, `--tls-private-key-file=${key}`];
  const flags = (port) => ['run', '--server', `--addr=127.0.0.1:${port}`, ...quiet, ...opaTls, here('inputs/rego')];
  return { ...servers, opa: await startPeer(program('opa'), flags) };
}

/** For each Pod, the checks that a server's denial names. */
async function failedChecks({ url }) {
  const all = [];
  for (const pod of pods) {
    const { allowed, status } = JSON.parse((await post(url, reviewText(pod))).text).response;
    all.push(allowed ? '' : checks.filter((name) => status.message.includes(name)).join() || status.message);
  }
  return all;
}

/** Gives whether each Pod is denied. */
async function agreedVerdicts(servers) {
  const { empty: _, classic, ...others } = servers;
  const expected = await failedChecks(classic);
  for (const [name, server] of Object.entries(others)) {
    const found = await failedChecks(server);
    const at = found.findIndex((each, index) => each !== expected[index]);
    if (at >= 0) throw new Error(`${pods[at].metadata.name} fails [${expected[at]}], but in ${name} [${found[at]}]`);
  }
  const broken = new Set(expected.filter(Boolean).flatMap((names) => names.split(',')));
  console.log(
    `classic, ${Object.keys(others).join(', ')}: each denies the same ${expected.filter(Boolean).length} of ` +
      `${pods.length} Pods, which break ${broken.size} of ${checks.length} checks`,
  );
  return expected.map(Boolean);
}

/** Each server guards the namespace of its own name. */
function webhookConfiguration(servers) {
  const webhooks = Object.entries(servers).map(([name, { url }]) => ({
    name: `${name}.bench.example.com`,
    clientConfig: { url, caBundle: readFileSync(certificate, 'base64') },
    namespaceSelector: { matchLabels: { 'kubernetes.io/metadata.name': name } },
    rules: [{ apiGroups: [''], apiVersions: ['v1'], operations: ['CREATE'], resources: ['pods'] }],
    admissionReviewVersions: ['v1'],
    sideEffects: 'None',
  }));
  const apiVersion = 'admissionregistration.k8s.io/v1';
  return { apiVersion, kind: 'ValidatingWebhookConfiguration', metadata: { name: 'bench' }, webhooks };
}

async function measureLatency(servers, denied) {
  const cluster = await startControlPlane();
  const create = (pod, namespace) =>
    cluster.send('POST', `/api/v1/namespaces/${namespace}/pods?dryRun=All`, {
      ...pod,
      metadata: { ...pod.metadata, namespace },
    });
  try {
    const names = ['none', 'built-in', ...Object.keys(servers)];
    for (const name of names) {
      const labels = name === 'built-in' ? { 'pod-security.kubernetes.io/enforce': 'restricted' } : {};
      await cluster.create({ apiVersion: 'v1', kind: 'Namespace', metadata: { name, labels } });
    }
    await cluster.create(webhookConfiguration(servers));
    await eventually(async () => (await create(pods[denied.indexOf(true)], 'classic')).status >= 400);

    const medians = Object.fromEntries(names.map((name) => [name, []]));
    for (let round = 0; round <= options.rounds; round++) {
      const times = Object.fromEntries(names.map((name) => [name, []]));
      for (const [at, pod] of pods.entries()) {
        for (const name of rotated(names, at + round)) {
          const started = performance.now();
          const { status, body } = await create(pod, name);
          // A denial skips the rest of the API server's work, so only admitted Pods are timed.
          if (!denied[at]) times[name].push(performance.now() - started);
          const wanted =
            denied[at] && name !== 'none' && name !== 'empty' ? /denied the request|violates PodSecurity/ : undefined;
          const isRight = wanted ? wanted.test(body.message) : status === 201;
          if (!isRight) throw new Error(`${pod.metadata.name} in ${name}: ${status} ${body.message ?? 'admitted'}`);
        }
      }
      if (round > 0) for (const name of names) medians[name].push(median(times[name]));
    }
    console.log(
      "\nCreating a Pod through the API server. Its own Pod Security admission, 'built-in', denies the same Pods.",
    );
    const row = (name) => ({
      'median ms': Number(median(medians[name]).toFixed(2)),
      'beside empty': Number(medianRatio(medians[name], medians.empty).toFixed(2)),
    });
    console.table(Object.fromEntries(names.map((name) => [name, row(name)])));
  } finally {
    await cluster.stop();
  }
}

async function measureRate(servers) {
  const names = Object.keys(servers);
  const loads = Object.fromEntries(names.map((name) => [name, []]));
  for (let round = 0; round <= options.rounds; round++) {
    for (const name of rotated(names, round)) {
      const load = await saturate(servers[name].url, pods, options.seconds);
      if (load.failed > 0) throw new Error(`${name}: ${load.failed} reviews got no verdict`);
      if (round > 0) loads[name].push(load);
    }
  }
  const rates = (name) => loads[name].map(({ rate }) => rate);
  const row = (name) => ({
    'reviews/s': Math.round(median(rates(name))),
    'beside empty': Number(medianRatio(rates(name), rates('empty')).toFixed(2)),
    ...(options.opa && { 'beside OPA': Number(medianRatio(rates(name), rates('opa')).toFixed(2)) }),
    'p99 ms': Number(median(loads[name].map(({ p99 }) => p99)).toFixed(1)),
    'peak MiB': mebibytes(servers[name].pid, 'VmHWM'),
  });
  console.log('\nUnder wrk, with 32 connections.');
  console.table(Object.fromEntries(names.map((name) => [name, row(name)])));
}

ensurePrograms(['openssl', 'wrk', 'etcd', 'kube-apiserver', ...(options.opa ? ['opa'] : [])]);
const servers = await startServers();
try {
  const denied = await agreedVerdicts(servers);
  if (options.only !== 'latency') await measureRate(servers);
  if (options.only !== 'rate') await measureLatency(servers, denied);
} finally {
  await Promise.all(Object.values(servers).map(({ stop }) => stop()));
  folder.remove();
}
