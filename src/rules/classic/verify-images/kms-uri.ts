/** The URIs that `cosign --key` takes, each with the form that an error message shows. */
const SCHEMES = {
  awskms: {
    form: 'awskms://[ENDPOINT]/KEY, where KEY is an ID, alias/NAME or an ARN',
    pattern:
      /^(?<endpoint>[\w.:-]*)\/(?<key>(?:arn:aws[a-z-]*:kms:(?<region>[a-z\d-]+):\d{12}:)?(?:alias\/[\w/-]+|(?:key\/)?(?:mrk-)?[a-fA-F\d-]{32,36}))$/,
  },
  gcpkms: {
    form: 'gcpkms://projects/PROJECT/locations/LOCATION/keyRings/RING/cryptoKeys/KEY[/versions/NUMBER]',
    pattern:
      /^(?<key>projects\/\w[\w.:-]*\/locations\/[\w-]+\/keyRings\/[\w-]+\/cryptoKeys\/[\w-]+)(?:\/(?:cryptoKeyVersions|versions)\/(?<version>\d+))?$/,
  },
  azurekms: {
    form: 'azurekms://VAULT.vault.azure.net/KEY[/VERSION]',
    // The host is sent an access token, so it must be one of Azure's.
    pattern:
      /^(?<endpoint>[\w-]+\.(?:vault|managedhsm)\.(?:azure\.net|azure\.cn|usgovcloudapi\.net))\/(?<key>[\w-]+)(?:\/(?<version>[a-z\d]*))?$/,
  },
  hashivault: { form: 'hashivault://KEY', pattern: /^(?<key>\w[\w.-]*)$/ },
};

export interface KmsKeyName {
  readonly scheme: keyof typeof SCHEMES;
  readonly key: string;
  readonly endpoint?: string;
  readonly region?: string;
  readonly version?: string;
}

export function isKmsUri(text: string): boolean {
  return Object.keys(SCHEMES).some((scheme) => text.startsWith(`${scheme}://`));
}

/** Takes a text that `isKmsUri` accepts. For a malformed one, it gives the form that was expected. */
export function parseKmsUri(uri: string): KmsKeyName | { readonly expected: string } {
  const scheme = uri.slice(0, uri.indexOf(':')) as KmsKeyName['scheme'];
  const { form, pattern } = SCHEMES[scheme];
  const parts = pattern.exec(uri.slice(`${scheme}://`.length))?.groups;
  return parts ? { scheme, key: '', ...parts } : { expected: form };
}
