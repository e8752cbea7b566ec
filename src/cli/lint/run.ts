// `thyra lint` reads the files, runs the checks of src/lint on them and prints the findings.
import { isCrd } from '../../kube/crd.ts';
import { LINT_CODES, LOADING_CODES } from '../../lint/findings.ts';
import { isLintable, lint } from '../../lint/lint.ts';
import { refuse } from '../../offline/input/input-error.ts';
import { readManifests } from '../../offline/input/manifests.ts';
import { type Diagnostic, type Document, isError } from '../../policy/document.ts';
import { locateDiagnostic } from '../../policy/position.ts';
import { didYouMean } from '../../values/text/nearest.ts';
import { readInputs } from '../../io/files/inputs.ts';
import { formatDiagnostics, type DiagnosticFormat } from '../formats/diagnostics.ts';
import { counted } from '../terminal.ts';

export interface LintFlags {
  readonly outputFormat: DiagnosticFormat;
  readonly strict?: boolean;
  readonly ignore?: readonly string[];
  readonly skipOthers?: boolean;
  readonly helmValues?: readonly string[];
}

export async function runLint(
  paths: readonly string[],
  { outputFormat, strict, ignore = [], skipOthers, helmValues }: LintFlags,
): Promise<void> {
  for (const code of ignore.filter((name) => !LINT_CODES.some((known) => known === name))) {
    refuse(`--ignore: there is no code "${code}"; ${didYouMean(code, LINT_CODES) ?? `use ${LINT_CODES.join(', ')}`}`);
  }
  const sources = (await readInputs(paths, { manifests: { helmValues } })).map((source) =>
    skipOthers ? { ...source, inFolder: true } : source,
  );
  const documents = readManifests(sources).filter(({ value }) => isLintable(value) || isCrd(value));
  const policies = documents.filter(({ value }) => !isCrd(value)).length;
  if (policies === 0 && !skipOthers) refuse(`no policies in ${paths.join(', ')}`);

  const isShown = ({ code = '', severity }: Diagnostic): boolean =>
    !ignore.includes(code) || (severity === 'error' && LOADING_CODES.some((name) => name === code));
  const diagnostics = await inTextOrder(lint(documents).filter(isShown), documents);
  const errors = diagnostics.filter(isError).length;
  process.stdout.write(await formatDiagnostics(diagnostics, outputFormat));
  console.error(
    `${counted(policies, 'policy', 'policies')}: ${counted(errors, 'error')}, ${counted(diagnostics.length - errors, 'warning')}`,
  );
  process.exitCode = (strict ? diagnostics.length : errors) > 0 ? 1 : 0;
}

async function inTextOrder(diagnostics: readonly Diagnostic[], documents: readonly Document[]): Promise<Diagnostic[]> {
  const ranks = new Map(documents.map((document, index) => [document, index]));
  const placed = [];
  for (const diagnostic of diagnostics)
    placed.push({
      diagnostic,
      rank: ranks.get(diagnostic.document) ?? 0,
      start: (await locateDiagnostic(diagnostic))?.range.start ?? 0,
    });
  return placed
    .sort((left, right) => left.rank - right.rank || left.start - right.start)
    .map(({ diagnostic }) => diagnostic);
}
