import { structuredPatch } from 'diff';
import { decide } from '../../src/engine/decision.ts';
import { reportRow } from '../../src/engine/report.ts';
import type { Resource } from '../../src/kube/resource.ts';
import { explain, formatViolation, type Explanation } from '../../src/offline/results/explanation.ts';
import { formatValue } from '../../src/offline/results/format-value.ts';
import type { Judgement } from '../../src/offline/judge.ts';
import { generatedBy } from '../../src/offline/results/products.ts';
import { admissionFor } from '../../src/offline/request.ts';
import type { Subject } from '../../src/offline/input/subject.ts';
import type { Ports } from '../../src/runtime/ports.ts';
import { formatYaml } from '../../src/values/yaml.ts';
import type { Change, Problem, RuleResult, Verdict } from '../protocol.ts';
import { placeOf } from './problems.ts';

const CONTEXT_LINES = 8;

export async function verdictOf(judgement: Judgement, ports: Ports): Promise<Verdict> {
  const { resource } = judgement.subject;
  const results = await Promise.all(explain(judgement).map((explanation) => resultsOf(explanation, judgement)));
  return {
    title: titleOfSubject(judgement.subject),
    allowed: decide(judgement, admissionFor(resource, ports.discovery())).allowed,
    results: results.flat(),
    changes: changesOf(judgement),
  };
}

async function resultsOf({ policy, rule, steps }: Explanation, { results, subject }: Judgement): Promise<RuleResult[]> {
  const { origin } = policy.document;
  const traced = steps.map(async ({ held, step, text, values = {}, path }) => ({
    held,
    kind: step,
    text,
    values: Object.entries(values).map(([expression, value]) => `${expression} = ${formatValue(value)}`),
    place: await placeOf(origin, path),
  }));
  const shared = { policy: policy.name, place: await placeOf(origin, rule.path), steps: await Promise.all(traced) };
  const own = results.filter((result) => result.rule === rule);
  if (own.length === 0) return [{ ...shared, rule: rule.name, status: 'unmatched', message: '', violations: [] }];
  return Promise.all(
    own.map(async (result) => {
      const { result: status, rule: name = '', message } = reportRow(result);
      const violations = (result.outcome.violations ?? []).map(async (violation): Promise<Problem> => ({
        severity: result.actions.deny ? 'error' : 'warning',
        message: formatViolation(violation),
        place: await placeOf(subject.origin, violation.path),
      }));
      return { ...shared, rule: name, status, message, violations: await Promise.all(violations) };
    }),
  );
}

function changesOf({ subject, patched, results }: Judgement): Change[] {
  const given = (subject.payload?.value ?? subject.resource) as Resource;
  const targets = results.flatMap(({ outcome }) => outcome.target ?? []);
  return [
    changeOf(`Mutated ${titleOfSubject(subject)}`, given, patched ?? given),
    ...targets.map(({ before, after }) => changeOf(`Mutated existing ${titleOf(after)}`, before, after)),
    ...results
      .flatMap(generatedBy)
      .map((generated) => changeOf(`Generated ${titleOf(generated)}`, undefined, generated)),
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
