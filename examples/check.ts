import { check, type CheckResult } from 'thyra';

const policy = `
apiVersion: policies.kyverno.io/v1
kind: ValidatingPolicy
metadata:
  name: pinned-images
spec:
  validationActions: [Deny]
  matchConstraints:
    resourceRules:
      - { apiGroups: [''], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [pods] }
  validations:
    - expression: "object.spec.containers.all(c, !c.image.endsWith(':latest'))"
      message: Pin each image to a version.
`;

const pod = {
  apiVersion: 'v1',
  kind: 'Pod',
  metadata: { name: 'web' },
  spec: { containers: [{ name: 'app', image: 'nginx:latest' }] },
};

const describe = ({ resource, policy, message }: CheckResult): string =>
  `${resource.namespace}/${resource.name} is denied by ${policy}: ${message}`;

const { allowed, results } = await check(policy, pod, { namespace: 'shop' });
if (!allowed)
  console.log(
    results
      .filter(({ denies }) => denies)
      .map(describe)
      .join('\n'),
  );
