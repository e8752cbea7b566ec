import type { Command } from 'commander';
import { commaList } from '../flag-values.ts';
import type { QueryOptions } from '../jp/actions.ts';

const actions = (): Promise<typeof import('../jp/actions.ts')> => import('../jp/actions.ts');

export function define(command: Command): void {
  command.description("Try JMESPath, with Kyverno's functions");
  command
    .command('query')
    .description('Run expressions on a JSON or YAML value')
    .argument('[expression...]')
    .option('-i, --input <file>', 'read the value from a file instead of standard input')
    .option('-q, --query <files>', 'read an expression from each file', commaList)
    .option('-c, --compact', 'print JSON on one line')
    .option('-u, --unquoted', 'print a result that is a string without quotes')
    .action(async (expressions: string[], options: QueryOptions) => (await actions()).query(expressions, options));
  command
    .command('parse')
    .description('Print the syntax tree of expressions')
    .argument('[expression...]')
    .option('-f, --file <files>', 'read an expression from each file', commaList)
    .action(async (expressions: string[], { file }: { file?: string[] }) => (await actions()).parse(expressions, file));
  command
    .command('function')
    .description('Describe the functions')
    .argument('[name...]')
    .action(async (names: string[]) => (await actions()).describeFunctions(names));
}
