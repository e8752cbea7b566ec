import type { InputFlags } from '../input-flags.ts';

export const OUTPUT_FORMATS = ['yaml', 'json', 'sarif', 'junit', 'github', 'html'] as const;

export interface ApplyFlags extends InputFlags {
  output?: string;
  outputDir?: string;
  outputFile?: string;
  policyReport?: boolean;
  outputFormat?: (typeof OUTPUT_FORMATS)[number];
  table?: boolean;
  detailedResults?: boolean;
  stdin?: boolean;
  explain?: boolean;
  baseline?: string;
  auditWarn?: boolean;
  warnExitCode?: number;
  warnNoPass?: boolean;
  generateExceptions?: boolean;
  generatedExceptionTtl?: string;
  showPerformance?: boolean;
}

/** The file or folder to which mutated and generated resources are written, if there is one. */
export function outputPathOf({ output, outputDir, outputFile }: ApplyFlags): string | undefined {
  return output ?? outputDir ?? outputFile;
}
