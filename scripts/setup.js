// Makes a fresh clone ready to run: installs the dependencies if they are missing, then builds.
import { execSync } from 'node:child_process';
import { existsSync } from 'node:fs';

// In a global install from git, as pre-commit does, npm passes this on and leaves the clone without its dependencies.
delete process.env.npm_config_global;
if (!existsSync('node_modules/.package-lock.json')) {
  execSync('npm ci --include=dev --ignore-scripts', { stdio: 'inherit' });
}
await import('./build.js');
