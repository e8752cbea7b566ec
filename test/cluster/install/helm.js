import { cpSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { startChild, temporaryFolder } from '../child.js';
import { program } from '../programs.js';
import { runThyra } from '../thyra.js';

/** Gives what a program printed, and throws if it failed. */
export async function outputOf(exited) {
  const { code, stdout, stderr } = await exited;
  if (code !== 0) throw new Error(stderr);
  return stdout;
}

/** A copy of the chart with the CRDs of this build, as the package ships it, and a helm with no settings of the user's. */
export async function prepareChart() {
  const folder = temporaryFolder('chart');
  const path = join(folder.path, 'thyra');
  cpSync(fileURLToPath(new URL('../../../charts/thyra', import.meta.url)), path, { recursive: true });
  writeFileSync(join(path, 'crds.yaml'), await outputOf(runThyra('install', '--crds-only')));
  const helm = (...args) => outputOf(startChild(program('helm'), args, { env: { HOME: folder.path } }).exited);
  return { path, helm, remove: folder.remove };
}
