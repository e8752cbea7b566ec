// Child processes, ports and folders that do not outlive the test that made them, even if it is killed.
import { spawn } from 'node:child_process';
import { randomInt } from 'node:crypto';
import { createSocket } from 'node:dgram';
import { once } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import { createServer } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { eventually } from './eventually.js';

const MAX_LOG_CHARACTERS = 4_000_000;

export const toFlags = (flags) => Object.entries(flags).map(([name, value]) => `--${name}=${value}`);

/** Runs a shell line when this process ends, however it ends: the shell sees its input close. Gives a canceller. */
function afterThisProcess(line, argument) {
  const watchdog = spawn('sh', ['-c', `read -r _; ${line}`, 'watchdog', argument], {
    stdio: ['pipe', 'ignore', 'ignore'],
    detached: true,
  });
  watchdog.unref();
  watchdog.stdin.unref();
  return () => watchdog.kill('SIGKILL');
}

/** A new folder, and the function that removes it. */
export function temporaryFolder(prefix) {
  const path = mkdtempSync(join(tmpdir(), `thyra-${prefix}-`));
  const cancel = afterThisProcess('sleep 1; rm -rf "$1"', path);
  return {
    path,
    remove() {
      rmSync(path, { recursive: true, force: true, maxRetries: 3 });
      cancel();
    },
  };
}

/**
 * A loopback port that no other test is given while this process lives. It lies below the range that outgoing
 * connections use, so it stays free across a restart.
 */
export async function freePort() {
  for (;;) {
    const port = randomInt(10_000, 32_000);
    // A program takes a while to listen, so the UDP port of the same number is held as a lock on it.
    const lock = createSocket('udp4').bind(port, '127.0.0.1').unref();
    try {
      await once(lock, 'listening');
      const probe = createServer().listen(port, '127.0.0.1');
      await once(probe, 'listening');
      await once(probe.close(), 'close');
      return port;
    } catch (error) {
      lock.close();
      if (error.code !== 'EADDRINUSE') throw error;
    }
  }
}

/** Starts a program in a process group of its own, and keeps the end of what it prints. */
export function startChild(command, args, options = {}) {
  const child = spawn(command, args, { ...options, stdio: ['ignore', 'pipe', 'pipe'], detached: true });
  const cancel = child.pid ? afterThisProcess('kill -9 "-$1"', String(child.pid)) : () => {};
  const output = { stdout: '', stderr: '' };
  let log = '';
  let logLength = 0;
  let running = true;
  const append = (kept, text) => (kept.length > MAX_LOG_CHARACTERS ? kept.slice(-MAX_LOG_CHARACTERS / 2) : kept) + text;
  const record = (stream, text) => {
    output[stream] = append(output[stream], text);
    log = append(log, text);
    logLength += text.length;
  };
  const signalGroup = (signal) => {
    try {
      if (child.pid) process.kill(-child.pid, signal);
    } catch (error) {
      if (error.code !== 'ESRCH') throw error;
    }
  };
  for (const stream of ['stdout', 'stderr']) {
    child[stream].setEncoding('utf8').on('data', (text) => record(stream, text));
  }
  child.on('error', (error) => record('stderr', `${error.message}\n`));
  // What it left in the background would keep the pipes open.
  child.on('exit', () => signalGroup('SIGKILL'));
  const exited = new Promise((resolve) => {
    child.on('close', (code, signal) => {
      running = false;
      cancel();
      resolve({ code, signal, ...output });
    });
  });
  const signal = (name) => running && signalGroup(name);
  return {
    pid: child.pid,
    exited,
    signal,
    isRunning: () => running,
    /** Both streams, from the start or from an earlier `logMark()`. */
    log: (mark = 0) => log.slice(Math.max(0, log.length - (logLength - mark))),
    logMark: () => logLength,
    kill(name = 'SIGKILL') {
      signal(name);
      return exited;
    },
    /** Waits until `check` passes. If the program ends first, or never gets there, throws with its log. */
    async until(check, timeout = 180_000) {
      try {
        await eventually(check, { timeout, giveUp: () => !running });
      } catch (error) {
        const what = running ? 'did not become ready' : 'ended';
        signal('SIGKILL');
        throw new Error(`${command} ${what} (${error.message}):\n${log.slice(-4000)}`, { cause: error });
      }
    },
  };
}
