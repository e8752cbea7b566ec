import { Option, type Command } from 'commander';
import manifest from '../../../package.json' with { type: 'json' };

const ABOUT = { version: manifest.version, kyvernoPolicies: '1.20', node: process.versions.node };

export function define(command: Command): void {
  command
    .description('Print the version')
    .addOption(new Option('-o, --output <format>', 'print it as data').choices(['json', 'yaml']))
    .action(async ({ output }: { output?: string }) => {
      if (output === 'json') console.log(JSON.stringify(ABOUT, undefined, 2));
      else if (output) process.stdout.write((await import('../../values/yaml.ts')).formatYaml(ABOUT));
      else console.log(`Version: ${ABOUT.version}\nKyverno policies: ${ABOUT.kyvernoPolicies}\nNode: ${ABOUT.node}`);
    });
}
