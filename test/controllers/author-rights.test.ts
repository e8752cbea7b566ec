import { once } from 'node:events';
import { expect, test } from 'vitest';
import { every } from '../../src/cluster/timing.ts';
import { standingOf } from '../../src/controllers/authors/approvals.ts';
import { checkAuthor } from '../../src/controllers/authors/check.ts';
import { Rechecker } from '../../src/controllers/authors/recheck.ts';
import { rightsOf } from '../../src/controllers/authors/rights.ts';
import { noPorts } from '../../src/runtime/no-ports.ts';
import { load, on, policy } from '../cel-kinds/harness.ts';

const classic = (controllers?) => ({
  apiVersion: 'kyverno.io/v1',
  kind: 'Policy',
  metadata: {
    name: 'p',
    namespace: 'shop',
    annotations: controllers ? { 'pod-policies.kyverno.io/autogen-controllers': controllers } : {},
  },
  spec: {
    rules: [
      {
        name: 'r',
        match: { any: [{ resources: { kinds: ['Pod'] } }] },
        validate: { message: '{{ request.object.data }}', deny: {} },
      },
    ],
  },
});
const inCel = (controllers) =>
  policy('NamespacedValidatingPolicy', {
    matchConstraints: on('pods'),
    autogen: { podControllers: { controllers } },
    validations: [{ expression: "object.spec.hostname == 'a'" }],
  });

test.each([
  [classic(), ['Pod']],
  [classic('Deployment,ConfigMap'), ['Pod', 'ConfigMap']],
  [classic('example.test/v1/Deployment'), ['Pod', 'Deployment']],
  [inCel(['deployments', 'cronjobs', 'replicationcontrollers']), ['pods']],
  [inCel(['jobs', 'rollouts.v1alpha1.argoproj.io']), ['pods', 'rollouts']],
])(
  'an author must be able to read each kind that autogen adds, except a built-in controller (%#)',
  (written, names) => {
    const rights = load(written).policies.flatMap(({ rules }) => rules.flatMap(rightsOf));
    expect([...new Set(rights.map(({ kind, resource }) => kind ?? resource))]).toEqual(names);
  },
);

test.each([
  [{ message: '{{ request.name }}', deny: {} }, []],
  // The inner variable may give `a || request.object`.
  [{ message: '{{ request.name.{{ request.uid }} }}', deny: {} }, ['get']],
  [{ manifests: { attestors: [{ entries: [{ keyless: { issuer: 'a', subject: 'b' } }] }] } }, ['get']],
  [
    {
      manifests: {
        attestors: [{ entries: [{ keyless: { issuer: 'a', subject: 'b' } }] }],
        dryRun: { enable: true, namespace: 'shop' },
      },
    },
    ['create', 'get'],
  ],
])('an author needs these verbs on the kind that a rule matches (%#)', (validate, verbs) => {
  const rules = [{ name: 'r', match: { any: [{ resources: { kinds: ['ConfigMap'] } }] }, validate }];
  const rights = load({ ...classic(), spec: { rules } }).policies.flatMap((each) => each.rules.flatMap(rightsOf));
  expect(rights.map((right) => `${right.verbs} ${right.kind}`)).toEqual(verbs.map((verb) => `${verb} ConfigMap`));
});

const GET_PODS = { verb: 'get', group: '', resource: 'pods' };
const ann = { username: 'ann', groups: ['team'] };
const session = { ...ann, uid: '1', extra: { token: ['private'] } };

test.each([
  ['holds it by name', session, () => true, [GET_PODS]],
  ["holds it only by a token's extra fields", session, ({ extra }) => !!extra, undefined],
  ['is in system:masters', { ...ann, groups: ['system:masters'] }, () => true, undefined],
])('what is asked again about an author who %s', async (_, userInfo, allows, accesses) => {
  const host = {
    cluster: { discovery: { current: noPorts.discovery() } },
    ports: { authorize: ({ user }) => ({ allowed: allows(user) }) },
  };
  const object = classic();
  const { author } = await checkAuthor(host, { policy: load(object).policies[0], admission: { userInfo, object } });
  expect(author).toEqual({ user: { username: 'ann', groups: userInfo.groups }, accesses });
});

/** Runs one round over ann's approvals in these namespaces. `answer` also gets the number of earlier questions. */
async function recheck(namespaces, answer, author = {}) {
  const [asked, written] = [[], []];
  const entries = namespaces.map((namespace) => ({
    approvals: [{ policy: { namespace }, author: { user: ann, accesses: [GET_PODS], ...author } }],
  }));
  const authorize = async ({ resourceAttributes }) => answer(resourceAttributes, asked.push(resourceAttributes) - 1);
  const host = { ports: { authorize }, log: { warn() {} }, signal: new AbortController().signal };
  await new Rechecker(host, { entries, rewrite: (_, approval) => written.push(approval.author) }, 0).round();
  return { questions: asked.length, written };
}

test('10,000 policies of one author share their questions', async () => {
  const everywhere = Array.from({ length: 10_000 }, (_, at) => `team-${at}`);
  expect(await recheck(everywhere, () => ({ allowed: true }))).toEqual({ questions: 1, written: [] });
  const inShop = ({ namespace }) => ({ allowed: namespace === 'shop' });
  expect(await recheck(Array(100).fill('shop'), inShop)).toEqual({ questions: 2, written: [] });
});

const byName = Array.from({ length: 1000 }, (_, at) => ({ ...GET_PODS, name: `pod-${at}` }));

test('a right on all names answers for each name', async () => {
  const inShop = ({ namespace }) => ({ allowed: namespace === 'shop' });
  expect(await recheck(['shop'], inShop, { accesses: byName })).toEqual({ questions: 2, written: [] });
});

test('a namespace with many rights to check holds up no other, in its own round or the next', async () => {
  const entryIn = (namespace, accesses) => ({
    approvals: [{ policy: { namespace }, author: { user: ann, accesses } }],
  });
  const entries = [entryIn('busy', byName), entryIn('shop', [GET_PODS])];
  const names = [];
  const authorize = async ({ resourceAttributes: { name } }) => ({ allowed: !!name && names.push(name) > 0 });
  const term = new AbortController();
  let writes = 0;
  const rewrite = () => ++writes === 2 && term.abort();
  const rechecker = new Rechecker(
    { ports: { authorize }, log: { warn() {} }, signal: term.signal },
    { entries, rewrite },
    0,
  );
  every(20, term.signal, () => rechecker.round());
  await once(term.signal, 'abort');
  expect(names.length).toBeLessThan(100);
  expect(names).toEqual([...new Set(names)]);
});

test.concurrent.each([
  ['is denied', () => ({ allowed: false }), [{ lost: GET_PODS }]],
  ['is denied for a moment', (_, earlier) => ({ allowed: earlier > 1 }), []],
  ['meets an error in the authorizer', () => ({ allowed: false, error: 'no answer' }), []],
  ['meets an outage', () => Promise.reject(new Error('refused')), []],
])('what is noted of a right that %s', async (_, answer, written) => {
  expect((await recheck(['shop'], answer)).written).toMatchObject(written);
});

test('an author who can no longer get Secrets loses only the pull Secrets', async () => {
  const { written } = await recheck(['shop'], ({ resource }) => ({ allowed: resource === 'pods' }), {
    getsSecrets: true,
  });
  expect(written).toEqual([{ user: ann, accesses: [GET_PODS], getsSecrets: false }]);
});

const [lapsed, able, plain] = [{ lost: GET_PODS }, { getsSecrets: true }, {}];

test.each([
  ['an author who has lost a right, and a rival', lapsed, able, 60, [false, false]],
  ['an author who may not get Secrets, and a rival', plain, able, 60, [true, false]],
  ['an author who has lost a right, and a successor', lapsed, able, 61, [true, true]],
  ['an author who may get Secrets, and a successor who may not', able, plain, 61, [true, false]],
  ['an author who has lost a right, and an administrator', lapsed, undefined, 0, [true, true]],
])('what a policy may do with the approvals of %s', (_, first, second, seconds, expected) => {
  const approvals = [first, second].map((author, at) => ({
    version: 'a 1',
    checked: [],
    policy: author && {},
    author,
    createdAt: at * seconds * 1000,
  }));
  const { isApproved, coversPullSecrets } = standingOf({ metadata: { uid: 'a', generation: 1 } }, approvals);
  expect([isApproved, coversPullSecrets]).toEqual(expected);
});
