import type { Resource } from '../../kube/resource.ts';
import { NATIVE_GROUP } from '../../rules/cel/policy.ts';
import type { JsonObject } from '../../values/json.ts';
import { withoutUnset } from '../manifest.ts';
import { refuseUnserved } from './source.ts';

export type NativeKind = 'ValidatingAdmissionPolicy' | 'MutatingAdmissionPolicy';

interface Parts {
  readonly kind: NativeKind;
  readonly version?: string | undefined;
  readonly metadata: JsonObject;
  readonly spec: Record<string, unknown>;
  readonly binding?: Record<string, unknown>;
}

/** Writes a policy, and the binding without which it does nothing. */
export function policyAndBinding({ kind, version = 'v1', metadata, spec: fields, binding }: Parts): Resource[] {
  const apiVersion = `${NATIVE_GROUP}/${version}`;
  const spec = withoutUnset(fields);
  refuseUnserved(spec);
  return [
    { apiVersion, kind, metadata, spec },
    {
      apiVersion,
      kind: `${kind}Binding`,
      metadata: withoutUnset({ name: `${String(metadata.name)}-binding`, labels: metadata.labels }),
      spec: withoutUnset({ policyName: metadata.name, ...binding }),
    },
  ];
}
