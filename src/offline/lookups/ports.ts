// This folder answers what a policy looks up when there is no cluster. For example, a `configMap` context entry finds
// the ConfigMap among the input files, or else in a test's mocks.
import { compileSelector } from '../../kube/selector.ts';
import { bodyOf } from '../../runtime/entry-call.ts';
import { noPorts } from '../../runtime/no-ports.ts';
import { type HttpReply, NotGivenError, type Ports, type Roles } from '../../runtime/ports.ts';
import type { JsonObject } from '../../values/json.ts';
import { answerApiCall, type ApiReader } from './api-call.ts';
import type { ApiCallMock, GlobalContextMock } from '../input/file-schemas.ts';
import { declaredEntry, mockedEntry } from './global-context.ts';
import type { Inventory } from './inventory.ts';

/** Answers that are written down in advance. */
export interface Mocks {
  readonly apiCallResponses?: readonly ApiCallMock[] | undefined;
  readonly globalContextEntries?: readonly GlobalContextMock[] | undefined;
  /** The `images` of a context file. */
  readonly images?: readonly JsonObject[] | undefined;
  readonly roles?: Roles | undefined;
}

/** Answers lookups from manifests and mocks. Anything else goes to `outside`, or is an error if that is not given. */
export function offlinePorts(inventory: Inventory, mocks: Mocks = {}, outside: Partial<Ports> = {}): Ports {
  const base = { ...noPorts, ...outside };
  const reader = readerOf(inventory);
  const mocked = (method: string, url: string): HttpReply | undefined => {
    const named = mocks.apiCallResponses?.filter((mock) => (mock.url ?? mock.urlPath) === url);
    const mock =
      named?.findLast((each) => each.method?.toUpperCase() === method) ?? named?.findLast((each) => !each.method);
    return mock && { status: mock.response.statusCode || 200, body: mock.response.body ?? null };
  };
  const ports: Ports = {
    ...base,
    ...reader,
    isPartial: true,
    customSchema: (kind) => inventory.schemaOf(kind) as JsonObject | undefined,
    roles: () => mocks.roles ?? { roles: [], clusterRoles: [] },
    apiCall(call) {
      const reply = mocked(call.method, call.path);
      return reply ? bodyOf(reply) : answerApiCall(call, reader);
    },
    http: (call) => mocked(call.method, call.url) ?? base.http(call),
    globalContext(name, projection) {
      const mock = mocks.globalContextEntries?.find((entry) => entry.name === name);
      if (mock) return mockedEntry(mock, projection, ports);
      const entry = reader.getResource({ apiVersion: 'kyverno.io/v2', kind: 'GlobalContextEntry', name });
      if (!entry) throw new NotGivenError(`there is no GlobalContextEntry ${name} in the input`);
      return declaredEntry(entry, projection, ports);
    },
    images: {
      ...base.images,
      data(query) {
        const mock = mocks.images?.find(({ image }) => image === query.reference);
        return mock ? { configData: mock.config ?? null, ...mock } : base.images.data(query);
      },
    },
  };
  return ports;
}

function readerOf(inventory: Inventory): ApiReader {
  return {
    discovery: () => inventory.discovery,
    getResource({ apiVersion, kind, namespace, name }) {
      const resources = inventory.ofKind(apiVersion, kind);
      return resources.get(`${namespace || 'default'}/${name}`) ?? resources.get(`/${name}`);
    },
    listResources({ apiVersion, kind, namespace, selector }) {
      const isSelected = compileSelector(selector);
      return [...inventory.ofKind(apiVersion, kind).values()].filter(
        ({ metadata }) =>
          (!namespace || (metadata?.namespace ?? namespace) === namespace) && isSelected(metadata?.labels),
      );
    },
  };
}
