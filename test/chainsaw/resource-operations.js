// Chainsaw's operations on objects. Each takes one object, the operation's fields and the scenario's context.
import { eventually } from '../cluster/eventually.js';
import { mismatches } from './assertion.js';

const TRANSIENT_STATUSES = [409, 429, 503];
const STRICT = '?fieldValidation=Strict';

const POD_SPEC_OF = {
  Pod: (spec) => spec,
  CronJob: (spec) => spec?.jobTemplate?.spec?.template?.spec,
  ...Object.fromEntries(
    ['Deployment', 'StatefulSet', 'DaemonSet', 'Job'].map((kind) => [kind, (spec) => spec?.template?.spec]),
  ),
};

function withGracePeriod(object, { gracePeriodSeconds }) {
  const copy = structuredClone(object);
  const podSpec = POD_SPEC_OF[copy.kind]?.(copy.spec);
  if (podSpec && gracePeriodSeconds) podSpec.terminationGracePeriodSeconds = gracePeriodSeconds;
  return copy;
}

/** Puts a namespaced object that names no namespace in the scenario's. */
async function placed(object, { cluster, namespace }) {
  const { namespaced } = await cluster.resourceOf(object);
  if (!namespaced || object.metadata?.namespace) return object;
  return { ...object, metadata: { ...object.metadata, namespace } };
}

const atVersionOf = (stored, object) => ({
  ...object,
  metadata: { ...object.metadata, resourceVersion: stored.metadata.resourceVersion },
});

/** Sends a write, and holds its outcome against `expect`. With no expectation that applies, it must succeed. */
async function checked(write, object, { expect = [] }, { bindings }) {
  let refusal;
  try {
    await write();
  } catch (error) {
    // A broken connection, to the API server or from it to Thyra, is not the refusal that a scenario expects.
    if (!error.status || error.message.includes('failed calling webhook')) throw error;
    // Nor is a conflict with a write of the object's status.
    if (error.body?.reason === 'Conflict') throw error;
    refusal = error;
  }
  const applicable = expect.filter(({ match }) => !match || mismatches(match, object).length === 0);
  if (applicable.length === 0 && refusal) throw refusal;
  const outcome = { ...bindings, error: refusal?.message ?? null };
  const faults = applicable.flatMap(({ check }) => mismatches(check, object, outcome));
  if (faults.length > 0)
    throw new Error([...faults, `the API server said: ${refusal?.message ?? 'accepted'}`].join('\n'));
}

const post = async (cluster, object) =>
  cluster.request('POST', (await cluster.collectionPath(object)) + STRICT, object);
const overwrite = async (cluster, method, stored, object) =>
  cluster.request(method, (await cluster.pathOf(object)) + STRICT, atVersionOf(stored, object));

/** `choose(cluster, stored, object)` gives the write to make. Only `apply` tries again whatever went wrong. */
function writer(choose, isFinal = (error) => !TRANSIENT_STATUSES.includes(error.status)) {
  return async (manifest, action, context) => {
    const { cluster } = context;
    // A kind whose CRD has only just been made takes a moment to be served.
    const object = await context.retry(() => placed(withGracePeriod(manifest, context), context));
    await context.retry(async () => {
      const stored = object.metadata?.name ? await cluster.get(object) : undefined;
      await checked(choose(cluster, stored, object), object, action, context);
    }, isFinal);
  };
}

const changer = (method) =>
  writer((cluster, stored, object) => {
    if (!stored) throw new Error('it does not exist');
    return () => overwrite(cluster, method, stored, object);
  });

/** The object with the pattern's name, or else those in its namespace with its labels. */
async function candidates(pattern, { cluster }) {
  const { name, namespace, labels = {} } = pattern.metadata ?? {};
  if (name) return [await cluster.get(pattern)].filter(Boolean);
  const pairs = Object.values(labels).every((value) => typeof value === 'string') ? Object.entries(labels) : [];
  const labelSelector = pairs.map((pair) => pair.join('=')).join();
  return cluster.list(pattern.apiVersion, pattern.kind, { namespace, labelSelector });
}

/** For each candidate, how it differs from the tree. A tree with no kind is checked against bindings alone. */
async function compare(tree, context) {
  if (!tree.apiVersion || !tree.kind) return [{ name: 'bindings', faults: mismatches(tree, null, context.bindings) }];
  const pattern = await placed(tree, context);
  return (await candidates(pattern, context)).map((found) => ({
    name: found.metadata.name,
    faults: mismatches(pattern, found, context.bindings),
  }));
}

export const RESOURCE_OPERATIONS = {
  apply: writer(
    (cluster, stored, object) => () => (stored ? overwrite(cluster, 'PATCH', stored, object) : post(cluster, object)),
    () => false,
  ),
  create: writer((cluster, stored, object) => {
    if (stored) throw new Error('it already exists');
    return () => post(cluster, object);
  }),
  patch: changer('PATCH'),
  update: changer('PUT'),

  async delete(reference, action, context) {
    const { cluster, timeout } = context;
    const propagationPolicy = action.deletionPropagationPolicy ?? 'Background';
    for (const object of await candidates(await placed(reference, context), context)) {
      let deleted = false;
      const remove = () => cluster.delete(object, { propagationPolicy }).then(() => (deleted = true));
      await checked(remove, object, action, context);
      // A synchronized object can come back before the next look, with a new UID.
      const isGone = async () => (await cluster.get(object))?.metadata.uid !== object.metadata.uid;
      if (deleted) await eventually(isGone, { timeout }).catch(() => Promise.reject(new Error('it did not go')));
    }
  },

  assert: (tree, _action, context) =>
    context.retry(async () => {
      const compared = (await compare(tree, context)).sort((a, b) => a.faults.length - b.faults.length);
      if (compared.length === 0) throw new Error('not found');
      const [{ name, faults }] = compared;
      const heading = compared.length > 1 ? [`the nearest of ${compared.length} is ${name}`] : [];
      if (faults.length > 0) throw new Error([...heading, ...faults].join('\n'));
    }),

  error: (tree, _action, context) =>
    context.retry(async () => {
      const match = (await compare(tree, context)).find(({ faults }) => faults.length === 0);
      if (match) throw new Error(`${match.name} matches, and nothing should`);
    }),
};
