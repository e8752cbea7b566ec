import { Discovery, type ApiResource } from './discovery.ts';
import { RESOURCES } from './generated/discovery.ts';
import { DEFINITIONS, KINDS } from './generated/openapi.ts';
import type { Schema } from './openapi.ts';
import type { GroupVersionKind } from './resource.ts';

interface StoredSchema extends Schema {
  readonly $ref?: string;
}

let discovery: Discovery | undefined;
const definitions = new Map<string, Schema>();

/** What Kubernetes serves with every API turned on. */
export function builtinDiscovery(): Discovery {
  return (discovery ??= new Discovery(RESOURCES.map((row) => JSON.parse(row) as ApiResource)));
}

export function builtinSchema({ group, version, kind }: GroupVersionKind): Schema | undefined {
  const name = KINDS[`${group}/${version}/${kind}`];
  return name === undefined ? undefined : definition(name);
}

export function objectMetaSchema(): Schema {
  return definition('meta.v1.ObjectMeta');
}

function definition(name: string): Schema {
  let schema = definitions.get(name);
  if (!schema) {
    schema = {
      ...link(JSON.parse(DEFINITIONS[name] ?? '{}') as StoredSchema),
      title: name.slice(name.lastIndexOf('.') + 1),
    };
    definitions.set(name, schema);
  }
  return schema;
}

function link({ $ref, ...schema }: StoredSchema): Schema {
  if ($ref) return Object.keys(schema).length === 0 ? definition($ref) : { ...definition($ref), ...schema };
  if (schema.items) schema.items = link(schema.items);
  if (typeof schema.additionalProperties === 'object') schema.additionalProperties = link(schema.additionalProperties);
  if (schema.properties) schema.properties = linkOnUse(schema.properties);
  return schema;
}

// Following a field only when it is read keeps the cost to the types in use, and lets a type hold itself.
function linkOnUse(stored: Readonly<Record<string, StoredSchema>>): Record<string, Schema> {
  const properties: Record<string, Schema> = {};
  for (const [key, field] of Object.entries(stored)) {
    const get = (): Schema | undefined => Object.defineProperty(properties, key, { value: link(field) })[key];
    Object.defineProperty(properties, key, { enumerable: true, configurable: true, get });
  }
  return properties;
}
