import { formatGoJson } from '../../../values/text/go-format.ts';
import { parseJson } from '../../../values/json/text.ts';
import { decodeCertificate } from '../../../values/x509.ts';
import { parseYaml } from '../../../values/yaml.ts';
import { charge } from '../../cost.ts';
import type { Library } from '../../library.ts';
import { convertToJson } from '../../values/json.ts';
import type { Value } from '../../values/value.ts';

export const documents: Library = {
  functions: {
    'json.unmarshal(string): dyn': parseJson,
    'json.marshal(dyn): string': (value: Value) => formatGoJson(convertToJson(value)),
    'yaml.parse(string): dyn': (text: string) => {
      charge(text.length * 2);
      return parseYaml(text);
    },
  },
};

export const x509: Library = {
  functions: {
    'x509.decode(string): dyn': (pem: string) => {
      charge(pem.length);
      return decodeCertificate(pem);
    },
  },
};
