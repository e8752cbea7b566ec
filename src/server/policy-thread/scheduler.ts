// The server judges reviews on its main thread. A policy that is costly on one request, such as a regular expression
// over a huge annotation, is run on a second thread, so that other reviews go on. `engine/pacer.ts` decides when.
import { pause } from '../../pacing/pause.ts';
import { formatLongJson, parseLongJson } from '../../pacing/slices.ts';
import type { ProjectElsewhere } from '../../controllers/global-context/projection.ts';
import type { AdmissionRequest } from '../../kube/admission.ts';
import type { Ports } from '../../runtime/ports.ts';
import { type Claim, type JobResult, Overloaded, type PolicyJob, type Scheduler } from '../../runtime/scheduler.ts';
import { EvaluationError } from '../../values/errors.ts';
import { PolicyThread } from './policy-thread.ts';

const MAX_REQUESTS_OF_A_SENDER = 16;

export function cpuTime(): number {
  const { user, system } = process.cpuUsage();
  return (user + system) / 1000;
}

/** A controller sends requests for every tenant, and one user may have many namespaces, so both are parties. */
export function partiesOf({ userInfo, namespace = '' }: AdmissionRequest): string[] {
  return [`user ${userInfo.username}`, `namespace ${namespace}`];
}

export function schedulerOn(thread: Pick<PolicyThread, 'run'>): Required<Scheduler> {
  /** The jobs that wait or run, by their user and namespace. */
  const claims = new Map<string, Set<Claim>>();

  async function runElsewhere(job: PolicyJob, ports: object, claim: Claim): Promise<JobResult> {
    const { admission, trigger } = job.request;
    const parties = partiesOf(admission);
    const sender = parties.join('\n');
    const open = claims.get(sender) ?? new Set();
    const requests = new Set([claim, ...open].map(({ request }) => request));
    const isPatient = trigger !== 'admission';
    if (!isPatient && requests.size > MAX_REQUESTS_OF_A_SENDER) {
      throw new Overloaded(`this user has ${MAX_REQUESTS_OF_A_SENDER} costly requests open in this namespace`);
    }
    claims.set(sender, open.add(claim));
    try {
      const { kind, metadata } = job.documents[0] ?? {};
      parties.push(`${kind} ${metadata?.namespace}/${metadata?.name}`);
      const onWait = (): void => void (claim.hasWaited = true);
      // To copy a large object to the thread and back takes time too, so other reviews get a turn on either side.
      await pause();
      const result = await thread.run({ type: 'policy', job }, { parties, ports: ports as Ports, isPatient, onWait });
      await pause();
      return result;
    } finally {
      open.delete(claim);
      if (open.size === 0) claims.delete(sender);
    }
  }

  return { pause, cpuTime, runElsewhere };
}

const costlyThread = new PolicyThread();

export const scheduler: Scheduler = schedulerOn(costlyThread);

/** Many reviews share a projection, so it waits as long as it takes. Each of them has its own deadline. */
export const projectElsewhere: ProjectElsewhere = async (spec, name, data) => {
  const task = { type: 'projection', spec, name, data: await formatLongJson(data) } as const;
  const result = await costlyThread.run(task, { parties: [`projection ${name}`], ports: {}, isPatient: true });
  if ('fault' in result) throw new EvaluationError(result.fault);
  return parseLongJson(Buffer.from(result.json.buffer, result.json.byteOffset, result.json.length));
};
