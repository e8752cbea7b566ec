import { InvalidArgumentError, Option, type Command } from 'commander';
import manifest from '../../../package.json' with { type: 'json' };
import type { Installation } from '../../install/installation.ts';
import { refuse } from '../../offline/input/input-error.ts';
import { label, wholeNumber } from '../flag-values.ts';

/** A Service's name has 63 characters, and the longest here adds `-svc-metrics`. */
const MAX_NAME_LENGTH = 51;
const MAX_REPLICAS = 100;

type InstallOptions = Installation & {
  readonly crds: boolean;
  readonly reportCrds: boolean;
  readonly crdsOnly?: boolean;
};

export function define(command: Command): void {
  command
    .description('Print the manifests, for kubectl apply -f -')
    .option('--image <reference>', 'the image that you built from the Dockerfile', image, `thyra:${manifest.version}`)
    .option('--name <name>', "the prefix of the objects; kyverno gives Kyverno's names", prefix, 'thyra')
    .option('-n, --namespace <name>', 'where the server runs', label, 'thyra')
    .option('--replicas <count>', 'how many servers', wholeNumber(1, MAX_REPLICAS), 2)
    .option('--shadow', 'only log what would be done, beside Kyverno; leaves out the CRDs', false)
    .option('--no-crds', 'leave out the CRDs')
    .option('--no-report-crds', 'leave out the CRDs of reports, because another tool installs them')
    .addOption(new Option('--crds-only', 'print the CRDs alone').conflicts(['shadow', 'crds']))
    .action(install);
}

async function install(options: InstallOptions): Promise<void> {
  if (options.shadow && options.name === 'kyverno') {
    refuse("--shadow with --name kyverno would overwrite Kyverno's own objects");
  }
  const { formatYaml } = await import('../../values/yaml.ts');
  const { customResourceDefinitions } = await import('../../install/crds.ts');
  const { serverManifests } = await import('../../install/manifests.ts');
  const objects = [
    ...(options.crds && !options.shadow ? customResourceDefinitions({ reports: options.reportCrds }) : []),
    ...(options.crdsOnly ? [] : serverManifests(options)),
  ];
  process.stdout.write(objects.map((object) => formatYaml(object)).join('---\n'));
}

function prefix(text: string): string {
  if (/^[a-z]/.test(text) && text.length <= MAX_NAME_LENGTH) return label(text);
  throw new InvalidArgumentError(
    `It must start with a lower-case letter and have at most ${MAX_NAME_LENGTH} characters.`,
  );
}

function image(text: string): string {
  if (/^\S+$/.test(text)) return text;
  throw new InvalidArgumentError('It must be an image reference, such as REGISTRY/thyra:TAG.');
}
