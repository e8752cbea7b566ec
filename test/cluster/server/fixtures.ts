import { expect } from 'vitest';
import { pod } from '../../webhook/fixtures.ts';
import { eventually } from '../eventually.js';

export const configuration = (name, kind = 'Validating') => ({
  apiVersion: 'admissionregistration.k8s.io/v1',
  kind: `${kind}WebhookConfiguration`,
  metadata: { name },
});

/** Gives `admitted`, or the API server's refusal. */
export const attempt = (cluster, object = pod()) =>
  cluster.create(object, { dryRun: 'All' }).then(
    () => 'admitted',
    (error) => error.message,
  );

export const untilAnswer = (cluster, object, text) =>
  eventually(async () => expect(await attempt(cluster, object)).toContain(text));
