// Makes test suites for `test`: one for each Pod Security policy in each language, with manifests from the workload.
const [FAILING, PASSING] = [6, 18];

/** `verdicts` are rows of `[policy, rule, kind, namespace, name, result]`. Gives the files of a suite, by name. */
export function suiteFiles(policy, manifests, verdicts) {
  const { name } = policy.metadata;
  const own = (result) => verdicts.filter((row) => row[0] === name && row[5] === result);
  const rows = [...own('fail').slice(0, FAILING), ...own('pass').slice(0, PASSING)];
  const results = rows.map(([, rule, kind, namespace, resource, result]) => ({
    policy: name,
    ...(policy.kind === 'ValidatingPolicy' ? { isValidatingPolicy: true } : { rule }),
    kind,
    resources: [`${namespace}/${resource}`],
    result,
  }));
  const inputs = { policies: ['policy.yaml'], resources: ['resources.yaml'] };
  return {
    'policy.yaml': [policy],
    'resources.yaml': manifests.filter(({ metadata }) => rows.some((row) => row[4] === metadata.name)),
    'kyverno-test.yaml': [
      { apiVersion: 'cli.kyverno.io/v1alpha1', kind: 'Test', metadata: { name }, ...inputs, results },
    ],
  };
}
