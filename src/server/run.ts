// The process behind `thyra serve`. It joins the HTTP server in webhook/ to a source of policies, which is either
// files (from-files.ts) or a cluster with its controllers (from-cluster.ts), and drains it on a signal.
import cluster from 'node:cluster';
import { pino } from 'pino';
import { collectDefaultMetrics, Registry } from 'prom-client';
import { AdmissionMetrics } from './webhook/metrics/admission-metrics.ts';
import { WebhookServer } from './webhook/server.ts';
import { refuse } from '../offline/input/input-error.ts';
import { once } from '../values/once.ts';
import { demandingCertificate, followClientAuthority } from './callers.ts';
import { keepMemoryLow } from './memory.ts';
import type { ServeOptions } from './options.ts';
import type { ServerContext, PolicySource } from './source.ts';
import { onStopSignal, selfSigned, type Supervisor } from './supervisor.ts';
import { joinPrimary, superviseWorkers } from './workers.ts';

const MAX_UNWRITTEN_LOG_BYTES = 8 << 20;

/** Starts the server, which runs until SIGTERM or SIGINT has drained it. */
export async function serve(options: ServeOptions): Promise<void> {
  if (!options.tlsCert !== !options.tlsKey) refuse('--tls-cert and --tls-key go together');
  if (options.clientNames && !options.clientCa) refuse('--client-names needs --client-ca');
  const keyPair = once(() => selfSigned(options));
  if (options.workers > 1 && cluster.isPrimary) return superviseWorkers(options.workers, keyPair);
  await start(options, keyPair).catch((error: unknown) => {
    // The pipe to its primary would keep a worker alive.
    cluster.worker?.disconnect();
    throw error;
  });
}

async function start(options: ServeOptions, keyPair: Supervisor['keyPair']): Promise<void> {
  keepMemoryLow();
  // Lines are written in batches and off the event loop, so that a slow reader of the log delays no review.
  const output = pino.destination({
    sync: false,
    minLength: 8192,
    periodicFlush: 50,
    maxLength: MAX_UNWRITTEN_LOG_BYTES,
  });
  const base = options.workers > 1 ? { pid: process.pid } : null;
  const log = pino({ level: options.logLevel, base, formatters: { level: (level) => ({ level }) } }, output);
  const registry = new Registry();
  collectDefaultMetrics({ register: registry, eventLoopMonitoringPrecision: 100 });
  const metrics = new AdmissionMetrics();
  const scrape = async (): Promise<string> =>
    metrics.scrape(options.metricsOmitLabels ?? []) + (await registry.metrics());
  const supervisor: Supervisor =
    options.workers > 1 ? joinPrimary(scrape) : { metrics: scrape, keyPair, onStop: onStopSignal };
  const tracing = options.otlpTraces
    ? (await import('./webhook/tracing.ts')).startTracing(options.otlpTraces, options.name)
    : undefined;
  const context: ServerContext = {
    options,
    log,
    registry,
    metrics,
    selfSigned: supervisor.keyPair,
    trace: (review) => tracing?.record(review),
  };

  let source: PolicySource | undefined;
  let isReady = false;
  const checkCertificate = options.clientCa ? demandingCertificate(options.clientNames) : undefined;
  const server = new WebhookServer({
    log,
    registry,
    route: (path) => source?.route(path),
    checkCaller: (socket) => (checkCertificate ?? source?.checkCaller)?.(socket),
    ready: () => isReady && !source?.contact?.hasSteppedOut,
    contactAge: () => source?.contact?.contactAge,
    metrics: supervisor.metrics,
  });

  async function stop(signal: string): Promise<void> {
    log.info({ signal }, 'draining');
    await Promise.all([source?.resign?.(), server.drain(isReady ? options.shutdownDelay : 0)]);
    await Promise.allSettled([source?.stop?.(), tracing?.stop()]);
    log.info('stopped');
    output.end();
    output.once('close', () => process.exit());
  }
  supervisor.onStop((signal) => void stop(signal));

  try {
    const probes = options.probeListen && (await server.listenForProbes(options.probeListen));
    if (options.clientCa) {
      await followClientAuthority(options.clientCa, log, (clientAuthority) => server.useTls({ clientAuthority }));
    }
    source = options.policies
      ? await (await import('./from-files.ts')).fromFiles(options.policies, context)
      : await (await import('./from-cluster.ts')).fromCluster(context);
    const url = await server.listen(options.listen, source.keyPair.value);
    source.keyPair.onChange((next) => {
      if (next) server.useTls({ keyPair: next });
      log.info('serving a new certificate');
    });
    await source.register?.(url);
    isReady = true;
    log.info({ url, probes, shadow: options.shadow }, 'listening');
    output.flush();
  } catch (error) {
    await Promise.all([server.drain(0), source?.stop?.()]);
    throw error;
  }
}
