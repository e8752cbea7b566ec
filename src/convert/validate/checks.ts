import type { Condition, ValidateForeach } from '../../policy/types.ts';
import { resolveReferences } from '../../rules/classic/variables/references.ts';
import { hasVariables, parseTemplate } from '../../rules/classic/variables/syntax.ts';
import { SourceLocation } from '../../runtime/source-location.ts';
import type { Json, JsonPath } from '../../values/json.ts';
import { and, binary, choose, not, or, TRUE } from '../cel/logic.ts';
import { type Cel, concat, freeLocals, literal, select } from '../cel/tree.ts';
import { oneLine } from '../manifest.ts';
import { matchPattern } from '../pattern/pattern.ts';
import { spellText, translateText } from '../query/template.ts';
import { attempt } from '../refusal.ts';
import { translateCondition, translateConditions } from '../rule/conditions.ts';
import type { Environment } from '../rule/environment.ts';
import { enterLoop, listOfLoop } from '../rule/loop.ts';
import { operationOf, subjectOf } from '../rule/request.ts';
import { collect, every, itemsOf, where } from '../value/sequence.ts';
import { computed, STRING, typeOf, type TranslatedValue } from '../value/value.ts';
import { type Needs, withNeeds } from './missing.ts';

/** One entry of `validations`. */
export interface ValidationEntry {
  readonly holds: Cel;
  /** A text, or an expression that gives one. */
  readonly message: Cel;
  /** What to say if that expression has a fault. */
  readonly fallback?: string | undefined;
  readonly reason?: string | undefined;
  readonly needs?: Needs | undefined;
}

/** Translates the pattern, deny or foreach of a rule or a loop. Within a loop, patterns apply to `element`. */
export function translateChecks(
  spec: ValidateForeach,
  message: string,
  path: JsonPath,
  env: Environment,
  element?: TranslatedValue,
  depth = 0,
): ValidationEntry[] {
  if (spec.foreach) {
    return spec.foreach.flatMap((each, index) => {
      const place = [...path, 'foreach', index];
      // A list that is missing is an empty one, but a function in it or in a precondition may still give an error.
      const [list, ofList] = withNeeds(
        env,
        (outer) => listOfLoop(each, place, outer),
        ({ isArgument }) => isArgument,
      );
      const all = itemsOf(list);
      const [{ items, env: inner }, ofItem] = withNeeds(env, (outer) => enterLoop(each, all, place, outer, depth));
      const isEntered = and(
        ofList.defined,
        every(all, () => ofItem.defined),
      );
      const isScoped = each.elementScope !== false && ['object', 'unknown'].includes(typeOf(items.item));
      return translateChecks(each, message, place, inner, isScoped ? items.item : element, depth + 1).map((check) => {
        const isAboutItem = freeLocals(check.message).length > 0;
        const messages = collect({ ...where(items, not(check.holds)), item: computed(check.message, STRING) });
        return {
          ...check,
          holds: every(items, () => check.holds),
          needs: {
            reads: [...ofList.reads, ...ofItem.reads, ...(check.needs?.reads ?? [])],
            defined: and(
              isEntered,
              every(items, () => check.needs?.defined ?? TRUE),
            ),
          },
          message: isAboutItem ? select(messages.get, literal(0)) : check.message,
        };
      });
    });
  }
  const [text, fallback] = [translateMessage(message, env), withoutVariables(message)];
  if (spec.deny) {
    const { conditions } = spec.deny;
    const [denies, needs] = withNeeds(env, (inner) =>
      translateConditions(conditions, [...path, 'deny', 'conditions'], inner),
    );
    const listed: Condition[] = Array.isArray(conditions)
      ? conditions
      : [...(conditions?.any ?? []), ...(conditions?.all ?? [])];
    const details = listed.flatMap((each) =>
      each.message
        ? choose(translateCondition(each, env), translateMessage(`; ${each.message}`, env), literal(''))
        : [],
    );
    return [{ holds: not(denies), needs, message: concat([text, ...details]), fallback }];
  }
  const subject = element ?? subjectOf(env);
  const [states, needs] = withNeeds(env, (inner) => {
    const match = (pattern: Json, ...steps: JsonPath): ReturnType<typeof matchPattern> =>
      matchPattern(subject, withReferences(pattern), {
        path: [...path, ...steps],
        text: (template) => translateText(template, inner),
        matchDenies: Boolean(env.asOld),
      });
    return Array.isArray(spec.anyPattern)
      ? spec.anyPattern.map((each, index) => match(each, 'anyPattern', index))
      : [match(spec.pattern ?? null, 'pattern')];
  });
  const [only] = states;
  const holds =
    only && states.length === 1
      ? not(only.fail)
      : or(...states.map(({ pass }) => pass), and(...states.map(({ fail }) => not(fail))));
  // A pattern says what may be stored, so it has nothing to say of a deletion.
  const isDeletion =
    !element && env.operations.includes('DELETE')
      ? binary(operationOf(env).get, '==', literal('DELETE'))
      : literal(false);
  return [
    {
      holds: or(isDeletion, holds),
      needs: { ...needs, defined: or(isDeletion, needs.defined) },
      message: text,
      fallback,
    },
  ];
}

/** The policy has compiled, so every reference leads somewhere and there is nothing to report. */
export function withReferences(value: Json): Json {
  const settings = { trace: false, defaultRegistry: '', spellDefaultRegistry: false };
  return resolveReferences(value, new SourceLocation({ document: { value: {} }, settings, diagnostics: [] }));
}

/** A variable that has no value is left empty. */
export function translateMessage(message: string, env: Environment): Cel {
  const line = oneLine(message);
  if (!hasVariables(line)) return literal(line);
  const parts = parseTemplate(line).map((piece) => {
    if (typeof piece === 'string') return literal(piece);
    const [written, required] = [line.slice(piece.start, piece.end), [] as Cel[]];
    const spelt = attempt(() => spellText(written, { ...env, required }));
    if (!spelt) env.note(`the message keeps ${written} as text`);
    return spelt ? choose(and(...required), spelt, literal('')) : literal(written);
  });
  return concat(parts);
}

function withoutVariables(message: string): string {
  const text = parseTemplate(message).map((piece) => (typeof piece === 'string' ? piece : '...'));
  return oneLine(text.join(''));
}
