import { expect, test } from 'vitest';
import { readKyvernoDeployment } from '../../src/controllers/kyverno-deployment.ts';

const running = (...containers) => ({ spec: { template: { spec: { containers } } } });

test("Kyverno's container is found behind a sidecar", () => {
  const sidecar = { name: 'proxy', args: ['--exceptionNamespace=other'] };
  const kyverno = {
    name: 'kyverno',
    args: ['--exceptionNamespace=exceptions'],
    env: [{ name: 'INIT_CONFIG', value: 'engine' }],
  };
  expect(readKyvernoDeployment(running(sidecar, kyverno))).toMatchObject({
    flags: { exceptionNamespace: 'exceptions' },
    configMap: 'engine',
  });
  expect(readKyvernoDeployment(running(sidecar))).toBeUndefined();
});

test('its flags are read in each form that Go takes', () => {
  const args = ['--enablePolicyException', '-exceptionNamespace', 'exceptions', '--v=2', '--enableTracing'];
  expect(readKyvernoDeployment(running({ name: 'kyverno', args })).flags).toEqual({
    enablePolicyException: 'true',
    exceptionNamespace: 'exceptions',
    v: '2',
    enableTracing: 'true',
  });
});
