import type { ReportFilters } from '../../report/failures.ts';
import type { ReportPart } from '../../report/report.ts';

export const FORMATS = ['table', 'json', 'csv', 'html'] as const;
export const PARTS = ['failures', 'exceptions', 'not-ready', 'stuck', 'audit'] satisfies ReportPart[];

export interface ReportFlags extends ReportFilters {
  kubeconfig?: string;
  context?: string[];
  outputFormat: (typeof FORMATS)[number];
  show?: ReportPart[];
  limit: number;
  detailedResults?: boolean;
}
