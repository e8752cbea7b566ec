// Looks for a request that satisfies a formula. The outcome is an example that the engine has confirmed, a proof that
// there is none, or the construct that stood in the way of both.
import { POD_CONTROLLERS } from '../kube/pod-controllers.ts';
import { and, checkDeadline, FALSE, gateOf, GaveUp, TimedOut, TRUE } from './logic/formula.ts';
import { naming, NOWHERE, Unsupported } from './logic/place.ts';
import { fingerprint, resetLogic } from './logic/state.ts';
import type { Formula, Place, Term } from './logic/types.ts';
import { READABLE } from './requests/conventions.ts';
import { type Example, exampleOf } from './requests/example.ts';
import { acceptable, assumed, likely, withoutWildcards } from './requests/facts.ts';
import { type UnknownRequest, unknownRequest } from './requests/request.ts';
import { shrink } from './requests/shrink.ts';
import type { ServedKinds, RequestType } from './requests/served-kinds.ts';
import type { Assignment } from './solver/assignment.ts';
import { Model } from './solver/model.ts';
import { Search } from './solver/search.ts';

export interface SearchGoal {
  readonly types: readonly RequestType[];
  /** `requests` are those that the formula is about, if they are variants of the given one. */
  readonly goal: (request: UnknownRequest) => { formula: Formula; requests?: readonly UnknownRequest[] };
  /** Asks the real engine whether the examples, one for each request, are what the formula describes. */
  readonly confirm: (examples: readonly Example[]) => boolean;
  /** Where a kind has no schema, it takes only examples whose fields have the types that their names and uses suggest. */
  readonly needsLikelyTypes?: boolean | undefined;
}

export interface SearchOptions {
  readonly catalog: ServedKinds;
  readonly isPastDeadline: () => boolean;
}

/** With neither examples nor an obstacle, it is proved that there is no such request. */
export interface SearchResult {
  readonly examples?: readonly Example[];
  readonly obstacle?: Place;
}

/** How many candidates are tried for one type of request. Once a few types have failed, the rest are much like them. */
const ATTEMPTS = [16, 6, 4, 2];

const UNCONFIRMED = 'candidates that the engine did not confirm';

export function findExample(query: SearchGoal, options: SearchOptions): SearchResult {
  const obstacles: Place[] = [];
  const proved = new Set<string>();
  const stuck = new Set<string>();
  for (const type of query.types) {
    // Once one Pod controller has left the question open there can be no proof, and the others would end the same way.
    const family = `${familyOf(type)} ${type.row.subresource} ${type.operation}`;
    if (stuck.has(family)) continue;
    const before = obstacles.length;
    try {
      const found = findOfType(query, type, options, ATTEMPTS[obstacles.length] ?? 1, proved);
      if (found.examples) return found;
      if (found.obstacle) obstacles.push(found.obstacle);
    } catch (error) {
      if (error instanceof TimedOut) return { obstacle: obstacleOf(error) };
      obstacles.push(obstacleOf(error));
    }
    if (obstacles.length > before) stuck.add(family);
  }
  return { obstacle: obstacles.find(({ document }) => document) ?? obstacles[0] };
}

/** Any other error is a fault of the prover, and is thrown on. */
export function obstacleOf(error: unknown): Place {
  if (error instanceof Unsupported) return error.place;
  if (error instanceof GaveUp) return naming(NOWHERE, error.message);
  throw error;
}

function familyOf({ row }: RequestType): string {
  return POD_CONTROLLERS.has(row.kind) ? 'workload' : row.kind;
}

function findOfType(
  { goal, confirm, needsLikelyTypes }: SearchGoal,
  type: RequestType,
  { catalog, isPastDeadline }: SearchOptions,
  attempts: number,
  proved: Set<string>,
): SearchResult {
  resetLogic(isPastDeadline);
  checkDeadline();
  const request = unknownRequest(type, catalog);
  const { formula, requests = [request] } = goal(request);
  if (formula === FALSE) return {};
  const searchWith = (more: (term: Term) => Formula): Search =>
    new Search(formula, (term) => and(assumed(term, request), more(term)));
  const problem = familyOf(type) + fingerprint(formula, (term) => assumed(term, request));
  const first = proved.has(problem) ? undefined : searchWith(() => TRUE).next();
  if (!first) {
    proved.add(problem);
    return {};
  }
  // There is no proof, so what is left is to find a witness. It must also be one that an API server would accept.
  const hasSchema = [...first.terms].every((term) => likely(term) === TRUE);
  const preferences = [[likely, withoutWildcards], [likely], ...(hasSchema || needsLikelyTypes ? [] : [[]])];
  const searches = preferences.map(
    (facts) => (term: Term) => and(acceptable(term, request), ...facts.map((fact) => fact(term))),
  );
  let obstacle: Place | undefined;
  let attempt = 0;
  for (const facts of searches) {
    const search = searchWith(facts);
    for (let assignment = search.next(); assignment; assignment = search.next()) {
      if (attempt++ === attempts) return { obstacle: obstacle ?? guessIn(first) ?? naming(NOWHERE, UNCONFIRMED) };
      const { interpretation, flaws } = new Model(assignment, READABLE);
      const drafts = flaws.some(({ isFatal }) => isFatal)
        ? undefined
        : requests.map((each) => exampleOf(each, interpretation));
      const examples = drafts && shrink(drafts, catalog, confirm);
      if (examples) return { examples };
      // A guess that keeps being wrong is given up, so that the search turns to differences that need none.
      if (attempt * 3 > attempts)
        for (const guess of flaws.flatMap(({ guesses = [] }) => guesses)) search.exclude([guess]);
      obstacle ??= flaws[0]?.place ?? guessIn(assignment);
      for (const literals of flaws.length > 0 ? flaws.map((flaw) => flaw.literals) : [positiveLiterals(assignment)])
        search.exclude(literals);
    }
  }
  return {
    obstacle:
      obstacle ??
      guessIn(first) ??
      naming(
        NOWHERE,
        attempt > 0 ? UNCONFIRMED : 'a difference that shows only on requests that the API server refuses',
      ),
  };
}

/**
 * Gives the literals to rule out after a bad candidate. To leave out the negative ones rules out more candidates like
 * it.
 */
function positiveLiterals({ literals }: Assignment): Formula[] {
  const demands = [...literals].filter((literal) => literal > 0);
  return demands.some((literal) => gateOf(literal).kind === 'some') ? demands : [...literals];
}

/** Finds the place of something that the solver could only guess. */
function guessIn({ literals, terms }: Assignment): Place | undefined {
  const atoms = Array.from(literals, gateOf);
  const places = [
    ...atoms.map((atom) => (atom.kind === 'choice' ? atom.place : undefined)),
    ...Array.from(terms, ({ origin }) => (origin.kind === 'call' ? origin.place : undefined)),
    ...atoms.map((atom) => (atom.kind === 'test' ? atom.test.place : undefined)),
  ];
  return places.find((place) => place?.document);
}
