import { valueAt, type JsonObject } from '../../../values/json.ts';
import { parseRfc3339 } from '../../../values/time.ts';

/** The places where the common kinds of attestation say when they were made. */
const TIME_FIELDS = [
  ['annotations', 'org.opencontainers.image.created'], // a signed referrer
  ['predicate', 'metadata', 'scanFinishedOn'], // cosign's vulnerability scan
  ['predicate', 'metadata', 'buildFinishedOn'], // SLSA 0.2
  ['predicate', 'runDetails', 'metadata', 'finishedOn'], // SLSA 1
  ['predicate', 'metadata', 'timestamp'], // CycloneDX
  ['predicate', 'creationInfo', 'created'], // SPDX
  ['predicate', 'last_updated'], // a revised OpenVEX document
  ['predicate', 'timestamp'], // OpenVEX
  ['predicate', 'Timestamp'], // cosign's custom predicate
];

/**
 * Gives the time that an attestation states for itself, in milliseconds. The signature covers this time. It does not
 * cover the order in a registry, and anyone can have an old signature stamped again.
 */
export function statementTime(statement: JsonObject): number | undefined {
  return TIME_FIELDS.map((path) => valueAt(statement, path))
    .map((text) => (typeof text === 'string' ? parseRfc3339(text) : undefined))
    .map((time) => Number(time?.nanos ?? 0) / 1e6)
    .find((milliseconds) => milliseconds > 0);
}

/** Of statements that state the same time, or none, the first is chosen. */
export function newestOf(statements: readonly JsonObject[]): JsonObject | undefined {
  return statements.toSorted((a, b) => (statementTime(b) ?? 0) - (statementTime(a) ?? 0))[0];
}
