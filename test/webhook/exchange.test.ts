import { EventEmitter } from 'node:events';
import { expect, test } from 'vitest';
import { exchange } from '../../src/server/webhook/exchange.ts';
import { Load } from '../../src/server/webhook/load.ts';
import { ReviewQueue } from '../../src/server/webhook/queue.ts';
import { admissionOf, pod } from '../classic/harness.ts';

test('other reviews are answered between the parsing of a large one, its verdict and its answer', async () => {
  const order = [];
  const shared = { load: new Load(), queue: new ReviewQueue() };
  const send = (uid, object, whileJudged = () => {}) =>
    new Promise((resolve, reject) => {
      const message = Object.assign(new EventEmitter(), { headers: {} });
      const handle = () => {
        order.push(`judged ${uid}`);
        whileJudged();
        return { response: { uid, allowed: true } };
      };
      const endpoint = { ...shared, send: () => resolve(order.push(`answered ${uid}`)), refuse: reject, fault: reject };
      exchange(endpoint, message, new EventEmitter(), handle, 60_000);
      const request = admissionOf(object, { uid });
      const review = { apiVersion: 'admission.k8s.io/v1', kind: 'AdmissionReview', request };
      message.emit('data', Buffer.from(JSON.stringify(review)));
      message.emit('end');
    });
  const large = pod({}, { annotations: { text: 'x'.repeat(300_000) } });
  await Promise.all([send('large', large, () => send('second', pod())), send('first', pod())]);
  expect(order).toEqual([
    'judged first',
    'answered first',
    'judged large',
    'judged second',
    'answered second',
    'answered large',
  ]);
});
