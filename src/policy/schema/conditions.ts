import { anything, choice, either, list, object, text, type Infer } from './builder.ts';

const COMPARISONS = ['GreaterThan', 'GreaterThanOrEquals', 'LessThan', 'LessThanOrEquals'] as const;

const OPERATORS = [
  'Equals',
  'NotEquals',
  'AnyIn',
  'AllIn',
  'AnyNotIn',
  'AllNotIn',
  ...COMPARISONS,
  ...COMPARISONS.map((name) => `Duration${name}`),
];

const OLD_OPERATORS = ['Equal', 'NotEqual', 'In', 'NotIn'];

const operands = {
  key: anything('The left side.'),
  value: anything('The right side.'),
  message: text('Added to the result when this condition decides.'),
};

export const condition = object('A comparison.', {
  ...operands,
  operator: choice<string>('How to compare.', [...OPERATORS, ...OLD_OPERATORS]),
});

const currentCondition = object('A comparison.', {
  ...operands,
  operator: choice<string>('How to compare.', OPERATORS),
});

export const anyAllConditions = object('Conditions that must hold.', {
  any: list('At least one must hold.', condition),
  all: list('All must hold.', condition),
});

/** The kinds of kyverno.io/v2 never had the old operators. */
export const currentConditions = object('Conditions that must hold.', {
  any: list('At least one must hold.', currentCondition),
  all: list('All must hold.', currentCondition),
});

export const conditions = either<Infer<typeof anyAllConditions> | Infer<typeof condition>[]>(
  'Conditions under any and all, or a list that must all hold.',
  () => [anyAllConditions, list('All must hold.', condition)],
);

export const deny = object('Fails when the conditions hold, or always if there are none.', { conditions });
