// Rewrites the test suites of converted policies, so that a suite that passed before passes after.
import { basename, dirname, relative, resolve } from 'node:path';
import { isMap, isSeq, parseDocument, type YAMLMap } from 'yaml';
import { diskReader } from '../../../io/files/read.ts';
import type { Resource } from '../../../kube/resource.ts';
import { contextFile, type Expectation, type TestFile, userInfoFile } from '../../../offline/input/file-schemas.ts';
import { describeError, InputError } from '../../../offline/input/input-error.ts';
import { rowLabel } from '../../../offline/input/subject.ts';
import { readTypedFile } from '../../../offline/input/typed-file.ts';
import { loadSuite } from '../../../offline/suite/load.ts';
import { runSuite } from '../../../offline/suite/run.ts';
import { groupBy } from '../../../values/group-by.ts';
import { deepEqual, type Json, type JsonObject } from '../../../values/json.ts';
import { splitYamlDocuments } from '../../../values/yaml.ts';
import { counted } from '../../terminal.ts';
import type { Contents } from '../contents.ts';
import { convertWithExceptions, isConverted, type PolicyMigration } from '../plan.ts';
import type { PolicyRepository } from '../repository.ts';
import { exceptionReplacement, rewriteFile } from '../rewrite.ts';
import { asComment, formatValue, printLike, withLineEndsOf } from '../yaml/format.ts';
import { type Carried, carryOver, type ExpectationGroup, SuiteRunner } from './carry.ts';
import { type FoundSuite, pathsIn } from './find.ts';
import { definitionsFor, type TestSetup } from './setup.ts';

const CLI_API = 'cli.kyverno.io/v1alpha1';

export interface SuiteResult {
  readonly file: string;
  /** What the owner should know, in whole sentences. */
  readonly problems: readonly string[];
  /** Whether something that passed before fails now. */
  readonly isBroken: boolean;
}

export async function rewriteSuites(
  contents: Contents,
  outcomes: readonly PolicyMigration[],
  repository: PolicyRepository,
  output: string | undefined,
): Promise<SuiteResult[]> {
  const results: SuiteResult[] = [];
  for (const [file, suites] of groupBy(contents.suites, (suite) => suite.file)) {
    const source = repository.source(file).text;
    const spans = splitYamlDocuments(source);
    let text = source;
    for (const suite of suites.toReversed()) {
      const own = outcomes.filter((outcome) => isConverted(outcome) && suite.policies.includes(outcome.policy));
      const span = spans[suite.origin.index];
      if (own.length === 0 || !span) continue;
      const rewrite = new SuiteRewrite(suite, source.slice(span.start, span.end), repository, output);
      try {
        const { written, ...result } = await rewrite.run(own, contents);
        text = text.slice(0, span.start) + withLineEndsOf(source, written) + text.slice(span.end);
        results.push({ file, ...result });
      } catch (error) {
        if (!(error instanceof InputError)) throw error;
        results.push({
          file,
          problems: [`It could not be run, and is left as it is: ${await describeError(error)}`],
          isBroken: true,
        });
      }
    }
    if (text !== source) repository.change(file, text);
  }
  return results;
}

class SuiteRewrite {
  readonly #suite: FoundSuite;
  readonly #text: string;
  readonly #repository: PolicyRepository;
  readonly #output: string | undefined;
  readonly #folder: string;
  #test: TestFile;
  #definitions: readonly Resource[] = [];

  constructor(suite: FoundSuite, text: string, repository: PolicyRepository, output: string | undefined) {
    this.#suite = suite;
    this.#text = text;
    this.#repository = repository;
    this.#output = output;
    this.#folder = dirname(suite.file);
    this.#test = suite.test;
  }

  async run(
    deployed: readonly PolicyMigration[],
    contents: Contents,
  ): Promise<Omit<SuiteResult, 'file'> & { written: string }> {
    const { test, origin, resources } = this.#suite;
    const before = new SuiteRunner(await loadSuite(test, origin, diskReader));
    const outcomes = this.#withOwnExceptions(deployed, contents);
    this.#definitions = definitionsFor(resources, deployed[0]?.options.catalog?.discovery);
    const runners = new Map<string, Promise<SuiteRunner>>();
    const runnerFor = (setup: TestSetup): Promise<SuiteRunner> => {
      const key = JSON.stringify(setup);
      const runner = runners.get(key) ?? this.#load(setup);
      runners.set(key, runner);
      return runner;
    };
    const { groups, dropped, broken, failedBefore } = await carryOver(before, outcomes, runnerFor);
    const failedChecks = async ({ suite }: SuiteRunner): Promise<number> =>
      (await runSuite({ ...suite, test: { ...suite.test, results: [] } })).rows.filter(({ passed }) => !passed).length;
    const brokenChecks =
      groups[0] && test.checks
        ? (await failedChecks(await runnerFor(groups[0].setup))) - (await failedChecks(before))
        : 0;

    const lost = dropped.map(
      ({ expectation: { policy, rule, result, resources: names = [] }, given }) =>
        `The expectation that ${[policy, rule].filter(Boolean).join('/')} gives ${result} for ${names.join(', ')} is left out, since no context file gives a CEL policy these values: ${given.join(', ')}.`,
    );
    const tests: string[] = [];
    for (const [index, group] of groups.entries()) tests.push(await this.#format(group, index, groups, before));
    return {
      written: tests.join('---\n') + asComment(lost.map((line) => ` ${line.replaceAll(/\s+/g, ' ')}`)),
      isBroken: broken > 0 || brokenChecks > 0,
      problems: [
        ...lost,
        ...(broken > 0 ? [`${counted(broken, 'expectation')} passed before and will now fail.`] : []),
        ...(brokenChecks > 0
          ? [`${counted(brokenChecks, 'check')} of the classic results must be rewritten by hand.`]
          : []),
        ...(failedBefore > 0 ? [`${counted(failedBefore, 'expectation')} failed before the migration too.`] : []),
      ],
    };
  }

  /** A suite runs a policy with the exceptions that it lists, which may not be the ones that are deployed. */
  #withOwnExceptions(deployed: readonly PolicyMigration[], { exceptions, fileOf }: Contents): PolicyMigration[] {
    const suite = this.#suite;
    const outcomes = deployed.map((outcome) => {
      if (suite.exceptions.length + outcome.inlined.length === 0) return outcome;
      return convertWithExceptions(outcome.policy, suite.exceptions, { ...outcome.options, check: false });
    });
    const own = suite.exceptions.filter((each) => !exceptions.includes(each));
    const replacements = own.flatMap((exception) => exceptionReplacement(exception, outcomes));
    for (const [file, some] of groupBy(replacements, ({ document }) => fileOf.get(document) ?? '')) {
      const text = rewriteFile(file, this.#repository.source(file).text, some);
      // Another suite may have converted the same file for other policies.
      if (this.#repository.holds(file) && !this.#repository.isChanged(file)) this.#repository.change(file, text);
      else
        this.#test = {
          ...this.#test,
          exceptions: [...(this.#test.exceptions ?? []), this.#keep(basename(file), text)],
        };
    }
    const resourcesOf = (all: readonly PolicyMigration[]): Json[] =>
      all.flatMap(({ conversion }) => conversion.resources as Json[]);
    if (!deepEqual(resourcesOf(outcomes), resourcesOf(deployed))) {
      // An exception that became part of a policy makes it another policy, so the suite gets a copy of its own.
      const others = suite.policies.filter(
        (policy) => !outcomes.some((each) => isConverted(each) && each.policy === policy),
      );
      const all = [...resourcesOf(outcomes), ...others.map(({ value }) => value as Json)];
      this.#test = {
        ...this.#test,
        policies: [this.#keep('policies.yaml', all.map((each) => formatValue(each)).join('---\n'))],
      };
    }
    return outcomes;
  }

  /** Adds a file beside the suite, and returns the name that it got. */
  #keep(name: string, text: string): string {
    const file = this.#repository.freePath(this.#folder, name);
    this.#repository.change(file, text);
    return basename(file);
  }

  /** The test with a setup. `store` is given each file that the setup needs, and returns its name. */
  #withSetup(setup: TestSetup, store: (name: string, text: string) => string): TestFile {
    const test = this.#test;
    const read = (path: string): ReturnType<PolicyRepository['source']> =>
      this.#repository.source(resolve(this.#folder, path));
    const resources = [...setup.resources, ...this.#definitions];
    const changed = { ...test };
    if (resources.length + setup.images.length > 0) {
      const { spec } = (test.context && readTypedFile(read(test.context), contextFile)[0]?.value) || {};
      const lists = {
        resources: [...resources, ...(spec?.resources ?? [])],
        images: [...setup.images, ...(spec?.images ?? [])],
      };
      const filled = Object.fromEntries(Object.entries(lists).filter(([, list]) => list.length > 0));
      changed.context = store(
        'context.yaml',
        formatValue({ apiVersion: CLI_API, kind: 'Context', metadata: { name: 'context' }, spec: filled } as Json),
      );
    }
    if (setup.username) {
      const user = (test.userinfo && readTypedFile(read(test.userinfo), userInfoFile)[0]?.value) || {};
      const userInfo = { ...user.userInfo, username: setup.username };
      changed.userinfo = store(
        'user.yaml',
        formatValue({ apiVersion: CLI_API, kind: 'UserInfo', ...user, userInfo } as Json),
      );
    }
    if (Object.keys(setup.objectValues).length > 0)
      changed.values = { ...test.values, globalValues: { ...test.values?.globalValues, ...setup.objectValues } };
    return changed;
  }

  async #load(setup: TestSetup): Promise<SuiteRunner> {
    const drafts = new Map<string, string>();
    const test = this.#withSetup(setup, (name, text) => {
      const file = this.#repository.freePath(this.#folder, name);
      drafts.set(file, text);
      return basename(file);
    });
    return new SuiteRunner(
      await loadSuite(test, { ...this.#suite.origin, file: this.#suite.file }, this.#repository.reader(drafts)),
    );
  }

  /** The first group keeps the text of the original test. Each other is a copy of it with a number in its name. */
  async #format(
    group: ExpectationGroup,
    index: number,
    groups: readonly ExpectationGroup[],
    before: SuiteRunner,
  ): Promise<string> {
    const { test: original } = this.#suite;
    const carried = merged(await this.#withProducts(group.carried, groups, before));
    const withSetup = this.#withSetup(group.setup, (name, text) => this.#keep(name, text));
    const { checks, ...rest } = withSetup;
    const name = `${original.metadata?.name ?? original.name ?? 'test'}-${index + 1}`;
    const test = this.#relocated({
      ...(index === 0 ? { ...rest, ...(checks && { checks }) } : { ...rest, metadata: { ...original.metadata, name } }),
      results: carried.map(({ expectation }) => expectation),
    });
    const document = parseDocument(this.#text, { compat: 'yaml-1.1' });
    const [root, results] = [document.contents, document.get('results', true)];
    if (index > 0 || !isMap(root) || !isSeq(results) || /(?:^|\s)[&*]\w/.test(this.#text))
      return (index === 0 && /^---/m.test(this.#text) ? '---\n' : '') + formatValue(test as Json, this.#text);
    const update = (node: YAMLMap, was: object, is: object): void => {
      const [old, now] = [was, is] as [JsonObject, JsonObject];
      for (const key of Object.keys(old)) if (now[key] === undefined) node.delete(key);
      for (const [key, value] of Object.entries(now)) {
        if (key !== 'results' && !deepEqual(value, old[key]))
          node.set(key, typeof value === 'object' ? document.createNode(value) : value);
      }
    };
    update(root, original, test);
    const items = results.items;
    results.items = carried.map(({ source }, at) => {
      const node = (items[source] as YAMLMap).clone() as YAMLMap;
      update(node, original.results?.[source] ?? {}, test.results?.[at] ?? {});
      return node;
    });
    return printLike(document, this.#text);
  }

  /** Rewrites the files of expected resources whose lists the new policies leave in another order. */
  async #withProducts(
    carried: readonly Carried[],
    groups: readonly ExpectationGroup[],
    before: SuiteRunner,
  ): Promise<Carried[]> {
    const moved = new Map<string, string>();
    const keyOf = ({ expectation }: Carried): string =>
      JSON.stringify([expectation.patchedResources, expectation.policy]);
    for (const [key, some] of groupBy(
      carried.filter(({ products }) => products),
      keyOf,
    )) {
      const path = some[0]?.expectation.patchedResources ?? '';
      const products = some.flatMap((each) => each.products ?? []);
      const expected = await before.suite.resourcesIn(path);
      const all = expected.map((each) => products.find((product) => rowLabel(product) === rowLabel(each)) ?? each);
      const text = all.map((each) => formatValue(each as Json)).join('---\n');
      const file = resolve(this.#folder, path);
      const users = groups
        .flatMap((group) => group.carried)
        .filter(({ expectation }) => expectation.patchedResources === path);
      const isOwn =
        dirname(file) === this.#folder && users.every((each) => keyOf(each) === key && carried.includes(each));
      if (isOwn && !this.#suite.resourceFiles.includes(file) && !this.#repository.isChanged(file))
        this.#repository.change(file, text);
      else moved.set(key, this.#keep(basename(path), text));
    }
    return carried.map((each) => {
      const patchedResources = moved.get(keyOf(each));
      return patchedResources ? { ...each, expectation: { ...each.expectation, patchedResources } } : each;
    });
  }

  /** A file outside the repository stays where it is, so the path to it must lead there from the output. */
  #relocated(test: TestFile): TestFile {
    const copy = structuredClone(test);
    const place = this.#repository.placeOf(this.#folder, this.#output);
    for (const { place: steps, path } of pathsIn(test)) {
      const file = resolve(this.#folder, path);
      const holder = steps.slice(0, -1).reduce<unknown>((part, step) => (part as Record<string, unknown>)[step], copy);
      if (!this.#repository.holds(file))
        (holder as Record<string, string>)[String(steps.at(-1))] = relative(place, file);
    }
    return copy;
  }
}

/** Joins what was split by resource, and drops what now says the same, as the rules of one MutatingPolicy may. */
function merged(carried: readonly Carried[]): Carried[] {
  const distinct = new Map(carried.toReversed().map((each) => [canonical(each.expectation), each]));
  const kept = carried.filter((each) => distinct.get(canonical(each.expectation)) === each);
  const keyOf = ({ source, expectation: { resources, resourceSpecs, ...rest } }: Carried): string =>
    `${source} ${Boolean(resources ?? resourceSpecs)} ${canonical(rest)}`;
  return [...groupBy(kept, keyOf).values()].flatMap((alike) => {
    const [first] = alike;
    const resources = alike.flatMap(({ expectation }) => expectation.resources ?? []);
    const resourceSpecs = alike.flatMap(({ expectation }) => expectation.resourceSpecs ?? []);
    const lists = { ...(resources.length > 0 && { resources }), ...(resourceSpecs.length > 0 && { resourceSpecs }) };
    return first ? [{ ...first, expectation: { ...first.expectation, ...lists } }] : [];
  });
}

function canonical(expectation: Expectation): string {
  return JSON.stringify(Object.entries(expectation).sort(([left], [right]) => left.localeCompare(right)));
}
