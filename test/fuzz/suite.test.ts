import fc from 'fast-check';
import { expect, test } from 'vitest';
import { testFile } from '../../src/offline/input/file-schemas.ts';
import { InputError } from '../../src/offline/input/input-error.ts';
import { loadSuite } from '../../src/offline/suite/load.ts';
import { runSuite } from '../../src/offline/suite/run.ts';
import { readTypedFile } from '../../src/offline/input/typed-file.ts';
import { addLabel, pod, requireLabel } from '../webhook/fixtures.ts';
import { damaged } from './damage.ts';
import { fuzzOptions } from './options.ts';

const resourceSpecs = [{ version: 'v1', kind: 'Pod', name: 'web' }];
const FILES = {
  test: {
    policies: ['validate', 'mutate'],
    resources: ['pod'],
    variables: 'values',
    results: [
      { policy: 'require-team', rule: 'rule', resources: ['web'], result: 'fail' },
      { policy: 'add-seen', rule: 'rule', resourceSpecs, patchedResources: 'patched', result: 'pass' },
    ],
  },
  values: {
    globalValues: { 'request.operation': 'CREATE' },
    namespaceSelector: [{ name: 'default', labels: { tier: 'live' } }],
    policies: [{ name: 'add-seen', resources: [{ name: 'web', values: { 'request.object.metadata.name': 'web' } }] }],
  },
  validate: requireLabel('team'),
  mutate: addLabel('seen'),
  pod: pod(),
  patched: pod({ seen: 'yes' }),
};

test('a suite with fields left empty or mistyped gives rows or an InputError', async () => {
  const seen = new Set();
  const property = fc.asyncProperty(
    damaged(FILES, fc.constantFrom(null, '', 'x', 7, true, [], {}, [null])),
    async (files) => {
      const source = (file) => ({ file, text: JSON.stringify(files[file] ?? null) });
      const reader = { read: async (file) => [source(file)], beside: (_, path) => path };
      try {
        const [{ value, origin }] = readTypedFile(source('test'), testFile);
        for (const { resource, reason, message } of (await runSuite(await loadSuite(value, origin, reader))).rows) {
          expect(`${typeof resource} ${message}`).toMatch(
            /^string (?!.*(?:is not a function|Cannot read|not iterable))/,
          );
          seen.add(reason);
        }
      } catch (error) {
        if (!(error instanceof InputError)) throw error;
      }
    },
  );
  await fc.assert(property, fuzzOptions);
  expect(seen).toContain('Ok');
});
