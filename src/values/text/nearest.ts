import { distance } from 'fastest-levenshtein';
import { meter } from '../meter.ts';

/** The candidate that `name` is most likely a misspelling of, if any is near enough. */
export function nearestName(name: string, candidates: Iterable<string>, mostEdits = 3): string | undefined {
  const wanted = name.toLowerCase();
  let least = Math.min(Math.max(Math.floor(name.length / 3), name.length > 3 ? 2 : 1), mostEdits) + 1;
  let nearest: string | undefined;
  for (const candidate of candidates) {
    if (Math.abs(candidate.length - name.length) > least) continue;
    meter(10 + name.length * Math.ceil(name.length / 32));
    const edits = distance(wanted, candidate.toLowerCase());
    if (edits < least) [least, nearest] = [edits, candidate];
  }
  return nearest;
}

export function didYouMean(name: string, candidates: Iterable<string>): string | undefined {
  const nearest = nearestName(name, candidates);
  return nearest === undefined ? undefined : `did you mean "${nearest}"?`;
}

/** In a shorter name, one changed letter often makes another real name, as Rule is to Role. */
const SHORTEST_FOR_A_WRONG_LETTER = 8;
const SHORTEST_FOR_AN_EXTRA_LETTER = 6;

/** Whether `typed` is `meant` with one letter swapped, doubled, added, dropped or wrong. */
export function isOneSlip(typed: string, meant: string): boolean {
  let at = 0;
  while (at < meant.length && typed[at] === meant[at]) at++;
  const restMatches = (inTyped: number, inMeant: number): boolean =>
    typed.slice(at + inTyped) === meant.slice(at + inMeant);
  const isSwapped = typed[at] === meant[at + 1] && typed[at + 1] === meant[at] && restMatches(2, 2);
  const isDoubled = typed[at] === typed[at - 1] && restMatches(1, 0);
  if (isSwapped || isDoubled) return true;
  if (meant.length >= SHORTEST_FOR_AN_EXTRA_LETTER && (restMatches(1, 0) || restMatches(0, 1))) return true;
  return meant.length >= SHORTEST_FOR_A_WRONG_LETTER && restMatches(1, 1);
}
