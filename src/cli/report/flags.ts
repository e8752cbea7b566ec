import type { ReportFilters } from '../../report/failures.ts';

export const FORMATS = ['table', 'json', 'csv', 'html'] as const;
export const PARTS = ['failures', 'exceptions', 'not-ready', 'stuck', 'audit'] as const;

export type ReportPart = (typeof PARTS)[number];

export interface ReportFlags extends ReportFilters {
  kubeconfig?: string;
  context?: string[];
  outputFormat: (typeof FORMATS)[number];
  show?: ReportPart[];
  limit: number;
  detailedResults?: boolean;
}
