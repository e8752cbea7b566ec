// Servers for the benchmarks, and load on them. Everything is on loopback, and every load ends by itself.
import { execFile } from 'node:child_process';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { freePort, startChild, temporaryFolder } from '../test/cluster/child.js';
import { exchange } from '../test/cluster/http.js';
import { ensurePrograms } from '../test/cluster/programs.js';
import { THYRA } from '../test/cluster/thyra.js';
import { creationOf } from './inputs.js';

const WRK_SCRIPT = `
local all, at = {}, 0
function init()
  for body in io.lines("reviews.jsonl") do
    all[#all + 1] = wrk.format("POST", nil, {["Content-Type"] = "application/json"}, body)
  end
end
function request() at = at % #all + 1; return all[at] end
function done(_, latency) print("p99 " .. latency:percentile(99)) end`;

export const reviewText = (pod) =>
  JSON.stringify({ apiVersion: 'admission.k8s.io/v1', kind: 'AdmissionReview', request: creationOf(pod) });

export const post = (url, body, agent) =>
  exchange(url, {
    method: 'POST',
    headers: { 'content-type': 'application/json' },
    body,
    agent,
    rejectUnauthorized: false,
  });

/** `serve --policies`, over TLS. */
export async function startStandalone(policies, ...more) {
  const folder = temporaryFolder('bench');
  const file = join(folder.path, 'policies.yaml');
  writeFileSync(file, policies.map((policy) => JSON.stringify(policy)).join('\n---\n'));
  const [address, probes] = [`127.0.0.1:${await freePort()}`, `127.0.0.1:${await freePort()}`];
  const flags = ['--policies', file, '--listen', address, '--probe-listen', probes];
  const child = startChild(process.execPath, [THYRA, 'serve', ...flags, ...more]);
  const probe = (path) => exchange(`http://${probes}${path}`, { agent: false });
  await child.until(async () => (await probe('/readyz')).status === 200);
  return { url: `https://${address}/validate`, pid: child.pid, probe, stop: () => child.kill().then(folder.remove) };
}

/** Sends reviews of these Pods as fast as they are answered. Gives their rate, p99 in ms, and how many got no verdict. */
export async function saturate(url, pods, seconds, connections = 32) {
  ensurePrograms(['wrk']);
  const folder = temporaryFolder('wrk');
  writeFileSync(join(folder.path, 'reviews.jsonl'), pods.map(reviewText).join('\n'));
  writeFileSync(join(folder.path, 'post.lua'), WRK_SCRIPT);
  const flags = ['-t1', `-c${connections}`, `-d${seconds}s`, '--timeout', '10s', '-s', 'post.lua'];
  const { stdout } = await promisify(execFile)('wrk', [...flags, url], { cwd: folder.path }).finally(folder.remove);
  const faults =
    stdout
      .match(/(?:Non-2xx|Socket errors).*/g)
      ?.join(' ')
      .replace('2xx or 3xx', '') ?? '';
  return {
    rate: Number(/Requests\/sec:\s+(\S+)/.exec(stdout)[1]),
    count: Number(/(\d+) requests in/.exec(stdout)[1]),
    p99: Number(/^p99 (\d+)/m.exec(stdout)[1]) / 1000,
    slowest: /Latency(?:\s+\S+){2}\s+(\S+)/.exec(stdout)[1],
    socketErrors: /Socket errors: (.*)/.exec(stdout)?.[1] ?? 'none',
    failed: (faults.match(/\d+/g) ?? []).reduce((sum, count) => sum + Number(count), 0),
  };
}

/** `VmRSS` is what a process holds now, and `VmHWM` the most that it has held. */
export function mebibytes(pid, field) {
  const [, kibibytes] = new RegExp(`${field}:\\s+(\\d+)`).exec(readFileSync(`/proc/${pid}/status`, 'utf8'));
  return Math.round(kibibytes / 1024);
}

/** Stores the Pods, so that reports and events have something to be about, and gives them as stored. */
export async function storePods(cluster, pods) {
  for (const name of new Set(pods.map(({ metadata }) => metadata.namespace))) {
    await cluster.create({ apiVersion: 'v1', kind: 'Namespace', metadata: { name } });
  }
  const stored = [];
  for (const pod of pods) {
    const { uid } = (await cluster.create(pod)).metadata;
    stored.push({ ...pod, metadata: { ...pod.metadata, uid } });
  }
  return stored;
}
