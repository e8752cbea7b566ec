/**
 * The clouds' libraries look for an identity at link-local metadata addresses. These variables turn that off for
 * every test. Azure's library has no switch, so it is pointed at loopback, where nothing can listen on port 0.
 */
export const noCloudProbes = {
  AWS_EC2_METADATA_DISABLED: 'true',
  METADATA_SERVER_DETECTION: 'none',
  GCE_METADATA_HOST: '127.0.0.1:0',
  AZURE_POD_IDENTITY_AUTHORITY_HOST: 'http://127.0.0.1:0',
};
