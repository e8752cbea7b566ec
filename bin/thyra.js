#!/usr/bin/env node
try {
  require('./load.js').run(process.argv[2]);
} catch (error) {
  // The status of a crash is 1, which would read as a violation.
  process.exitCode = 2;
  console.error(error.code === 'ENOENT' ? 'error: Thyra is not built\n  fix: run npm ci in its folder' : error);
}
