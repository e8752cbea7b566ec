import { fieldSchema, type Schema } from '../../kube/openapi.ts';
import type { Resource } from '../../kube/resource.ts';
import { schemaFaults } from '../../kube/schema-faults.ts';
import type { DocumentOrigin } from '../../policy/document.ts';
import type { Typed } from '../../policy/schema/builder.ts';
import { isObject, setOwn, type Json, type JsonObject } from '../../values/json.ts';
import { splitYamlDocuments } from '../../values/yaml.ts';
import { InputError, refuseErrors } from './input-error.ts';
import { parseDocument, type Source } from './source.ts';

/** Reads a test file, a values file or the like, and checks it against its schema. It gives at least one document. */
export function readTypedFile<T>(source: Source, schema: Typed<T>): { value: T; origin: DocumentOrigin }[] {
  const documents = splitYamlDocuments(source.text).flatMap((span, index) => {
    const written = parseDocument(source, span);
    if (written === null) return [];
    const origin = { file: source.file, text: source.text, index };
    const value = conform(written, schema);
    const document = { value: value as Resource, origin };
    refuseErrors(
      schemaFaults(schema, value).map(({ kind, path, message, fix }) => {
        return { severity: 'error', document, path, message, fix, onKey: kind === 'unknown-field' };
      }),
    );
    return [{ value: value as T, origin }];
  });
  if (documents.length === 0) throw new InputError(`${source.file}: error: the file is empty`);
  return documents;
}

/** Kyverno reads these files as Go does: keys in any case, null as absent, and any scalar where text is wanted. */
function conform(value: Json, schema: Schema): Json {
  const { type, items, properties } = schema;
  if (type === 'string' && typeof value !== 'object') return String(value);
  if (items && Array.isArray(value)) return value.map((item) => conform(item, items));
  if (type !== 'object' || !isObject(value)) return value;
  const conformed: JsonObject = {};
  for (const [written, member] of Object.entries(value)) {
    if (member === null && properties) continue;
    const key = spellingOf(written, properties ?? {});
    setOwn(conformed, key, conform(member, fieldSchema(schema, key) ?? {}));
  }
  return conformed;
}

function spellingOf(written: string, fields: object): string {
  if (Object.hasOwn(fields, written)) return written;
  return Object.keys(fields).find((key) => key.toLowerCase() === written.toLowerCase()) ?? written;
}
