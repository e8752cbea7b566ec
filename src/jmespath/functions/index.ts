// This folder holds the standard JMESPath functions and those that Kyverno adds, in one file for each subject. A
// function is one `define` (definition.ts), whose parameter list also gives its type checks and its help text.
import { arithmeticFunctions } from './arithmetic.ts';
import { collectionFunctions } from './collections.ts';
import { conversionFunctions } from './conversions.ts';
import type { JmesPathFunction } from './definition.ts';
import { encodingFunctions } from './encodings.ts';
import { locationFunctions } from './locations.ts';
import { matchingFunctions } from './matching.ts';
import { numberFunctions } from './numbers.ts';
import { orderingFunctions } from './ordering.ts';
import { textFunctions } from './text.ts';
import { timeFunctions } from './time.ts';

export const FUNCTIONS: ReadonlyMap<string, JmesPathFunction> = new Map(
  [
    ...arithmeticFunctions,
    ...collectionFunctions,
    ...conversionFunctions,
    ...encodingFunctions,
    ...locationFunctions,
    ...matchingFunctions,
    ...numberFunctions,
    ...orderingFunctions,
    ...textFunctions,
    ...timeFunctions,
  ].map((definition) => [definition.name, definition]),
);
