/** The API server stores objects of up to 3 MiB. A review of an update holds two, and some fields besides. */
export const MAX_BODY_BYTES = 7 * 1024 * 1024;
export const MAX_OPEN_REVIEWS = 2000;
export const MAX_OPEN_BYTES = 96 * 1024 * 1024;
export const MAX_QUEUE_MILLISECONDS = 500;
/** One slow review is not an overload, so this many are taken in every turn however long they last. */
const MIN_REVIEWS_A_TURN = 16;

/**
 * Says when to refuse work. Reviews queue in the sockets, and one turn of the event loop takes up all that are
 * waiting, so the age of the turn is how long the review at hand has queued.
 */
export class Load {
  #openReviews = 0;
  #openBytes = 0;
  #turnStart = 0;
  #reviewsInTurn = 0;

  /** Gives the limit that the review would pass, or else counts it until `leave`. */
  enter(now: number): string | undefined {
    if (this.#openReviews >= MAX_OPEN_REVIEWS) return `${MAX_OPEN_REVIEWS} reviews are open`;
    if (this.#reviewsInTurn++ === 0) {
      this.#turnStart = now;
      setImmediate(this.#endTurn);
    } else if (this.#reviewsInTurn > MIN_REVIEWS_A_TURN && now - this.#turnStart > MAX_QUEUE_MILLISECONDS) {
      return `reviews are queueing for over ${MAX_QUEUE_MILLISECONDS} ms`;
    }
    this.#openReviews++;
    return undefined;
  }

  /** The same for a part of its body. Bytes count as they arrive, so a sender cannot book what it never sends. */
  hold(bytes: number): string | undefined {
    if (this.#openBytes + bytes > MAX_OPEN_BYTES) return `open reviews may hold at most ${MAX_OPEN_BYTES} bytes`;
    this.#openBytes += bytes;
    return undefined;
  }

  leave(bytes: number): void {
    this.#openReviews--;
    this.#openBytes -= bytes;
  }

  readonly #endTurn = (): void => {
    this.#reviewsInTurn = 0;
  };
}
