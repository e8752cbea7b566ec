import { afterAll, expect, test } from 'vitest';
import { toFragment } from '../../../playground/page/link.ts';
import { eventually } from '../eventually.js';
import { exchange } from '../http.js';
import { runThyra } from '../thyra.js';
import { startPlayground } from './browser.js';

const playground = await startPlayground();
afterAll(playground.stop);

const shows = (page, selector, text) => eventually(async () => expect(await page.innerText(selector)).toContain(text));
const selection = (page) => page.evaluate(() => String(getSelection()));

test('a visit by keyboard: explanation, live results, lint marks, the diff, CEL and a link', async () => {
  const { page, requests, errors } = await playground.open(undefined, {
    permissions: ['clipboard-read', 'clipboard-write'],
  });
  await shows(page, '#results', 'found "nginx:latest"');

  await page.getByRole('button', { name: 'resource:10' }).press('Enter');
  await eventually(async () => expect(await selection(page)).toBe('nginx:latest'));
  await page.keyboard.insertText('nginx:1.28');
  await shows(page, '#summary', '2 admitted');

  await page.keyboard.press('Tab');
  expect(await page.evaluate(() => document.activeElement.id)).toBe('results-tab');
  await page.keyboard.press('End');
  await shows(page, '#cel', 'kind: ValidatingPolicy');

  await page.getByRole('button', { name: 'Copy link' }).press('Enter');
  await shows(page, '#notice', 'Copied');
  const other = await playground.open(await page.evaluate(() => navigator.clipboard.readText()));
  await shows(other.page, '#resource', 'nginx:1.28');
  await other.page.close();

  await page.selectOption('#examples', 'Mutate: safe defaults');
  await page.getByRole('tab', { name: 'As CEL' }).press('ArrowLeft');
  await page.locator('#changes ins', { hasText: 'memory: 256Mi' }).waitFor();
  await page.goBack();
  await shows(page, '#resource', 'nginx:1.28');

  await page.selectOption('#examples', 'Lint: mistakes that pass silently');
  await shows(page, '#policy .cm-lintRange-error >> nth=0', 'imag');

  expect(errors).toEqual([]);
  expect(requests.filter((url) => !url.startsWith(playground.url))).toEqual([]);
  await page.close();
});

test('markup in a link stays text, and the page may make no request', async () => {
  const markup = '<img src=x id=planted>';
  const policy = JSON.stringify({
    apiVersion: 'kyverno.io/v1',
    kind: 'ClusterPolicy',
    metadata: { name: 'p' },
    spec: {
      rules: [
        { name: 'a', mutate: { patchStrategicMerge: { data: { note: markup } } } },
        { name: 'b', validate: { message: markup, pattern: { data: { note: 'other' } } } },
      ].map((rule) => ({ ...rule, match: { any: [{ resources: { kinds: ['ConfigMap'] } }] } })),
    },
  });
  const resource = JSON.stringify({ apiVersion: 'v1', kind: 'ConfigMap', metadata: { name: markup } });
  const { page } = await playground.open(`${playground.url}#${toFragment({ policy, resource, operation: 'CREATE' })}`);
  for (const selector of ['#results h3', '#results .rule .message >> nth=-1', '#changes .diff']) {
    expect(await page.textContent(selector)).toContain(markup);
  }
  expect(await page.locator('#planted').count()).toBe(0);

  // Its own server would answer, so only the content policy can refuse these.
  const attempt = (url) => fetch(url).then(Boolean, () => false);
  for (const scope of [page, page.workers()[0]]) expect(await scope.evaluate(attempt, playground.url)).toBe(false);
  await page.close();
});

test('it follows the colour scheme, fits a phone, and says when a link is damaged', async () => {
  const { page } = await playground.open(`${playground.url}#damaged`, { viewport: { width: 360, height: 700 } });
  expect(await page.evaluate(() => document.documentElement.scrollWidth)).toBe(360);
  const background = () => page.evaluate(() => getComputedStyle(document.body).backgroundColor);
  const light = await background();
  await page.emulateMedia({ colorScheme: 'dark' });
  expect(await background()).not.toBe(light);
  expect(await page.textContent('#notice')).toContain('damaged');
  await page.close();
});

test('the server gives only its own files, and says when its port is taken', async () => {
  expect((await exchange(`${playground.url}licences.txt`)).text).toContain('@codemirror/view');
  expect((await exchange(`${playground.url}..%2Fcli.cjs`)).status).toBe(404);
  const second = await runThyra('playground', '--port', new URL(playground.url).port);
  expect(second).toMatchObject({ code: 2, stderr: expect.stringContaining('--port') });
});
