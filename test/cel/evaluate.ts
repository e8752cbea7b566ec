import { Activation, CelEnvironment, kyvernoLibraries, mutationLibrary, toJson } from '../../src/cel/index.ts';

export const environment = new CelEnvironment({
  libraries: [...kyvernoLibraries, mutationLibrary],
  variables: { object: 'dyn' },
  homogeneousLiterals: true,
});

export const sources = { now: () => Date.UTC(2030, 0, 2, 3, 4, 5), random: () => 0 };

export function evaluate(source, object = {}, within = environment) {
  return toJson(within.compile(source).evaluate(new Activation({ object }, sources, undefined)));
}
