// Runs the command line on its arguments, and saves what V8 has compiled of each script that it used.
import { writeFileSync } from 'node:fs';
import loader from '../bin/load.js';

process.on('exit', (status) => {
  for (const [name, { script }] of loader.loaded) {
    writeFileSync(`${loader.fileOf(name)}.cache`, script.createCachedData());
  }
  // The examples hold a violation on purpose.
  if (status === 1) process.exitCode = 0;
});
loader.run(process.argv[2]);
