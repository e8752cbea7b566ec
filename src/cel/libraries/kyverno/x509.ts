import { decodeCertificate } from '../../../values/x509.ts';
import { charge } from '../../cost.ts';
import type { Library } from '../../library.ts';

export const x509: Library = {
  functions: {
    'x509.decode(string): dyn': (pem: string) => {
      charge(pem.length);
      return decodeCertificate(pem);
    },
  },
};
