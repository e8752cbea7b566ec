// How long one costly review holds up an unrelated one: node bench/stalls.js [CASE...]
// It counts the CPU time of the server's main thread, and not the time that it waits for a core. It needs Linux.
import { readFileSync } from 'node:fs';
import { Agent } from 'node:https';
import { setTimeout as sleep } from 'node:timers/promises';
import { post, reviewText, startStandalone } from './servers.js';

const CONTAINERS = 'request.object.spec.containers';

const times = (count, make) => Array.from({ length: count }, (_, at) => make(at));

function pod(containers, metadata = {}) {
  const spec = { containers: times(containers, (at) => ({ name: `c${at}`, image: 'nginx:1' })) };
  return { apiVersion: 'v1', kind: 'Pod', metadata: { name: 'web', namespace: 'costly', ...metadata }, spec };
}

function classic(rules, name = 'costly') {
  const match = { any: [{ resources: { kinds: ['Pod'], namespaces: ['costly'] } }] };
  const named = [rules].flat().map((rule, at) => ({ name: `rule-${at}`, match, ...rule }));
  const spec = { validationFailureAction: 'Enforce', rules: named };
  return { apiVersion: 'kyverno.io/v1', kind: 'ClusterPolicy', metadata: { name }, spec };
}

const denying = (key) => ({ validate: { deny: { conditions: { all: [{ key, operator: 'Equals', value: true }] } } } });
const merging = (container) => ({ patchStrategicMerge: { spec: { containers: [container] } } });
const looping = (patch) => ({ mutate: { foreach: [{ list: CONTAINERS, ...patch }] } });

const pattern = { validate: { pattern: { spec: { containers: [{ image: '!*:bad', name: '?*' }] } } } };
const defaults = looping(merging({ '(name)': '{{ element.name }}', resources: { requests: { '+(cpu)': '1' } } }));
const patches = looping({
  patchesJson6902: '[{ "op": "add", "path": "/spec/containers/{{ elementIndex }}/tty", "value": true }]',
});
const search = denying("{{ regex_match('(a|b)*a[ab]{900}[cd]', request.object.metadata.annotations.text) }}");
const text = times(100_000, (at) => 'ab'[Math.floor(Math.abs(Math.sin(at)) * 1000) % 2]).join('');
const expression = 'object.spec.containers.all(a, object.spec.containers.all(b, a.name != b.image))';
const wide = (keys) => pod(1, { annotations: Object.fromEntries(times(keys, (at) => [`key-${at}`, 'value'])) });
const everyContainer = classic({ mutate: merging({ '(name)': '*', tty: true }) });
const annotating = classic({ mutate: { patchStrategicMerge: { metadata: { annotations: { added: 'yes' } } } } });

/** Each case has the webhook's path, the policies and the Pod. */
const CASES = {
  'merge-loop': ['mutate', [classic(defaults)], pod(5000)],
  'patch-loop': ['mutate', [classic(patches)], pod(5000)],
  regex: ['validate', [classic(search)], pod(1, { annotations: { text } })],
  cel: ['validate', [classic({ validate: { cel: { expressions: [{ expression }] } } })], pod(5000)],
  policies: ['validate', times(300, (at) => classic(pattern, `costly-${at}`)), pod(5000)],
  rules: ['validate', [classic(times(300, () => pattern))], pod(5000)],
  'pod-security': ['validate', [classic({ validate: { podSecurity: { level: 'restricted' } } })], pod(5000)],
  images: ['validate', [classic(denying('{{ length(images.containers) }}'))], pod(5000)],
  // These two are just small enough to be read on the main thread.
  'medium-list': ['mutate', [everyContainer], pod(14_000)],
  'medium-map': ['mutate', [annotating], wide(26_000)],
  'long-list': ['mutate', [everyContainer], pod(40_000)],
  'wide-map': ['validate', [classic(pattern)], wide(140_000)],
  'longest-list': ['mutate', [everyContainer], pod(195_000)],
  'widest-map': ['mutate', [annotating], wide(350_000)],
  'long-denial': ['validate', [classic({ validate: { podSecurity: { level: 'restricted' } } })], pod(40_000)],
};

async function longestWait([path, policies, costly]) {
  const server = await startStandalone(policies);
  const agent = new Agent({ keepAlive: true });
  const cpuTime = () => parseInt(readFileSync(`/proc/${server.pid}/task/${server.pid}/schedstat`, 'utf8'), 10) / 1e6;
  const ordinary = reviewText(pod(1, { namespace: 'other' }));
  const sendOrdinary = () => post(server.url, ordinary, agent);
  try {
    // An API server keeps its connections open, so the handshakes are made first.
    await Promise.all([sendOrdinary(), sendOrdinary()]);
    const body = reviewText(costly);
    const answer = post(new URL(`/${path}?timeout=30s`, server.url).href, body, agent);
    let longest = 0;
    do {
      const before = cpuTime();
      await sendOrdinary();
      longest = Math.max(longest, cpuTime() - before);
    } while (!(await Promise.race([answer, sleep(1)])));
    return { longest, size: body.length, ...JSON.parse((await answer).text).response };
  } finally {
    agent.destroy();
    await server.stop();
  }
}

for (const name of process.argv.length > 2 ? process.argv.slice(2) : Object.keys(CASES)) {
  if (!CASES[name]) throw new Error(`the cases are ${Object.keys(CASES).join(', ')}`);
  const { longest, size, allowed, status } = await longestWait(CASES[name]);
  const verdict = allowed ? 'admitted' : `denied: ${status.message.replaceAll(/\s+/g, ' ').slice(-70)}`;
  console.log(`${name}: ${Math.round(size / 1024)} KiB; longest wait ${Math.round(longest)} ms of CPU; ${verdict}`);
}
