// Scenarios that cannot run here, each for one of five reasons.
import { existsSync, readFileSync } from 'node:fs';
import { resolve } from 'node:path';
import { GROUP_NAMES, verifiesImages } from './areas.js';

const REASONS = ['kubelet', 'public-host', 'missing-file', 'kyverno-internals', 'newer-kubernetes'];

const NETWORK_COMMAND = /(?:^|[\s;|&(`])(curl|wget|oras|crane|cosign|notation|docker|git|helm|nc|ssh) /m;
const URL_TO_FETCH =
  /"service":\{[^]*?"url":"([^"]+)|\bhttp\.[\w.()]*?(?:[Gg]et|[Pp]ost)\((?:\s|\\n)*\\?["']?([^"'\\,)]+)/;
const IMAGE_LOOKUP = /"imageRegistry":|\.GetMetadata\(/i;
const HAS_IMAGES = /^(Pod|Deployment|StatefulSet|DaemonSet|ReplicaSet|Job|CronJob|Task|TaskRun|PipelineRun)$/;

/** The lines of a list file, without comments. */
export const readList = (path) =>
  readFileSync(new URL(path, import.meta.url), 'utf8')
    .split('\n')
    .filter((line) => line.trim() && !line.startsWith('#'));

/** Reads `set-aside/GROUP.txt`, whose lines are `NAME | REASON | what it needs`. */
export function readSetAside() {
  const lines = GROUP_NAMES.flatMap((group) => readList(`set-aside/${group}.txt`));
  return new Map(
    lines.map((line) => {
      const [name, reason, detail] = line.split('|').map((part) => part.trim());
      if (!REASONS.includes(reason) || !detail) throw new Error(`not "NAME | ${REASONS.join(' or ')} | why": ${line}`);
      return [name, { reason, detail }];
    }),
  );
}

/** A blank image, which a workload may have until something fills it in, is looked up nowhere. */
function namesImage({ kind, spec }) {
  const images = [...JSON.stringify(spec ?? {}).matchAll(/"image":"([^"]*)"/g)].map(([, image]) => image.trim());
  return HAS_IMAGES.test(kind) && (images.length === 0 || images.some(Boolean));
}

function foreignHost({ scripts, absentFiles, written, refused }) {
  const script = scripts.join('\n').replace(/^\s*#.*$/gm, '');
  const url = /\b(?:https?|oci):\/\/[^\s"'/]+/.exec([script, ...absentFiles].join('\n'))?.[0];
  if (url) return `names ${url}`;
  const command = NETWORK_COMMAND.exec(script)?.[1];
  if (command) return `runs ${command}`;
  // A policy that is refused calls nothing.
  const policies = written.filter((object) => object.apiVersion?.includes('kyverno.io/') && !refused.includes(object));
  const text = policies.map((policy) => JSON.stringify(policy.spec)).join('\n');
  const call = URL_TO_FETCH.exec(text);
  if (call) return `a policy calls ${call[1] ?? call[2]}`;
  const admitsImages = written.some(namesImage) || script.includes('--image');
  if (admitsImages && (policies.some(verifiesImages) || IMAGE_LOOKUP.test(text))) return 'a policy reads a registry';
  return undefined;
}

function missingFile({ scripts, absentFiles, folder }) {
  const programs = scripts.flatMap((script) => script.match(/\.\/[\w./-]+\.sh\b/g) ?? []);
  return [...absentFiles, ...programs].find((file) => !existsSync(resolve(folder, file)));
}

/** What reading alone shows. It holds for any folder of scenarios, so that none is run against another's host. */
export function detectObstacle(scenario) {
  const host = foreignHost(scenario);
  // A Service inside the cluster is answered by a running Pod.
  if (host) return { reason: /\.svc\b/.test(host) ? 'kubelet' : 'public-host', detail: host };
  const file = missingFile(scenario);
  return file && { reason: 'missing-file', detail: file };
}
