// A small registry in memory, for what a real one will not do: lie, hang, flood and count.
import { createHash } from 'node:crypto';
import { once } from 'node:events';
import { createServer } from 'node:http';
import { onTestFinished } from 'vitest';

export const digestOf = (bytes) => `sha256:${createHash('sha256').update(bytes).digest('hex')}`;

export const MANIFEST = 'application/vnd.oci.image.manifest.v1+json';

/** Serves on loopback until the test ends, and gives `HOST:PORT`. */
export async function listen(handle) {
  const server = createServer(handle);
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => void server.close().closeAllConnections());
  return `127.0.0.1:${server.address().port}`;
}

export async function startRegistry({ referrersApi = true } = {}) {
  const content = new Map();
  const attached = new Map();
  const registry = {
    content,
    requests: [],
    /** Sees each request first, and returns something truthy if it has answered. */
    intercept: undefined,
    host: await listen((request, response) => {
      registry.requests.push(`${request.method} ${request.url}`);
      if (registry.intercept?.(request, response)) return;
      const body = content.get(request.url);
      if (body === undefined && referrersApi && request.url.includes('/referrers/')) response.end('{"manifests":[]}');
      else if (body === undefined) response.writeHead(404).end();
      else response.writeHead(200, { 'docker-content-digest': digestOf(body) }).end(body);
    }),
    blob(name, bytes, rest = {}) {
      content.set(`/v2/${name}/blobs/${digestOf(bytes)}`, bytes);
      return { digest: digestOf(bytes), size: Buffer.byteLength(bytes), ...rest };
    },
    manifest(name, value, tag) {
      const bytes = JSON.stringify({ schemaVersion: 2, mediaType: MANIFEST, ...value });
      for (const id of [digestOf(bytes), tag ?? []].flat()) content.set(`/v2/${name}/manifests/${id}`, bytes);
      return { mediaType: MANIFEST, digest: digestOf(bytes), size: bytes.length };
    },
    /** Pushes `NAME:v1`. */
    image(name = 'app', config = { name }) {
      const { digest } = registry.manifest(
        name,
        { config: registry.blob(name, JSON.stringify(config)), layers: [] },
        'v1',
      );
      return { name, digest, tagged: `${registry.host}/${name}:v1`, pinned: `${registry.host}/${name}@${digest}` };
    },
    /** Adds a layer to the `.sig` or `.att` tag. */
    addLayer({ name, digest }, suffix, bytes, annotations) {
      const tag = `${digest.replace(':', '-')}.${suffix}`;
      const { layers } = JSON.parse(content.get(`/v2/${name}/manifests/${tag}`) ?? '{"layers":[]}');
      registry.manifest(name, { layers: [...layers, registry.blob(name, bytes, { annotations })] }, tag);
    },
    /** Attaches a referrer. `subject` is what its manifest claims to be about. */
    attach({ name, digest }, artifactType, mediaType, bytes, subject = digest, annotations = undefined) {
      const layers = [registry.blob(name, bytes, { mediaType })];
      const descriptor = {
        ...registry.manifest(name, { artifactType, layers, subject: { digest: subject }, annotations }),
        artifactType,
      };
      const route = referrersApi ? `referrers/${digest}` : `manifests/${digest.replace(':', '-')}`;
      const path = `/v2/${name}/${route}`;
      attached.set(path, [...(attached.get(path) ?? []), descriptor]);
      content.set(path, JSON.stringify({ manifests: attached.get(path) }));
      return { name, ...descriptor };
    },
  };
  return registry;
}
