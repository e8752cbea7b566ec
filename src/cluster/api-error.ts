/** A reply from the API server with a status other than 2xx. */
export class ApiError extends Error {
  readonly status: number;
  /** The reason in the Status object, such as AlreadyExists or Conflict. */
  readonly reason: string | undefined;

  /** After a 410 from a list, this token continues the list in a newer snapshot. */
  resumeAt: string | undefined;

  constructor(status: number, message: string, reason?: string) {
    super(message);
    this.status = status;
    this.reason = reason;
  }
}

export function hasStatus(error: unknown, ...statuses: number[]): error is ApiError {
  return error instanceof ApiError && statuses.includes(error.status);
}

/** Turns the given statuses into undefined. */
export async function tolerate<T>(call: Promise<T>, ...statuses: number[]): Promise<T | undefined> {
  try {
    return await call;
  } catch (error) {
    if (hasStatus(error, ...statuses)) return undefined;
    throw error;
  }
}

/** Runs calls that the user may lack the right to make, and remembers which were forbidden. */
export class ForbiddenCalls {
  readonly names = new Set<string>();

  /** Gives undefined if the call is forbidden. `name` says what it was for. */
  async attempt<T>(name: string, call: Promise<T>): Promise<T | undefined> {
    const made = await tolerate(
      call.then((result) => ({ result })),
      403,
    );
    if (!made) this.names.add(name);
    return made?.result;
  }
}
