import type { Command } from 'commander';
import { commaList } from '../flag-values.ts';
import type { CreateTestFlags } from '../test/flags.ts';

export function define(command: Command): void {
  const test = command
    .description('Write files to start from')
    .command('test')
    .description('Write a test suite that records what policies say of resources')
    .requiredOption('-p, --policy <path>', 'policies (repeatable)', commaList)
    .option(
      '-r, --resource <path>',
      'resources (repeatable); without them, examples are made for every rule and condition',
      commaList,
    )
    .option('-e, --exception <path>', 'policy exceptions', commaList)
    .option('--target-resource <path>', 'resources for mutate-existing rules to change', commaList)
    .option('-f, --values <file>', 'a values file')
    .option('-u, --userinfo <file>', 'a UserInfo file')
    .option('-n, --name <name>', 'the name of the suite; by default that of the first policy')
    .option('-o, --output <path>', 'the test file or its folder; patched and generated resources go beside it')
    .option('--force', 'replace files that exist')
    .action(async (flags: CreateTestFlags) => (await import('../test/create.ts')).createTest(flags));
  for (const result of ['pass', 'fail', 'skip']) {
    const description = `expect ${result} of POLICY,RULE,RESOURCE,KIND[,PATCHED[,GENERATED]], and record nothing`;
    test.option(`--${result} <result>`, description, (text: string, earlier: string[] = []) => [...earlier, text]);
  }
}
