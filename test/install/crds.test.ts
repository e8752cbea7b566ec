import { expect, test } from 'vitest';
import { customResourceDefinitions } from '../../src/install/crds.ts';

test.each(customResourceDefinitions().map((crd) => [crd.metadata.name, crd]))(
  '%s suits client-side apply',
  (_, crd) => {
    // kubectl keeps a copy in an annotation, and annotations may total 256 KiB.
    expect(JSON.stringify(crd).length).toBeLessThan(200_000);
    expect(crd.spec.versions.filter(({ storage }) => storage)).toHaveLength(1);
  },
);
