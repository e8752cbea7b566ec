// `thyra prove` reads the policies, puts its question to src/prove, and prints the answer (formats/witness.ts).
import { join } from 'node:path';
import { compile } from '../../engine/compile.ts';
import { loadDocuments, readSources } from '../../io/files/read.ts';
import { OutputFiles } from '../../io/files/write.ts';
import { isCrd } from '../../kube/crd.ts';
import { refuse, refuseErrors } from '../../offline/input/input-error.ts';
import type { Document } from '../../policy/document.ts';
import { audit } from '../../prove/audit.ts';
import type { Place } from '../../prove/logic/types.ts';
import { compare, type Proof, type ProveOptions } from '../../prove/prove.ts';
import { ASSUMPTIONS } from '../../prove/requests/facts.ts';
import type { Witness } from '../../prove/witness.ts';
import { labelOf } from '../../prove/written-rules.ts';
import { formatJson } from '../../values/json/text.ts';
import { formatYaml } from '../../values/yaml.ts';
import { readPolicies } from '../apply/policies.ts';
import {
  describeRequest,
  formatFailures,
  formatWitness,
  indent,
  locationOf,
  prefixOf,
  witnessFiles,
} from '../formats/witness.ts';
import { counted, paletteFor, printable } from '../terminal.ts';
import type { Operation } from '../../kube/admission.ts';

export interface ProveFlags {
  implies?: boolean;
  crd?: string[];
  operations?: Operation[];
  timeout?: number;
  outputFormat?: 'text' | 'json';
  output?: string;
  removeColor?: boolean;
}

const EXIT_CODES = { proved: 0, refuted: 1, undecided: 3 };

interface Answer extends Pick<Proof, 'verdict' | 'witnesses'> {
  readonly summary: string;
  readonly details: readonly string[];
  readonly obstacles: readonly Place[];
  readonly findings?: readonly object[];
}

export async function prove(a: string, b: string | undefined, flags: ProveFlags): Promise<number> {
  if (flags.implies && b === undefined) refuse('--implies compares two sets of policies, so name a second one');
  const [first, second] = [await readSide(a), b === undefined ? undefined : await readSide(b)];
  const crds = (await loadDocuments(flags.crd ?? [])).map(({ value }) => value).filter(isCrd);
  if (flags.crd && crds.length === 0) refuse(`no CustomResourceDefinition in ${flags.crd.join(', ')}`);
  const options = { crds, timeout: flags.timeout, operations: flags.operations };
  const answer = second
    ? compareSides([a, b as string], first, second, { ...options, implies: flags.implies })
    : await auditSide(first, options);
  const { verdict, witnesses, findings } = answer;
  const assumptions = [
    ...ASSUMPTIONS,
    ...(flags.operations ? [`The operation is ${flags.operations.join(' or ')}.`] : []),
  ];
  const undecided = await Promise.all(
    answer.obstacles.map(async (place) => ({ construct: place.construct, ...(await locationOf(place)) })),
  );
  if (flags.output) writeWitnesses(witnesses, flags.output);
  if (flags.outputFormat === 'json') {
    const data = {
      verdict,
      witnesses,
      findings,
      ...(undecided.length > 0 && { undecided }),
      ...(verdict === 'proved' && { assumptions }),
    };
    process.stdout.write(`${formatJson(data, 2)}\n`);
  } else {
    const paint = paletteFor(flags)[({ proved: 'pass', refuted: 'fail', undecided: 'warn' } as const)[verdict]];
    const details = [
      ...answer.details,
      ...undecided.map((each) => `${prefixOf(each)}no answer because of ${each.construct}`),
      ...(verdict === 'proved' ? [`The proof assumes:\n${assumptions.map((each) => `  - ${each}`).join('\n')}`] : []),
    ];
    process.stdout.write(
      `${[`${paint(verdict)}: ${printable(answer.summary)}`, ...details.map(printable)].join('\n\n')}\n`,
    );
  }
  return EXIT_CODES[verdict];
}

/** The policies of a file or folder, with the exceptions and CRDs that stand among them. */
async function readSide(path: string): Promise<Document[]> {
  const { documents, supporting } = await readPolicies([path], { exceptionsWithinPolicies: true }, readSources);
  const set = compile(documents);
  refuseErrors(set.diagnostics);
  if (set.policies.every(({ rules }) => rules.length === 0)) refuse(`no rules in ${path}`);
  return [...documents, ...supporting.map((manifest) => manifest.read()).filter(({ value }) => isCrd(value))];
}

function compareSides(
  [a, b]: readonly [string, string],
  first: Document[],
  second: Document[],
  options: Parameters<typeof compare>[2],
): Answer {
  const { verdict, witnesses, obstacle } = compare(first, second, options);
  const claim = options?.implies
    ? `whatever passes ${a} also passes ${b}`
    : `${a} and ${b} fail exactly the same requests`;
  const [failing, passing] = witnesses[0]?.failures[0]?.side === 'A' ? [a, b] : [b, a];
  const summaries = {
    proved: claim,
    refuted: `${failing} fails a request that ${passing} passes`,
    undecided: `it is not known whether ${claim}`,
  };
  const details = witnesses.flatMap((witness) => [formatWitness(witness), formatFailures(witness)]);
  return { verdict, witnesses, summary: summaries[verdict], details, obstacles: obstacle ? [obstacle] : [] };
}

async function auditSide(documents: Document[], options: ProveOptions): Promise<Answer> {
  const { verdict, witnesses, findings: found, obstacles, rules } = audit(documents, options);
  const findings = await Promise.all(
    found.map(async ({ place, ...finding }) => ({ ...finding, ...(await locationOf(place)) })),
  );
  const details = findings.map(({ witness, ...finding }) => {
    const head = `${prefixOf(finding)}${labelOf(finding.policy, finding.rule)}: ${finding.message} [${finding.sort}]`;
    return witness ? `${head}\n${indent(`It passes ${formatWitness(witness)}`)}` : head;
  });
  const summaries = {
    proved: `of ${counted(rules, 'rule')}, none is dead, covered by another or has a loophole`,
    refuted: `${counted(findings.length, 'finding')} in ${counted(rules, 'rule')}`,
    undecided: `no finding in ${counted(rules, 'rule')}, but some questions are open`,
  };
  return { verdict, witnesses, findings, summary: summaries[verdict], details, obstacles };
}

/** Each witness is a manifest. Its old object, user and looked-up resources go in a folder of the same name. */
function writeWitnesses(witnesses: readonly Witness[], folder: string): void {
  const files = new OutputFiles();
  for (const [at, witness] of witnesses.entries()) {
    const { operation, object, oldObject } = witness;
    const name = join(folder, `witness-${at + 1}`);
    files.append(`${name}.yaml`, `# ${describeRequest(witness)}\n${formatYaml(object)}`);
    if (operation === 'UPDATE') files.append(join(name, 'old.yaml'), formatYaml(oldObject));
    for (const [stem, text] of Object.entries(witnessFiles(witness))) files.append(join(name, `${stem}.yaml`), text);
  }
  files.commit();
  if (witnesses.length > 0) console.error(`Wrote ${counted(witnesses.length, 'witness', 'witnesses')} to ${folder}`);
}
