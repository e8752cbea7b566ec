import { expect, test } from 'vitest';
import { mutateOnce } from '../../src/controllers/handover/once.ts';
import { diff } from '../../src/values/json/diff.ts';
import { applyPatch } from '../../src/values/json/patch.ts';

const SIDECAR = { name: 'proxy', image: 'proxy' };
const MUTATIONS = {
  label: (object) => ({ ...object, label: 'set' }),
  prefix: (object) => ({
    ...object,
    containers: object.containers.map((each) => ({ ...each, image: `mirror/${each.image}` })),
  }),
  append: (object) => ({ ...object, sidecars: [...object.sidecars, SIDECAR] }),
  prepend: (object) => ({ ...object, args: ['--safe', ...object.args] }),
};
const increment = (object) => ({ ...object, replicas: object.replicas + 1 });
const SENT = { containers: [{ image: 'web' }], sidecars: [], args: ['a', 'a'], replicas: 1 };

/** The object after Thyra's webhook, or the status with which it refused. */
async function afterThyra(mutation, object, kyverno) {
  const mutate = async (admission) => {
    const patch = diff(admission.object, mutation(admission.object));
    return {
      uid: 'u',
      allowed: true,
      ...(patch.length > 0 && { patchType: 'JSONPatch', patch: btoa(JSON.stringify(patch)) }),
    };
  };
  const { status, patch } = await mutateOnce({ uid: 'u', object }, await mutate({ object }), kyverno, mutate);
  return status ?? applyPatch(object, JSON.parse(atob(patch ?? btoa('[]'))));
}

test.each(Object.entries(MUTATIONS))('%s applies once, whether or not Kyverno has run', async (_, mutation) => {
  for (const state of ['on', 'changing', 'off'])
    expect(await afterThyra(mutation, SENT, state)).toEqual(mutation(SENT));
  for (const state of ['on', 'changing'])
    expect(await afterThyra(mutation, mutation(SENT), state)).toEqual(mutation(SENT));
});

test('an item counts as there although the API server has filled in its defaults', async () => {
  const defaulted = { ...SENT, sidecars: [{ ...SIDECAR, imagePullPolicy: 'Always' }] };
  expect(await afterThyra(MUTATIONS.append, defaulted, 'changing')).toEqual(defaulted);
});

test('a repeat is left out, and the rest of the patch stays', async () => {
  const both = (object) => MUTATIONS.label(MUTATIONS.append(object));
  expect(await afterThyra(both, MUTATIONS.append(SENT), 'changing')).toEqual(both(SENT));
});

test('a mutation that leaves no sign belongs to one engine, and in between the client is told to try again', async () => {
  expect(await afterThyra(increment, increment(SENT), 'on')).toEqual(increment(SENT));
  expect(await afterThyra(increment, SENT, 'off')).toEqual(increment(SENT));
  expect(await afterThyra(increment, SENT, 'changing')).toMatchObject({ code: 429, details: { retryAfterSeconds: 2 } });
});
