// Each file in this folder is one way to show a run of `apply`. A new format is a file here and a line in PRINTERS.
import { outputPathOf, type ApplyFlags } from '../../apply/flags.ts';
import type { PrintContext, Printer } from './printer.ts';

type PrinterModule = { createPrinter(run: PrintContext): Printer };

/** The first whose test holds is used. */
const PRINTERS: [test: (flags: ApplyFlags) => unknown, load: () => Promise<PrinterModule>][] = [
  [({ outputFormat }) => outputFormat === 'html', () => import('./html.ts')],
  [({ outputFormat }) => /sarif|junit|github/.test(outputFormat ?? ''), () => import('./findings.ts')],
  [(flags) => flags.policyReport || (flags.outputFormat && !flags.generateExceptions), () => import('./report.ts')],
  [(flags) => flags.generateExceptions, () => import('./exceptions.ts')],
  [(flags) => flags.table, () => import('./table.ts')],
  [(flags) => flags.explain, () => import('./explanation.ts')],
  [() => true, () => import('./text.ts')],
];

/** The printer of results that the flags choose and, with `-o` or its like, the one that writes resources. */
export async function createPrinters(run: PrintContext): Promise<Printer[]> {
  const { flags } = run;
  const modules = [
    PRINTERS.find(([test]) => test(flags))?.[1](),
    outputPathOf(flags) ? import('./resources.ts') : undefined,
  ];
  return (await Promise.all(modules)).flatMap((module) => module?.createPrinter(run) ?? []);
}
