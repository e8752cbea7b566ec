import { execFileSync } from 'node:child_process';
import { once } from 'node:events';
import { mkdirSync, rmSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { Agent, request as requestTls } from 'node:https';
import { connect } from 'node:net';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { connect as connectTls } from 'node:tls';
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { issue } from '../../src/controllers/certificates/issue.ts';
import { applyPatch } from '../../src/values/json/patch.ts';
import { LARGE_BODY_BYTES } from '../../src/server/webhook/exchange.ts';
import { MAX_BODY_BYTES } from '../../src/server/webhook/load.ts';
import { startChild, temporaryFolder } from '../cluster/child.js';
import { eventually } from '../cluster/eventually.js';
import { exchange } from '../cluster/http.js';
import { runThyra, THYRA } from '../cluster/thyra.js';
import { addLabel, clusterPolicy, pod, requireLabel, reviewOf, validatingPolicy } from './fixtures.ts';

const folder = temporaryFolder('serve');
afterAll(() => folder.remove());

function write(name, ...documents) {
  const text = documents.map((each) => (typeof each === 'string' ? each : JSON.stringify(each))).join('\n---\n');
  writeFileSync(join(folder.path, name), text);
  return join(folder.path, name);
}

async function serve(policies, ...flags) {
  const child = startChild(process.execPath, [
    THYRA,
    'serve',
    '--policies',
    policies,
    '--listen',
    '127.0.0.1:0',
    ...flags,
  ]);
  const logged = (msg) =>
    child
      .log()
      .split('\n')
      .filter((line) => line.includes(`"msg":"${msg}"`))
      .map((line) => JSON.parse(line));
  await child.until(() => logged('listening').length > 0);
  const [{ url }] = logged('listening');
  const send = (path, options = {}) => exchange(url + path, { rejectUnauthorized: false, agent: false, ...options });
  const post = (path, body, options = {}) =>
    send(path, { method: 'POST', headers: { 'content-type': 'application/json' }, body, ...options });
  const review = async (path, object) => JSON.parse((await post(path, JSON.stringify(reviewOf(object)))).text).response;
  return { ...child, url, logged, send, post, review };
}

async function serveForTest(policies, ...flags) {
  const server = await serve(policies, ...flags);
  onTestFinished(async () => void (await server.kill()));
  return server;
}

/** A service of the test's own, which answers only when told to. */
async function startService(onRequest) {
  const service = createServer(onRequest);
  await once(service.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => service.close().closeAllConnections());
  return { service, url: `http://127.0.0.1:${service.address().port}` };
}

const asking = (name, url, failurePolicy) =>
  clusterPolicy(
    name,
    {
      context: [{ name: 'answer', apiCall: { service: { url } } }],
      validate: {
        failureAction: 'Enforce',
        deny: { conditions: { any: [{ key: '{{ answer.ok }}', operator: 'NotEquals', value: true }] } },
      },
    },
    { failurePolicy },
  );

describe('with the default certificate', () => {
  let server;
  beforeAll(async () => {
    const warning = requireLabel('owner', { emitWarning: true }, 'Audit');
    server = await serve(write('usual.yaml', requireLabel('team'), warning, addLabel('seen')));
  });
  afterAll(() => server.kill());

  test('admits, warns, and denies in Kyverno’s wording', async () => {
    expect(server.url).toMatch(/^https:/);
    expect(await server.review('/validate', pod({ team: 'a', owner: 'b' }))).toMatchObject({
      uid: 'u1',
      allowed: true,
    });
    expect((await server.review('/validate', pod({ team: 'a' }))).warnings[0]).toContain('needs owner');
    const { allowed, status } = await server.review('/validate', pod());
    expect(allowed).toBe(false);
    expect(status.message).toContain('resource Pod/default/web was blocked due to the following policies');
    await eventually(() =>
      expect(server.logged('denied')).toMatchObject([{ user: 'ada', rules: 'require-team/rule' }]),
    );
    expect(server.logged('admitted')).toEqual([]);
  });

  test('mutates with a patch, and does not validate there', async () => {
    const { allowed, patchType, patch } = await server.review('/mutate', pod());
    expect([allowed, patchType]).toEqual([true, 'JSONPatch']);
    expect(applyPatch(pod(), JSON.parse(atob(patch)))).toEqual(pod({ seen: 'yes' }));
  });

  test('refuses what is not a review, and goes on serving', async () => {
    const statusOf = async (...call) => (await server.post(...call)).status;
    expect(await statusOf('/validate', '{"apiVersion":')).toBe(400);
    expect(await statusOf('/validate', JSON.stringify(reviewOf(null)))).toBe(400);
    expect(await statusOf('/validate', '['.repeat(100_000) + ']'.repeat(100_000))).toBe(400);
    expect(await statusOf('/validate', '{}', { headers: { 'content-type': 'text/plain' } })).toBe(415);
    expect(await statusOf('/elsewhere', '{}')).toBe(404);
    expect((await server.send('/validate')).status).toBe(405);
    const headers = { 'content-type': 'application/json', connection: 'keep-alive' };
    const unfinished = async (moreHeaders, body) => {
      const options = {
        method: 'POST',
        headers: { ...headers, ...moreHeaders },
        rejectUnauthorized: false,
        agent: false,
      };
      const request = requestTls(`${server.url}/validate`, options).on('error', () => {});
      // A socket that is destroyed with a write still pending raises an error that nothing can catch.
      const written = new Promise((resolve) => request.write(body, resolve));
      const [[response]] = await Promise.all([once(request, 'response'), written]);
      const [reason] = await once(response.setEncoding('utf8'), 'data');
      request.destroy();
      return [response.statusCode, reason];
    };
    const tooLarge = [413, expect.stringContaining(String(MAX_BODY_BYTES))];
    expect(await unfinished({ 'content-length': MAX_BODY_BYTES + 1 }, ' ')).toEqual(tooLarge);
    expect(await unfinished({}, ' '.repeat(MAX_BODY_BYTES + 1))).toEqual(tooLarge);
    expect((await server.review('/validate', pod({ team: 'a' }))).allowed).toBe(true);
  });

  test('answers probes, and gives Kyverno’s metrics', async () => {
    for (const path of ['/livez', '/readyz']) expect((await server.send(path)).status).toBe(200);
    const request = { namespace: 'metered' };
    for (let turn = 0; turn < 2; turn++)
      await server.post('/validate', JSON.stringify(reviewOf(pod({}, 'metered'), request)));
    const lines = (await server.send('/metrics')).text.split('\n');
    const sample = (...parts) => lines.filter((line) => parts.every((part) => line.includes(part)));
    expect(sample('kyverno_policy_results_total', 'metered', 'require-team')).toEqual([
      'kyverno_policy_results_total{policy_name="require-team",policy_namespace="-",policy_type="cluster",' +
        'policy_background_mode="true",policy_validation_mode="enforce",rule_name="rule",rule_type="validate",' +
        'rule_result="fail",rule_execution_cause="admission_request",dry_run="false",resource_kind="Pod",' +
        'resource_namespace="metered",resource_request_operation="create"} 2',
    ]);
    expect(sample('kyverno_admission_requests_total', 'metered', 'request_allowed="false"', '} 2')).toHaveLength(1);
    expect(sample('kyverno_admission_review_duration_seconds_bucket', 'le="+Inf"')).not.toEqual([]);
    expect(sample('kyverno_policy_execution_duration_seconds_sum', 'require-team')).not.toEqual([]);
  });
});

test('a Namespace that is not among the files is an error for a rule that selects by it', async () => {
  const match = { any: [{ resources: { kinds: ['Pod'], namespaceSelector: { matchLabels: { tier: 'prod' } } } }] };
  const policy = clusterPolicy('prod', { match, validate: { failureAction: 'Enforce', deny: {} } });
  const server = await serveForTest(write('selecting.yaml', policy), '--plain-http');
  const { allowed, status } = await server.review('/validate', pod());
  expect([allowed, status.message]).toEqual([false, expect.stringContaining('Namespace default')]);
});

test('reloads changed files, and keeps the last good set when they are broken', async () => {
  const server = await serveForTest(write('changing.yaml', requireLabel('team')), '--plain-http');
  write('changing.yaml', requireLabel('tier'));
  await eventually(async () => (await server.review('/validate', pod({ tier: 'a' }))).allowed);
  const cutOff = { ...requireLabel('tier'), spec: { rules: null } };
  for (const [turn, broken] of ['a: [', clusterPolicy('typo', { validat: {} }), '', cutOff].entries()) {
    write('changing.yaml', broken);
    await eventually(() => server.logged('kept the last good policies').length > turn);
    expect((await server.review('/validate', pod())).status.message).toContain('needs tier');
  }
});

test('keeps the policies of one file among several that is emptied, until the file is deleted', async () => {
  mkdirSync(join(folder.path, 'several'));
  write('several/team.yaml', requireLabel('team'));
  const tier = write('several/tier.yaml', requireLabel('tier'));
  const server = await serveForTest(join(folder.path, 'several'), '--plain-http');
  for (const [turn, remains] of ['', '---\n# Source: tier.yaml\n'].entries()) {
    write('several/tier.yaml', remains);
    await eventually(() => expect(server.logged('kept the last good policies')[turn].error).toContain('tier.yaml'));
    expect((await server.review('/validate', pod({ team: 'a' }))).allowed).toBe(false);
  }
  rmSync(tier);
  await eventually(async () => (await server.review('/validate', pod({ team: 'a' }))).allowed);
});

test('does not start with an empty file among its policies, though a file for another tool is no fault', async () => {
  mkdirSync(join(folder.path, 'rendered'));
  write('rendered/team.yaml', requireLabel('team'));
  write('rendered/values.yaml', 'replicas: 2\n');
  write('rendered/tier.yaml', '');
  write('rendered/zone.yaml', '---\n# Source: zone.yaml\n');
  const { code, stderr } = await runThyra('serve', '--listen=127.0.0.1:0', '--policies', join(folder.path, 'rendered'));
  expect(code).toBe(2);
  expect(stderr.match(/\w+\.yaml/g)).toEqual(['tier.yaml', 'zone.yaml']);
});

test('outside a Pod it does not take a cluster that no flag names', async () => {
  const env = { ...process.env, KUBECONFIG: write('kubeconfig', {}) };
  const ended = await startChild(process.execPath, [THYRA, 'serve', '--listen', '127.0.0.1:0'], { env }).exited;
  expect(ended).toMatchObject({ code: 2, stderr: expect.stringContaining('--kubeconfig, --context or --webhook-url') });
});

test('with --client-ca it answers only the named callers, and probes need no certificate', async () => {
  // Each signs itself, so it is its own authority.
  const [named, other, stranger] = ['api-server', 'other', 'api-server'].map((name) => {
    const order = `req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout - -subj /CN=${name}`;
    const pem = execFileSync('openssl', order.split(' '), { encoding: 'utf8', stdio: 'pipe' });
    return { key: pem, cert: pem.slice(pem.indexOf('-----BEGIN CERTIFICATE')) };
  });
  const flags = ['--client-ca', write('clients.crt', named.cert + other.cert), '--client-names', 'api-server'];
  const server = await serveForTest(write('clients.yaml', requireLabel('team')), ...flags);
  const statusAs = async (caller) => (await server.post('/validate', JSON.stringify(reviewOf(pod())), caller)).status;
  expect(await Promise.all([named, other, stranger, {}].map(statusAs))).toEqual([200, 403, 403, 403]);
  const resuming = { agent: new Agent() };
  expect([await statusAs(resuming), await statusAs(resuming)]).toEqual([403, 403]);
  expect((await server.send('/readyz')).status).toBe(200);
  write('clients.crt', stranger.cert);
  await eventually(async () => expect([await statusAs(stranger), await statusAs(named)]).toEqual([200, 403]));
});

test('a connection that has sent no request does not hold up the shutdown', async () => {
  const server = await serveForTest(write('silent.yaml', requireLabel('team')));
  const address = { host: '127.0.0.1', port: Number(new URL(server.url).port), rejectUnauthorized: false };
  const [bare, greeted] = [connect(address), connectTls(address)].map((socket) => socket.on('error', () => {}));
  await Promise.all([once(bare, 'connect'), once(greeted, 'secureConnect')]);
  server.signal('SIGTERM');
  // The drain gives up on open connections after 30 seconds.
  expect(await Promise.race([server.exited, sleep(20_000, 'still running', { ref: false })])).toMatchObject({
    code: 0,
  });
});

test('does not start without usable policies or a usable certificate', async () => {
  const start = (...flags) => runThyra('serve', '--listen', '127.0.0.1:0', '--policies', ...flags);
  const broken = await start(write('broken.yaml', clusterPolicy('typo', { validat: {} })));
  expect(broken).toMatchObject({ code: 2, stderr: expect.stringContaining('broken.yaml:1:') });
  const good = write('good.yaml', requireLabel('team'));
  const notPem = await start(good, '--tls-cert', good, '--tls-key', good);
  expect(notPem).toMatchObject({ code: 2, stderr: expect.stringContaining('are not a certificate and its key') });
});

test('serves the given certificate, and its successor', async () => {
  const next = async () => {
    const pair = await issue({ commonName: 'test', hosts: ['127.0.0.1'], milliseconds: 3_600_000 });
    return {
      ca: pair.cert,
      flags: ['--tls-cert', write('tls.crt', pair.cert), '--tls-key', write('tls.key', pair.key)],
    };
  };
  const first = await next();
  const server = await serveForTest(write('tls.yaml', requireLabel('team')), ...first.flags);
  const probe = ({ ca }) => server.send('/livez', { ca, rejectUnauthorized: true });
  await probe(first);
  const second = await next();
  await eventually(() => probe(second));
  await expect(probe(first)).rejects.toThrow('certificate');
});

test('a lookup that outlasts the deadline is an error of its policy, under that policy’s failurePolicy', async () => {
  const { url } = await startService(() => {});
  const policies = write('slow.yaml', asking('strict', `${url}/a`, 'Fail'), asking('lax', `${url}/b`, 'Ignore'));
  const server = await serveForTest(policies, '--plain-http');
  const { allowed, status } = await server.review('/validate?timeout=1s', pod());
  expect(allowed).toBe(false);
  expect(status.message).toMatch(/strict[^]*deadline/);
  expect(status.message).not.toContain('lax');
});

test('the answer does not wait for the lookup of an Audit rule, whose result still comes', async () => {
  const replies = [];
  const { url } = await startService((_, reply) => replies.push(reply));
  const auditing = (name, spec) => {
    const policy = asking(name, `${url}/${name}`, 'Fail');
    policy.spec.rules[0].validate.failureAction = 'Audit';
    return { ...policy, spec: { ...policy.spec, ...spec } };
  };
  const mixed = auditing('mixed');
  mixed.spec.rules.push({ ...requireLabel('team').spec.rules[0], name: 'enforced' });
  const server = await serveForTest(
    write('audit.yaml', mixed, auditing('warning', { emitWarning: true })),
    '--plain-http',
  );
  const { status } = await server.review('/validate?timeout=30s', pod());
  expect(status.message).toContain('needs team');
  // The service has not answered yet, and was asked once for each policy.
  await eventually(() => replies.length === 2);
  for (const reply of replies) reply.end('{"ok":false}');
  await eventually(async () => {
    const counted = (await server.send('/metrics')).text.match(
      /^kyverno_policy_results_total.*rule_result="fail".* 1$/gm,
    );
    expect(counted).toHaveLength(3);
  });
  expect(replies).toHaveLength(2);
});

test('past its capacity it refuses with Retry-After, gives the rest their verdict, and recovers', async () => {
  const expression = 'object.metadata.labels.all(a, object.metadata.labels.all(b, a == b || a + b != b + a))';
  const costly = clusterPolicy('costly', { validate: { cel: { expressions: [{ expression }] } } });
  const server = await serveForTest(write('costly.yaml', costly, requireLabel('team')), '--plain-http');
  // A review takes a few milliseconds: long enough to queue, and too short to move to the second thread.
  const labels = Object.fromEntries(Array.from({ length: 120 }, (_, at) => [`key-${at}`, '']));
  const body = JSON.stringify(reviewOf(pod(labels)));
  const calls = [];
  let refusal;
  while (!refusal && calls.length < 1500) {
    const call = server.post('/validate?timeout=30s', body);
    calls.push(call.then((reply) => (reply.status === 429 ? (refusal = reply) : reply)));
    await sleep(1);
  }
  const answered = (await Promise.all(calls)).filter(({ status }) => status !== 429);
  expect(refusal).toMatchObject({ headers: { 'retry-after': '1' }, text: expect.stringContaining('queue for over') });
  expect(new Set(answered.map(({ text }) => JSON.parse(text).response.allowed))).toEqual(new Set([false]));
  expect((await server.review('/validate', pod({ team: 'a' }))).allowed).toBe(true);
});

test('on SIGTERM it turns unready, finishes the open review and exits 0', async () => {
  const { service, url } = await startService(() => {});
  const server = await serveForTest(
    write('drain.yaml', asking('slow', url, 'Fail')),
    '--plain-http',
    '--shutdown-delay',
    '2s',
  );
  const open = server.review('/validate?timeout=30s', pod());
  const [, reply] = await once(service, 'request');
  server.signal('SIGTERM');
  await eventually(async () => (await server.send('/readyz').catch(() => ({ status: 503 }))).status === 503);
  await eventually(() => expect(server.send('/livez')).rejects.toThrow('ECONNREFUSED'));
  reply.end('{"ok":true}');
  expect((await open).allowed).toBe(true);
  expect((await server.exited).code).toBe(0);
});

describe('with two workers', () => {
  async function serveTwice(name, ...policies) {
    const server = await serveForTest(write(name, ...policies), '--workers', '2');
    await eventually(() => server.logged('listening').length === 2);
    return server;
  }

  test('both judge, under one certificate, and one scrape holds the counts of both', async () => {
    const server = await serveTwice('two.yaml', requireLabel('team'));
    const certificates = new Set();
    for (let count = 0; count < 6; count++) {
      expect((await server.review('/validate', pod())).allowed).toBe(false);
      const socket = connectTls({ host: '127.0.0.1', port: new URL(server.url).port, rejectUnauthorized: false });
      await once(socket, 'secureConnect');
      certificates.add(socket.getPeerCertificate().fingerprint256);
      socket.destroy();
      await server.send('/livez');
    }
    expect(certificates.size).toBe(1);
    const { text } = await server.send('/metrics');
    const counts = [...text.matchAll(/^kyverno_admission_requests_total\{worker="(\d)",.* (\d+)$/gm)];
    expect(counts.map(([, worker]) => worker)).toEqual(['0', '1']);
    expect(Number(counts[0][2]) + Number(counts[1][2])).toBe(6);
    expect(text.match(/^# TYPE process_resident_memory_bytes .*\n.*\n.*/gm)).toEqual([
      expect.stringMatching(/gauge\n\w+\{worker="0"\} \d+\n\w+\{worker="1"\} \d+$/),
    ]);
    expect((await server.kill('SIGTERM')).code).toBe(0);
    expect(server.logged('stopped')).toHaveLength(2);
  });

  test('when one dies, the other drains and the server ends with a failure', async () => {
    const server = await serveTwice('dying.yaml', requireLabel('team'));
    process.kill(server.logged('listening')[0].pid, 'SIGKILL');
    expect((await server.exited).code).toBe(1);
    expect(server.logged('stopped')).toHaveLength(1);
  });

  test('a start that fails ends them all', async () => {
    const { code, stderr } = await runThyra('serve', '--workers', '2', '--policies', write('none.yaml', pod()));
    expect([code, stderr]).toEqual([2, expect.stringContaining('no policies in')]);
    const flags = ['--policies', write('one.yaml', requireLabel('team')), '--otlp-traces', 'not a url'];
    expect((await runThyra('serve', '--workers', '2', ...flags)).code).toBe(2);
  });
});

test('in shadow it only logs, and it sends traces', async () => {
  let exported = '';
  const collector = await startService((request, reply) =>
    request.on('data', (chunk) => (exported += chunk)).on('end', () => reply.end('{}')),
  );
  const policies = write('shadow.yaml', requireLabel('team'), addLabel('seen'));
  const server = await serveForTest(
    policies,
    '--plain-http',
    '--shadow',
    '--otlp-traces',
    `${collector.url}/v1/traces`,
  );
  for (const path of ['/mutate', '/validate'])
    expect(await server.review(path, pod())).toEqual({ uid: 'u1', allowed: true });
  await server.kill('SIGTERM');
  expect(server.logged('would have denied')).toMatchObject([{ rules: 'require-team/rule' }]);
  expect(server.logged('would have mutated')).toMatchObject([{ paths: ['/metadata/labels/seen'] }]);
  const { spans } = JSON.parse(exported).resourceSpans[0].scopeSpans[0];
  expect(spans.map(({ name }) => name)).toEqual(['RULE rule', 'MUTATE', 'RULE rule', 'VALIDATE']);
});

test('a costly policy is judged on another thread, with its lookups, while other reviews go on', async () => {
  const settings = {
    apiVersion: 'v1',
    kind: 'ConfigMap',
    metadata: { name: 'settings', namespace: 'default' },
    data: { owner: 'ops' },
  };
  const key = "{{ regex_match('(a|b)*a[ab]{100}[cd]', request.object.metadata.annotations.text || '') }}";
  const costly = clusterPolicy('costly', {
    context: [{ name: 'settings', configMap: { name: 'settings', namespace: 'default' } }],
    preconditions: { all: [{ key, operator: 'Equals', value: false }] },
    mutate: { patchStrategicMerge: { metadata: { labels: { owner: '{{ settings.data.owner }}' } } } },
  });
  const server = await serveForTest(write('costly.yaml', addLabel('early'), costly, settings));
  const text = Array.from({ length: 50_000 }, (_, at) => 'ab'[Math.floor(Math.abs(Math.sin(at)) * 1000) % 2]).join('');
  // A mutation turns so wide a map into a version, which cannot be sent to a thread as it is.
  const labels = Object.fromEntries(Array.from({ length: 150 }, (_, at) => [`label-${at}`, 'x']));
  const heavy = { ...pod(), metadata: { ...pod(labels).metadata, annotations: { text } } };
  let answer;
  const done = server.review('/mutate', heavy).then((response) => (answer = response));
  let others = 0;
  while (!answer) others += Number((await server.review('/validate', pod())).allowed);
  await done;
  expect(others).toBeGreaterThan(3);
  expect(applyPatch(heavy, JSON.parse(atob(answer.patch))).metadata.labels).toEqual({
    ...labels,
    early: 'yes',
    owner: 'ops',
  });
});

test('a small Pod that mutation makes large gets its whole patch, up to a limit', async () => {
  const text = 'x'.repeat(20_000);
  const padding = clusterPolicy('pad', {
    mutate: { patchStrategicMerge: { spec: { containers: [{ '(name)': '*', workingDir: text }] } } },
  });
  const server = await serveForTest(write('growing.yaml', addLabel('first'), padding));
  const withContainers = (length) => ({
    ...pod(),
    spec: { containers: Array.from({ length }, (_, at) => ({ name: `c${at}` })) },
  });
  const grown = applyPatch(
    withContainers(50),
    JSON.parse(atob((await server.review('/mutate', withContainers(50))).patch)),
  );
  expect(grown.metadata.labels).toEqual({ first: 'yes' });
  expect(grown.spec.containers.filter(({ workingDir }) => workingDir === text)).toHaveLength(50);
  const refusal = await server.post('/mutate', JSON.stringify(reviewOf(withContainers(1000))));
  expect(refusal).toMatchObject({ status: 500, text: expect.stringContaining('limit of 16777216 bytes') });
});

test('a sender with too many costly requests gets 429 under Ignore, and another still gets its verdict', async () => {
  const replies = [];
  const { url } = await startService((_, reply) => replies.push(reply));
  const costly = asking('costly', url, 'Ignore');
  const key = "{{ regex_match('a[ab]{900}c', request.object.metadata.labels.text) }}";
  costly.spec.rules[0].preconditions = { all: [{ key, operator: 'Equals', value: false }] };
  const server = await serveForTest(write('crowded.yaml', costly), '--plain-http');
  const send = (username) =>
    server.post(
      '/validate?timeout=30s',
      JSON.stringify(reviewOf(pod({ text: 'x'.repeat(1000) }), { userInfo: { username } })),
    );
  // Each of these stays open until the service answers its lookup.
  const flood = Array.from({ length: 17 }, () => send('eve'));
  expect(await Promise.race(flood)).toMatchObject({ status: 429, text: expect.stringContaining('16 costly requests') });
  const answers = Promise.all([send('bob'), ...flood]);
  const answering = setInterval(() => replies.splice(0).forEach((reply) => reply.end('{"ok":false}')), 5);
  const [other, ...own] = await answers.finally(() => clearInterval(answering));
  expect(other.text).toContain('"allowed":false');
  expect(own.filter(({ text }) => text.includes('"allowed":true'))).toEqual([]);
});

describe('a large review', () => {
  // White space makes a review large, and leaves what it says as it was.
  const padded = (review) => JSON.stringify(review) + ' '.repeat(LARGE_BODY_BYTES);

  test('gets the answer, the log line and the metrics of a small one', async () => {
    const settings = { apiVersion: 'v1', kind: 'ConfigMap', metadata: { name: 's', namespace: 'default' } };
    const lookingUp = clusterPolicy('looks-up', {
      context: [{ name: 's', configMap: { name: 's', namespace: 'default' } }],
      mutate: {
        patchStrategicMerge: {
          metadata: { labels: { by: '{{ s.data.by }}-{{ request.object.metadata.labels.seen }}' } },
        },
      },
    });
    const exception = {
      apiVersion: 'kyverno.io/v2',
      kind: 'PolicyException',
      metadata: { name: 'lax', namespace: 'default' },
      spec: {
        exceptions: [{ policyName: 'require-team', ruleNames: ['rule'] }],
        match: { any: [{ resources: { kinds: ['Pod'], namespaces: ['lax'] } }] },
      },
    };
    const resourceRules = [{ apiGroups: [''], apiVersions: ['v1'], operations: ['CREATE'], resources: ['pods'] }];
    const cel = validatingPolicy('cel', 'object.metadata.namespace != "cel"', { matchConstraints: { resourceRules } });
    const nativeOf = (kind, spec) => ({
      apiVersion: 'admissionregistration.k8s.io/v1',
      kind,
      metadata: { name: 'native' },
      spec,
    });
    const validations = [{ expression: 'object.metadata.namespace != "native"' }];
    const policies = write(
      'large.yaml',
      nativeOf('ValidatingAdmissionPolicy', { matchConstraints: { resourceRules }, validations }),
      nativeOf('ValidatingAdmissionPolicyBinding', { policyName: 'native', validationActions: ['Deny'] }),
      addLabel('seen'),
      lookingUp,
      requireLabel('team'),
      requireLabel('owner', { emitWarning: true }, 'Audit'),
      cel,
      exception,
      { ...settings, data: { by: 'ops' } },
    );
    const start = () => serveForTest(policies, '--plain-http', '--record-mutations', '--log-level', 'debug');
    const reviews = ['default', 'lax', 'cel', 'native'].map((namespace) => reviewOf(pod({}, namespace), { namespace }));
    reviews.push(reviewOf(pod(), { kind: { version: 'v1', kind: 'Node' } }), reviewOf(pod(), { operation: 'NONE' }));
    const observe = async (format) => {
      const server = await start();
      const answers = [];
      for (const review of reviews) {
        for (const path of ['/mutate', '/validate']) {
          const { status, text } = await server.post(path, format(review));
          answers.push(`${status} ${text}`);
        }
      }
      const lines = () => ['mutated', 'admitted', 'denied'].flatMap(server.logged);
      await eventually(() => lines().length === 10);
      const counts = (await server.send('/metrics')).text.match(
        /^kyverno_(policy_results|admission_requests)_total.*/gm,
      );
      return { answers, counts, lines: lines().map((line) => ({ ...line, time: 0 })) };
    };
    const [small, large] = await Promise.all([observe(JSON.stringify), observe(padded)]);
    expect(large).toEqual(small);
    expect(atob(JSON.parse(large.answers[0].slice(4)).response.patch)).toContain('ops-yes');
    expect(large.answers.join()).toMatch(
      /needs team[^]*"allowed":true,"warnings[^]*cel says no[^]*with binding 'native'[^]*400/,
    );
  });

  test('gets all of a patch of megabytes, and the start of a message that long', async () => {
    const text = '{{ request.object.metadata.annotations.text }}';
    const copying = clusterPolicy('copy', {
      mutate: { patchStrategicMerge: { metadata: { annotations: { copy: text } } } },
    });
    const quoting = clusterPolicy('quote', { validate: { failureAction: 'Enforce', message: text, deny: {} } });
    const server = await serveForTest(write('long.yaml', copying, quoting));
    const annotations = { text: 'aé'.repeat(700_000) };
    const large = { ...pod(), metadata: { ...pod().metadata, annotations } };
    const patch = JSON.parse(Buffer.from((await server.review('/mutate', large)).patch, 'base64').toString());
    expect(applyPatch(large, patch).metadata.annotations.copy === annotations.text).toBe(true);
    expect((await server.review('/validate', large)).status.message).toMatch(/rule: (aé){8192}\.\.\.\n$/);
  });

  test('does not wait for an Audit rule, whose result still comes', async () => {
    const replies = [];
    const { url } = await startService((_, reply) => replies.push(reply));
    const auditing = asking('auditing', url, 'Fail');
    auditing.spec.rules[0].validate.failureAction = 'Audit';
    const server = await serveForTest(write('large-audit.yaml', auditing), '--plain-http');
    expect((await server.post('/validate?timeout=30s', padded(reviewOf(pod())))).text).toContain('"allowed":true');
    await eventually(() => replies.length === 1);
    replies[0].end('{"ok":false}');
    await eventually(async () =>
      /^kyverno_policy_results_total.*"fail".* 1$/m.test((await server.send('/metrics')).text),
    );
  });
});
