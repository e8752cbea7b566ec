import type { AdmissionRequest } from '../kube/admission.ts';
import type { Result } from './evaluation.ts';

/** Each language has its own wording, which people's scripts and tests search for. */
export function denialMessage(denials: readonly Result[], admission: AdmissionRequest): string {
  const blocked = denials.filter(({ policy }) => policy.language === 'classic');
  const others = denials.filter(({ policy }) => policy.language !== 'classic').map(celMessage);
  return others.join('; ') + (blocked.length > 0 ? blockedMessage(blocked, admission) : '');
}

export function warningMessage(result: Result): string {
  const { policy, rule, outcome } = result;
  return policy.language === 'classic' ? `policy ${policy.name}.${rule.name}: ${outcome.message}` : celMessage(result);
}

function celMessage({ policy, outcome, actions }: Result): string {
  if (policy.language === 'native' && actions.deny) {
    const binding = outcome.properties?.['binding'];
    return `${policy.kind} '${policy.name}'${binding ? ` with binding '${binding}'` : ''} denied request: ${outcome.message}`;
  }
  return `Policy ${policy.name} ${outcome.status === 'error' ? 'error' : 'failed'}: ${outcome.message}`;
}

function blockedMessage(denials: readonly Result[], admission: AdmissionRequest): string {
  const metadata = (admission.object ?? admission.oldObject)?.metadata;
  const resource = `${admission.kind.kind}/${metadata ? (metadata.namespace ?? '') : (admission.namespace ?? '')}/${metadata?.name ?? admission.name ?? ''}`;
  let text = `\n\nresource ${resource} was blocked due to the following policies \n\n`;
  let lastPolicy: string | undefined;
  for (const { policy, rule, outcome } of denials.toSorted(byName)) {
    if (policy.name !== lastPolicy) text += `${policy.name}:\n`;
    text += `  ${rule.name}: ${yamlText(outcome.message, rule.name.length + 4)}\n`;
    lastPolicy = policy.name;
  }
  return text;
}

function byName(left: Result, right: Result): number {
  const [a, b] = left.policy.name === right.policy.name ? [left.rule, right.rule] : [left.policy, right.policy];
  return a.name < b.name ? -1 : Number(a.name > b.name);
}

const WIDTH = 80;
const NEEDS_QUOTES = /^[^\p{L}]|: | #|[\s:]$/u;

// The listing reads as YAML. A YAML library would cost more here than all the rules of a request.
function yamlText(text: string, column: number): string {
  if (text.includes('\n')) return `|-\n    ${text.trimEnd().replaceAll('\n', '\n    ')}`;
  return fold(NEEDS_QUOTES.test(text) ? `'${text.replaceAll("'", "''")}'` : text, column);
}

/** Breaks lines as Go's YAML writer does, at the first single space past the width. */
function fold(text: string, column: number): string {
  let folded = '';
  let start = 0;
  for (let at = text.indexOf(' ', WIDTH + 1 - column); at >= 0; at = text.indexOf(' ', at + 1)) {
    if (text[at - 1] === ' ' || text[at + 1] === ' ') continue;
    folded += `${text.slice(start, at)}\n    `;
    start = at + 1;
    at = start + WIDTH - 4;
  }
  return folded + text.slice(start);
}
