import { randomText } from '../../../values/text/random.ts';
import type { Activation } from '../../activation.ts';
import { charge } from '../../cost.ts';
import type { Library } from '../../library.ts';

function generate({ sources }: Activation, pattern = '[0-9a-z]{8}'): string {
  const text = randomText(pattern, () => sources.random());
  charge(pattern.length * 10 + text.length);
  return text;
}

export const random: Library = {
  hostFunctions: {
    'random(): string': generate,
    'random(string): string': generate,
    'random.random(): string': generate,
    'random.random(string): string': generate,
  },
};
