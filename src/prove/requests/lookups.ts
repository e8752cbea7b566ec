// A lookup is an unknown that both sides of a question share: the same question gets the same answer.
import type { ApiResource } from '../../kube/discovery.ts';
import type { Schema } from '../../kube/openapi.ts';
import { formatApiVersion, NAMESPACE_LABEL, parseApiVersion } from '../../kube/resource.ts';
import { describe } from '../logic/calls.ts';
import { TRUE } from '../logic/formula.ts';
import { fieldOf, withFields } from '../logic/maps.ts';
import { newTerm } from '../logic/term.ts';
import type { Cases, Shape, Term } from '../logic/types.ts';
import { bind, constant, known, mapOf, only, orElse, read } from '../logic/value.ts';
import { type ServedKinds, guessKind } from './served-kinds.ts';

export interface Lookup {
  /** `get` takes a namespace and a name, and `list` a namespace. The others are named for the engine's ports. */
  readonly port: 'get' | 'list' | 'apiCall' | 'http' | 'globalContext' | 'image' | 'unanswerable';
  readonly args: readonly Shape[];
  readonly row?: ApiResource | undefined;
  readonly answer: Term;
}

const TEXT: Schema = { type: 'string' };
const open = (properties: Record<string, Schema>, required: string[] = []): Schema => ({
  type: 'object',
  properties,
  required,
  'x-kubernetes-preserve-unknown-fields': true,
});
const TEXT_MAP: Schema = { type: 'object', additionalProperties: TEXT };
const REFERENCE = { image: TEXT, resolvedImage: TEXT, registry: TEXT, repository: TEXT, identifier: TEXT };

/** The parts of a registry's answer whose types the OCI image specification fixes. */
const IMAGE_DATA = open(
  {
    ...REFERENCE,
    manifest: open({
      annotations: TEXT_MAP,
      layers: { type: 'array', items: open({ size: { type: 'integer' } }, ['size']) },
    }),
    configData: open({
      created: TEXT,
      config: open({ User: TEXT, Env: { type: 'array', items: TEXT }, Labels: TEXT_MAP, Volumes: open({}) }),
    }),
  },
  [...Object.keys(REFERENCE), 'manifest', 'configData'],
);

export class SymbolicLookups {
  readonly #catalog: ServedKinds;
  readonly #namespace: Shape;
  readonly #asked = new Map<string, Lookup>();

  /** `namespace` is that of the request, which is known to exist. */
  constructor(catalog: ServedKinds, namespace: Shape) {
    this.#catalog = catalog;
    this.#namespace = namespace;
  }

  get asked(): Lookup[] {
    return [...this.#asked.values()];
  }

  /** A resource that a policy looks up is taken to be served. */
  rowOf(apiVersion: string, wanted: { kind: string } | { resource: string }): ApiResource | undefined {
    const { discovery } = this.#catalog;
    const api = parseApiVersion(apiVersion);
    if ('kind' in wanted) return discovery.findKind({ ...api, ...wanted });
    const guessed = { ...api, ...wanted, kind: guessKind(wanted.resource), namespaced: true, verbs: ['get', 'list'] };
    return discovery.findResource({ ...api, ...wanted }) ?? guessed;
  }

  /** The value is absent where there is no such resource. */
  get(row: ApiResource, namespace: Shape, name: Shape): Cases {
    const isNamespace = row.kind === 'Namespace' && row.group === '';
    const isOwn = isNamespace && name.kind === 'term' && name === this.#namespace;
    const answer = this.#ask({ port: 'get', args: [namespace, name], row }, this.#catalog.schemaOf(row), isOwn);
    return bind(read(answer), (found) => {
      if (found.kind === 'absent') return only(found);
      return bind(orElse(fieldOf(found, 'metadata'), known({})), (metadata) => {
        const labels = bind(orElse(fieldOf(metadata, 'labels'), known({})), (map) =>
          only(withFields(map, [[NAMESPACE_LABEL, only(name)]])),
        );
        const named = withFields(metadata, [
          ['name', only(name)],
          ...(isNamespace ? [['labels', labels] as const] : []),
        ]);
        return only(
          withFields(found, [
            ['apiVersion', known(formatApiVersion(row))],
            ['kind', known(row.kind)],
            ['metadata', only(named)],
          ]),
        );
      });
    });
  }

  namespace(name: Shape): Cases {
    return this.get(this.rowOf('v1', { kind: 'Namespace' }) as ApiResource, constant(''), name);
  }

  list(row: ApiResource, namespace: Shape): Cases {
    const schema = this.#catalog.schemaOf(row);
    const items = this.#ask(
      { port: 'list', args: [namespace], row },
      { type: 'array', items: { ...schema, required: [...(schema.required ?? []), 'metadata'] } },
      true,
    );
    return only(
      mapOf({
        apiVersion: known(formatApiVersion(row)),
        kind: known(`${row.kind}List`),
        metadata: known({}),
        items: read(items),
      }),
    );
  }

  image(reference: Shape): Term {
    return this.#ask({ port: 'image', args: [reference] }, IMAGE_DATA, true);
  }

  /** Any JSON may come back. */
  other(port: Lookup['port'], args: readonly Shape[]): Cases {
    return read(this.#ask({ port, args }, undefined, true));
  }

  #ask(question: Omit<Lookup, 'answer'>, schema: Schema | undefined, exists: boolean): Term {
    const { port, args, row } = question;
    const key = [port, row?.group, row?.version, row?.resource, ...args.map(describe)].join(' ');
    let lookup = this.#asked.get(key);
    if (!lookup) {
      const answer = newTerm({ kind: 'root', name: 'lookup' }, { schema, present: exists ? TRUE : undefined });
      this.#asked.set(key, (lookup = { ...question, answer }));
    }
    return lookup.answer;
  }
}
