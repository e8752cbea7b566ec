import { judge } from '../offline/judge.ts';
import { changesBetween, type Change } from '../offline/results/policy-change.ts';
import { subjectLabel } from '../offline/input/subject.ts';
import { locate } from '../policy/position.ts';
import { openInputs } from './apply/inputs.ts';
import type { DiffFlags } from './commands/diff.ts';
import { counted, Output, paletteFor, printable } from './terminal.ts';

/** As with diff(1), the exit status is 1 when there is a difference. */
export async function diffPolicies(before: string, after: string, flags: DiffFlags): Promise<number> {
  const inputs = await openInputs([[before], [after]], flags);
  const [older, newer] = inputs.contexts;
  const { fail, warn } = paletteFor(flags);
  const output = new Output();
  const found: (Change & { resource: string; file?: string; line?: number })[] = [];
  let judged = 0;
  for await (const subject of inputs.subjects) {
    judged++;
    for (const { change, details } of changesBetween(await judge(older, subject), await judge(newer, subject))) {
      const { file, line } = subject.origin ? await locate(subject.origin, []) : { file: undefined, line: undefined };
      const resource = subjectLabel(subject);
      found.push({ change, resource, file, line, details });
      if (flags.outputFormat) continue;
      const text = [file ? `${resource} (${file}:${line})` : resource, ...details.map((detail) => `  ${detail}`)].join(
        '\n',
      );
      output.write(`${(change === 'newly blocked' ? fail : warn)(change)}: ${printable(text)}\n`);
    }
  }
  const counts = new Map<string, number>();
  for (const { change } of found) counts.set(change, (counts.get(change) ?? 0) + 1);
  const summary = `${counted(judged, 'resource')}: ${Array.from(counts, ([change, count]) => `${count} ${change}`).join(', ') || 'no change'}`;
  output.write(flags.outputFormat ? `${JSON.stringify(found, undefined, 2)}\n` : `${summary}\n`);
  output.flush();
  if (flags.outputFormat) console.error(summary);
  return found.length > 0 ? 1 : 0;
}
