// The results of one run, which has a folder of its own, and its totals.
import { existsSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';

const SHOWN_LOG_LINES = 8;
const SHOWN_LINE_LENGTH = 1500;

export const readResults = (folder) => JSON.parse(readFileSync(join(folder, 'results.json'), 'utf8'));

/** Refuses a folder that another run has used, so that results are never mixed. */
export function openResults(folder) {
  const file = join(folder, 'results.json');
  if (existsSync(file)) throw new Error(`${folder} holds the results of another run`);
  mkdirSync(join(folder, 'logs'), { recursive: true });
  const all = {};
  writeFileSync(file, '{}');
  return {
    record(name, result) {
      all[name] = result;
      writeFileSync(file, JSON.stringify(all));
    },
    writeSummary: (text) => writeFileSync(join(folder, 'summary.md'), text),
    writeLog(name, text) {
      const path = join(folder, 'logs', `${name.replaceAll('/', '_')}.log`);
      writeFileSync(path, text);
      return path;
    },
  };
}

export function describeFailure(message, log, logFile) {
  const tail = log.split('\n').filter(Boolean).slice(-SHOWN_LOG_LINES);
  const lines = [
    ...message.trimEnd().split('\n'),
    ...tail.map((line) => `server: ${line.slice(0, 400)}`),
    `log: ${logFile}`,
  ];
  return lines.map((line) => `      ${line.slice(0, SHOWN_LINE_LENGTH)}`).join('\n');
}

/** A Markdown table of `[{area, status}]`. A scenario with no result counts against the rate. */
export function formatTotals(rows) {
  const line = (area, members) => {
    const count = (status) => members.filter((member) => member.status === status).length;
    const counts = ['pass', 'FAIL', undefined, 'aside', 'skip'].map(count);
    const runnable = counts[0] + counts[1] + counts[2];
    return [area, ...counts, runnable ? `${(Math.floor((1000 * counts[0]) / runnable) / 10).toFixed(1)}%` : '-'];
  };
  const areas = [...new Set(rows.map((row) => row.area))].sort();
  return [
    ['Area', 'Pass', 'Fail', 'Not run', 'Set aside', 'Marked skip', 'Rate'],
    Array(7).fill('---'),
    ...areas.map((area) =>
      line(
        area,
        rows.filter((row) => row.area === area),
      ),
    ),
    line('Total', rows),
  ]
    .map((cells) => `| ${cells.join(' | ')} |`)
    .join('\n');
}

export function formatCounts(rows) {
  const count = (status) => rows.filter((row) => row.status === status).length;
  const unfinished = count(undefined) > 0 ? `, ${count(undefined)} not run` : '';
  const counts = `${count('pass')} passed, ${count('FAIL')} failed, ${count('aside')} set aside, ${count('skip')} skipped`;
  return `${rows.length} scenarios: ${counts}${unfinished}`;
}
