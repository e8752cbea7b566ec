import { builtinSchema } from '../../kube/builtin.ts';
import type { Schema } from '../../kube/openapi.ts';
import { parseApiVersion } from '../../kube/resource.ts';
import type { NamedExpression, ParamKind } from '../../policy/types.ts';
import { splitPlaceholders } from '../../rules/cel/generate/placeholders.ts';
import { EvaluationError } from '../../values/errors.ts';
import { isObject, type Json, type JsonPath } from '../../values/json.ts';
import { partsOf } from '../../values/json/walk.ts';
import { parseYamlDocuments } from '../../values/yaml.ts';
import type { Catalog } from '../catalog.ts';
import { expressionShapes } from '../cel-shapes.ts';
import { ANY, oneOf, type Shapes } from '../shapes.ts';
import type { CelExpression } from './outline.ts';
import { requestShape } from './request-shape.ts';

const EXPRESSION_FIELDS = ['expression', 'messageExpression', 'valueExpression', 'subjectExpression'];

/**
 * Finds every CEL expression within `holder`. The compiler checks the names of variables; here they only get shapes.
 */
export function celExpressions(
  catalog: Catalog,
  holder: Json,
  path: JsonPath,
  subject: Shapes,
  { variables: declared = [], paramKind }: { variables?: NamedExpression[]; paramKind?: ParamKind },
): CelExpression[] {
  const properties: Record<string, Schema> = Object.create(null) as Record<string, Schema>;
  const variables = new Map<string, Shapes>([
    ['object', subject],
    ['oldObject', subject],
    ['request', [requestShape(subject)]],
    ['namespaceObject', [builtinSchema({ group: '', version: 'v1', kind: 'Namespace' }) ?? {}]],
    ['params', paramShapes(catalog, paramKind)],
    ['variables', [{ type: 'object', properties, additionalProperties: true }]],
  ]);
  for (const { name, expression } of declared)
    properties[name] = oneOf(expressionShapes({ path, offset: 0, text: expression, variables }));

  return partsOf(holder, path).flatMap(({ value, path: where }) => {
    if (isObject(value) && value.interpolate === 'cel' && typeof value.value === 'string') {
      return placeholdersIn(value.value).map((found) => ({ ...found, path: [...where, 'value'], variables }));
    }
    return typeof value === 'string' && EXPRESSION_FIELDS.includes(String(where.at(-1)))
      ? [{ path: where, offset: 0, text: value, variables }]
      : [];
  });
}

/** Finds the expressions in a template. One with a YAML escape is skipped, since its offsets would be wrong. */
function placeholdersIn(template: string): Pick<CelExpression, 'offset' | 'text'>[] {
  try {
    return partsOf(parseYamlDocuments(template))
      .flatMap(({ value }) => (typeof value === 'string' ? splitPlaceholders(value) : []))
      .flatMap((piece) =>
        typeof piece === 'string' ? [] : { text: piece.expression, offset: template.indexOf(piece.expression) },
      )
      .filter(({ offset }) => offset >= 0);
  } catch (error) {
    // The compiler reports a template that cannot be read.
    if (error instanceof EvaluationError) return [];
    throw error;
  }
}

function paramShapes(catalog: Catalog, { apiVersion, kind }: ParamKind = {}): Shapes {
  if (!apiVersion || !kind) return ANY;
  return catalog.shapesOf(catalog.find({ ...parseApiVersion(apiVersion), kind, resource: '*', subresource: '' }));
}
