import { outputPathOf } from '../../apply/flags.ts';
import type { Resource } from '../../../kube/resource.ts';
import { formatViolation } from '../../../offline/results/explanation.ts';
import type { Judgement } from '../../../offline/judge.ts';
import { generatedBy } from '../../../offline/results/products.ts';
import { subjectLabel, type Subject } from '../../../offline/input/subject.ts';
import { locate } from '../../../policy/position.ts';
import type { JsonPath } from '../../../values/json.ts';
import { formatYaml } from '../../../values/yaml.ts';
import { paletteFor, printable, type Palette } from '../../terminal.ts';
import {
  formatTotals,
  isNewProblem,
  violationsOf,
  type PrintedResult,
  type Printer,
  type PrintContext,
} from './printer.ts';

const HEADINGS: Record<string, string> = { fail: 'failed:', warn: 'failed as audit warning:', error: 'has an error:' };
// Scripts written for Kyverno search for these.
const MUTATED = 'Mutation:\nMutation has been applied successfully.';
const GENERATED = 'Generate:\nGeneration completed successfully.';

/** Prints results for people to read. With `--stdin`, only manifests go to standard output. */
export function createPrinter({ flags, offline: { set }, output, count }: PrintContext): Printer {
  const palette = paletteFor(flags);
  const say = (text: string): void => void (flags.stdin ? process.stderr : output).write(text);
  const rules = set.policies.reduce(
    (sum, { language, rules: { length } }) => sum + (language === 'classic' ? length : 1),
    0,
  );
  const exceptions = set.exceptions.length > 0 ? ` with ${set.exceptions.length} exception(s)` : '';
  if (!flags.stdin)
    say(`\nApplying ${rules} policy rule(s) to ${count ?? "the cluster's"} resource(s)${exceptions}...\n`);
  const products = (judgement: Judgement): string => (outputPathOf(flags) ? '' : productsText(judgement, flags.stdin));
  const textOf = async (judgement: Judgement, entries: readonly PrintedResult[]): Promise<string> =>
    products(judgement) + (await problemsText(judgement.subject, entries, palette));
  return {
    inTwoSteps: flags.stdin ? undefined : { textOf, put: say },
    async add(judgement, entries) {
      output.write(products(judgement));
      say(await problemsText(judgement.subject, entries, palette));
    },
    end: (totals) => say(`\n${formatTotals(totals)} \n`),
  };
}

function productsText({ subject, results, patched }: Judgement, isBare = false): string {
  const show = (heading: string, resource: Resource, ending = MUTATED): string => {
    const manifest = `${formatYaml(resource)}---\n`;
    return isBare ? manifest : `\n${printable(`${heading} ${subjectLabel(subject)}:`)}\n${manifest}\n${ending}\n`;
  };
  const mutators = new Set(results.filter(({ outcome }) => outcome.patched).map(({ policy }) => policy.name));
  let text =
    patched && (isBare || mutators.size > 0) ? show(`policy ${[...mutators].join(', ')} applied to`, patched) : '';
  for (const result of results) {
    const { policy, outcome } = result;
    for (const resource of generatedBy(result))
      text += show(`policy ${policy.name} generated for`, resource, GENERATED);
    if (outcome.target && outcome.status === 'pass') {
      text += show(`policy ${policy.name} patched a target for`, outcome.target.after);
    }
  }
  return text;
}

async function problemsText(subject: Subject, entries: readonly PrintedResult[], palette: Palette): Promise<string> {
  let text = '';
  let lastHeading = '';
  let number = 0;
  for (const entry of entries.filter(isNewProblem)) {
    const { row } = entry;
    const heading = printable(`policy ${row.policy} -> resource ${subjectLabel(subject)} ${HEADINGS[row.result]}`);
    if (heading !== lastHeading) {
      text += `${palette[row.result](heading)}\n`;
      [lastHeading, number] = [heading, 0];
    }
    const lines = [
      `${++number} - ${row.rule ?? ''} ${row.message || 'validation failed'}`,
      ...(await placesOf(subject, entry)),
    ];
    text += `${printable(lines.join('\n    '))}\n`;
  }
  return text;
}

export async function placesOf(subject: Subject, { result }: PrintedResult): Promise<string[]> {
  const { origin } = subject;
  const violations = violationsOf(subject, result);
  const place = async (path: JsonPath): Promise<string[]> => {
    const position = origin && (await locate(origin, path));
    return position ? [`${position.file}:${position.line}:${position.column}`] : [];
  };
  if (violations.length === 0) return place([]);
  return Promise.all(violations.map(async (each) => [...(await place(each.path)), formatViolation(each)].join(': ')));
}
