import { formatFieldPath } from '../../policy/format-diagnostic.ts';
import type { LintInput, OutlinedRule } from '../check.ts';
import { OPERATIONS } from '../../kube/admission.ts';
import { selectsOperation, type Outline, type SelectingMention } from '../outline/outline.ts';
import { writesOf, type Write } from '../outline/writes.ts';

const knownWrites = new WeakMap<Outline, Write[]>();

/** Reports two rules that apply to the same resource and always write different constants to one field. */
export function checkConflicts(input: LintInput): void {
  const { outline, earlier, findings } = input;
  if (outline.effect !== 'mutate' || outline.conditional) return;
  for (const other of earlier.filter((candidate) => bothApply(candidate, input))) {
    const theirs = new Map(cachedWrites(other.outline).map(({ field, value }) => [field, value]));
    for (const { field, value, place } of cachedWrites(outline)) {
      if (!theirs.has(field) || String(theirs.get(field)) === String(value)) continue;
      const { kind, metadata } = other.document.value;
      const owner =
        other.document === input.document ? formatFieldPath(other.outline.path) : `${kind} ${metadata?.name}`;
      const message = `${owner} sets ${field} to "${String(theirs.get(field))}" on the same resources, so the order decides`;
      findings.warn(
        'conflicting-mutation',
        place,
        message,
        'make the two match different resources, or set the field only if it is absent',
      );
    }
  }
}

function cachedWrites(outline: Outline): Write[] {
  const writes = knownWrites.get(outline) ?? writesOf(outline);
  knownWrites.set(outline, writes);
  return writes;
}

function bothApply(left: OutlinedRule, right: OutlinedRule): boolean {
  const [first, second] = [left, right].map(({ document }) => document.value.metadata?.namespace);
  if (left.outline.conditional || (first && second && first !== second)) return false;
  if (left.document === right.document && (left.document.value.spec as { applyRules?: string }).applyRules === 'One')
    return false;
  return left.outline.selections.some((one) => right.outline.selections.some((other) => overlap(one, other)));
}

function overlap(left: SelectingMention, right: SelectingMention): boolean {
  if (left.narrowing && right.narrowing && left.narrowing !== right.narrowing) return false;
  if (!OPERATIONS.some((name) => selectsOperation(left, name) && selectsOperation(right, name))) return false;
  return left.text === right.text || left.rows.some((row) => right.rows.includes(row));
}
