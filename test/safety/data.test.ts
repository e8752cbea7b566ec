import { expect, test } from 'vitest';
import { pod, policy, run } from '../classic/harness.ts';

test('a field that one variable fills gets the text of the resource, braces and all', () => {
  const note = '{{ request.userInfo.username }}';
  const annotations = { copy: '{{ request.object.metadata.annotations.note }}' };
  const copying = policy({ mutate: { patchStrategicMerge: { metadata: { annotations } } } });
  expect(run(copying, pod({}, { annotations: { note } })).patched.metadata.annotations).toEqual({ note, copy: note });
});
