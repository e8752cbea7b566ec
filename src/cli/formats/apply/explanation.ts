import { differences, formatDifference } from '../../../offline/results/differences.ts';
import { explain, formatStep } from '../../../offline/results/explanation.ts';
import { subjectLabel } from '../../../offline/input/subject.ts';
import type { DocumentOrigin } from '../../../policy/document.ts';
import { locate } from '../../../policy/position.ts';
import type { JsonPath } from '../../../values/json.ts';
import { paletteFor, printable } from '../../terminal.ts';
import { placesOf } from './text.ts';
import { formatTotals, isNewProblem, ruleLabel, type Printer, type PrintContext } from './printer.ts';

export function createPrinter({ flags, output, offline }: PrintContext): Printer {
  const palette = paletteFor(flags);
  const at = async (origin: DocumentOrigin | undefined, path: JsonPath, prefix = `${origin?.file}:`): Promise<string> =>
    origin ? palette.faint(printable(`  (${prefix}${(await locate(origin, path)).line})`)) : '';
  const detail = (text: string): void => output.write(`    ${printable(text).replaceAll('\n', '\n    ')}\n`);
  return {
    async add(judgement, entries) {
      const { subject, patched } = judgement;
      output.write(`${printable(subjectLabel(subject))}${await at(subject.origin, [])}\n`);
      const explanations = explain(judgement);
      for (const { policy, rule, steps } of explanations) {
        const own = entries.filter(({ result }) => result.rule === rule);
        const { origin } = policy.document;
        const label = own[0] ? ruleLabel(own[0].row) : [policy.name, rule.name].filter(Boolean).join('/');
        const verdict = own.map(({ row }) => palette[row.result](row.result)).join(', ') || 'not matched';
        output.write(`  ${printable(label)}: ${verdict}${await at(origin, rule.path)}\n`);
        for (const step of steps) {
          const [first = '', ...values] = formatStep(step);
          output.write(`    ${printable(first).replace(/\s*\n\s*/g, ' ')}${await at(origin, step.path, 'line ')}\n`);
          values.forEach(detail);
        }
        for (const entry of own) {
          if (entry.row.result !== 'pass') detail(entry.row.message);
          if (isNewProblem(entry) && entry.result.outcome.violations) (await placesOf(subject, entry)).forEach(detail);
        }
      }
      // The engine does not try these, so they leave no trace.
      for (const { name, namespace, payloadMode } of offline.set.policies.filter(
        (each) => !explanations.some(({ policy }) => policy === each),
      )) {
        const reason = payloadMode
          ? `it judges ${payloadMode} payloads`
          : namespace
            ? `it applies only in namespace ${namespace}`
            : 'it has no rule for this request';
        output.write(`  ${printable(`${name}: not tried: ${reason}`)}\n`);
      }
      const changes = differences(subject.payload?.value ?? subject.resource, patched ?? subject.payload?.value);
      if (changes.length > 0) output.write('  changed by mutation:\n');
      for (const change of changes) detail(formatDifference(change, 'was', 'now'));
      output.write('\n');
    },
    end: (totals) => output.write(`${formatTotals(totals)}\n`),
  };
}
