import { execFile } from 'node:child_process';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { OutboundClient } from '../../cluster/outbound.ts';
import { messageOf } from '../../values/errors.ts';
import { refuse } from '../../offline/input/input-error.ts';

const MAX_DOWNLOAD_BYTES = 64 * 1024 * 1024;
const MAX_FETCH_MS = 120_000;

export interface RemoteOptions {
  readonly gitBranch?: string | undefined;
  readonly username?: string | undefined;
  readonly password?: string | undefined;
}

export async function download(url: string): Promise<Uint8Array> {
  const { status, body } = await new OutboundClient({})
    .send({ url, maxBytes: MAX_DOWNLOAD_BYTES, timeoutMs: MAX_FETCH_MS })
    .catch((error: unknown) => refuse(`${url}: ${messageOf(error)}`));
  return status === 200 ? body : refuse(`${url}: the server answered with status ${status}`);
}

/** Clones `https://HOST/OWNER/REPOSITORY/BRANCH`, or with a branch given `…/REPOSITORY/FOLDER`, until the process ends. */
export async function checkOut(address: string, { gitBranch, username, password }: RemoteOptions): Promise<string> {
  const url = new URL(address);
  const [owner, repository, ...rest] = url.pathname.split('/').filter(Boolean);
  if (!repository) refuse(`${url.origin}${url.pathname}: expected a YAML file or https://HOST/OWNER/REPOSITORY`);
  url.pathname = `${owner}/${repository}`;
  const branch = gitBranch ?? rest.join('/');
  const folder = mkdtempSync(join(tmpdir(), 'thyra-'));
  process.once('exit', () => rmSync(folder, { recursive: true, force: true }));
  // Other users can read a command's arguments, but not its environment.
  const credentials = password && {
    GIT_CONFIG_COUNT: '1',
    GIT_CONFIG_KEY_0: `http.${url.origin}/.extraHeader`,
    GIT_CONFIG_VALUE_0: `Authorization: Basic ${Buffer.from(`${username ?? ''}:${password}`).toString('base64')}`,
  };
  // A link in someone else's repository must not lead to this machine's files.
  const flags = ['--quiet', '--depth=1', '--config=core.symlinks=false', ...(branch ? [`--branch=${branch}`] : [])];
  await promisify(execFile)('git', ['clone', ...flags, '--', url.href, folder], {
    env: { ...process.env, GIT_TERMINAL_PROMPT: '0', ...credentials },
    timeout: MAX_FETCH_MS,
  }).catch((error: Error & { stderr?: string }) => {
    refuse(`cannot clone ${url.origin}${url.pathname}: ${error.stderr?.trim() || 'git did not run or did not finish'}`);
  });
  return gitBranch ? join(folder, ...rest) : folder;
}
