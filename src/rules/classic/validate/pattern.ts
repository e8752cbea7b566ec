import { tryRender } from '../conditions/conditions.ts';
import type { Outcome } from '../../../runtime/outcome.ts';
import { buildMatcher } from '../pattern/matcher.ts';
import type { Miss } from '../pattern/miss.ts';
import type { Site } from '../../../runtime/site.ts';
import type { Context } from '../variables/context.ts';
import { explained } from '../variables/entries.ts';
import { compileBuilt } from '../variables/template.ts';
import { asText } from '../variables/text.ts';
import type { Json, JsonObject } from '../../../values/json.ts';
import { passed, type Check, type Wording } from './check.ts';

type Match = (context: Context, subject: JsonObject) => Miss | undefined;

export function compilePattern(pattern: Json, site: Site, wording: Wording): Check {
  const match = compileMatch(pattern, site);
  const pass = passed(wording);
  return (context, element) => {
    const subject = element ?? subjectOf(context);
    if (!subject) return undefined;
    const miss = match(context, subject);
    if (!miss) return pass;
    if (miss.unmet) return { status: 'skip', message: miss.skipReason };
    return failure(`rule ${wording.ruleName} failed at path ${miss.place}`, [miss], context, wording);
  };
}

export function compileAnyPattern(patterns: Json, site: Site, wording: Wording): Check {
  if (!Array.isArray(patterns) || patterns.length === 0) {
    site.error('anyPattern must be a list of at least one pattern');
    return () => undefined;
  }
  const { ruleName } = wording;
  const alternatives = patterns.map((pattern, index) => ({
    match: compileMatch(pattern, site.at(index)),
    pass: { status: 'pass', message: `validation rule '${ruleName}' anyPattern[${index}] passed.` } satisfies Outcome,
  }));
  return (context, element) => {
    const subject = element ?? subjectOf(context);
    if (!subject) return undefined;
    const misses: Miss[] = [];
    for (const { match, pass } of alternatives) {
      const miss = match(context, subject);
      if (!miss) return pass;
      misses.push(miss);
    }
    const failed = misses.filter((miss) => !miss.unmet);
    const label = (miss: Miss): string => `rule ${ruleName}[${misses.indexOf(miss)}]`;
    if (failed.length === 0) {
      return { status: 'skip', message: misses.map((miss) => `${label(miss)} skipped: ${miss.skipReason}`).join(' ') };
    }
    return failure(
      failed.map((miss) => `${label(miss)} failed at path ${miss.place}`).join(' '),
      failed,
      context,
      wording,
    );
  };
}

// A pattern says what may be stored, so it has nothing to say of a deletion.
function subjectOf({ scope }: Context): JsonObject | undefined {
  return scope.admission.operation === 'DELETE' ? undefined : scope.resource;
}

function compileMatch(pattern: Json, site: Site): Match {
  const { constant, render } = compileBuilt(pattern, site, buildMatcher);
  const match: Match = render
    ? (context, subject) => explained('variable substitution failed', () => render(context))(subject)
    : (_, subject) => constant(subject);
  if (!site.settings.trace) return match;
  return (context, subject) => {
    const miss = match(context, subject);
    const values = miss && { [miss.place]: miss.found ?? null };
    const text = !miss ? 'pattern' : miss.unmet ? miss.skipReason : `${miss.place} must match ${asText(miss.wanted)}`;
    context.scope.trace?.push({ step: 'pattern', path: site.path, held: !miss, text, values });
    return miss;
  };
}

function failure(detail: string, violations: readonly Miss[], context: Context, { message }: Wording): Outcome {
  const text = message && tryRender(message, context);
  const lead = text ? `${text}${text.endsWith('.') ? '' : '.'} ` : '';
  return { status: 'fail', message: `validation error: ${lead}${detail}`, violations };
}
