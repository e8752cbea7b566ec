// The two checks of the prover against the real engine, on fuzzed requests.
import { fuzzer } from './fuzz.js';

/** The files whose exports make up the `product` that these functions take. */
export const SOURCES = [
  'kube/openapi',
  'kube/resource',
  'kube/schema-faults',
  'prove/logic/concrete',
  'prove/logic/state',
  'prove/logic/term',
  'prove/policies',
  'prove/prove',
  'prove/requests/conventions',
  'prove/requests/example',
  'prove/requests/request',
  'values/quantity',
].map((name) => `src/${name}.ts`);

export const asDocuments = (values) => values.map((value) => ({ value }));

function* trials(product, sides, { seeds, random, magic, count }) {
  const question = product.questionAbout(sides, {});
  const types = question.typesFor(sides.flatMap(({ targets }) => targets));
  const seeded = types.filter(({ row }) => seeds.some(({ kind }) => kind === row.kind));
  const policies = sides.flatMap(({ documents }) => documents.map(({ value }) => value));
  if (types.length === 0) return;
  // Each seed is tried as it stands, and the rest of the trials are edited.
  const fuzz = fuzzer(product, policies, seeds, random, magic);
  for (const seed of seeds) {
    const type = types.find(({ row }) => row.kind === seed.kind);
    const example = type && fuzz(type, question.catalog, seed);
    if (example) yield { type, example, catalog: question.catalog };
  }
  for (let trial = 0; trial < count; trial++) {
    const type = random.pick(seeded.length > 0 && random.next() < 0.8 ? seeded : types);
    const example = fuzz(type, question.catalog);
    if (example) yield { type, example, catalog: question.catalog };
  }
}

/** A request that one set of policies fails and the other does not, if the trials hold one. */
export function findDifference(product, first, second, options) {
  const sides = [first, second].map((values) => new product.Policies(asDocuments(values)));
  for (const { example, catalog } of trials(product, sides, options)) {
    const [a, b] = sides.map(({ set }) => product.judgeExample(set, example, catalog));
    if (a && b && product.failuresIn(a).length > 0 !== product.failuresIn(b).length > 0) return example.admission;
  }
  return undefined;
}

/** Gives the inputs of the translation the values that they have in the example. */
function interpret(product, request, { admission, roles, resources }, choice) {
  const inputs = { ...admission, ...admission.kind, resource: admission.resource.resource, roles };
  const values = new product.Interpretation((term) => {
    const lookup = request.lookups.asked.find(({ answer }) => answer === term);
    if (!lookup) return inputs[term.origin.name];
    if (!lookup.row) return undefined;
    const [namespace, name] = lookup.args.map((arg) => values.valueOfShape(arg));
    const found = resources.filter(
      ({ kind, metadata }) =>
        kind === lookup.row.kind && (!namespace || (metadata.namespace ?? namespace) === namespace),
    );
    if (lookup.port === 'list') return found;
    return (
      found.find(({ metadata }) => metadata.name === name) ??
      (lookup.row.kind === 'Namespace' && name === admission.namespace ? {} : undefined)
    );
  }, choice);
  return values;
}

/** Compares each rule's translation with the engine's result. Gives how many were compared, and those that differ. */
export function checkTranslation(product, values, options) {
  const policies = new product.Policies(asDocuments(values));
  const report = { compared: 0, failing: 0, disagreements: [] };
  const all = [...trials(product, [policies], options)];
  for (const type of new Set(all.map((trial) => trial.type))) {
    const own = all.filter((trial) => trial.type === type);
    product.resetLogic();
    const request = product.unknownRequest(type, own[0].catalog);
    const outcomes = policies.outcomes(request);
    // An API path with a query is an unknown to the translation, and the examples give it no value.
    if (request.lookups.asked.some(({ port }) => port === 'apiCall')) continue;
    const rows = request.lookups.asked.flatMap(({ row }) => row ?? []);
    for (const { example, catalog } of own) {
      const evaluation = product.judgeExample(policies.set, { ...example, rows }, catalog);
      for (const { rule, outcome } of evaluation ? outcomes : []) {
        const expected = evaluation.results.find((result) => result.rule === rule)?.outcome ?? { status: 'skip' };
        // What the logic leaves open may go either way.
        const found = [true, false].map(
          (choice) => interpret(product, request, example, choice).valueOfCases(outcome) ?? 'error',
        );
        const isOpen = found[0] !== found[1];
        if (isOpen) continue;
        report.compared++;
        if (expected.status === 'fail') report.failing++;
        if (found[0] !== expected.status)
          report.disagreements.push({ rule: rule.name, expected, found: found[0], admission: example.admission });
      }
    }
  }
  return report;
}
