// This is no command for people. `thyra serve` starts it as a thread, on which it runs costly policies.
import { parentPort } from 'node:worker_threads';
import { serveJobs } from '../../server/policy-thread/thread.ts';

if (parentPort) serveJobs(parentPort);
