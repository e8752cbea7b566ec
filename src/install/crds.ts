import { schemaAt, type Schema } from '../kube/openapi.ts';
import type { Resource } from '../kube/resource.ts';
import { KINDS, type KindDefinition } from '../policy/kinds.ts';
import type { JsonObject } from '../values/json.ts';
import { printerColumns } from './crd-columns.ts';
import { KEEP_ANNOTATIONS } from './guard.ts';

/** The CRDs have Kyverno's names and storage versions, so applying them over Kyverno's keeps every stored object. */
export function customResourceDefinitions({ reports = true } = {}): Resource[] {
  return KINDS.filter(({ storageVersion, role }) => storageVersion && (reports || role !== 'report')).map(toCrd);
}

function toCrd(definition: KindDefinition): Resource {
  const { group, kind, plural, shortName, schema } = definition;
  const served = {
    served: true,
    additionalPrinterColumns: printerColumns(definition),
    ...(schema.properties?.status && { subresources: { status: {} } }),
    ...(schemaAt(schema, ['spec', 'evaluation', 'mode']) && {
      selectableFields: [{ jsonPath: '.spec.evaluation.mode' }],
    }),
    schema: { openAPIV3Schema: structural(schema) },
  };
  return {
    apiVersion: 'apiextensions.k8s.io/v1',
    kind: 'CustomResourceDefinition',
    metadata: { name: `${plural}.${group}`, annotations: KEEP_ANNOTATIONS },
    spec: {
      group,
      scope: definition.namespaced ? 'Namespaced' : 'Cluster',
      names: {
        kind,
        listKind: `${kind}List`,
        plural,
        singular: kind.toLowerCase(),
        ...(shortName && { shortNames: [shortName] }),
        ...(group.endsWith('kyverno.io') && { categories: ['kyverno'] }),
      },
      versions: definition.versions.map((name) => ({ name, storage: name === definition.storageVersion, ...served })),
    },
  };
}

// A CRD may say nothing of metadata. `shapes` is a function, so it does not survive as JSON.
function structural(schema: Schema): JsonObject {
  const root = { ...schema, properties: { ...schema.properties, metadata: { type: 'object' } } };
  return JSON.parse(JSON.stringify(root)) as JsonObject;
}
