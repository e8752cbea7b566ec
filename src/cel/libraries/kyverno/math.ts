import type { Library } from '../../library.ts';
import type { Int } from '../../values/value.ts';
import { round } from '../extensions/math.ts';

export const math: Library = {
  functions: {
    'math.round(double, int): double': (value: number, places: Int) => {
      const scale = Number(`1e${places}`);
      return round(value * scale) / scale;
    },
  },
};
