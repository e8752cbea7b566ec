import { createHash, verify, type KeyObject } from 'node:crypto';
import type { TLogEntryWithInclusionProof, TransparencyLogEntry } from '@sigstore/bundle';
import type { TrustMaterial } from '@sigstore/verify';
// Checks entries of the Rekor transparency log. The Verifier of @sigstore/verify takes neither intoto 0.0.1 entries nor
// chains that come with the signature, so this file calls its parts.
import { LogCheckpoint } from '@sigstore/verify/dist/tlog/checkpoint.js';
import { verifyTLogBody, verifyTLogInclusion } from '@sigstore/verify/dist/tlog/index.js';
import { verifyMerkleInclusion } from '@sigstore/verify/dist/tlog/merkle.js';
import { formatLongJson } from '../../pacing/slices.ts';
import { isObject, valueAt, type Json, type JsonObject } from '../../values/json.ts';
import type { Http } from '../registry/traffic.ts';
import { Rejection } from '../rejection.ts';
import { parseObject, readQuietly } from '../untrusted-json.ts';
import type { Signature } from './signature.ts';

/** Further log entries or timestamps of one signature are not read. */
export const MAX_PROOFS = 10;
const MAX_REKOR_BYTES = 4 << 20;
const MAX_CHECKPOINT_SIGNATURES = 32;

/** Reads the `bundle` annotation of a classic signature: a log entry and the log's signed promise to include it. */
export function parseLogBundle(text: string): TransparencyLogEntry {
  const { Payload: entry, SignedEntryTimestamp: promise } = parseObject(text, 'the Rekor bundle');
  if (!isObject(entry)) throw new Rejection('the Rekor bundle has no entry');
  return toEntry(entry, promise);
}

/** Asks the log for the entries of a signature that was stored without one. */
export async function findLogEntries(
  traffic: Http,
  url: string,
  signature: Signature,
  key: KeyObject,
): Promise<TransparencyLogEntry[]> {
  const pem = signature.certificates[0]?.toString() ?? key.export({ type: 'spki', format: 'pem' });
  const response = await traffic.send({
    url: `${url.replace(/\/$/, '')}/api/v1/log/entries/retrieve`,
    method: 'POST',
    headers: { 'content-type': 'application/json' },
    body: await formatLongJson({
      entries: [{ apiVersion: '0.0.1', ...proposal(signature, Buffer.from(pem).toString('base64')) }],
    }),
    maxBytes: MAX_REKOR_BYTES,
  });
  if (response.status !== 200) throw new Rejection(`the transparency log answered with status ${response.status}`);
  const found = await readQuietly(response.body);
  if (!Array.isArray(found)) throw new Rejection("the transparency log's answer is not a JSON list");
  return (found as Record<string, JsonObject>[])
    .slice(0, MAX_PROOFS)
    .flatMap((byId) => Object.values(byId).slice(0, 1))
    .map((entry) => toEntry(entry, valueAt(entry, ['verification', 'signedEntryTimestamp'])));
}

/** Checks that a trusted log holds this very signature. Gives the time of logging, where the log has signed that. */
export function verifyLogEntry(
  entry: TransparencyLogEntry,
  signature: Signature,
  logs: TrustMaterial['tlogs'],
): Date | undefined {
  if (entry.inclusionProof) {
    const checkpoint = verifyCheckpoint(entry.inclusionProof.checkpoint?.envelope ?? '', logs);
    verifyMerkleInclusion(entry as TLogEntryWithInclusionProof, checkpoint);
  }
  if (entry.inclusionPromise || !entry.inclusionProof)
    verifyTLogInclusion({ ...entry, inclusionProof: undefined }, logs);
  const { kind, version } = entry.kindVersion;
  if (kind === 'intoto' && version === '0.0.1') {
    const logged = valueAt(parseObject(entry.canonicalizedBody, 'the log entry'), ['spec', 'content', 'hash', 'value']);
    if (!signature.envelope || logged !== sha256(signature.envelope).toString('hex')) {
      throw new Rejection('the log entry is of another attestation');
    }
  } else {
    verifyTLogBody(entry, {
      signature: signature.value,
      compareSignature: (logged) => logged.equals(signature.value),
      compareDigest: (logged) => [signature.payload, signature.signed].some((bytes) => logged.equals(sha256(bytes))),
      verifySignature: () => false,
    });
  }
  return entry.inclusionPromise && new Date(Number(entry.integratedTime) * 1000);
}

/**
 * A log is known by its key alone. The library also wants the signer's name to be part of the log's URL, but a private
 * Rekor signs with the name of its machine.
 */
function verifyCheckpoint(envelope: string, logs: TrustMaterial['tlogs']): LogCheckpoint {
  const end = envelope.indexOf('\n\n') + 1;
  const note = envelope.slice(0, end);
  const lines = envelope.slice(end + 1).split('\n', MAX_CHECKPOINT_SIGNATURES);
  const isSigned = lines.some((line) => {
    const [dash, name = '', encoded = ''] = line.split(' ', 3);
    const bytes = Buffer.from(encoded, 'base64');
    const [hint, signature] = [bytes.subarray(0, 4), bytes.subarray(4)];
    return logs.some(
      ({ logID, publicKey }) =>
        dash === '\u2014' &&
        [logID, noteKeyId(name, publicKey)].some((id) => id.subarray(0, 4).equals(hint)) &&
        verify(null, Buffer.from(note), publicKey, signature),
    );
  });
  if (!isSigned) throw new Rejection('invalid checkpoint signature');
  return LogCheckpoint.fromString(note);
}

/** A signed note identifies an Ed25519 key by its name and its bytes, and an ECDSA key by its bytes alone. */
function noteKeyId(name: string, key: KeyObject): Buffer {
  const der = key.export({ type: 'spki', format: 'der' });
  if (key.asymmetricKeyType !== 'ed25519') return sha256(der);
  return sha256(Buffer.concat([Buffer.from(`${name}\n\u0001`), der.subarray(-32)]));
}

function proposal({ envelope, payload, value }: Signature, verifier: string): JsonObject {
  if (envelope)
    return { kind: 'dsse', spec: { proposedContent: { envelope: envelope.toString(), verifiers: [verifier] } } };
  return {
    kind: 'hashedrekord',
    spec: {
      data: { hash: { algorithm: 'sha256', value: sha256(payload).toString('hex') } },
      signature: { content: value.toString('base64'), publicKey: { content: verifier } },
    },
  };
}

function toEntry(
  { body, integratedTime, logIndex, logID }: JsonObject,
  promise: Json | undefined,
): TransparencyLogEntry {
  const canonicalizedBody = Buffer.from(String(body), 'base64');
  const { kind, apiVersion } = parseObject(canonicalizedBody, 'the log entry');
  return {
    logIndex: String(logIndex),
    logId: { keyId: Buffer.from(String(logID), 'hex') },
    kindVersion: { kind: String(kind), version: String(apiVersion) },
    integratedTime: String(integratedTime),
    inclusionPromise: { signedEntryTimestamp: Buffer.from(String(promise), 'base64') },
    inclusionProof: undefined,
    canonicalizedBody,
  };
}

function sha256(bytes: Buffer): Buffer {
  return createHash('sha256').update(bytes).digest();
}
