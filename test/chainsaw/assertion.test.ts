import { describe, expect, test } from 'vitest';
import { mismatches } from './assertion.js';
import { detectObstacle } from './set-aside.js';

const pod = {
  metadata: { name: 'web' },
  spec: {
    containers: [
      { name: 'a', port: 80 },
      { name: 'b', port: 81 },
    ],
  },
};

describe('assertion trees', () => {
  test.each([
    [{ metadata: { name: 'web' } }, true],
    [{ metadata: { name: 'db' } }, false],
    [{ metadata: { labels: {} } }, false],
    [{ metadata: { name: '($wanted)' } }, true],
    [{ metadata: { name: '\\($wanted)\\' } }, false],
    [{ spec: { containers: [{ name: 'a' }] } }, false],
    [{ spec: { containers: [{ name: 'b' }, { name: 'a' }] } }, false],
    [{ spec: { containers: [{ name: 'a' }, {}] } }, true],
    [{ spec: { "(containers[?name == 'b'])": [{ port: 81 }] } }, true],
    [{ spec: { '(length(containers))': 3 } }, false],
    [{ spec: { '~i.containers': { '(port - $i)': 80 } } }, true],
    [{ spec: { '~.containers': { port: 80 } } }, false],
    [{ '(metadata.name)->own': { '(trim_space($own))': 'web' } }, true],
    [{ '($error != null)': true }, false],
  ])('%j holds: %s', (tree, holds) => {
    expect(mismatches(tree, pod, { wanted: 'web', error: null }).length === 0).toBe(holds);
  });

  test.each([
    [{ metadata: { name: 1 } }, /not of the same type/],
    [{ '(no_such_function(@))': true }, /no_such_function/],
    [{ '($unbound)': null }, /unbound/],
    [{ '(cel;true)': true }, /unknown expression language/],
  ])('%j cannot be checked', (tree, message) => {
    expect(() => mismatches(tree, pod)).toThrow(message);
  });
});

describe('obstacles found by reading', () => {
  const policy = (spec) => ({ apiVersion: 'kyverno.io/v1', kind: 'ClusterPolicy', spec });
  const verifier = policy({ rules: [{ verifyImages: [] }] });

  test.each([
    [{ scripts: ['kubectl apply -f https://example.test/a.yaml'] }, 'public-host'],
    [{ scripts: ['tags=$(oras repo tags $REPOSITORY)'] }, 'public-host'],
    [{ absentFiles: ['https://example.test/a.yaml'] }, 'public-host'],
    [{ written: [policy({ apiCall: { service: { url: 'https://example.test' } } })] }, 'public-host'],
    [{ written: [policy({ expression: 'http.Get(variables.url)' })] }, 'public-host'],
    [{ written: [verifier, { kind: 'Pod' }] }, 'public-host'],
    [{ written: [policy({ expression: 'http.post(\n"http://api.shop.svc/", {})' })] }, 'kubelet'],
    [{ written: [verifier] }, undefined],
    [{ scripts: ['./absent.sh now'] }, 'missing-file'],
    [{ scripts: ['# see https://example.test\nkubectl get pods'] }, undefined],
  ])('%j: %s', (contents, reason) => {
    const scenario = {
      folder: import.meta.dirname,
      scripts: [],
      absentFiles: [],
      written: [],
      refused: [],
      ...contents,
    };
    expect(detectObstacle(scenario)?.reason).toBe(reason);
  });
});
