import { expect, test } from 'vitest';
import { testFile } from '../../src/offline/input/file-schemas.ts';
import { readManifests } from '../../src/offline/input/manifests.ts';
import { loadSuite } from '../../src/offline/suite/load.ts';
import { runSuite } from '../../src/offline/suite/run.ts';
import { readTypedFile } from '../../src/offline/input/typed-file.ts';
import { requireLabel } from '../webhook/fixtures.ts';

const read = (text) => readManifests([{ file: 'f', text }]).map(({ value }) => value);

test('a no-break space that breaks the YAML is named', () => {
  expect(() => read('apiVersion:\u00A0v1\nkind: Pod\n')).toThrow('no-break spaces');
});

test('a second kind in another spelling is refused', () => {
  expect(() => read('apiVersion: v1\nkind: Pod\n"\\x6bind": List\nitems: []\n')).toThrow('kind must be given once');
});

test('a suite runs on a manifest whose name is left empty', async () => {
  const texts = {
    policy: JSON.stringify(requireLabel('team')),
    pod: 'apiVersion: v1\nkind: Pod\nmetadata:\n  name:\n',
  };
  const results = [{ policy: 'require-team', rule: 'rule', result: 'fail' }];
  const text = JSON.stringify({ policies: ['policy'], resources: ['pod'], results });
  const [{ value, origin }] = readTypedFile({ file: 'test', text }, testFile);
  const reader = { read: async (file) => [{ file, text: texts[file] }], beside: (_, path) => path };
  const { rows } = await runSuite(await loadSuite(value, origin, reader));
  expect(rows).toMatchObject([{ resource: 'v1/Pod/default/', reason: 'Ok' }]);
});
