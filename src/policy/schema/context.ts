import { anything, choice, flag, list, object, text, texts } from './builder.ts';

const jmesPath = text('A JMESPath query applied to the result.');

export const apiCallFields = {
  urlPath: text('A path on the Kubernetes API server.'),
  method: choice('The HTTP method.', ['GET', 'POST'], 'GET'),
  data: list(
    'The fields of the JSON body of a POST.',
    object('One field.', { key: text('Its name.'), value: anything('Its value.') }, { required: ['key', 'value'] }),
  ),
  service: object(
    'A JSON web service to call instead of the API server.',
    {
      url: text('Its URL.'),
      caBundle: text('PEM certificates to trust.'),
      headers: list(
        'Headers to send.',
        object('One header.', { key: text('Its name.'), value: text('Its value.') }, { required: ['key', 'value'] }),
      ),
    },
    { required: ['url'] },
  ),
};

export const registryCredentials = object('How to sign in to registries.', {
  secrets: texts('Names of image pull Secrets.'),
  providers: list('Credential helpers.', choice('A provider.', ['default', 'amazon', 'azure', 'google', 'github'])),
  allowInsecureRegistry: flag('Whether a registry may be reached without verified TLS.'),
});

export const contextEntry = object(
  'A variable and where it comes from.',
  {
    name: text('The name of the variable.'),
    variable: object('A value written or computed here.', {
      value: anything('The value.'),
      jmesPath: text('A JMESPath query on the value, or on the context if there is none.'),
      default: anything('Used when the result is null.'),
    }),
    configMap: object(
      'A ConfigMap.',
      { name: text('Its name.'), namespace: text('Its namespace.') },
      { required: ['name'] },
    ),
    apiCall: object('The answer to an HTTP request.', {
      ...apiCallFields,
      jmesPath,
      default: anything('Used when the call fails.'),
    }),
    globalReference: object(
      'The data of a GlobalContextEntry.',
      { name: text('Its name.'), jmesPath },
      { required: ['name'] },
    ),
    imageRegistry: object(
      'The manifest and configuration of an image.',
      { reference: text('The image.'), jmesPath, imageRegistryCredentials: registryCredentials },
      { required: ['reference'] },
    ),
  },
  { required: ['name'], exactlyOne: ['variable', 'configMap', 'apiCall', 'globalReference', 'imageRegistry'] },
);

export const context = list('Variables, each loaded when it is first used.', contextEntry);
