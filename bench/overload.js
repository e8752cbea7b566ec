// The server past its capacity, and beside one request that is hard to answer: node bench/overload.js
import { once } from 'node:events';
import { createServer } from 'node:http';
import { Agent } from 'node:https';
import { setTimeout as sleep } from 'node:timers/promises';
import { createSecureContext } from 'node:tls';
import { median, podSecurityPolicies, workloadPods } from './inputs.js';
import { mebibytes, post, reviewText, saturate, startStandalone } from './servers.js';

const SECONDS = 10;
const [ordinary] = workloadPods(5);
const into = (namespace, annotations) => ({ ...ordinary, metadata: { ...ordinary.metadata, namespace, annotations } });
const numbered = (count) => Object.fromEntries(Array.from({ length: count }, (_, at) => [`key-${at}`, 'value']));

function policyFor(namespace, rule) {
  const match = { any: [{ resources: { kinds: ['Pod'], namespaces: [namespace] } }] };
  const spec = { validationFailureAction: 'Enforce', rules: [{ name: 'rule', match, ...rule }] };
  return { apiVersion: 'kyverno.io/v1', kind: 'ClusterPolicy', metadata: { name: namespace }, spec };
}

const silent = createServer(() => {});
await once(silent.listen(0, '127.0.0.1'), 'listening');
const everyPair = 'object.metadata.annotations.all(a, object.metadata.annotations.all(b, a == b || a + b != b + a))';
const server = await startStandalone([
  ...podSecurityPolicies(),
  policyFor('costly', { validate: { cel: { expressions: [{ expression: everyPair }] } } }),
  policyFor('slow', {
    context: [{ name: 'reply', apiCall: { service: { url: `http://127.0.0.1:${silent.address().port}/` } } }],
    validate: { deny: { conditions: [{ key: '{{ reply }}', operator: 'Equals', value: 'no' }] } },
  }),
]);
// Without a context to share, each connection would cost this script more than a review costs the server.
const agent = new Agent({ keepAlive: true, maxFreeSockets: 2000, secureContext: createSecureContext() });

async function timed(action) {
  const started = performance.now();
  const status = await action().then(
    ({ status: code }) => code,
    ({ message }) => message,
  );
  return { status, milliseconds: performance.now() - started };
}

/** Starts `action` at this rate whether or not the earlier ones have ended, as an API server does. */
async function offer(perSecond, seconds, action) {
  const started = performance.now();
  const calls = [];
  while (calls.length < perSecond * seconds) {
    while (calls.length < ((performance.now() - started) / 1000) * perSecond) calls.push(timed(action));
    await sleep(5);
  }
  return Promise.all(calls);
}

function summary(calls) {
  const parts = [...new Set(calls.map(({ status }) => status))].map((status) => {
    const times = calls.filter((call) => call.status === status).map(({ milliseconds }) => milliseconds);
    return `${times.length} x ${status}, median ${median(times).toFixed(0)} ms, slowest ${Math.max(...times).toFixed(0)} ms`;
  });
  return parts.join('; ');
}

function sending(pod) {
  const body = reviewText(pod);
  return () => post(`${server.url}?timeout=10s`, body, agent);
}

try {
  // A review that takes milliseconds lets one machine offer three times what the server can answer.
  const heavy = into('costly', numbered(150));
  const { rate } = await saturate(server.url, [heavy], 4);
  // To open them all at once would overload this script, and not the server. wrk does that below.
  for (let count = 20; count <= 200; count += 20) await Promise.all(Array.from({ length: count }, sending(ordinary)));
  const [calls, probes] = await Promise.all([
    offer(3 * rate, SECONDS, sending(heavy)),
    offer(2, SECONDS, () => server.probe('/livez')),
  ]);
  console.log(`capacity ${rate.toFixed(0)} reviews/s; three times that for ${SECONDS} s: ${summary(calls)}`);
  console.log(`probes meanwhile: ${summary(probes)}; peak ${mebibytes(server.pid, 'VmHWM')} MiB`);
  console.log(`straight afterwards: ${summary(await offer(100, 1, sending(ordinary)))}`);

  const [flood, floodProbes] = await Promise.all([
    saturate(server.url, [heavy], SECONDS, 1000),
    offer(2, SECONDS, () => server.probe('/livez')),
  ]);
  const verdicts = `${flood.count} answers, ${flood.count - flood.failed} of them verdicts`;
  console.log(
    `1,000 new connections that never pause: ${verdicts}, slowest ${flood.slowest}, errors ${flood.socketErrors}`,
  );
  console.log(`probes meanwhile: ${summary(floodProbes)}; peak ${mebibytes(server.pid, 'VmHWM')} MiB`);
  await sleep(1000);

  const hard = {
    'a policy that spends its whole budget': into('costly', numbered(5000)),
    'a lookup that never answers': into('slow'),
    'an object of 3 MB': into('large', numbered(140_000)),
  };
  for (const [name, pod] of Object.entries(hard)) {
    const [itself, others] = await Promise.all([timed(sending(pod)), offer(100, 2, sending(ordinary))]);
    console.log(`${name}: ${summary([itself])}. Others meanwhile: ${summary(others)}`);
  }
} finally {
  agent.destroy();
  silent.close().closeAllConnections();
  await server.stop();
}
