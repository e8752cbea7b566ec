// Runs one operation of a step. Whatever is not known fails, so that nothing passes by being ignored.
import { readFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { parseObjects } from '../cluster/api.js';
import { eventually } from '../cluster/eventually.js';
import { bind, expand } from './expression.js';
import { PROCESS_OPERATIONS } from './process-operations.js';
import { RESOURCE_OPERATIONS } from './resource-operations.js';
import { matchingFiles } from './scenarios.js';

/** Chainsaw waits this long before each object, and scenarios lean on it. */
const PAUSE_MS = 50;
/** Starting programs and emptying namespaces say nothing about Thyra, and are slow on a busy machine. */
const LEAST_PATIENCE_MS = 60_000;
/** A longer sleep is waiting for a schedule, and is never cut short. */
const LONGEST_SETTLING_SLEEP_MS = 20_000;
const UNIT_MS = { ms: 1, s: 1000, m: 60_000, h: 3_600_000 };

const OBJECT_FIELDS = 'file resource template timeout bindings';
const PROCESS_FIELDS = 'check env workDir timeout bindings skipLogOutput';
const OPERATIONS = {
  apply: { limit: 'apply', fields: `${OBJECT_FIELDS} expect` },
  create: { limit: 'apply', fields: `${OBJECT_FIELDS} expect` },
  patch: { limit: 'apply', fields: `${OBJECT_FIELDS} expect` },
  update: { limit: 'apply', fields: `${OBJECT_FIELDS} expect` },
  delete: { limit: 'delete', fields: `${OBJECT_FIELDS} expect ref deletionPropagationPolicy` },
  assert: { limit: 'assert', fields: OBJECT_FIELDS },
  error: { limit: 'error', fields: OBJECT_FIELDS },
  script: { limit: 'exec', fields: `${PROCESS_FIELDS} content` },
  command: { limit: 'exec', fields: `${PROCESS_FIELDS} entrypoint args` },
  wait: { limit: 'exec', fields: 'apiVersion kind name namespace selector for timeout' },
  sleep: { fields: 'duration' },
};

export function milliseconds(duration) {
  if (!/^([\d.]+(ms|s|m|h))+$/.test(duration)) throw new Error(`"${duration}" is not a duration`);
  const parts = [...duration.matchAll(/([\d.]+)(ms|s|m|h)/g)];
  return parts.reduce((total, [, amount, unit]) => total + amount * UNIT_MS[unit], 0);
}

export function rejectUnknown(what, object, known) {
  const unknown = Object.keys(object).find((key) => !known.split(' ').includes(key));
  if (unknown) throw new Error(`unknown ${what} "${unknown}"`);
}

export const readObjects = (file) => parseObjects(readFileSync(file, 'utf8'));

const sharedFiles = new Map();

/** Reads a file that many scenarios use and none changes, such as a step template or a CRD, only once. */
export function readShared(file) {
  if (!sharedFiles.has(file)) sharedFiles.set(file, readObjects(file));
  return structuredClone(sharedFiles.get(file));
}

function objectsOf({ resource, ref, file }, { folder, source, bindings }) {
  if (resource) return [resource];
  if (ref) {
    const { apiVersion, kind, ...metadata } = ref;
    return [{ apiVersion, kind, metadata }];
  }
  // A script may have edited the copy in `folder`; files that lie further off are only in `source`.
  const [copied, original] = [folder, source].map((base) => matchingFiles(base, expand(file, bindings)));
  const objects = (copied.length > 0 ? copied : original).flatMap(readObjects);
  if (objects.length === 0) throw new Error(`no object in ${file}`);
  return objects.flatMap((object) => (Array.isArray(object.items) ? object.items : [object]));
}

/** In an assertion only what finds the object is filled in; the other expressions are part of the check. */
function expandIdentity(tree, bindings) {
  if (!tree.metadata) return tree;
  const identity = Object.entries(tree.metadata).filter(([key]) => ['name', 'namespace', 'labels'].includes(key));
  return { ...tree, metadata: { ...tree.metadata, ...expand(Object.fromEntries(identity), bindings) } };
}

async function runOnObjects(verb, action, context) {
  const { bindings, timeout, thyra } = context;
  const fill = ['assert', 'error'].includes(verb) ? expandIdentity : expand;
  const retry = (attempt, isFinal) =>
    eventually(attempt, { timeout, giveUp: (error) => isFinal?.(error) || thyra?.isRunning() === false });
  for (const written of objectsOf(action, context)) {
    const object = (action.template ?? context.template) ? fill(written, bindings) : written;
    await sleep(PAUSE_MS);
    try {
      await RESOURCE_OPERATIONS[verb](object, action, { ...context, retry });
    } catch (error) {
      throw new Error(`${object.kind} ${object.metadata?.name ?? '*'}: ${error.message}`, { cause: error });
    }
  }
}

function runAction(verb, action, outer) {
  const { limit, fields } = OPERATIONS[verb];
  rejectUnknown(`field of ${verb}`, action, fields);
  if (verb === 'sleep') {
    const duration = milliseconds(action.duration);
    return sleep(duration > LONGEST_SETTLING_SLEEP_MS ? duration : Math.min(duration, outer.longestSleep));
  }
  const stated = milliseconds(action.timeout ?? outer.timeouts[limit]);
  const isPatient = ['exec', 'delete'].includes(limit);
  const timeout = isPatient ? Math.max(stated, LEAST_PATIENCE_MS) : Math.min(stated, outer.longestWait);
  const context = { ...outer, timeout, bindings: bind(outer.bindings, action.bindings) };
  return verb in PROCESS_OPERATIONS ? PROCESS_OPERATIONS[verb](action, context) : runOnObjects(verb, action, context);
}

export async function runOperation({ description: _description, ...operation }, context) {
  rejectUnknown('operation', operation, Object.keys(OPERATIONS).join(' '));
  if (Object.keys(operation).length !== 1) throw new Error('an operation must do exactly one thing');
  const [[verb, action]] = Object.entries(operation);
  try {
    await runAction(verb, action, context);
  } catch (error) {
    throw new Error(`${[verb, action?.file].filter(Boolean).join(' ')}: ${error.message}`, { cause: error });
  }
}
