import type { Library } from '../../library.ts';
import type { Value } from '../../values/value.ts';

function parseServiceAccount(user: string): Value {
  const [, namespace = '', name = ''] = /^system:serviceaccount:([^:]*):(.*)$/s.exec(user) ?? [];
  return { Name: name, Namespace: namespace };
}

export const user: Library = {
  objects: { 'user.ServiceAccount': { fields: { Name: 'string', Namespace: 'string' } } },
  functions: {
    'parseServiceAccount(string): user.ServiceAccount': parseServiceAccount,
    'user.parseServiceAccount(string): user.ServiceAccount': parseServiceAccount,
  },
};
