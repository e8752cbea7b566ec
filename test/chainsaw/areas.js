// The area that a scenario is counted in, and the groups of areas.
import { LIBRARY_PREFIX } from './scenarios.js';

/** The first group that matches has the area. `other` has the rest. */
const GROUPS = {
  native: /^generate-(validating|mutating)-admission-policy/,
  images: /image|sigstore|^verify-manifests$/,
  background: /existing$|generat|report|cleanup|deleting-policies$|^(background-only|ttl)$/,
  admission:
    /(validate|mutate|(validating|mutating)-policies)$|^webhook|^(autogen|exceptions|filter|deferred|events|globalcontext|policy-validation)$/,
};

export const GROUP_NAMES = [...Object.keys(GROUPS), 'other'];

export const groupOf = (area) => Object.keys(GROUPS).find((group) => GROUPS[group].test(area)) ?? 'other';

const hasRule = (policy, test) => Array.isArray(policy.spec?.rules) && policy.spec.rules.some(test);
const hasKind = (policy, pattern) => pattern.test(policy.kind);

export const verifiesImages = (policy) =>
  hasKind(policy, /ImageValidatingPolicy$/) || hasRule(policy, (rule) => rule.verifyImages);

const mutatesExisting = (policy) =>
  hasRule(policy, (rule) => rule.mutate?.targets) ||
  policy.spec?.targetMatchConstraints ||
  policy.spec?.evaluation?.mutateExisting?.enabled;

/** The library's folders are by subject, so its policies say what a scenario tests. The first that fits wins. */
const LIBRARY_AREAS = {
  images: verifiesImages,
  generate: (policy) => hasKind(policy, /GeneratingPolicy$/) || hasRule(policy, (rule) => rule.generate),
  cleanup: (policy) => hasKind(policy, /(Cleanup|Deleting)Policy$/),
  'mutate-existing': mutatesExisting,
  mutate: (policy) => hasKind(policy, /MutatingPolicy$/) || hasRule(policy, (rule) => rule.mutate),
};

export function areaOf({ name, written }) {
  if (name.startsWith(LIBRARY_PREFIX)) {
    return `library-${Object.keys(LIBRARY_AREAS).find((area) => written.some(LIBRARY_AREAS[area])) ?? 'validate'}`;
  }
  const [area] = name.split('/');
  const isExisting = name.includes('/existing/') || written.some(mutatesExisting);
  return /^mutate$|mutating-policies$/.test(area) && isExisting ? `${area}-existing` : area;
}
