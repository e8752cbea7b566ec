import { randomBytes } from 'node:crypto';
import { afterAll, expect, test } from 'vitest';
import { toFragment } from '../../../playground/page/link.ts';
import { noLatest, pod, policy as classic, toText } from '../../cli/workspace.ts';
import { eventually } from '../eventually.js';
import { exchange } from '../http.js';
import { runThyra } from '../thyra.js';
import { startPlayground } from './browser.js';

const playground = await startPlayground();
afterAll(playground.stop);

const CLIPBOARD = { permissions: ['clipboard-read', 'clipboard-write'] };
const shows = (page, selector, text) => eventually(async () => expect(await page.innerText(selector)).toContain(text));
const linkTo = (input) => `${playground.url}#${toFragment({ old: '', user: '', operation: 'CREATE', ...input })}`;
const audited = { policy: toText(classic('pinned', noLatest('Audit'))), resource: toText(pod('checkout', 'a:latest')) };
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
  const { page } = await playground.open(linkTo({ policy, resource }));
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
  await page.evaluate((fragment) => (location.hash = fragment), linkTo(audited).split('#')[1]);
  await shows(page, '#results', 'only audits');
  expect(await page.textContent('#notice')).toBe('');

  const [summary, title] = await Promise.all(
    ['#summary', '.verdict h3 .name'].map((part) => page.locator(part).boundingBox()),
  );
  expect(await page.textContent('#summary')).toContain('1 admitted');
  expect(summary.y + summary.height).toBeLessThanOrEqual(700);
  expect(title.width).toBeGreaterThan(180);
  await page.close();
});

test('an edit marks the old verdict at once, and nothing is converted until that is asked for', async () => {
  const { page, requests } = await playground.open();
  await page.locator('#resource .cm-content').click();
  // The check runs within the page, right after the edit and before any answer can come.
  await page.locator('#results[aria-busy=false]').waitFor();
  await page.evaluate(() => {
    globalThis.afterEdit = new Promise((resolve) =>
      new MutationObserver(() => resolve([results.ariaBusy, summary.textContent])).observe(summary, {
        childList: true,
      }),
    );
  });
  await page.keyboard.press('Control+End');
  await page.keyboard.insertText('# note');
  expect(await page.evaluate(() => globalThis.afterEdit)).toEqual(['true', 'Running…']);
  await page.locator('#results[aria-busy=false]').waitFor();
  expect(requests.filter((url) => url.includes('converter'))).toEqual([]);
  await page.getByRole('tab', { name: 'As CEL' }).click();
  await shows(page, '#cel[aria-busy=false]', 'kind: ValidatingPolicy');
  await page.close();
});

test('an update takes an old resource and a user', async () => {
  const { page } = await playground.open();
  await page.selectOption('#operation', 'UPDATE');
  await shows(page, '#results', 'oldObject is null');
  await shows(page, '#summary', '1 denied');
  await page.getByRole('tab', { name: 'Old resource' }).click();
  await page.getByRole('button', { name: 'Copy from Resource' }).click();
  await shows(page, '#results', 'pre-existing violations are allowed');

  await page.getByRole('tab', { name: 'User' }).click();
  await page.locator('#user .cm-content').pressSequentially('userInfo:\nusernam: a');
  await shows(page, '#results', 'username');
  await page.getByRole('tab', { name: 'Changes' }).click();
  await shows(page, '#changes', 'Nothing runs');
  await page.close();
});

test('Enter indents as YAML needs', async () => {
  const { page } = await playground.open(linkTo({ ...audited, resource: '' }));
  await page.locator('#resource .cm-content').pressSequentially('spec:\ncontainers:\n- name: a\nargs:\n- x\n- y');
  const lines = await page.locator('#resource .cm-line').allTextContents();
  expect(lines).toEqual(['spec:', '  containers:', '    - name: a', '      args:', '        - x', '        - y']);
  await page.close();
});

test('text too large for a link survives a reload', async () => {
  const { page } = await playground.open(linkTo(audited), CLIPBOARD);
  const comments = randomBytes(70_000)
    .toString('base64')
    .replace(/.{1,100}/g, '# $&\n');
  await page.evaluate((text) => navigator.clipboard.writeText(text), toText(pod('large', 'a:1')) + comments);
  for (const key of ['ControlOrMeta+a', 'ControlOrMeta+v']) await page.locator('#resource .cm-content').press(key);
  await shows(page, '#results', 'Pod default/large');
  expect(new URL(page.url()).hash).toBe('');
  await page.reload();
  await shows(page, '#results', 'Pod default/large');
  await page.close();
});

test('the server gives only its own files, and says when its port is taken', async () => {
  expect((await exchange(`${playground.url}licences.txt`)).text).toContain('@codemirror/view');
  expect((await exchange(`${playground.url}..%2Fcli.cjs`)).status).toBe(404);
  const second = await runThyra('playground', '--port', new URL(playground.url).port);
  expect(second).toMatchObject({ code: 2, stderr: expect.stringContaining('--port') });
});
