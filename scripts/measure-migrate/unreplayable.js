/** A recorded case that cannot be put to the CLI, and why. */
export class Unreplayable extends Error {}
