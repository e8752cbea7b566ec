import type { Command } from 'commander';
import manifest from '../../../package.json' with { type: 'json' };

export function define(command: Command): void {
  command.description('Print the version').action(() => {
    console.log(`Version: ${manifest.version}\nKyverno policies: 1.19\nNode: ${process.versions.node}`);
  });
}
