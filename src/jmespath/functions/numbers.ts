import { functionError } from '../errors.ts';
import { define, type Numeric } from './definition.ts';

export const numberFunctions = [
  define('abs', ['number'], 'number', 'a number without its sign', (number) => (number < 0 ? -number : number)),
  define('ceil', ['number'], 'number', 'rounds up to a whole number', (number) => whole(number, Math.ceil)),
  define('floor', ['number'], 'number', 'rounds down to a whole number', (number) => whole(number, Math.floor)),
  define('avg', ['array[number]'], 'number', 'the mean of a list, or null for an empty one', (numbers) => {
    const mean = numbers.reduce<number>((total, number) => total + Number(number), 0) / numbers.length;
    return Number.isFinite(mean) ? mean : null;
  }),
  define('round', ['number', 'number'], 'number', 'rounds to so many decimal places, halves away from zero', round),
];

function whole(number: Numeric, rounding: (number: number) => number): Numeric {
  return typeof number === 'bigint' ? number : rounding(number);
}

function round(number: Numeric, places: Numeric): Numeric {
  if (!Number.isInteger(Number(places))) throw functionError('round', 'Non-integer argument(s) passed for round off');
  if (places < 0) throw functionError('round', 'the number of places is negative');
  if (typeof number === 'bigint') return number;
  const shift = 10 ** Number(places);
  const rounded = (Math.sign(number) * Math.round(Math.abs(number) * shift)) / shift;
  return Number.isFinite(rounded) ? rounded : number;
}
