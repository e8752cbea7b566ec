import type { Command } from 'commander';
import { wholeNumber } from '../flag-values.ts';

export function define(command: Command): void {
  command
    .description('Try policies in a browser, on a page served from this machine')
    .option('--port <port>', 'the loopback port; 0 takes a free one', wholeNumber(0, 65_535), 8484)
    .action(async ({ port }: { port: number }) => (await import('../playground.ts')).servePlayground(port));
}
