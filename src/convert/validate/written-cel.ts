import { OPERATIONS } from '../../kube/admission.ts';
import type { CelValidation, NamedExpression } from '../../policy/types.ts';
import { pointAtTemplate } from '../../rules/cel/autogen.ts';
import { type Cel, literal, name, named, select } from '../cel/tree.ts';
import { oneLine } from '../manifest.ts';
import { refuse } from '../refusal.ts';
import type { Environment } from '../rule/environment.ts';
import { operationOf, podOf } from '../rule/request.ts';
import { field as fieldOf, asPresent } from '../value/value.ts';
import { type ValidationEntry, translateMessage } from './checks.ts';

/** Marks the places that autogen points at the Pod template. */
const POD = '__pod__';
const TEXT = String.raw`[rR]'[^']*'|[rR]"[^"]*"|'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*"|//[^\n]*`;
const NAME = String.raw`(?<![\w.])(?:variables\.\w+|request\.operation|(?:object|oldObject)(?:\.${POD}(?:\.metadata)?)?|params|namespaceObject(?:\.metadata\.name)?)\b`;
const TOKEN = new RegExp(`(${TEXT}|${NAME})`);

export interface WrittenCel {
  readonly checks: ValidationEntry[];
  rewrite(expression: string): Cel;
}

/** Keeps the author's CEL as it is written, except for the names that autogen and the old object change. */
export function keepCel(cel: CelValidation, message: string, env: Environment): WrittenCel {
  const variables = new Map<string, Cel>();
  const replace = (token: string): Cel | string => {
    const [root = '', key, field] = token.split('.');
    if (root === 'variables') return variables.get(key ?? '') ?? token;
    if (root === 'request') return env.asOld ? operationOf(env).get : token;
    if (root === 'params')
      return env.target === 'native' ? token : refuse('parameters, which only native policies have');
    if (root === 'namespaceObject') return key ? namespaceName(env) : name(root);
    if (root !== 'object' && root !== 'oldObject') return token;
    if (env.asOld && root === 'oldObject') return field ? `dyn(null).${field}` : 'dyn(null)';
    if (!key) return name(env.asOld ? 'oldObject' : root);
    const pod = asPresent(podOf({ ...env, operations: OPERATIONS }, root));
    return field ? named('podMetadata', fieldOf(pod, field).get) : pod.get;
  };
  const rewrite = (expression: string): Cel => {
    if (/'''|"""/.test(expression)) refuse('a triple-quoted text in an expression');
    const parts = (env.autogen ? pointAtTemplate(expression, POD) : expression)
      .trim()
      .split(TOKEN)
      .map((part, at) => (at % 2 ? replace(part) : part))
      .map((part) => (typeof part === 'string' ? part.replaceAll(`.${POD}`, '') : part));
    return { op: 'source', parts: /\/\/[^\n'"]*$/.test(expression.trim()) ? [...parts, '\n'] : parts };
  };
  for (const variable of cel.variables ?? []) {
    variables.set(variable.name, { op: 'variable', hint: variable.name, definition: rewrite(variable.expression) });
  }
  const checks = (cel.expressions ?? []).map((each): ValidationEntry => {
    const fallback = oneLine(each.message ?? '') || undefined;
    const text = fallback ? literal(fallback) : translateMessage(message, env);
    return {
      holds: rewrite(each.expression),
      message: each.messageExpression ? rewrite(each.messageExpression) : text,
      fallback,
      reason: each.reason,
    };
  });
  return { checks, rewrite };
}

/** Kyverno's CLI gives the CEL kinds no `namespaceObject` without a values file, but the request has the same name. */
function namespaceName({ target, matched }: Environment): Cel {
  if (target === 'cel' && matched.every(({ row }) => row?.namespaced)) return select(name('request'), 'namespace');
  return select(select(name('namespaceObject'), 'metadata'), 'name');
}

export function keepConditions(
  conditions: readonly NamedExpression[] | undefined,
  rewrite: WrittenCel['rewrite'],
): { name: string; holds: Cel }[] {
  return (conditions ?? []).map((each) => ({ name: each.name, holds: rewrite(each.expression) }));
}
