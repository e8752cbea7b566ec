import fc from 'fast-check';
import { expect, test } from 'vitest';
import { compile } from '../../src/engine/compile.ts';
import { evaluate } from '../../src/engine/evaluate.ts';
import { noPorts } from '../../src/runtime/no-ports.ts';
import { clusterPolicy, pod, reviewOf, validatingPolicy } from '../webhook/fixtures.ts';

const ports = { ...noPorts, getResource: ({ name }) => ({ metadata: { name } }) };
const pods = (resources) => ({ any: [{ resources: { kinds: ['Pod'], ...resources } }] });
const denying = (name, resources) => clusterPolicy(name, { match: pods(resources), validate: { deny: {} } });
const tenants = (namespace) => ({ ...denying('own'), kind: 'Policy', metadata: { name: 'own', namespace } });
const celDenying = (name, constraints) => {
  const resourceRules = [{ apiGroups: [''], apiVersions: ['v1'], operations: ['*'], resources: ['pods'] }];
  return validatingPolicy(name, 'false', { matchConstraints: { resourceRules, ...constraints } });
};
const exception = (name, policyName, resources) => ({
  apiVersion: 'kyverno.io/v2',
  kind: 'PolicyException',
  metadata: { name, namespace: 'thyra' },
  spec: { exceptions: [{ policyName, ruleNames: ['rule'] }], match: pods(resources) },
});
const celException = (name, expression) => ({
  apiVersion: 'policies.kyverno.io/v1',
  kind: 'PolicyException',
  metadata: { name, namespace: 'thyra' },
  spec: { policyRefs: [{ kind: 'ValidatingPolicy', name: 'cel' }], matchConditions: [{ name: 'c', expression }] },
});
const documentsOf = (...values) => values.map((value) => ({ value }));

function admissionIn(namespace, operation = 'CREATE') {
  const object = pod({}, namespace);
  const sides = operation === 'DELETE' ? { object: null, oldObject: object } : {};
  return reviewOf(object, { namespace, operation, ...sides }).request;
}

const planIn = (set, namespace) => set.planForResource(admissionIn(namespace), admissionIn(namespace).kind);
const outline = (plan) =>
  plan
    .get('validate')
    .map(({ policy, rules }) => [policy.name, ...rules[0].exceptions.map(({ key }) => key)].join(' '));

test('a plan holds only the rules and exceptions of its namespace, in their order', () => {
  const each = (team) => [
    denying(`listed-${team}`, { namespaces: [team] }),
    denying(`starting-${team}`, { namespaces: [`${team}*`] }),
    celDenying(`selected-${team}`, { namespaceSelector: { matchLabels: { 'kubernetes.io/metadata.name': team } } }),
    tenants(team),
    exception(`all-${team}`, 'all', { namespaces: [`*${team}`] }),
    exception(`own-${team}`, `${team}/own`),
    celException(`cel-${team}`, `object.metadata.namespace == '${team}' && object.metadata.name != ''`),
  ];
  const set = compile(documentsOf(...each('a'), denying('all'), ...each('b'), celDenying('cel')));
  expect(outline(planIn(set, 'b'))).toEqual([
    'all thyra/all-b',
    'listed-b',
    'starting-b',
    'selected-b',
    'own thyra/own-b',
    'cel thyra/cel-b',
  ]);
  expect(outline(planIn(set, 'c'))).toEqual(['all', 'cel']);
  expect(planIn(set, 'd')).toBe(planIn(set, 'c'));
});

test('an edit rebuilds the plans of its own namespace only', () => {
  const [all, a, b] = documentsOf(denying('all'), tenants('a'), tenants('b'));
  const previous = compile([all, a, b]);
  const before = [planIn(previous, 'a'), planIn(previous, 'b')];
  const set = compile([all, { value: tenants('a') }, b], { previous });
  expect(planIn(set, 'b')).toBe(before[1]);
  expect(planIn(set, 'a').get('validate')[1].policy).toBe(set.policies[1]);
  expect(planIn(set, 'a').get('validate')[0]).toBe(before[0].get('validate')[0]);
  expect(planIn(previous, 'a')).toBe(before[0]);
});

test('after any edits, the index gives the results of a set that tries everything', () => {
  const pool = documentsOf(
    denying('all'),
    celDenying('cel'),
    ...[['a'], ['a-*'], ['*-b', 'b'], ['?-?'], ['a-?', 'a-b']].flatMap((namespaces, at) => [
      denying(`p${at}`, { namespaces }),
      exception(`e${at}`, 'all', { namespaces }),
    ]),
    tenants('a'),
    exception('own', 'a/own'),
    celException('c1', "object.metadata.namespace in ['a', 'b']"),
    celException('c2', "request.namespace.startsWith('a-') || 'c' == request.namespace"),
    celException('c3', "object.metadata.namespace == 'a' || object.metadata.name == 'web'"),
  );
  const resultsOf = (set, admission) =>
    evaluate(set, { admission }, ports).results.map(({ policy, outcome }) => [
      policy.name,
      outcome.status,
      outcome.exceptions,
    ]);
  const property = fc.property(fc.array(fc.shuffledSubarray(pool), { maxLength: 4 }), (versions) => {
    let previous;
    for (const documents of versions) {
      previous = compile(documents, { previous });
      const exhaustive = compile(documents, { trace: true });
      for (const namespace of ['a', 'b', 'c', 'a-b', 'a-team', 'x-b']) {
        for (const admission of [admissionIn(namespace), admissionIn(namespace, 'DELETE')]) {
          expect(resultsOf(previous, admission)).toEqual(resultsOf(exhaustive, admission));
        }
      }
    }
  });
  fc.assert(property, { seed: 1, numRuns: 40 });
});

test('a set that is edited hundreds of times keeps each namespace current and in order', () => {
  const teams = Array.from({ length: 250 }, (_, at) => `team-${at}`);
  const [first, last] = documentsOf(denying('first'), denying('last'));
  let documents = [first, ...documentsOf(...teams.map(tenants)), last];
  let set = compile(documents);
  for (const [at, team] of teams.entries()) {
    const replacement = at % 2 ? [] : documentsOf(denying('edited', { namespaces: [team] }));
    documents = documents.flatMap((each) => (each.value.metadata.namespace === team ? replacement : each));
    set = compile(documents, { previous: set });
  }
  expect(teams.map((team) => outline(planIn(set, team)).join())).toEqual(
    teams.map((_, at) => (at % 2 ? 'first,last' : 'first,edited,last')),
  );
});

test('a later set counts exceptions from the namespaces that it is given', () => {
  const documents = documentsOf(denying('all'), exception('spare', 'all'));
  const previous = compile(documents, { exceptionNamespaces: ['thyra'] });
  expect(previous.exceptions).toHaveLength(1);
  expect(compile(documents, { previous, exceptionNamespaces: ['other'] }).exceptions).toEqual([]);
});
