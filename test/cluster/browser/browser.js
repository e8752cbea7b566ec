import { chromium } from 'playwright-core';
import { startChild } from '../child.js';
import { program } from '../programs.js';
import { THYRA } from '../thyra.js';

const QUIET = [
  '--disable-gpu',
  '--disable-quic',
  '--no-first-run',
  '--disable-background-networking',
  '--disable-component-update',
  '--disable-sync',
];

export function launchChromium() {
  return chromium.launch({ executablePath: program('chromium'), args: QUIET });
}

export async function servePlayground() {
  const server = startChild(process.execPath, [THYRA, 'playground', '--port=0']);
  await server.until(() => server.log().includes('http://'));
  const [url] = /http:\S+/.exec(server.log());
  return { server, url };
}

/** Starts `thyra playground` and Chromium. */
export async function startPlayground() {
  const { server, url } = await servePlayground();
  const browser = await launchChromium();
  return {
    url,
    /** A page in a profile of its own, with its first results shown, and all that it requested and threw. */
    async open(address = url, options = {}) {
      const context = await browser.newContext(options);
      context.setDefaultTimeout(90_000);
      const page = await context.newPage();
      const [requests, errors] = [[], []];
      context.on('request', (request) => requests.push(request.url()));
      page.on('pageerror', (error) => errors.push(error.message));
      page.on('console', (message) => message.type() === 'error' && errors.push(message.text()));
      await page.goto(address);
      await page.locator('#results > *').first().waitFor();
      return { page, requests, errors };
    },
    stop: () => Promise.all([browser.close(), server.kill()]),
  };
}
