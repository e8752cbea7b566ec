import { expect, test } from 'vitest';
import { ReadPermissions } from '../../src/controllers/status/permissions.ts';
import { load, on, policy } from '../cel-kinds/harness.ts';

test('a policy needs the right to read each custom workload that its autogen names', async () => {
  const api = { create: async (_, { spec }) => ({ status: { allowed: spec.resourceAttributes.resource === 'pods' } }) };
  const autogen = { podControllers: { controllers: ['jobs', 'rollouts.v1alpha1.argoproj.io'] } };
  const spec = { matchConstraints: on('pods'), validations: [{ expression: 'true' }], autogen };
  const [compiled] = load(policy('ValidatingPolicy', spec)).policies;
  expect(await new ReadPermissions(api).missingFor(compiled)).toEqual(
    ['get', 'list', 'watch'].map((verb) => `${verb} argoproj.io/v1alpha1, Resource=rollouts: `),
  );
});
