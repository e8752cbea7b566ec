// Runs the command line on its arguments, and saves what V8 compiled on the way.
import { writeFileSync } from 'node:fs';
import { CODE_CACHE, load } from '../bin/load.js';

const script = load();
process.on('exit', (status) => {
  writeFileSync(CODE_CACHE, script.createCachedData());
  // The examples hold a violation on purpose.
  if (status === 1) process.exitCode = 0;
});
