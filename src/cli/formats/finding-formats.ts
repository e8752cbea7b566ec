import type { Finding } from './finding.ts';

/** These are the formats for CI. Each function returns the whole output, with its last line feed. */
export const FINDING_FORMATS = {
  sarif: async (findings) => (await import('./sarif.ts')).formatSarif(findings),
  junit: async (findings) => (await import('./junit.ts')).formatJunit(findings),
  github: async (findings) => (await import('./github.ts')).formatAnnotations(findings),
} satisfies Record<string, (findings: readonly Finding[]) => Promise<string>>;
