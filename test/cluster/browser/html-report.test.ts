import { pathToFileURL } from 'node:url';
import { afterAll, expect, onTestFinished, test } from 'vitest';
import { noLatest, pod, policy, workspace } from '../../cli/workspace.ts';
import { eventually } from '../eventually.js';
import { launchChromium } from './browser.js';

const browser = await launchChromium();
afterAll(() => browser.close());

const withSeverity = (severity, document) => ({
  ...document,
  metadata: { ...document.metadata, annotations: { 'policies.kyverno.io/severity': severity } },
});
const policies = [
  withSeverity('low', policy('pinned', noLatest())),
  withSeverity('high', policy('owned', { validate: { pattern: { metadata: { name: '!bare-*' } } } })),
];
const pods = (count, namespace, image, prefix = 'pod') =>
  Array.from({ length: count }, (_, at) => pod(`${prefix}-${at}`, image, { namespace }));
const service = { apiVersion: 'v1', kind: 'Service', metadata: { name: 'web' } };
const resources = [
  ...pods(2, 'team-2', 'a:latest'),
  ...pods(3, 'team-20', 'a:latest', 'bare'),
  ...pods(4, 'team-3', 'a:1'),
  service,
];

async function openReport(files, flags = '') {
  const { run, write, path } = workspace({ 'p.yaml': policies, 'r.yaml': resources, ...files });
  if (files['old.yaml']) write('base.yaml', run('apply p.yaml -r old.yaml --policy-report').stdout);
  write('report.html', run(`apply p.yaml -r r.yaml --output-format html ${flags}`.trim()).stdout);
  const page = await browser.newPage();
  onTestFinished(() => page.close());
  const [requests, errors] = [[], []];
  page.on('request', (request) => requests.push(request.url()));
  page.on('pageerror', (error) => errors.push(error.message));
  await page.goto(pathToFileURL(path('report.html')).href);
  const texts = (selector) => page.locator(selector).allTextContents();
  return { page, texts, requests, errors, column: (at) => texts(`#rows td:nth-child(${at})`) };
}

test('rankings and exact filters find the worst namespace, and counts follow them', async () => {
  const { page, texts, column, errors } = await openReport({});
  expect(await texts('#by-namespace > :not(.bar)')).toEqual(['team-20', '6', 'team-2', '2']);
  expect(await texts('#statuses label')).toEqual([' fail 8', ' pass 10']);

  await page.locator('#by-namespace').getByRole('button', { name: 'team-2', exact: true }).click();
  expect(await column(4)).toEqual(['team-2', 'team-2']);
  expect(await texts('#statuses label')).toEqual([' fail 2', ' pass 2']);
  expect(await texts('#by-policy > :not(.bar)')).toEqual(['pinned', '2']);

  await page.selectOption('#namespace', 'team-20');
  await page.selectOption('#severity', 'high');
  await page.selectOption('#resource', 'team-20/Pod/bare-1');
  expect(await column(3)).toEqual(['ownedcheck']);

  await page.getByRole('button', { name: 'Clear filters' }).click();
  expect(await column(1)).toHaveLength(8);
  expect(await page.inputValue('#namespace')).toBe('');
  expect(errors).toEqual([]);
});

test('columns sort both ways, and bars show problems alone', async () => {
  const { page, column } = await openReport({});
  await page.getByRole('button', { name: 'Namespace', exact: true }).click();
  expect((await column(4)).slice(0, 3)).toEqual(['team-2', 'team-2', 'team-20']);
  await page.getByRole('button', { name: 'Severity', exact: true }).click();
  expect((await column(2))[0]).toBe('high');
  await page.getByRole('button', { name: 'Severity', exact: true }).click();
  expect((await column(2))[0]).toBe('low');

  await page.getByRole('checkbox', { name: 'pass' }).check();
  const bars = await page.locator('#by-policy .bar span').evaluateAll((all) => all.map(({ style }) => style.width));
  expect(bars).toEqual(['100%', '60%']);
});

test('the address holds the filters, so controls and table agree after Back and a reload', async () => {
  const { page, column } = await openReport({});
  await page.selectOption('#namespace', 'team-20');
  await page.getByRole('searchbox').pressSequentially('bare-2');
  await page.goto('about:blank');
  await page.goBack();
  await page.reload();
  expect(await page.inputValue('#search')).toBe('bare-2');
  expect(await column(1)).toHaveLength(2);
  await page.goBack();
  await eventually(async () => expect(await column(1)).toHaveLength(6));
  expect([await page.inputValue('#namespace'), await page.inputValue('#search')]).toEqual(['team-20', '']);
});

test('the page names its date and inputs, and counts every resource', async () => {
  const { texts } = await openReport({});
  expect(await texts('#headline')).toEqual(['8 problems in 10 resources.']);
  expect((await texts('#coverage'))[0]).toContain('No rule matched 1 of the resources');
  expect(await texts('#inputs dd')).toEqual([expect.stringMatching(/^\d{4}-\d\d-\d\d .* UTC$/), 'p.yaml', 'r.yaml']);
});

test('a run in which nothing matched does not read as clean', async () => {
  const { texts } = await openReport({ 'r.yaml': [service, { ...service, metadata: { name: 'db' } }] });
  expect(await texts('#headline')).toEqual(['Nothing was checked: no rule matched any of 2 resources.']);
});

test('with a baseline, known problems are marked and keep their lines', async () => {
  const { texts } = await openReport({ 'old.yaml': pods(2, 'team-2', 'a:latest') }, '--baseline base.yaml');
  expect(await texts('#headline')).toEqual(['6 new problems in 10 resources, and 2 known from the baseline.']);
  expect(await texts('#rows tr.fail')).toHaveLength(6);
  expect(await texts('#rows tr.known .field')).toEqual([
    expect.stringContaining('r.yaml:9'),
    expect.stringContaining('r.yaml:19'),
  ]);
});

test('each failing field has its line, and comes before the message', async () => {
  const both = pod('both', 'a:1');
  both.spec = { hostPID: true, containers: [{ name: 'a', image: 'a:1', securityContext: { privileged: true } }] };
  const baseline = policy('pss', { validate: { podSecurity: { level: 'baseline', version: 'latest' } } });
  const { texts } = await openReport({ 'p.yaml': baseline, 'r.yaml': both });
  const [cell] = await texts('#rows .message');
  expect(cell).toMatch(/^spec\.hostPID r\.yaml:6found true, wanted .*privileged r\.yaml:11found true/);
});

test('printing holds every row', async () => {
  const { page, column } = await openReport({ 'r.yaml': pods(230, 'team-2', 'a:latest') });
  expect(await column(1)).toHaveLength(200);
  await page.evaluate(() =>
    addEventListener('beforeprint', () => (window.printed = document.querySelectorAll('#rows tr').length)),
  );
  await page.pdf();
  expect(await page.evaluate(() => window.printed)).toBe(230);
});

test('text stays text, and the page fetches nothing', async () => {
  const markup = '</script><img src=x id=planted><!--';
  const { page, texts, requests } = await openReport({ 'r.yaml': pod(markup, `${markup}:latest`) });
  expect((await texts('#rows .found'))[0]).toContain(markup);
  expect(await texts('#by-resource button')).toEqual([`default/Pod/${markup}`]);
  expect(await page.locator('#planted').count()).toBe(0);
  expect(requests).toHaveLength(1);
});
