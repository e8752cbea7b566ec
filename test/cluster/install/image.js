// What the Dockerfile says, for the tests that run the image's files.
import { readFileSync } from 'node:fs';
import { nodeRelease } from '../programs.js';

export function imageSettings() {
  const dockerfile = readFileSync(new URL('../../../Dockerfile', import.meta.url), 'utf8');
  const last = (instruction) => [...dockerfile.matchAll(new RegExp(`^${instruction} (.+)$`, 'gm'))].at(-1)[1];
  return {
    nodeVersion: /NODE_IMAGE=node:([\d.]+)/.exec(dockerfile)[1],
    entrypoint: JSON.parse(last('ENTRYPOINT')),
    user: last('USER').split(':'),
    folder: last('WORKDIR'),
  };
}

/** The folder of an installation of the image's release of Node. */
export const imageNode = () => nodeRelease(imageSettings().nodeVersion);
