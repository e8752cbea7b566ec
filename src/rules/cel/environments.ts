// Each environment is made once. A compilation that has paused finds its finished expressions by their environment
// (values/parts.ts), so with a new one for each attempt it might never end.
import {
  authorizerLibrary,
  CelEnvironment,
  kubernetesLibraries,
  kyvernoLibraries,
  type Library,
} from '../../cel/index.ts';
import { admissionLibrary, exceptionsLibrary } from './libraries/admission.ts';
import { globalContextLibrary } from './libraries/global-context.ts';
import { httpLibrary } from './libraries/http.ts';
import { imageDataLibrary } from './libraries/image-data.ts';
import { clusterResourceLibrary, namespacedResourceLibrary } from './libraries/resource.ts';

let kyverno: CelEnvironment | undefined;
let kubernetes: CelEnvironment | undefined;
const extensions = new WeakMap<CelEnvironment, Map<Library, CelEnvironment>>();
const mixed = new WeakMap<CelEnvironment, CelEnvironment>();

/** What the policies.kyverno.io kinds may use. A namespaced policy's functions take no namespace. */
export function kyvernoEnvironment(namespaced: boolean, ...extra: Library[]): CelEnvironment {
  kyverno ??= new CelEnvironment({
    libraries: [
      ...kyvernoLibraries,
      authorizerLibrary,
      admissionLibrary,
      exceptionsLibrary,
      httpLibrary,
      globalContextLibrary,
      imageDataLibrary,
    ],
    homogeneousLiterals: true,
  });
  return [namespaced ? namespacedResourceLibrary : clusterResourceLibrary, ...extra].reduce(extended, kyverno);
}

/** What the API server offers: for native policies, `validate.cel` and a webhook's conditions. */
export function kubernetesEnvironment(...extra: Library[]): CelEnvironment {
  kubernetes ??= new CelEnvironment({
    libraries: [...kubernetesLibraries, authorizerLibrary, admissionLibrary],
    homogeneousLiterals: true,
  });
  return extra.reduce(extended, kubernetes);
}

/** Lets the items of one list or map literal be of different types. */
export function withMixedLiterals(base: CelEnvironment): CelEnvironment {
  const environment = mixed.get(base) ?? base.extend({ homogeneousLiterals: false });
  mixed.set(base, environment);
  return environment;
}

function extended(base: CelEnvironment, library: Library): CelEnvironment {
  const known = extensions.get(base) ?? new Map<Library, CelEnvironment>();
  const environment = known.get(library) ?? base.extend({ libraries: [library] });
  extensions.set(base, known.set(library, environment));
  return environment;
}
