// Classic mutations that are tried both in the engine and on a real API server.
import { pod } from './harness.ts';

export const merge = (patchStrategicMerge) => ({ mutate: { patchStrategicMerge } });
export const BUSY = pod({
  initContainers: [{ name: 'setup', image: 'docker.io/setup:1' }],
  containers: [
    {
      name: 'app',
      image: 'nginx:1',
      env: [
        { name: 'URL', value: '$(HOST)' },
        { name: 'MODE', value: 'old' },
      ],
    },
    { name: 'log', image: 'docker.io/log:2', resources: { requests: { cpu: '1' } } },
  ],
  volumes: [
    { name: 'data', hostPath: { path: '/' } },
    { name: 'tmp', emptyDir: { medium: 'Memory' } },
  ],
});
export const eachContainer = (list, item, more = {}) => ({
  mutate: { foreach: [{ list, patchStrategicMerge: { spec: { containers: [item], ...more } } }] },
});
const byName = { '(name)': '{{ element.name }}' };
export const hardened = { ...byName, securityContext: { allowPrivilegeEscalation: false } };

/** Each has a name, the types of the mutations that it becomes in a MutatingPolicy, and the rule. */
export const MUTATIONS = [
  [
    'defaults for each container',
    ['ApplyConfiguration'],
    eachContainer('request.object.spec.containers', { ...byName, resources: { requests: { '+(cpu)': '100m' } } }),
  ],
  ['a new item with an empty map', ['JSONPatch'], merge({ spec: { volumes: [{ name: 'cache', emptyDir: {} }] } })],
  [
    'empty maps in an item that is there and in a new one',
    ['JSONPatch'],
    merge({
      spec: {
        containers: ['app', 'new'].map((name) => ({ name, image: 'a:1', securityContext: { capabilities: {} } })),
      },
    }),
  ],
  [
    'a loop over two lists',
    ['ApplyConfiguration'],
    eachContainer('request.object.spec.[containers, initContainers][]', hardened, { initContainers: [hardened] }),
  ],
  [
    'a loop over a filtered list',
    ['ApplyConfiguration'],
    eachContainer("request.object.spec.containers[?name != 'log']", hardened),
  ],
  [
    'a JSON Patch that only adds scalars',
    ['ApplyConfiguration'],
    { mutate: { patchesJson6902: '- {op: add, path: /metadata/labels/a~1b, value: c}' } },
  ],
  ['an atomic map', ['JSONPatch'], merge({ spec: { nodeSelector: { zone: 'a' } } })],
  ['a field that is removed', ['JSONPatch'], merge({ spec: { volumes: null } })],
  [
    'a new variable, which must come first',
    ['JSONPatch'],
    merge({ spec: { containers: [{ '(name)': 'app', env: [{ name: 'HOST', value: 'a' }] }] } }),
  ],
  [
    'a new init container, which must come first',
    ['JSONPatch'],
    merge({ spec: { initContainers: [{ name: 'first', image: 'a' }] } }),
  ],
  [
    'an atomic list beside plain fields',
    ['ApplyConfiguration', 'JSONPatch'],
    merge({
      spec: {
        containers: [{ '(name)': '*', securityContext: { privileged: false, capabilities: { drop: ['ALL'] } } }],
      },
    }),
  ],
  [
    'a loop that removes from a filtered list',
    ['JSONPatch'],
    {
      mutate: {
        foreach: [
          {
            list: 'request.object.spec.volumes[?emptyDir]',
            patchesJson6902: '- {op: remove, path: "/spec/volumes/{{elementIndex}}"}',
          },
        ],
      },
    },
  ],
  [
    'a group of a regular expression',
    ['ApplyConfiguration'],
    eachContainer('request.object.spec.containers', {
      ...byName,
      image: "{{ regex_replace_all('^docker.io/(.*)$', element.image, 'mirror/$1') }}",
    }),
  ],
];
