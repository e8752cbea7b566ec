export { describeError, InputError, refuse } from '../offline/input-error.ts';
