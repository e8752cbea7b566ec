// A host goes by the typed fields of Policy and Rule, since a search of policy text misses what is spelt another way.
import { readdirSync, readFileSync } from 'node:fs';
import { expect, test } from 'vitest';

/**
 * The store loads the documents, and so must compare them and override their failure policy. Approvals mark them for
 * the store, and digest a spec whole.
 */
const EXEMPT = ['src/controllers/policies/store.ts', 'src/controllers/authors/approvals.ts'];

/** These take only a document's identity, or compare it whole. */
const HARMLESS = /\b(?:referenceTo|storeKey|deepEqual)\([^()]*\)|\bdocument\.value\.(?:metadata|kind)\b/g;

const READS_TEXT = [
  /\.language\b|[{,]\s*language\s*[,:}]/,
  /\bdocument\s*\.\s*value\b|\bdocument:\s*\{|\{[^{}]*\bvalue\b[^{}]*\}\s*=\s*[\w.]*document\b/,
  /\bimport [^;']*\b(?:Classic(?:Policy|Rule|Exception)|CleanupPolicy|(?:Validating|Mutating|Generating|Deleting)Policy)\b/,
];

const readsText = (source) => READS_TEXT.some((pattern) => pattern.test(source.replaceAll(HARMLESS, '')));

test.each([
  ["if (policy.language === 'cel') run();", true],
  ['const { language } = policy;', true],
  ['const { spec } = policy.document.value;', true],
  ["valueAt(document\n  .value, ['spec'])", true],
  ['function of({ document: { value } }) {}', true],
  ['const { value } = policy.document;', true],
  ["import type { ClassicRule } from '../policy/types.ts';", true],
  ['emit(referenceTo(policy.document.value), policy.document.value.metadata?.uid);', false],
])('whether %j reads policy text: %s', (source, expected) => expect(readsText(source)).toBe(expected));

test("no controller, and nothing in the server, reads a policy's text or asks for its language", () => {
  const files = ['src/controllers', 'src/server']
    .flatMap((folder) => readdirSync(folder, { recursive: true }).map((name) => `${folder}/${name}`))
    .filter((file) => file.endsWith('.ts') && !EXEMPT.includes(file));
  expect(files.length).toBeGreaterThan(50);
  expect(files.filter((file) => readsText(readFileSync(file, 'utf8')))).toEqual([]);
});
