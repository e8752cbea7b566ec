import type { Status } from '../runtime/outcome.ts';
import type { Policy } from '../runtime/rule.ts';
import type { Result } from './evaluation.ts';

/** One of the `results` of a PolicyReport, without its resource and time. */
export type ReportRow = {
  source: string;
  policy: string;
  rule?: string;
  result: Status;
  message: string;
  scored: boolean;
  category?: string;
  severity?: string;
  properties: Record<string, string>;
};

type Heading = Omit<ReportRow, 'rule' | 'result' | 'message'>;

const SEVERITIES = new Set(['critical', 'high', 'medium', 'low', 'info']);
const headings = new WeakMap<Policy, Heading>();

export function reportRow({ policy, rule, outcome }: Result): ReportRow {
  const heading = headingOf(policy);
  const { status, exceptions, properties } = outcome;
  // Spreading the heading is slow enough to show in a large report.
  const row: ReportRow = {
    source: heading.source,
    policy: heading.policy,
    result: status === 'fail' && !heading.scored ? 'warn' : status,
    message: (properties && (properties['message'] || properties[`${status}Message`])) || outcome.message,
    scored: heading.scored,
    properties: heading.properties,
  };
  if (heading.category) row.category = heading.category;
  if (heading.severity) row.severity = heading.severity;
  const name = outcome.name ?? rule.name;
  if (name) row.rule = name;
  if (properties) row.properties = { ...properties, ...heading.properties };
  if (exceptions?.length) {
    row.properties = { ...row.properties, exceptions: exceptions.map((key) => key.split('/').at(-1)).join(',') };
  }
  return row;
}

function headingOf(policy: Policy): Heading {
  let heading = headings.get(policy);
  if (heading) return heading;
  const annotations = policy.document.value.metadata?.annotations ?? {};
  const category = annotations['policies.kyverno.io/category'];
  const severity = annotations['policies.kyverno.io/severity'];
  heading = {
    source: reportSource(policy),
    policy: policy.namespace ? `${policy.namespace}/${policy.name}` : policy.name,
    scored: annotations['policies.kyverno.io/scored'] !== 'false',
    ...(category && { category }),
    ...(severity && SEVERITIES.has(severity) && { severity }),
    properties: { process: isScanned(policy) ? 'background scan' : 'admission review' },
  };
  headings.set(policy, heading);
  return heading;
}

/** The `source` of a policy's rows. */
export function reportSource({ language, kind }: Policy): string {
  if (language === 'classic') return 'kyverno';
  return language === 'native' ? kind : `Kyverno${kind.replace(/^Namespaced/, '')}`;
}

function isScanned({ language, kind, background }: Policy): boolean {
  return language === 'native' || (background && !kind.endsWith('GeneratingPolicy'));
}
