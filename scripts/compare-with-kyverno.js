// Compares Thyra's command line with Kyverno's, on any input or on Kyverno's public cases. See docs/testing.md.
import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { availableParallelism } from 'node:os';
import { join } from 'node:path';
import { program } from 'commander';
import pLimit from 'p-limit';
import { ensurePrograms } from '../test/cluster/programs.js';
import { requireCorpus } from '../test/corpus.js';
import { askApply, differences } from './compare-with-kyverno/answers.js';
import { checkCase, findCases, knownDifferences, recordCase } from './compare-with-kyverno/cases.js';

const SHOWN_LINES = 10;

function show(heading, lines) {
  const more = lines.length > SHOWN_LINES ? [`and ${lines.length - SHOWN_LINES} more`] : [];
  console.log([heading, ...lines.slice(0, SHOWN_LINES), ...more].join('\n    '));
}

function forEachCase(cases, { only, jobs }, work) {
  const chosen = cases.filter(({ id }) => new RegExp(only).test(id));
  if (chosen.length === 0) throw new Error('no case is selected');
  const limit = pLimit(jobs);
  return Promise.all(chosen.map((each) => limit(work, each)));
}

async function compareInput(args, { network }) {
  ensurePrograms(network ? ['kyverno'] : ['kyverno', 'bwrap']);
  const [theirs, ours] = await Promise.all(['kyverno', 'thyra'].map((engine) => askApply(engine, args, { network })));
  if (!theirs.verdicts?.length) throw new Error(`Kyverno gave no verdicts to compare with.\n${theirs.stderr}`);
  if (!ours.verdicts) console.log(`Thyra gave no report.\n${ours.stderr}`);
  for (const check of ['verdicts', 'messages', 'outputs']) {
    const lines = differences(theirs[check], ours[check]);
    show(
      `${check}: ${theirs[check].length} from Kyverno, ${lines.length > 0 ? 'which differ' : 'all the same'}`,
      lines,
    );
    if (lines.length > 0) process.exitCode = 1;
  }
}

async function record(folder, options) {
  const corpus = requireCorpus(folder);
  const file = join(corpus, 'expected.jsonl');
  if (existsSync(file)) throw new Error(`${file} exists. Remove it to record again.`);
  ensurePrograms(['kyverno', 'bwrap']);
  const all = await forEachCase(findCases(corpus), options, (each) => recordCase(corpus, each));
  const answered = all.filter(Boolean);
  writeFileSync(file, answered.map((each) => `${JSON.stringify(each)}\n`).join(''));
  console.log(
    `Recorded ${answered.length} cases. Left out ${all.length - answered.length} that Kyverno does not pass.`,
  );
}

async function compareCases(folder, options) {
  const corpus = requireCorpus(folder);
  const file = join(corpus, 'expected.jsonl');
  if (!existsSync(file)) throw new Error(`There is no ${file}. Run the command "record" first.`);
  ensurePrograms(['bwrap']);
  const cases = readFileSync(file, 'utf8')
    .split('\n')
    .filter(Boolean)
    .map((line) => JSON.parse(line));
  const known = knownDifferences();
  const counts = { agree: 0, listed: 0, unlisted: 0 };
  await forEachCase(cases, options, async (recorded) => {
    for (const { check, lines } of await checkCase(corpus, recorded)) {
      const name = `${recorded.id} ${check}`;
      const differs = lines.length > 0;
      counts[differs ? (known.has(name) ? 'listed' : 'unlisted') : 'agree']++;
      if (differs === known.has(name)) continue;
      show(differs ? `${name} differs` : `${name} agrees now, so take it off the list in test/conformance`, lines);
      process.exitCode = 1;
    }
  });
  const { agree, listed, unlisted } = counts;
  console.log(
    `${agree} of ${agree + listed + unlisted} checks agree. ${listed} differ on purpose, and ${unlisted} otherwise.`,
  );
}

const overCases = (name) =>
  program
    .command(name)
    .argument('[folder]', "Kyverno's public cases (default: $THYRA_CORPUS)")
    .option('--only <regex>', 'only cases whose folder matches', '')
    .option('--jobs <count>', 'cases at once', Number, availableParallelism());

program
  .command('apply')
  .description('run `apply` in both, and print where verdicts, messages or written resources differ')
  .argument('<arguments...>', 'policies and flags for `apply`')
  .option('--network', 'let the policies reach registries and services')
  .allowUnknownOption()
  .action(compareInput);
overCases('record').description("write Kyverno's answers to expected.jsonl in the folder").action(record);
overCases('cases').description("hold Thyra against Kyverno's recorded answers").action(compareCases);

await program.parseAsync().catch((error) => {
  console.error(error.message);
  process.exitCode = 2;
});
