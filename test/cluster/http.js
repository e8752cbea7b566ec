import http from 'node:http';
import https from 'node:https';
import { text } from 'node:stream/consumers';

const TIMEOUT_MS = 70_000;

/** One HTTP or HTTPS exchange. `options` are those of `https.request`, and a `body`. */
export function exchange(url, { body, ...options } = {}) {
  return new Promise((resolve, reject) => {
    const transport = url.startsWith('https:') ? https : http;
    const length = body === undefined ? {} : { 'content-length': Buffer.byteLength(body) };
    const settings = { timeout: TIMEOUT_MS, ...options, headers: { ...options.headers, ...length } };
    const request = transport.request(url, settings, (response) => {
      const { statusCode: status, headers, headersDistinct } = response;
      const warnings = headersDistinct.warning ?? [];
      text(response).then((content) => resolve({ status, headers, warnings, text: content }), reject);
    });
    request.on('timeout', () => request.destroy(new Error(`no answer from ${url}`)));
    request.on('error', reject).end(body);
  });
}
