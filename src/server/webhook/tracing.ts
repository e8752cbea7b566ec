import { context, SpanKind, SpanStatusCode, trace } from '@opentelemetry/api';
import { OTLPTraceExporter } from '@opentelemetry/exporter-trace-otlp-http';
import { resourceFromAttributes } from '@opentelemetry/resources';
import { BasicTracerProvider, BatchSpanProcessor } from '@opentelemetry/sdk-trace-base';
import type { Review } from './enforcer.ts';

export interface Tracing {
  record(review: Review): void;
  stop(): Promise<void>;
}

/** Spans are made after the response, from the times that the engine measured, so tracing delays no verdict. */
export function startTracing(url: string, serviceName: string): Tracing {
  const provider = new BasicTracerProvider({
    resource: resourceFromAttributes({ 'service.name': serviceName }),
    spanProcessors: [new BatchSpanProcessor(new OTLPTraceExporter({ url }))],
  });
  const tracer = provider.getTracer('thyra');

  function record({ stage, admission, evaluation, allowed, started }: Review): void {
    const now = Date.now();
    let time = now - (performance.now() - started);
    const root = tracer.startSpan(stage.toUpperCase(), {
      kind: SpanKind.SERVER,
      startTime: time,
      attributes: {
        'admission.request.uid': admission.uid,
        'admission.request.kind.kind': admission.kind.kind,
        'admission.request.namespace': admission.namespace,
        'admission.request.name': admission.name,
        'admission.request.operation': admission.operation,
        'admission.request.user.name': admission.userInfo.username,
        'admission.response.allowed': allowed,
      },
    });
    const parent = trace.setSpan(context.active(), root);
    for (const { policy, rule, outcome, milliseconds } of root.isRecording() ? evaluation.results : []) {
      const attributes = {
        'kyverno.policy.kind': policy.kind,
        'kyverno.policy.namespace': policy.namespace,
        'kyverno.policy.name': policy.name,
        'kyverno.rule.name': rule.name,
        'kyverno.rule.result': outcome.status,
      };
      const span = tracer.startSpan(`RULE ${rule.name || policy.name}`, { startTime: time, attributes }, parent);
      if (outcome.status === 'error') span.setStatus({ code: SpanStatusCode.ERROR });
      span.end((time += milliseconds));
    }
    root.end(now);
  }

  return { record, stop: () => provider.shutdown() };
}
