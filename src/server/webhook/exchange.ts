import type { IncomingMessage, ServerResponse } from 'node:http';
import type { AdmissionRequest, AdmissionResponse } from '../../kube/admission.ts';
import type { Awaitable } from '../../runtime/ports.ts';
import { Overloaded } from '../../runtime/scheduler.ts';
import { messageOf } from '../../values/errors.ts';
import { scheduler } from '../policy-thread/scheduler.ts';
import { MAX_BODY_BYTES, type Load } from './load.ts';
import { MAX_QUEUE_MILLISECONDS, type ReviewJob, type ReviewQueue } from './queue.ts';
import { formatReview, MalformedReview, parseReview } from './review.ts';

export interface ReviewAnswer {
  readonly response: AdmissionResponse;
  /** Runs once the response is on its way. */
  readonly afterwards?: () => void;
}

/** Times are on the clock of `performance.now()`. If it throws, the answer is a 500 and the failure policy decides. */
export interface ReviewHandler {
  (admission: AdmissionRequest, started: number, deadline: number): Awaitable<ReviewAnswer>;
  /** Answers a review without parsing it on this thread. A handler that needs the whole request here has none. */
  readonly unparsed?: (body: Buffer, started: number, deadline: number) => Promise<ReviewAnswer>;
}

export interface Endpoint {
  readonly load: Load;
  readonly queue: ReviewQueue;
  send(reply: ServerResponse, status: number, type: string, body: string): void;
  refuse(reply: ServerResponse, status: number, reason: string): void;
  fault(error: unknown): void;
}

/** A review of this size takes milliseconds to parse. */
const PAUSED_BODY_BYTES = 256 * 1024;
/** From this size, parsing a review or finding its patch could hold up the others for too long. */
export const LARGE_BODY_BYTES = 512 * 1024;

const TOO_LARGE = `a review may be at most ${MAX_BODY_BYTES} bytes`;
const QUEUE_FULL = `reviews would queue for over ${MAX_QUEUE_MILLISECONDS} ms`;
const TOO_LATE = 'the review queued for half of its timeout';

/** Handles one review, from its first byte to its response. */
export function exchange(
  endpoint: Endpoint,
  message: IncomingMessage,
  reply: ServerResponse,
  handle: ReviewHandler,
  budget: number,
): void {
  const started = performance.now();
  const { load, queue } = endpoint;
  if (Number(message.headers['content-length']) > MAX_BODY_BYTES) return endpoint.refuse(reply, 413, TOO_LARGE);
  const overload = queue.isFull ? QUEUE_FULL : load.enter();
  // A client that is answered before it has sent everything drops its connection, and a new one costs a handshake.
  if (overload) return void message.resume().on('end', () => shed(endpoint, reply, overload));
  const chunks: Buffer[] = [];
  let size = 0;
  let queued = started;
  reply.on('close', () => load.leave(size));

  const fail = (error: unknown): void => {
    if (error instanceof MalformedReview) return endpoint.refuse(reply, 400, error.message);
    if (error instanceof Overloaded) return shed(endpoint, reply, error.message);
    endpoint.fault(error);
    if (!reply.headersSent) endpoint.refuse(reply, 500, messageOf(error));
  };
  const respond = ({ response, afterwards }: ReviewAnswer): void => {
    try {
      endpoint.send(reply, 200, 'application/json', formatReview(response));
      afterwards?.();
    } catch (error) {
      fail(error);
    }
  };
  const judge: ReviewJob = () => {
    if (reply.closed) return undefined;
    if (performance.now() - queued > budget / 2) return () => shed(endpoint, reply, TOO_LATE);
    try {
      const body = chunks.length === 1 ? (chunks[0] as Buffer) : Buffer.concat(chunks);
      if (size >= LARGE_BODY_BYTES && handle.unparsed) {
        handle.unparsed(body, started, started + budget).then(respond, fail);
        return undefined;
      }
      const admission = parseReview(body.toString());
      const decide = (): Awaitable<ReviewAnswer> => handle(admission, started, started + budget);
      const answer = size < PAUSED_BODY_BYTES ? decide() : withPauses(decide);
      if (!(answer instanceof Promise)) return () => respond(answer);
      answer.then(respond, fail);
    } catch (error) {
      fail(error);
    }
    return undefined;
  };

  message.on('data', (chunk: Buffer) => {
    if (reply.headersSent || reply.closed) return;
    const isTooLarge = size + chunk.length > MAX_BODY_BYTES;
    const refusal = isTooLarge ? TOO_LARGE : load.hold(chunk.length);
    if (!refusal) {
      chunks.push(chunk);
      size += chunk.length;
      return;
    }
    chunks.length = 0;
    if (isTooLarge) endpoint.refuse(reply, 413, refusal);
    else shed(endpoint, reply, refusal);
  });
  message.on('end', () => {
    queued = performance.now();
    if (!reply.headersSent) queue.add(judge);
  });
}

/** Other reviews get a turn between the parsing of a large one, its verdict and its answer. */
async function withPauses(decide: () => Awaitable<ReviewAnswer>): Promise<ReviewAnswer> {
  await scheduler.pause();
  const answer = await decide();
  await scheduler.pause();
  return answer;
}

function shed(endpoint: Endpoint, reply: ServerResponse, limit: string): void {
  endpoint.refuse(reply, 429, `overloaded: ${limit}`);
}
