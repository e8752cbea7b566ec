import { parseResourcePath } from '../../kube/api-path.ts';
import { formatApiVersion } from '../../kube/resource.ts';

export interface ApiAddress {
  readonly apiVersion: string;
  readonly resource: string;
  /** This is empty if the path names none. */
  readonly namespace: string;
  readonly name: string;
  /** The terms of its label and field selectors. */
  readonly selectors: readonly { readonly path: string[]; readonly operator: '==' | '!='; readonly value: string }[];
}

/** `<0>` and its like stand for the variables of the path. */
const RESOURCE = /^[a-z\d.<>-]+$/;
const TERM = /^([\w./-]+)(==?|!=)([^=()]*)$/;

/** Gives undefined for a path that is no resource or list, or has a query that is more than equalities. */
export function parseApiPath(text: string): ApiAddress | undefined {
  const [path = '', query = ''] = text.split('?');
  const parsed = parseResourcePath(path.startsWith('/') ? path : `/${path}`);
  if (!parsed || !RESOURCE.test(parsed.resource)) return undefined;
  const { namespace = '', resource, name = '' } = parsed;
  const selectors: ApiAddress['selectors'][number][] = [];
  for (const [parameter, terms] of new URLSearchParams(query)) {
    for (const term of terms.split(',')) {
      const [, key, operator, value = ''] = TERM.exec(term) ?? [];
      if (!key || !['labelSelector', 'fieldSelector'].includes(parameter)) return undefined;
      const steps = parameter === 'labelSelector' ? ['metadata', 'labels', key] : key.split('.');
      selectors.push({ path: steps, operator: operator === '!=' ? '!=' : '==', value });
    }
  }
  return { apiVersion: formatApiVersion(parsed), resource, namespace, name, selectors };
}
