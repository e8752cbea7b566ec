export { locationOf, prefixOf, witnessFiles as surroundingsOf } from '../formats/witness.ts';
