// The least that a webhook on Node can do: it parses each review and allows it.
//   node bench/empty-webhook.js PORT CERTIFICATE KEY
import { readFileSync } from 'node:fs';
import { createServer } from 'node:https';

const [port, ...files] = process.argv.slice(2);
const [cert, key] = files.map((file) => readFileSync(file));

createServer({ cert, key }, (incoming, outgoing) => {
  const parts = [];
  incoming.on('data', (part) => parts.push(part));
  incoming.on('end', () => {
    const { request, ...type } = JSON.parse(Buffer.concat(parts).toString());
    const answer = JSON.stringify({ ...type, response: { uid: request.uid, allowed: true } });
    outgoing.writeHead(200, { 'content-type': 'application/json', 'content-length': answer.length }).end(answer);
  });
}).listen(Number(port), '127.0.0.1');
