// What counting one review costs with Thyra's own metrics and with prom-client, in microseconds of CPU:
// node bench/metrics.js
// The peer is a whole review by a real server, over a kept-alive TLS connection, with Thyra's own metrics in it.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { Counter, Histogram } from 'prom-client';
import { Agent, request } from 'undici';
import { importSource } from '../scripts/import-source.js';
import { creationOf, median, podSecurityPolicies, workloadPods } from './inputs.js';

const ROUNDS = 5;
const REPEATS = 20;

const folder = 'src/server/webhook/metrics';
const files = ['admission-metrics', 'rule-labels', 'tally'].map((name) => `${folder}/${name}.ts`);
const source = await importSource('src/index.ts', ...files);
const { AdmissionMetrics, BUCKETS, compile, evaluate, noPorts, policyLabels, ruleLabels } = source;

const policies = podSecurityPolicies();
const set = compile(policies.map((value) => ({ value })));
const reviews = workloadPods(100).map((pod) => {
  const admission = creationOf(pod);
  return { admission, results: evaluate(set, { admission, phases: ['validate'] }, noPorts).results };
});

/** The same series in prom-client, with every object of labels made ahead of time, which is its best case. */
function withPromClient() {
  const labelled = reviews.map(({ admission, results }) => [
    {
      request_allowed: 'true',
      request_webhook: 'validate',
      resource_kind: 'Pod',
      resource_namespace: admission.namespace,
    },
    ...results.map(({ policy, rule, outcome }) => ({
      ...policyLabels(policy),
      ...ruleLabels(rule),
      rule_result: outcome.status,
      rule_execution_cause: 'admission_request',
      dry_run: 'false',
      resource_kind: 'Pod',
      resource_namespace: admission.namespace,
      resource_request_operation: 'create',
    })),
  ]);
  const shared = { help: 'x', labelNames: [...new Set(labelled.flat().flatMap(Object.keys))], registers: [] };
  const counter = new Counter({ name: 'count', ...shared });
  const histogram = new Histogram({ name: 'seconds', buckets: BUCKETS, ...shared });
  return (_, at) => {
    for (const labels of labelled[at]) {
      counter.inc(labels);
      histogram.observe(labels, 0.0001);
    }
  };
}

function withOurs() {
  const metrics = new AdmissionMetrics();
  metrics.usePolicies(set.policies);
  return ({ admission, results }) => metrics.countReview('validate', admission, results, true, 0.1);
}

function microsecondsEach(count) {
  const round = () => {
    const before = process.cpuUsage();
    for (let repeat = 0; repeat < REPEATS; repeat++) reviews.forEach(count);
    const { user, system } = process.cpuUsage(before);
    return (user + system) / (reviews.length * REPEATS);
  };
  return median(Array.from({ length: ROUNDS }, round));
}

async function wholeReview() {
  const home = mkdtempSync(join(tmpdir(), 'thyra-bench-'));
  writeFileSync(join(home, 'policies.yaml'), policies.map((policy) => JSON.stringify(policy)).join('\n---\n'));
  const server = spawn(process.execPath, ['bin/thyra.js', 'serve', '--policies', home, '--listen=127.0.0.1:0']);
  const url = await new Promise((resolve) => {
    createInterface(server.stdout).on('line', (line) => line.includes('"listening"') && resolve(JSON.parse(line).url));
  });
  const dispatcher = new Agent({ connect: { rejectUnauthorized: false } });
  const call = async (path, options) => (await request(url + path, { dispatcher, ...options })).body.text();
  const used = async () => 1e6 * Number(/^process_cpu_seconds_total (.+)/m.exec(await call('/metrics'))[1]);
  const send = ({ admission }) =>
    call('/validate', {
      method: 'POST',
      headers: { 'content-type': 'application/json' },
      body: JSON.stringify({ apiVersion: 'admission.k8s.io/v1', kind: 'AdmissionReview', request: admission }),
    });
  const rounds = [];
  while (rounds.length < ROUNDS) {
    const before = await used();
    for (let repeat = 0; repeat < REPEATS; repeat++) await Promise.all(reviews.map(send));
    rounds.push(((await used()) - before) / (reviews.length * REPEATS));
  }
  await dispatcher.close();
  server.kill();
  await once(server, 'exit');
  rmSync(home, { recursive: true });
  return median(rounds);
}

const [ours, theirs] = [withOurs(), withPromClient()].map(microsecondsEach);
const whole = await wholeReview();
console.log(`${policies.length} policies, ${median(reviews.map(({ results }) => results.length))} results a review`);
console.log(
  `a whole review ${whole.toFixed(1)} µs; counting it: ours ${ours.toFixed(1)} µs, prom-client ${theirs.toFixed(1)} µs`,
);
console.log(`prom-client would add ${Math.round((100 * (theirs - ours)) / whole)}% to a review`);
