// The plugin `kubectl evict`, which Kyverno's CI installs for its scenarios. It asks the API server to evict Pods.
//   kubectl evict [-n NAMESPACE] [--dry-run] [--grace-period SECONDS] (POD... | -l SELECTOR)
import { execFileSync } from 'node:child_process';
import { parseArgs } from 'node:util';

const { values, positionals } = parseArgs({
  allowPositionals: true,
  options: {
    namespace: { type: 'string', short: 'n' },
    selector: { type: 'string', short: 'l' },
    'grace-period': { type: 'string' },
    'dry-run': { type: 'boolean' },
  },
});

function kubectl(args, input) {
  try {
    return execFileSync('kubectl', args, { input, encoding: 'utf8' });
  } catch {
    // kubectl has said why.
    return process.exit(1);
  }
}

if (positionals.length === 0 && !values.selector) throw new Error('name a Pod or a selector');
const names = positionals.map((name) => name.replace(/^pods?\//, ''));
const flags = ['namespace', 'selector'].filter((flag) => values[flag]).map((flag) => `--${flag}=${values[flag]}`);
const found = JSON.parse(kubectl(['get', 'pods', ...names, ...flags, '--output=json']));
const deleteOptions = {
  ...(values['grace-period'] && { gracePeriodSeconds: Number(values['grace-period']) }),
  ...(values['dry-run'] && { dryRun: ['All'] }),
};
for (const { name, namespace } of (found.items ?? [found]).map(({ metadata }) => metadata)) {
  const eviction = { apiVersion: 'policy/v1', kind: 'Eviction', metadata: { name, namespace }, deleteOptions };
  const path = `/api/v1/namespaces/${namespace}/pods/${name}/eviction`;
  kubectl(['create', '--raw', path, '--filename=-'], JSON.stringify(eviction));
  console.log(`pod ${namespace}/${name} evicted`);
}
