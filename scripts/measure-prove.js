// Measures `thyra prove` on the validate policies of Kyverno's policy library, and fails if it misses a target:
//   node scripts/measure-prove.js LIBRARY [--parts conversions,rewrites,planted,translation,pod-security]
//                                         [--only REGEX] [--changes 2000] [--fuzz 100] [--seed 1] [--verbose] [--witnesses FILE]
// Times are CPU times, so other work on the machine does not count. A question gets 8 s, as in `migrate`, and one
// about a planted change gets 1 s.
import { appendFileSync } from 'node:fs';
import { parseArgs } from 'node:util';
import { importSource } from './import-source.js';
import { readLibrary } from './measure-prove/library.js';
import { asDocuments, checkTranslation, findDifference, SOURCES } from './measure-prove/oracle.js';
import { plant } from './measure-prove/plant.js';
import { seeded } from './measure-prove/random.js';

const { values: flags, positionals } = parseArgs({
  allowPositionals: true,
  options: {
    parts: { type: 'string', default: 'conversions,rewrites,planted,translation,pod-security' },
    only: { type: 'string', default: '' },
    changes: { type: 'string', default: '2000' },
    seed: { type: 'string', default: '1' },
    fuzz: { type: 'string', default: '100' },
    verbose: { type: 'boolean' },
    witnesses: { type: 'string' },
  },
});
if (!positionals[0]) throw new Error("name the library's folder");

const product = await importSource(...SOURCES, 'src/convert/convert.ts', 'src/values/yaml.ts');
const whole = readLibrary(positionals[0], product);
const library = whole.filter(({ folder }) => new RegExp(flags.only).test(folder));
const random = seeded(Number(flags.seed));
const times = [];
const misses = [];

function cpuSeconds() {
  const { user, system } = process.cpuUsage();
  return (user + system) / 1e6;
}

/** Asks one question. Whatever is not refuted is then tried on the tests' resources and on fuzzed ones. */
function ask(label, first, second, { seeds, magic, prove = product.compare, ...options }) {
  const started = cpuSeconds();
  const proof = prove(asDocuments(first), asDocuments(second), {
    timeout: 8000,
    clock: () => cpuSeconds() * 1000,
    ...options,
  });
  const seconds = cpuSeconds() - started;
  times.push(seconds);
  if (flags.witnesses)
    for (const witness of proof.witnesses)
      appendFileSync(flags.witnesses, `${JSON.stringify({ label, ...witness })}\n`);
  const isFuzzed = proof.verdict !== 'refuted' && !options.implies;
  const difference =
    isFuzzed && findDifference(product, first, second, { seeds: seeds(), random, magic, count: Number(flags.fuzz) });
  if (difference && proof.verdict === 'proved') misses.push(`UNSOUND: ${label} on ${JSON.stringify(difference)}`);
  if (flags.verbose) {
    const [{ operation, object, failures: [failure] = [] } = {}] = proof.witnesses;
    const detail = failure
      ? `${operation} ${object.kind}, ${failure.side} ${failure.status}${proof.isUnsafe ? ', unsafe' : ''}`
      : (proof.obstacle?.construct ?? '');
    console.log(`  ${proof.verdict}${difference ? ' (differs)' : ''} ${seconds.toFixed(2)}s ${label}: ${detail}`);
  }
  return {
    verdict: proof.verdict,
    differs: proof.verdict === 'refuted' || Boolean(difference),
    seconds,
    isUnsafe: proof.isUnsafe,
  };
}

function share(title, part, total, least) {
  const percent = (100 * part) / total;
  console.log(`${title}: ${part} of ${total} (${percent.toFixed(1)}%)`);
  if (percent < least) misses.push(`${title}: below ${least}%`);
}

function summarize(title, answers, least) {
  const count = (verdict) => answers.filter((answer) => answer.verdict === verdict).length;
  share(`${title}, decided`, count('proved') + count('refuted'), answers.length, least);
  const rest = ['proved', 'refuted', 'undecided', 'not converted'].filter(count);
  console.log(`  ${rest.map((verdict) => `${count(verdict)} ${verdict}`).join(', ')}`);
}

const isClassic = ({ policies }) => policies.every(({ kind }) => kind !== 'ValidatingPolicy');
const usesCel = ({ policies }) => policies.some(({ spec }) => spec.rules?.some(({ validate }) => validate.cel));

const PARTS = {
  conversions() {
    const answers = library.filter(isClassic).flatMap((entry) =>
      entry.policies.map((policy) => {
        const { resources } = product.convertPolicy({ value: policy }, { check: false, resources: entry.seeds() });
        return {
          entry,
          ...(resources.length > 0
            ? ask(entry.folder, [policy], resources, { ...entry, prove: product.proveConversion })
            : { verdict: 'not converted' }),
        };
      }),
    );
    summarize('Classic policies against their conversions', answers, 85);
    console.log(
      `  ${answers.filter(({ isUnsafe }) => isUnsafe).length} conversions admit a request that the original fails`,
    );
    summarize(
      '  Those without validate.cel',
      answers.filter(({ entry }) => !usesCel(entry)),
      0,
    );
    summarize(
      '  Pod Security',
      answers.filter(({ entry }) => entry.folder.startsWith('pod-security')),
      100,
    );
  },

  rewrites() {
    const answers = library.flatMap((rewrite) => {
      const folder = rewrite.folder.replace(/-(?:cel|vpol)(?=[\\/])/, '');
      const original = folder !== rewrite.folder && whole.find((entry) => entry.folder === folder);
      return original ? ask(rewrite.folder, original.policies, rewrite.policies, original) : [];
    });
    summarize("Classic policies against their authors' rewrites", answers, 75);
  },

  planted() {
    const answers = [];
    const seen = new Set();
    const isValid = (policy) => new product.Policies([{ value: policy }]).others.length === 0;
    const originals = library.flatMap((entry) =>
      entry.policies.filter(isValid).map((policy) => ({ ...entry, policy })),
    );
    for (let attempt = 0; answers.length < Number(flags.changes) && attempt < 10 * Number(flags.changes); attempt++) {
      const { folder, policy, seeds } = random.pick(originals);
      const { changed, sort, magic, where } = plant(policy, random) ?? {};
      const label = `${folder} (${sort}) ${where}`;
      if (!changed || seen.has(label) || !isValid(changed)) continue;
      seen.add(label);
      answers.push({ sort, ...ask(label, [policy], [changed], { seeds, magic, timeout: 1000 }) });
    }
    summarize('Planted changes', answers, 0);
    const refuted = (list) => list.filter(({ verdict }) => verdict === 'refuted').length;
    const differing = answers.filter(({ differs }) => differs);
    const open = answers.filter(({ verdict }) => verdict !== 'proved');
    const magic = open.filter(({ sort }) => sort.startsWith('magic'));
    share('  Refuted, of those that the engine was seen to tell apart', refuted(differing), differing.length, 90);
    share('  Refuted, of all that were not proved', refuted(open), open.length, 0);
    share('  Refuted, of the magic values that were not proved', refuted(magic), magic.length, 0);
    console.log(
      `  Proved although the engine tells them apart: ${differing.filter(({ verdict }) => verdict === 'proved').length}`,
    );
  },

  translation() {
    const reports = library.map(({ folder, policies, seeds }) => {
      const report = checkTranslation(product, policies, { seeds: seeds(), random, count: 40 });
      for (const each of report.disagreements.slice(0, 1))
        misses.push(`MISTRANSLATED: ${folder} ${JSON.stringify(each)}`);
      return report;
    });
    const total = (count) => reports.reduce((sum, report) => sum + count(report), 0);
    share(
      'Rule results on which translation and engine agree',
      total((each) => each.compared - each.disagreements.length),
      total((each) => each.compared),
      100,
    );
    console.log(`  ${total((each) => each.failing)} of them are failures`);
  },

  'pod-security'() {
    const entries = whole.filter(({ folder }) => /^pod-security[\\/](?:baseline|restricted)/.test(folder));
    const set = entries.flatMap(({ policies }) => policies);
    const rule = {
      name: 'restricted',
      match: { any: [{ resources: { kinds: ['Pod'] } }] },
      validate: { podSecurity: { level: 'restricted', version: 'latest' } },
    };
    const standard = [
      { apiVersion: 'kyverno.io/v1', kind: 'ClusterPolicy', metadata: { name: 'restricted' }, spec: { rules: [rule] } },
    ];
    const seeds = () => entries.flatMap((entry) => entry.seeds());
    const questions = [
      ['equals podSecurity: restricted', set, standard, false],
      ['implies it', set, standard, true],
      ['follows from it', standard, set, true],
      ['with it, implies it', [...set, ...standard], standard, true],
    ];
    for (const [title, first, second, implies] of questions) {
      const { verdict, seconds } = ask(title, first, second, { seeds, implies, timeout: 20_000 });
      console.log(`The ${set.length} Pod Security policies, ${title}: ${verdict} in ${seconds.toFixed(2)} s`);
      if (verdict === 'undecided' || seconds > 20) misses.push(`Pod Security ${title}: not decided in 20 s`);
    }
  },
};

for (const part of flags.parts.split(',')) PARTS[part]();
times.sort((left, right) => left - right);
const quantile = (at) => (times[Math.floor(at * (times.length - 1))] ?? 0).toFixed(3);
console.log(
  `CPU time of ${times.length} questions: median ${quantile(0.5)} s, 95th percentile ${quantile(0.95)} s, longest ${quantile(1)} s`,
);
console.log(`CPU time of the whole run: ${cpuSeconds().toFixed(0)} s`);
if (quantile(0.5) > 0.2) misses.push('the median question takes over 0.2 s');
for (const miss of misses) console.error(miss);
process.exitCode = misses.length > 0 ? 1 : 0;
