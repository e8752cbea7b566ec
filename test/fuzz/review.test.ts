import fc from 'fast-check';
import { pino } from 'pino';
import { expect, test } from 'vitest';
import { compile } from '../../src/engine/compile.ts';
import { noPorts } from '../../src/runtime/no-ports.ts';
import { applyPatch } from '../../src/values/json/patch.ts';
import { enforce } from '../../src/server/webhook/enforcer.ts';
import { AdmissionMetrics } from '../../src/server/webhook/metrics/admission-metrics.ts';
import { formatReview, MalformedReview, parseReview } from '../../src/server/webhook/review.ts';
import { addLabel, pod, requireLabel, reviewOf, validatingPolicy } from '../webhook/fixtures.ts';
import { damaged } from './damage.ts';
import { fuzzOptions } from './options.ts';

const resourceRules = [{ apiGroups: [''], apiVersions: ['v1'], operations: ['*'], resources: ['pods'] }];
const named = validatingPolicy('named', 'object.metadata.name != ""', { matchConstraints: { resourceRules } });
const set = compile([requireLabel('team'), addLabel('seen'), named].map((value) => ({ value })));
const metrics = new AdmissionMetrics();
metrics.usePolicies(set.policies);

const valid = reviewOf(pod({ team: 'a' }), { operation: 'UPDATE', oldObject: pod(), subResource: '', dryRun: false });
const edited = damaged(valid).map((review) => JSON.stringify(review));
const cut = fc.tuple(edited, fc.nat(600), fc.string()).map(([text, at, insert]) => text.slice(0, at) + insert);

test('any body gets a verdict or is called malformed, and a patch gives the mutated object', async () => {
  expect(set.policies).toHaveLength(3);
  const body = fc.oneof({ arbitrary: edited, weight: 8 }, cut, fc.json());
  const property = fc.asyncProperty(body, fc.constantFrom('mutate', 'validate'), async (text, stage) => {
    let admission;
    try {
      admission = parseReview(text);
    } catch (error) {
      return void expect(error).toBeInstanceOf(MalformedReview);
    }
    let patched;
    const enforcement = {
      ports: noPorts,
      log: pino({ level: 'silent' }),
      metrics,
      shadow: false,
      recordMutations: false,
      policies: () => set,
      afterReview: ({ evaluation }) => (patched = evaluation.patched),
    };
    const answer = await enforce(enforcement, stage)(admission, 0, Infinity);
    answer.afterwards();
    const { response } = JSON.parse(formatReview(answer.response));
    expect(response).toMatchObject({ uid: admission.uid, allowed: expect.any(Boolean) });
    if (!response.allowed) expect(response.status.message).not.toBe('');
    if (!response.patch) return;
    expect(applyPatch(admission.object, JSON.parse(Buffer.from(response.patch, 'base64').toString()))).toEqual(patched);
  });
  await fc.assert(property, fuzzOptions);
  expect(metrics.scrape([])).toContain('request_allowed="true"');
});
