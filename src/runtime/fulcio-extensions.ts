/** Cosign's names for the first of Fulcio's certificate extensions, in the order of their numbers. */
export const EXTENSION_NAMES = [
  'oidcIssuer',
  'githubWorkflowTrigger',
  'githubWorkflowSha',
  'githubWorkflowName',
  'githubWorkflowRepository',
  'githubWorkflowRef',
];

/** The OID of a Fulcio extension that is given by name or by OID. */
export function extensionId(key: string): string | undefined {
  if (/^1\.3\.6\.1\.4\.1\.57264\.1\.[1-9]\d*$/.test(key)) return key;
  const index = EXTENSION_NAMES.indexOf(key);
  return index < 0 ? undefined : `1.3.6.1.4.1.57264.1.${index + 1}`;
}
