import type { Filters } from '../../report/failures.ts';

export const FORMATS = ['table', 'json', 'csv', 'html'] as const;
export const PARTS = ['failures', 'exceptions', 'not-ready', 'stuck', 'audit'] as const;

export type Part = (typeof PARTS)[number];

export interface ReportFlags extends Filters {
  kubeconfig?: string;
  context?: string[];
  outputFormat: (typeof FORMATS)[number];
  show?: Part[];
  limit: number;
  detailedResults?: boolean;
}
