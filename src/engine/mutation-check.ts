import { builtinSchema } from '../kube/builtin.ts';
import type { Schema } from '../kube/openapi.ts';
import type { Resource } from '../kube/resource.ts';
import { newSchemaErrors } from '../kube/schema-faults.ts';
import type { Scope } from '../runtime/scope.ts';
import { EvaluationError } from '../values/errors.ts';

/** Names the rule that broke a resource, where the API server could only say that some webhook did. */
export function checkMutation(scope: Scope, patched: Resource): void {
  if (scope.request.payload || patched === scope.resource) return;
  const { kind } = scope.admission;
  const schema = builtinSchema(kind) ?? (scope.client.customSchema(kind) as Schema | undefined);
  const errors = schema ? newSchemaErrors(schema, scope.resource, patched) : [];
  if (errors.length > 0) throw new EvaluationError(`the mutation gives an invalid ${kind.kind}: ${errors.join('; ')}`);
}
