import type { KeyPair } from '../controllers/certificates/issue.ts';
import type { ServeOptions } from './options.ts';

const SELF_SIGNED_MILLISECONDS = 365 * 86_400_000;
export const STOP_SIGNALS = ['SIGTERM', 'SIGINT'];

/** What differs between a server that is alone and one of several workers. */
export interface Supervisor {
  metrics(): Promise<string>;
  /** Gives a self-signed certificate, which all workers share. */
  keyPair(): Promise<KeyPair>;
  onStop(stop: (signal: string) => void): void;
}

/** A second signal ends the process at once. */
export function onStopSignal(stop: (signal: string) => void): void {
  const onSignal = (signal: string): void => {
    for (const name of STOP_SIGNALS) process.off(name, onSignal);
    stop(signal);
  };
  for (const name of STOP_SIGNALS) process.on(name, onSignal);
}

export async function selfSigned({ listen }: ServeOptions): Promise<KeyPair> {
  const { issue } = await import('../controllers/certificates/issue.ts');
  const hosts = [...new Set(['localhost', '127.0.0.1', '::1', listen.host ?? 'localhost'])];
  const { cert, key } = await issue({ commonName: 'thyra', hosts, milliseconds: SELF_SIGNED_MILLISECONDS });
  return { cert, key };
}
