import celPolicy from './cel.policy.yaml';
import exceptionPolicy from './exception.policy.yaml';
import generatePolicy from './generate.policy.yaml';
import lookupPolicy from './lookup.policy.yaml';
import mistakesPolicy from './mistakes.policy.yaml';
import mutatePolicy from './mutate.policy.yaml';
import namespace from './namespace.yaml';
import pods from './pods.yaml';
import validatePolicy from './validate.policy.yaml';
import deployment from '../../examples/manifests/web.yaml';

export const EXAMPLES = [
  { title: 'Validate: pinned images', policy: validatePolicy, resource: pods },
  { title: 'Mutate: safe defaults', policy: mutatePolicy, resource: deployment },
  { title: 'Generate: a network policy', policy: generatePolicy, resource: namespace },
  { title: 'CEL: a ValidatingPolicy', policy: celPolicy, resource: pods },
  { title: 'Look up a ConfigMap', policy: lookupPolicy, resource: pods },
  { title: 'Grant an exception', policy: exceptionPolicy, resource: pods },
  { title: 'Lint: mistakes that pass silently', policy: mistakesPolicy, resource: pods },
] as const;
