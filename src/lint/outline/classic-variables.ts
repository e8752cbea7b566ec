import { parseResourcePath } from '../../kube/api-path.ts';
import { objectMetaSchema } from '../../kube/builtin.ts';
import type { Schema } from '../../kube/openapi.ts';
import type { Catalog } from '../catalog.ts';
import { HOLE, VARIABLES } from '../jmespath-shapes.ts';
import { ANY, oneOf, record, TEXT, type Shapes } from '../shapes.ts';
import { requestShape } from './request-shape.ts';
import { splitTemplate } from './templates.ts';

/** The variables in reach at some place in a classic rule. */
export type Variables = Readonly<Record<string, Shapes>>;

const IMAGE_FIELDS = ['registry', 'path', 'name', 'tag', 'digest', 'reference', 'referenceWithTag', 'jsonPointer'];

const IMAGES_BY_NAME: Schema = {
  type: 'object',
  additionalProperties: record('an image', Object.fromEntries(IMAGE_FIELDS.map((name) => [name, TEXT]))),
};

export function builtinVariables(subject: Shapes, hasExtractors: boolean): Variables {
  const byList = { containers: IMAGES_BY_NAME, initContainers: IMAGES_BY_NAME, ephemeralContainers: IMAGES_BY_NAME };
  return {
    request: [requestShape(subject)],
    images: [hasExtractors ? { type: 'object', additionalProperties: IMAGES_BY_NAME } : record('images', byList)],
    serviceAccountName: [TEXT],
    serviceAccountNamespace: [TEXT],
  };
}

export function rootOf(variables: Variables): Shapes {
  return [
    record(VARIABLES, Object.fromEntries(Object.entries(variables).map(([name, shapes]) => [name, oneOf(shapes)]))),
  ];
}

export function configMapShapes(): Shapes {
  return [
    record('a ConfigMap variable', {
      data: { type: 'object', additionalProperties: TEXT },
      metadata: objectMetaSchema(),
    }),
  ];
}

/** Gives the shapes of what the API server returns for a GET of this path. */
export function apiCallShapes(catalog: Catalog, urlPath: string): Shapes {
  const address = parseResourcePath(splitTemplate(urlPath).blanked.split('?')[0] ?? '');
  if (!address || address.resource.includes(HOLE)) return ANY;
  const { group, version, resource, name } = address;
  const rows = catalog.find({ group, version, kind: '*', resource, subresource: '' });
  if (rows.length === 0) return ANY;
  const shapes = catalog.shapesOf(rows);
  if (name) return shapes;
  return [
    record('a list', { apiVersion: TEXT, kind: TEXT, metadata: {}, items: { type: 'array', items: oneOf(shapes) } }),
  ];
}
