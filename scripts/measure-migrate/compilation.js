import { askKyverno, callsService, verifiesImages } from './kyverno.js';

const EMPTY_POD = { apiVersion: 'v1', kind: 'Pod', metadata: { name: 'empty' }, spec: { containers: [] } };

/** Why Kyverno does not compile the policies, if so. Only those about images are run, since only that compiles them. */
export function compilationFault(written) {
  const run = written.filter(verifiesImages);
  if (run.some(callsService)) return 'the CLI would call a service';
  const policies = written.map((policy) => {
    const operations = [run.includes(policy) ? 'CREATE' : 'CONNECT'];
    const resourceRules = [{ apiGroups: [''], apiVersions: ['v1'], resources: ['pods'], operations }];
    // Conditions become variables there, which are compiled and cannot keep the Pod out.
    const { matchConditions = [], variables = [], ...spec } = policy.spec;
    const unused = matchConditions.map(({ expression }, at) => ({ name: `condition${at}`, expression }));
    const fields = run.includes(policy) ? { ...spec, variables: [...variables, ...unused] } : policy.spec;
    return { ...policy, spec: { ...fields, matchConstraints: { resourceRules } } };
  });
  const { fault, rows } = askKyverno({ policies, resources: [EMPTY_POD] });
  const isSilent = run.some(({ metadata }) => !rows.some(({ policy }) => policy === metadata.name));
  return fault ?? rows.find(({ result }) => result === 'error')?.message ?? (isSilent ? 'no result' : undefined);
}
