import type { AccessDecision, AccessReview } from '../../../cel/index.ts';
import type { UserInfo } from '../../../kube/admission.ts';
import type { Scope } from '../../../runtime/rule.ts';
import { EvaluationError } from '../../../values/errors.ts';

/** Puts the questions of `authorizer` to the cluster as SubjectAccessReviews. */
export function authorizeIn(scope: Scope): (review: AccessReview) => AccessDecision {
  return ({ verb, serviceAccount, resource, path }) => {
    const { confinedTo } = scope.client;
    // The author of a namespaced policy was asked only for the right to review access within its namespace.
    if (serviceAccount && confinedTo !== undefined && resource?.namespace !== confinedTo) {
      throw new EvaluationError(
        `a policy in namespace ${confinedTo} may not ask what a service account can do outside it`,
      );
    }
    const user = serviceAccount ? userOf(serviceAccount) : scope.admission.userInfo;
    if (!resource) return scope.client.authorize({ user, nonResourceAttributes: { path: path ?? '', verb } });
    const { fieldSelector, labelSelector, ...attributes } = resource;
    const resourceAttributes = {
      ...attributes,
      verb,
      version: '*',
      ...(fieldSelector && { fieldSelector: { rawSelector: fieldSelector } }),
      ...(labelSelector && { labelSelector: { rawSelector: labelSelector } }),
    };
    return scope.client.authorize({ user, resourceAttributes });
  };
}

function userOf({ namespace, name }: { namespace: string; name: string }): UserInfo {
  return {
    username: `system:serviceaccount:${namespace}:${name}`,
    groups: ['system:serviceaccounts', `system:serviceaccounts:${namespace}`],
  };
}
