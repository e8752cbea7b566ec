import { loadInTurns } from '../../pacing/libraries.ts';

/** Each vendor's library is loaded by the first image or key that needs it. */
export const VENDORS = {
  aws: () => loadInTurns('@aws-sdk/credential-provider-node').then(() => import('./aws.ts')),
  google: () => loadInTurns('google-auth-library').then(() => import('./google.ts')),
  azure: () => loadInTurns('@azure/msal-node').then(() => import('./azure.ts')),
  vault: () => import('./vault.ts'),
};
