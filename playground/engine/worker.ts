import { messageOf } from '../../src/values/errors.ts';
import { failure, type Input } from '../protocol.ts';
import { analyse } from './analysis.ts';

addEventListener('message', async ({ data }: MessageEvent<Input>) => {
  postMessage(await analyse(data).catch((error: unknown) => failure(messageOf(error))));
});
