import { ruleListsRow } from '../../kube/discovery.ts';
import { NAMESPACE_LABEL } from '../../kube/resource.ts';
import { isEmptySelector } from '../../kube/selector.ts';
import type { MatchResources, ResourceRule } from '../../policy/types.ts';
import { and, any, FALSE, TRUE } from '../logic/formula.ts';
import { fieldOf, withFields } from '../logic/maps.ts';
import { isOneOf } from '../logic/text.ts';
import type { Cases, Formula } from '../logic/types.ts';
import { bind, isConstant, only, orElse } from '../logic/value.ts';
import { isForNamespace, judged, labelsOf, type UnknownRequest } from '../requests/request.ts';
import { isSelected } from '../requests/selectors.ts';

/** With no `resourceRules` every resource is selected, as for a binding. */
export function constraintsHold(constraints: MatchResources | undefined, request: UnknownRequest): Formula {
  const { resourceRules = [], excludeResourceRules = [], objectSelector, namespaceSelector } = constraints ?? {};
  const isCovered = (rules: readonly ResourceRule[]): Formula => any(rules.map((rule) => ruleCovers(rule, request)));
  const objects = [request.object, request.oldObject].filter((object) => !isConstant(object, null));
  const isAnywhere = isEmptySelector(namespaceSelector) || (!request.row.namespaced && !isForNamespace(request));
  return and(
    resourceRules.length > 0 ? isCovered(resourceRules) : TRUE,
    -isCovered(excludeResourceRules),
    isEmptySelector(objectSelector)
      ? TRUE
      : any(objects.map((object) => isSelected(objectSelector, labelsOf(only(object))))),
    isAnywhere ? TRUE : isSelected(namespaceSelector, namespaceLabels(request)),
  );
}

function ruleCovers(rule: ResourceRule, { row, operation, name }: UnknownRequest): Formula {
  const { operations = [], resourceNames = [], scope } = rule;
  const isListed = ruleListsRow(rule, row) && (operations.includes('*') || operations.includes(operation));
  if (!isListed || scope === (row.namespaced ? 'Cluster' : 'Namespaced')) return FALSE;
  return resourceNames.length > 0 ? isOneOf(name, resourceNames) : TRUE;
}

function namespaceLabels(request: UnknownRequest): Cases {
  if (!isForNamespace(request)) return labelsOf(request.lookups.namespace(request.namespace));
  return bind(labelsOf(only(judged(request))), (labels) =>
    only(withFields(labels, [[NAMESPACE_LABEL, orElse(fieldOf(labels, NAMESPACE_LABEL), only(request.name))]])),
  );
}
