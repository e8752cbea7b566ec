import type { ClassicPolicy, ClassicRule, GenerateForeach } from '../../../policy/types.ts';
import type { SourceLocation } from '../../../runtime/source-location.ts';
import { generateRights, type GenerateWork, type Right } from '../../../runtime/work.ts';
import { isObject, type Json } from '../../../values/json.ts';
import { formatJson } from '../../../values/json/text.ts';
import { namesOperation } from '../match.ts';
import { fixed, fixedType } from '../variables/reads.ts';

export function generateWork(rule: ClassicRule, { spec }: ClassicPolicy, location: SourceLocation): GenerateWork {
  const { generate = {}, match, skipBackgroundRequests = true, ...rest } = rule;
  const { apiVersion, kind, namespace, name, clone, cloneList } = generate;
  const patterns = generate.foreach ?? [generate];
  const options = { synchronize: generate.synchronize ?? false, serverSideApply: spec.useServerSideApply ?? false };
  const clonesList = patterns.some((pattern) => pattern.cloneList?.kinds?.length);
  const given = (part: unknown): Json =>
    !part || (isObject(part) && !Object.keys(part).length) ? null : (part as Json);
  return {
    type: 'generate',
    requestType: 'generate',
    runsOnDelete: namesOperation(match, location, 'DELETE'),
    skipBackgroundRequests,
    writes: patterns.flatMap(typesOf).flatMap((type) => generateRights(type, options)),
    ...options,
    generateExisting: generate.generateExisting ?? spec.generateExisting ?? false,
    reapplies: false,
    deletesWithRule: generate.orphanDownstreamOnPolicyDelete ? 'nothing' : clonesList ? 'all' : 'data',
    // Kyverno leaves behind what a rule's data no longer gives.
    prunes: 'clones',
    retractsWhen: 'stopsApplying',
    destination: [apiVersion, kind, namespace, name, clone, cloneList].map(given),
    immutable: { rule: [rest as Json, skipBackgroundRequests], match: match as Json },
  };
}

function typesOf({ apiVersion, kind, namespace, cloneList, data }: GenerateForeach): Omit<Right, 'verbs'>[] {
  const kinds = cloneList?.kinds?.length ? cloneList.kinds : [[apiVersion, kind].filter(Boolean).join('/')];
  return kinds.map((text) => ({ ...fixedType(text), namespace: fixed(namespace), grants: grantsOf(data) }));
}

function grantsOf(data: Json | undefined): Right['grants'] {
  // A key with a variable could become `rules` or `roleRef`.
  if (!isObject(data) || Object.keys(data).some(isComputed) || !(data.rules ?? data.roleRef)) return undefined;
  const grants = { rules: data.rules, roleRef: data.roleRef };
  return isComputed(formatJson(grants, 1)) ? undefined : grants;
}

function isComputed(text: string): boolean {
  return text.includes('{{') || text.includes('$(');
}
