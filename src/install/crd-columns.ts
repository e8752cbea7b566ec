import type { KindDefinition } from '../policy/kinds.ts';

type Column = { name: string; type: string; jsonPath: string; priority?: number };

function column(name: string, jsonPath: string, type = 'string'): Column {
  return { name, type, jsonPath };
}

/** Shown only by `kubectl get -o wide`. */
function wide(name: string, jsonPath: string, type?: string): Column {
  return { ...column(name, jsonPath, type), priority: 1 };
}

const AGE = column('Age', '.metadata.creationTimestamp', 'date');
const READY_CONDITION = '.status.conditions[?(@.type == "Ready")]';

const CLASSIC = [
  column('Admission', '.spec.admission', 'boolean'),
  column('Background', '.spec.background', 'boolean'),
  column('Ready', `${READY_CONDITION}.status`),
  AGE,
  wide('Failure policy', '.spec.failurePolicy'),
  ...['Validate', 'Mutate', 'Generate', 'Verify images'].map((name) =>
    wide(name, `.status.rulecount.${name.replace(' ', '').toLowerCase()}`, 'integer'),
  ),
  column('Message', `${READY_CONDITION}.message`),
];

const CEL = [AGE, column('Ready', '.status.conditionStatus.ready')];

const CLEANUP = [column('Schedule', '.spec.schedule'), AGE];

const CONTEXT = [
  AGE,
  column('Refresh interval', '.spec.apiCall.refreshInterval'),
  column('Last refresh', '.status.lastRefreshTime', 'date'),
];

const REPORT = [
  column('Kind', '.scope.kind'),
  column('Name', '.scope.name'),
  ...['Pass', 'Fail', 'Warn', 'Error', 'Skip'].map((name) => column(name, `.summary.${name.toLowerCase()}`, 'integer')),
  AGE,
];

const WORK = [
  column('Policy', '.spec.policy'),
  column('RuleType', '.spec.requestType'),
  ...['Kind', 'Name', 'Namespace'].map((name) => column(`Resource${name}`, `.spec.resource.${name.toLowerCase()}`)),
  column('Status', '.status.state'),
  AGE,
];

/** What `kubectl get` shows. */
export function printerColumns({ role, group, kind }: KindDefinition): Column[] {
  if (role !== 'policy')
    return { context: CONTEXT, report: REPORT, work: WORK, exception: [AGE], binding: [AGE] }[role];
  if (group !== 'kyverno.io') return CEL;
  return kind.endsWith('CleanupPolicy') ? CLEANUP : CLASSIC;
}
