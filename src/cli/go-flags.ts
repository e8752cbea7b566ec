import type { Command, Option } from 'commander';
import { refuse } from '../offline/input/input-error.ts';

const TRUE = /^(?:1|t|true)$/i;
const FALSE = /^(?:0|f|false)$/i;

/** Rewrites what Go's flag parsers take and commander does not: `--flag=true`, `--flag=false` and `-f=value`. */
export function spellBooleans(program: Command, words: readonly string[]): string[] {
  let command = program;
  const spelt: string[] = [];
  let takesValue: boolean = false;
  for (const [at, word] of words.entries()) {
    if (word === '--') return [...spelt, ...words.slice(at)];
    const [flag = '', value] = word.split(/=(.*)/s);
    const option: Option | undefined = takesValue
      ? undefined
      : command.options.find(({ long, short }) => flag === long || flag === short);
    const negation = `--no-${(option?.long ?? flag).slice(2)}`;
    const negatable = !takesValue && flag.startsWith('-') && command.options.some(({ long }) => long === negation);
    if (!takesValue) command = command.commands.find((child) => child.name() === word) ?? command;
    takesValue = option?.required === true && value === undefined;
    if (value === undefined || (!option && !negatable)) spelt.push(word);
    else if (option && (option.required || option.optional)) spelt.push(`${option.long ?? flag}=${value}`);
    else if (TRUE.test(value)) spelt.push(...(option ? [flag] : []));
    else if (FALSE.test(value)) spelt.push(...(negatable ? [negation] : []));
    else refuse(`${flag} takes true or false, not "${value}"`);
  }
  return spelt;
}
