import type { MatchResources, NamedExpression } from '../../policy/types.ts';

/** The fields that the CEL kinds share. */
export interface PolicySpec {
  readonly matchConstraints?: MatchResources;
  readonly matchConditions?: NamedExpression[];
  readonly variables?: NamedExpression[];
  readonly auditAnnotations?: readonly unknown[];
  readonly failurePolicy?: 'Fail' | 'Ignore';
  readonly reinvocationPolicy?: string;
  readonly webhookConfiguration?: { readonly timeoutSeconds?: number };
  readonly autogen?: {
    readonly podControllers?: unknown;
    readonly validatingAdmissionPolicy?: { readonly enabled?: boolean };
    readonly mutatingAdmissionPolicy?: { readonly enabled?: boolean };
  };
  readonly evaluation?: {
    readonly skipBackgroundRequests?: boolean;
    readonly mode?: string;
    readonly admission?: { readonly enabled?: boolean };
    readonly synchronize?: { readonly enabled?: boolean };
    readonly background?: { readonly enabled?: boolean };
  };
}
