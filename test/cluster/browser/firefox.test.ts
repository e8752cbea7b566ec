// Playwright drives only its own build of Firefox, so the installed one is driven with Puppeteer.
import { pathToFileURL } from 'node:url';
import puppeteer from 'puppeteer-core';
import { afterAll, expect, onTestFinished, test } from 'vitest';
import { noLatest, pod, policy, workspace } from '../../cli/workspace.ts';
import { eventually } from '../eventually.js';
import { program } from '../programs.js';
import { servePlayground } from './browser.js';

const browser = await puppeteer.launch({
  browser: 'firefox',
  executablePath: program('firefox-esr'),
  timeout: 120_000,
});
afterAll(() => browser.close());

const textsOf = (page, selector) => page.$$eval(selector, (all) => all.map(({ textContent }) => textContent));
const shows = (page, selector, text) =>
  eventually(async () => expect((await textsOf(page, selector)).join()).toContain(text));

test('in Firefox, the playground judges, follows an edit, converts and reloads', async () => {
  const { server, url } = await servePlayground();
  onTestFinished(() => server.kill());
  const page = await browser.newPage();
  await page.setViewport({ width: 1280, height: 900 });
  await page.goto(url);
  await shows(page, '#summary', '1 denied');
  await page.click('.violation .jump');
  await page.keyboard.type('nginx:1.28');
  await shows(page, '#summary', '2 admitted');
  await page.click('#cel-tab');
  await shows(page, '#cel', 'ValidatingPolicy');
  await page.reload();
  await shows(page, '#summary', '2 admitted');
});

test('in Firefox, the HTML report filters, and Back undoes that', async () => {
  const pods = ['team-2', 'team-20'].map((namespace) => pod('a', 'a:latest', { namespace }));
  const { run, write, path } = workspace({ 'p.yaml': policy('pinned', noLatest()), 'r.yaml': pods });
  write('report.html', run('apply p.yaml -r r.yaml --output-format html').stdout);
  const page = await browser.newPage();
  await page.goto(pathToFileURL(path('report.html')).href);
  const namespaces = () => textsOf(page, '#rows td:nth-child(4)');
  await page.select('#namespace', 'team-2');
  expect(await namespaces()).toEqual(['team-2']);
  await page.evaluate(() => history.back());
  await eventually(async () => expect(await namespaces()).toEqual(['team-2', 'team-20']));
});
