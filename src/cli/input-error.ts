/** Input that cannot be used. Its message is printed as it stands, and the command exits with status 2. */
export class InputError extends Error {}

/** For a fault that has no place in a file. */
export function refuse(message: string): never {
  throw new InputError(`error: ${message}`);
}
