import { distance } from 'fastest-levenshtein';

/** The candidate that `name` is most likely a misspelling of, if any is near enough. */
export function nearestName(name: string, candidates: Iterable<string>, mostEdits = 3): string | undefined {
  const wanted = name.toLowerCase();
  let least = Math.min(Math.max(Math.floor(name.length / 3), name.length > 3 ? 2 : 1), mostEdits) + 1;
  let nearest: string | undefined;
  for (const candidate of candidates) {
    if (Math.abs(candidate.length - name.length) > least) continue;
    const edits = distance(wanted, candidate.toLowerCase());
    if (edits < least) [least, nearest] = [edits, candidate];
  }
  return nearest;
}

export function didYouMean(name: string, candidates: Iterable<string>): string | undefined {
  const nearest = nearestName(name, candidates);
  return nearest === undefined ? undefined : `did you mean "${nearest}"?`;
}
