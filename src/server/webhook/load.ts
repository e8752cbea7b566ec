/** The API server stores objects of up to 3 MiB. A review of an update holds two, and some fields besides. */
export const MAX_BODY_BYTES = 7 * 1024 * 1024;
export const MAX_OPEN_REVIEWS = 2000;
export const MAX_OPEN_BYTES = 96 * 1024 * 1024;

/** Counts the open reviews and their bytes, from their first byte to their response. */
export class Load {
  #openReviews = 0;
  #openBytes = 0;

  get openReviews(): number {
    return this.#openReviews;
  }

  /** Gives the limit that the review would pass, or else counts it until `leave`. */
  enter(): string | undefined {
    if (this.#openReviews >= MAX_OPEN_REVIEWS) return `${MAX_OPEN_REVIEWS} reviews are open`;
    this.#openReviews++;
    return undefined;
  }

  /** Does the same for a part of the body. Bytes count as they arrive, so a sender cannot book what it never sends. */
  hold(bytes: number): string | undefined {
    if (this.#openBytes + bytes > MAX_OPEN_BYTES) return `open reviews may hold at most ${MAX_OPEN_BYTES} bytes`;
    this.#openBytes += bytes;
    return undefined;
  }

  leave(bytes: number): void {
    this.#openReviews--;
    this.#openBytes -= bytes;
  }
}
