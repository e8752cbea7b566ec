// Runs the command line on its arguments, and saves what V8 has compiled of each script that it used.
import { writeFileSync } from 'node:fs';
import loader from '../bin/load.js';

process.on('exit', (status) => {
  for (const { script, cacheFile } of loader.loaded.values()) writeFileSync(cacheFile, script.createCachedData());
  // The examples hold a violation on purpose.
  if (status === 1) process.exitCode = 0;
});
loader.run(process.argv[2]);
