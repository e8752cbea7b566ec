import type { Analysis, Place, Problem, RuleResult, Step, Verdict } from '../protocol.ts';
import { button, element } from './elements.ts';

export type Reveal = (place: Place) => void;

export const DECISIONS: Record<Verdict['decision'], string> = {
  denied: 'denied',
  admitted: 'admitted',
  unchecked: 'not checked',
};

const QUIET: readonly RuleResult['status'][] = ['pass', 'unmatched'];

export function resultsView({ problems, verdicts }: Analysis, reveal: Reveal): HTMLElement[] {
  const views = [...problemsView(problems, reveal), ...(verdicts ?? []).map((verdict) => verdictView(verdict, reveal))];
  if (!verdicts) views.push(element('p', 'empty', 'Nothing runs until the errors are fixed.'));
  else if (verdicts.length === 0) views.push(element('p', 'empty', 'Write a resource to see what happens to it.'));
  return views;
}

export function problemsView(problems: readonly Problem[], reveal: Reveal): HTMLElement[] {
  return problems.map(({ severity, message, fix, code, place }) =>
    element(
      'div',
      `card problem ${severity}`,
      element('div', 'row', badge(severity), element('span', 'name', code ?? ''), jump(place, reveal)),
      element('p', 'message', message),
      fix && element('p', 'message', element('b', '', 'Fix: '), fix),
    ),
  );
}

function verdictView({ title, decision, notes, results }: Verdict, reveal: Reveal): HTMLElement {
  return element(
    'section',
    `card verdict ${decision}`,
    element('h3', 'row', element('span', 'name', title), badge(decision, DECISIONS[decision])),
    ...notes.map((note) => element('p', 'note', note)),
    ...results.map((result) => ruleView(result, title, reveal)),
    results.length === 0 && element('p', 'empty', 'No rule applies to this request.'),
  );
}

function ruleView(
  { policy, rule, status, message, place, steps, violations }: RuleResult,
  title: string,
  reveal: Reveal,
): HTMLElement {
  const name = element('span', 'name', element('span', rule ? 'faint' : '', rule ? `${policy} / ` : policy), rule);
  const view = element(
    'details',
    'rule',
    element('summary', 'row', name, badge(status, status === 'unmatched' ? 'not matched' : status)),
    message && element('div', 'row', element('p', 'message', message), jump(place, reveal)),
    element('ol', 'steps', ...steps.map((step) => stepView(step, reveal))),
    ...violations.map((violation) =>
      element(
        'div',
        `row violation ${violation.severity}`,
        element('code', '', violation.message),
        jump(violation.place, reveal),
      ),
    ),
  );
  view.dataset.key = [title, policy, rule, status].join();
  view.open = !QUIET.includes(status);
  return view;
}

function stepView({ held, isAgainst, kind, text, values, place }: Step, reveal: Reveal): HTMLElement {
  return element(
    'li',
    '',
    element('span', `held ${isAgainst ? 'against' : 'for'}`, held ? 'yes' : 'no'),
    element('span', 'faint', kind),
    element('div', '', element('code', '', text), ...values.map((value) => element('code', 'faint', value))),
    jump(place, reveal),
  );
}

function badge(tone: string, word = tone): HTMLElement {
  return element('span', `badge ${tone}`, word);
}

function jump(place: Place | undefined, reveal: Reveal): HTMLElement | undefined {
  return place && button('jump', `${place.editor}:${place.line}`, () => reveal(place));
}
