// A classic `generate` rule. It computes the resources that a trigger should have, from `data`, `clone` or `cloneList`.
// It writes nothing: the generate controller does that, by the options in work.ts.
import { OPERATIONS } from '../../../kube/admission.ts';
import type { GenerateForeach } from '../../../policy/types.ts';
import type { GeneratedResource } from '../../../runtime/outcome.ts';
import type { SourceLocation } from '../../../runtime/source-location.ts';
import { explained } from '../variables/entries.ts';
import type { Render } from '../variables/text.ts';
import { NO_ACTIONS } from '../action.ts';
import { compileLoop } from '../loop.ts';
import type { RuleType } from '../rule-type.ts';
import { originLabels, withLabels } from './labels.ts';
import { compileSource } from './sources.ts';
import { generateWork } from './work.ts';

export const generateRule: RuleType = (rule, classicPolicy, location) => {
  const { name, generate } = rule;
  if (!generate) return [];
  const at = location.at('generate');
  if (generate.foreach && (generate.data ?? generate.clone?.name ?? generate.cloneList?.kinds)) {
    at.error('only one of data, clone, cloneList, foreach can be specified', { onKey: true });
  }
  const makers = generate.foreach?.map((each, index) => compileItems(each, at.at('foreach', index))) ?? [
    compileSource(generate, at),
  ];
  return [
    {
      phase: 'generate',
      work: generateWork(rule, classicPolicy, location),
      operations: OPERATIONS.filter((operation) => operation !== 'DELETE'),
      actions: () => NO_ACTIONS,
      run: (context) => {
        const { policy, resource: trigger } = context.scope;
        const labels = originLabels(policy, name, trigger);
        const generated = makers
          .flatMap((make) => make(context))
          .map(({ resource, source }) => ({ resource: withLabels(resource, labels), source }));
        return { status: 'pass', message: '', generated };
      },
    },
  ];
};

function compileItems(spec: GenerateForeach, location: SourceLocation): Render<GeneratedResource[]> {
  const loop = compileLoop(spec, location, 0, 'error');
  const make = compileSource(spec, location);
  return (context) =>
    loop.items(context).flatMap((item, index) => {
      if (item === null) return [];
      const inner = loop.enter(context, item, index);
      return explained('failed to evaluate preconditions', () => loop.check(inner)) ? [] : make(inner);
    });
}
