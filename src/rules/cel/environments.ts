import {
  authorizerLibrary,
  Environment,
  kubernetesLibraries,
  kyvernoLibraries,
  type Library,
} from '../../cel/index.ts';
import { admissionLibrary, exceptionsLibrary } from './libraries/admission.ts';
import { globalContextLibrary } from './libraries/global-context.ts';
import { httpLibrary } from './libraries/http.ts';
import { imageDataLibrary } from './libraries/image-data.ts';
import { clusterResourceLibrary, namespacedResourceLibrary } from './libraries/resource.ts';

let kyverno: Environment | undefined;
let kubernetes: Environment | undefined;
const extensions = new WeakMap<Environment, Map<Library, Environment>>();

/** What the policies.kyverno.io kinds may use. A namespaced policy's functions take no namespace. */
export function kyvernoEnvironment(namespaced: boolean, ...extra: Library[]): Environment {
  kyverno ??= new Environment({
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
export function kubernetesEnvironment(...extra: Library[]): Environment {
  kubernetes ??= new Environment({
    libraries: [...kubernetesLibraries, authorizerLibrary, admissionLibrary],
    homogeneousLiterals: true,
  });
  return extra.reduce(extended, kubernetes);
}

function extended(base: Environment, library: Library): Environment {
  const known = extensions.get(base) ?? new Map<Library, Environment>();
  const environment = known.get(library) ?? base.extend({ libraries: [library] });
  extensions.set(base, known.set(library, environment));
  return environment;
}
