// A raw JSON client for tests. It shares no code with the product's client, so that it can check it.
import { Agent } from 'node:https';
import { parseAllDocuments } from 'yaml';
import { eventually } from './eventually.js';
import { exchange } from './http.js';

/** A refusal by the API server. `message` is the server's own. */
export class ApiError extends Error {
  constructor(status, message, body) {
    super(message);
    this.status = status;
    this.body = body;
  }
}

/** The objects in YAML text, read as kubectl reads them. */
export function parseObjects(text) {
  // Dates and times of day stay text.
  const customTags = (tags) => tags.filter((tag) => tag.format !== 'TIME' && !tag.tag?.endsWith(':timestamp'));
  return parseAllDocuments(text, { version: '1.1', uniqueKeys: false, customTags, logLevel: 'error' }).flatMap(
    (document) => {
      if (document.errors.length > 0) throw document.errors[0];
      return document.toJS({ maxAliasCount: -1 }) ?? [];
    },
  );
}

/** Objects are named by an object with `apiVersion`, `kind` and `metadata`; the namespace defaults to `default`. */
export function createApi({ url, ca, token }) {
  const agent = new Agent({ ca, keepAlive: true });
  const discovered = new Map();

  /** Gives `{status, body, warnings}` whatever the status. */
  async function send(method, path, body, headers = {}) {
    const type = method === 'PATCH' ? `${Array.isArray(body) ? 'json' : 'merge'}-patch+json` : 'json';
    const response = await exchange(url + path, {
      agent,
      method,
      headers: { authorization: `Bearer ${token}`, 'content-type': `application/${type}`, ...headers },
      body: body === undefined ? undefined : JSON.stringify(body),
    });
    const isJson = response.headers['content-type']?.includes('json');
    const { status, warnings, text } = response;
    return { status, warnings, body: isJson ? JSON.parse(text) : text };
  }

  /** Gives the body, or throws an ApiError. A PATCH is a merge patch, or a JSON Patch if it is an array. */
  async function request(method, path, body, headers) {
    const response = await send(method, path, body, headers);
    if (response.status < 300) return response.body;
    throw new ApiError(response.status, response.body.message ?? String(response.body), response.body);
  }

  async function resourceOf({ apiVersion, kind }) {
    const root = apiVersion?.includes('/') ? `/apis/${apiVersion}` : `/api/${apiVersion}`;
    const known = () => discovered.get(root)?.find((each) => each.kind === kind && !each.name.includes('/'));
    if (!known()) discovered.set(root, (await send('GET', root)).body.resources);
    if (!known()) throw new ApiError(404, `no matches for kind "${kind}" in version "${apiVersion}"`);
    return { root, ...known() };
  }

  async function collectionPath(object, namespace = object.metadata?.namespace ?? 'default') {
    const { root, name, namespaced } = await resourceOf(object);
    return namespaced && namespace ? `${root}/namespaces/${namespace}/${name}` : `${root}/${name}`;
  }

  const pathOf = async (object) => `${await collectionPath(object)}/${encodeURIComponent(object.metadata.name)}`;

  async function unlessMissing(action) {
    try {
      return await action();
    } catch (error) {
      if (error.status !== 404) throw error;
      return undefined;
    }
  }

  async function applyOne(object) {
    const path = `${await pathOf(object)}?fieldManager=test&force=true`;
    return request('PATCH', path, object, { 'content-type': 'application/apply-patch+yaml' });
  }

  async function untilServed({ spec }) {
    for (const { name } of spec.versions.filter((version) => version.served)) {
      await eventually(() => resourceOf({ apiVersion: `${spec.group}/${name}`, kind: spec.names.kind }));
    }
  }

  return {
    send,
    request,
    resourceOf,
    collectionPath,
    pathOf,
    /** The stored object, or undefined. */
    get: (object) => unlessMissing(async () => request('GET', await pathOf(object))),
    /** The objects of a kind, in every namespace unless one is given. */
    async list(apiVersion, kind, { namespace = '', ...query } = {}) {
      const path = await collectionPath({ apiVersion, kind }, namespace);
      const { items } = await request('GET', `${path}?${new URLSearchParams(query)}`);
      return items.map((item) => ({ apiVersion, kind, ...item }));
    },
    create: async (object, query = {}) =>
      request('POST', `${await collectionPath(object)}?${new URLSearchParams(query)}`, object),
    patch: async (object, patch) => request('PATCH', await pathOf(object), patch),
    /** Deletes the object if it is there, without waiting for it to go. */
    delete: (object, options = { propagationPolicy: 'Background' }) =>
      unlessMissing(async () => request('DELETE', await pathOf(object), options)),
    /** Server-side apply of an object, a list or YAML text. Waits until CRDs are served. Gives the last object. */
    async apply(input) {
      const objects = typeof input === 'string' ? parseObjects(input) : [input].flat();
      const pending = [];
      let stored;
      for (const object of objects) {
        const isDefinition = object.kind === 'CustomResourceDefinition';
        if (!isDefinition) await Promise.all(pending.splice(0).map(untilServed));
        stored = await applyOne(object);
        if (isDefinition) pending.push(object);
      }
      await Promise.all(pending.map(untilServed));
      return stored;
    },
    forgetDiscovery: () => discovered.clear(),
    closeConnections: () => agent.destroy(),
  };
}
