import { expect, test } from 'vitest';
import { blockLocator } from '../../src/policy/block-position.ts';
import { locate } from '../../src/policy/position.ts';

const text = '---\n# note\na: 1\nb:\n- c: "x y" # note\n  d: {}\n  e:\n- plain\na: last\n';

test.each(['', 'a', 'z', 'a.z', 'b', 'b.0', 'b.0.c', 'b.0.d', 'b.0.e', 'b.0.z', 'b.1', 'b.2'])(
  'the place of "%s" is the one that the full parser finds',
  async (dotted) => {
    const path = dotted ? dotted.split('.') : [];
    // A tab is enough to send the text to the full parser.
    const origin = { file: 'f', text: `${text}#\t`, index: 0 };
    expect(blockLocator(text)(path)).toEqual((await locate(origin, path)).range);
    if (dotted === 'b.1') return;
    expect(blockLocator(text)(path, true)).toEqual((await locate(origin, path, { onKey: true })).range);
  },
);
