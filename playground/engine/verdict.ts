import { structuredPatch } from 'diff';
import { decide } from '../../src/engine/decision.ts';
import type { Result } from '../../src/engine/evaluation.ts';
import { reportRow } from '../../src/engine/report.ts';
import type { AdmissionRequest } from '../../src/kube/admission.ts';
import type { Resource } from '../../src/kube/resource.ts';
import type { Subject } from '../../src/offline/input/subject.ts';
import { judge, type Judgement, type OfflineContext } from '../../src/offline/judge.ts';
import { admissionFor } from '../../src/offline/request.ts';
import { decidingFields, isAgainst } from '../../src/offline/results/deciding-fields.ts';
import { explain, formatViolation, type Explanation } from '../../src/offline/results/explanation.ts';
import { formatValue } from '../../src/offline/results/differences.ts';
import { generatedBy } from '../../src/offline/results/products.ts';
import { formatFieldPath } from '../../src/policy/format-diagnostic.ts';
import { valueAt } from '../../src/values/json.ts';
import { formatYaml } from '../../src/values/yaml.ts';
import type { Change, Input, Problem, RuleResult, Step, Verdict } from '../protocol.ts';
import { placeOf } from './problems.ts';

const CONTEXT_LINES = 8;

export async function verdictOf(
  offline: OfflineContext,
  subject: Subject,
  operation: Input['operation'],
): Promise<Verdict> {
  const { ports, userInfo } = offline;
  const { resource, oldResource, payload } = subject;
  const judgement = await judge(offline, subject, operation);
  const admission = admissionFor(judgement.patched ?? resource, ports.discovery(), {
    operation,
    oldResource,
    userInfo,
  });
  const { allowed } = decide(judgement, admission);
  const results = await Promise.all(
    explain(judgement).map((explanation) =>
      resultsOf(explanation, judgement, (result) => violationsOf(offline, admission, subject, result)),
    ),
  );
  const notes = [
    allowed &&
      judgement.results.some(({ outcome }) => outcome.status === 'fail') &&
      'It is admitted although a rule fails, since that rule only audits.',
    operation === 'UPDATE' &&
      !payload &&
      !oldResource &&
      'Old resource holds nothing of this kind and name. So oldObject is null, and no violation counts as pre-existing.',
  ];
  return {
    title: titleOfSubject(subject),
    decision: judgement.results.length === 0 ? 'unchecked' : allowed ? 'admitted' : 'denied',
    notes: notes.filter((note) => note !== false),
    results: results.flat(),
    changes: changesOf(judgement, allowed),
  };
}

async function resultsOf(
  { policy, rule, steps: events }: Explanation,
  { results }: Judgement,
  violations: (result: Result) => Promise<Problem[]>,
): Promise<RuleResult[]> {
  const { origin } = policy.document;
  const steps: Step[] = await Promise.all(
    events.map(async (event) => ({
      held: event.held,
      isAgainst: isAgainst(event),
      kind: event.path.includes('deny') && event.step === 'condition' ? 'deny' : event.step,
      text: event.text,
      values: Object.entries(event.values ?? {}).map(([expression, value]) => `${expression} = ${formatValue(value)}`),
      place: await placeOf(origin, event.path),
    })),
  );
  const shared = { policy: policy.name, place: await placeOf(origin, rule.path), steps };
  const own = results.filter((result) => result.rule === rule);
  if (own.length === 0) return [{ ...shared, rule: rule.name, status: 'unmatched', message: '', violations: [] }];
  return Promise.all(
    own.map(async (result) => {
      const { result: status, rule: name = '', message } = reportRow(result);
      // Some checks, such as Pod Security, record no step of their own.
      const lacksCause = (status === 'fail' || status === 'error') && !steps.at(-1)?.isAgainst;
      const text = status === 'fail' ? 'the resource passes the rule' : 'the rule runs without an error';
      const cause = { held: false, isAgainst: true, kind: 'result', text, values: [], place: shared.place };
      const all = lacksCause ? [...steps, cause] : steps;
      return { ...shared, steps: all, rule: name, status, message, violations: await violations(result) };
    }),
  );
}

async function violationsOf(
  offline: OfflineContext,
  admission: AdmissionRequest,
  { origin, payload }: Subject,
  result: Result,
): Promise<Problem[]> {
  const { status, violations = [] } = result.outcome;
  const fields = violations.map((violation) => ({ path: violation.path, message: formatViolation(violation) }));
  if (status === 'fail' && fields.length === 0 && !payload) {
    for (const path of await decidingFields(offline, admission, result)) {
      const found = valueAt(admission.object ?? admission.oldObject, path);
      fields.push({ path, message: `${formatFieldPath(path)}: found ${formatValue(found)}` });
    }
  }
  const severity = result.actions.deny ? 'error' : 'warning';
  return Promise.all(
    fields.map(async ({ path, message }) => ({ severity, message, place: await placeOf(origin, path) })),
  );
}

/** A denied request causes no background work. Its mutation is shown, since the validation judged the result of it. */
function changesOf({ subject, patched, results }: Judgement, allowed: boolean): Change[] {
  const given = (subject.payload?.value ?? subject.resource) as Resource;
  const note = allowed ? undefined : 'The request is denied, so this is not stored.';
  const done = allowed ? results : [];
  return [
    { ...changeOf(`Mutated ${titleOfSubject(subject)}`, given, patched ?? given), note },
    ...done
      .flatMap(({ outcome }) => outcome.target ?? [])
      .map(({ before, after }) => changeOf(`Mutated existing ${titleOf(after)}`, before, after)),
    ...done.flatMap(generatedBy).map((generated) => changeOf(`Generated ${titleOf(generated)}`, undefined, generated)),
  ].filter(({ hunks }) => hunks.length > 0);
}

function changeOf(title: string, before: Resource | undefined, after: Resource): Change {
  const yaml = formatYaml(after);
  const { hunks } = structuredPatch('', '', before ? formatYaml(before) : '', yaml, '', '', { context: CONTEXT_LINES });
  return { title, hunks: hunks.map(({ lines }) => lines), yaml };
}

function titleOfSubject({ resource, payload, origin }: Subject): string {
  return payload ? `${payload.mode} payload ${(origin?.index ?? 0) + 1}` : titleOf(resource);
}

function titleOf({ kind, metadata }: Resource): string {
  return `${kind} ${[metadata?.namespace, metadata?.name ?? metadata?.generateName].filter(Boolean).join('/')}`;
}
