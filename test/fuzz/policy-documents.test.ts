import fc from 'fast-check';
import { expect, test } from 'vitest';
import { findMistakes } from '../../src/lint/lint.ts';
import { checkDocument } from '../../src/policy/check.ts';
import { formatDiagnostic } from '../../src/policy/format-diagnostic.ts';
import { KINDS } from '../../src/policy/kinds.ts';
import { formatYaml } from '../../src/values/yaml.ts';
import { fuzzOptions } from './options.ts';

const pieces = [
  '{{',
  '}}',
  'request.object',
  'object',
  '.spec',
  '.containers',
  '[',
  ']',
  '[]',
  '(',
  ')',
  '*',
  '/',
  '\n',
  "'",
  '@',
];
const words = [
  'Pod',
  'pods',
  '*',
  '',
  'v1',
  'spec',
  'containers',
  'name',
  '(name)',
  '+(name)',
  'X(spec)',
  '__proto__',
  'constructor',
];
const text = fc.oneof(fc.constantFrom(...words), fc.string({ unit: fc.constantFrom(...pieces), maxLength: 6 }));
const { json } = fc.letrec((tie) => ({
  json: fc.oneof(
    { maxDepth: 3 },
    text,
    fc.constantFrom(null, true, 1),
    fc.array(tie('json'), { maxLength: 2 }),
    fc.dictionary(text, tie('json'), { maxKeys: 2 }),
  ),
}));

/** Values that fit the schema, so that they reach the checks behind it. */
function fitting(schema, depth = 0) {
  if (schema.enum) return fc.constantFrom(...schema.enum);
  if (schema.shapes) return depth > 6 ? fc.constant(null) : fitting(schema.shapes()[0], depth + 1);
  if (schema.items)
    return fc.array(fitting(schema.items, depth + 1), { minLength: schema.minItems ?? 0, maxLength: 2 });
  if (schema.additionalProperties)
    return fc.dictionary(text, fitting(schema.additionalProperties, depth + 1), { maxKeys: 1 });
  if (!schema.properties) return { string: text, boolean: fc.boolean(), integer: fc.constant(1) }[schema.type] ?? json;
  const [chosen, ...others] = schema.oneOf?.flatMap(({ required }) => required) ?? [];
  const fields = Object.entries(schema.properties).filter(
    ([key]) => !others.includes(key) && key !== schema.not?.required[0],
  );
  const requiredKeys = [...(schema.required ?? []), ...(chosen ? [chosen] : [])];
  return fc.record(Object.fromEntries(fields.map(([key, field]) => [key, fitting(field, depth + 1)])), {
    requiredKeys,
  });
}

const documentsOf = (spec) =>
  fc.oneof(
    ...KINDS.filter(({ role }) => role === 'policy' || role === 'exception').map(({ group, versions, kind, schema }) =>
      spec(schema.properties.spec).map((value) => ({
        apiVersion: `${group}/${versions[0]}`,
        kind,
        metadata: { name: 'p' },
        spec: value,
      })),
    ),
  );

test.each([
  ['any', () => json],
  ['a well-formed', fitting],
])('%s document gives findings that can be shown, and never a crash', async (_, spec) => {
  await fc.assert(
    fc.asyncProperty(documentsOf(spec), async (value) => {
      const document = { value, origin: { file: 'p.yaml', text: formatYaml(value), index: 0 } };
      for (const diagnostic of [...checkDocument(document), ...findMistakes([document])]) {
        expect(await formatDiagnostic(diagnostic)).toMatch(/^p\.yaml:\d+:\d+: /);
      }
    }),
    fuzzOptions,
  );
});
