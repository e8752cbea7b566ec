import { tests } from '@bufbuild/cel-spec/testdata/conformance.js';
import { describe, expect, test } from 'vitest';
import { Activation, childrenOf, Environment, formatType, parse, typeNameOf } from '../../src/cel/index.ts';
import { kyvernoLibraries } from '../../src/cel/libraries/bundles.ts';
import { fixedPoint, formatLibrary } from '../../src/cel/libraries/extensions/format.ts';
import { Bytes } from '../../src/cel/values/bytes.ts';
import { entriesOf, isMap, MapBuilder } from '../../src/cel/values/maps.ts';
import { double, isDouble, narrow, numberIn, padExponent, Uint } from '../../src/cel/values/numbers.ts';
import { Duration, Timestamp } from '../../src/cel/values/time.ts';
import { TypeValue } from '../../src/cel/values/value.ts';
import { parseDuration } from '../../src/values/time/duration.ts';
import { EvaluationError } from '../../src/values/errors.ts';
import { parseRfc3339 } from '../../src/values/time.ts';

// The specification describes the latest `format`. Policies get the older one that Kubernetes pins.
const finite = (print) => (value, precision) => (Number.isFinite(value) ? print(value, precision) : String(value));
const latestFormat = formatLibrary({
  item: (value, text) => (isDouble(value) ? String(numberIn(value)) : text),
  afterKey: ': ',
  fixed: finite((value, precision) => fixedPoint(value, precision, false)),
  scientific: finite((value, precision) => padExponent(value.toExponential(precision))),
  decimal: (value) => (Number.isFinite(value) ? undefined : String(value)),
});
const base = new Environment({ libraries: [latestFormat, ...kyvernoLibraries] });

const MESSAGES =
  /TestAllTypes|TestRequired|GlobalEnum|cel\.expr\.conformance|google\.protobuf\.(?!Duration|Timestamp)|"wrapper"|google\.protobuf\.\w+\{/;
const needsMessages = ({ expr, container, typeEnv, bindings, value, typedResult }) =>
  MESSAGES.test(JSON.stringify([expr, typeEnv, bindings, value, typedResult])) ||
  (container === 'google.protobuf' && /\w\{/.test(expr));

function readValue(value) {
  const [kind, content] = Object.entries(value)[0];
  switch (kind) {
    case 'nullValue':
      return null;
    case 'int64Value':
      return narrow(BigInt(content));
    case 'uint64Value':
      return new Uint(BigInt(content));
    case 'doubleValue':
      return double(Number(content));
    case 'bytesValue':
      return new Bytes(Uint8Array.from(Buffer.from(content, 'base64')));
    case 'typeValue':
      return new TypeValue(content);
    case 'listValue':
      return (content.values ?? []).map(readValue);
    case 'mapValue': {
      const builder = new MapBuilder();
      for (const entry of content.entries ?? []) builder.set(readValue(entry.key), readValue(entry.value));
      return builder.map;
    }
    case 'objectValue':
      return content['@type'].endsWith('Duration')
        ? new Duration(parseDuration(content.value))
        : new Timestamp(parseRfc3339(content.value));
    default:
      return content;
  }
}

function readType(type) {
  const named = (name, parts = []) => (parts.length > 0 ? `${name}(${parts.map(readType).join(', ')})` : name);
  if (type.primitive) return type.primitive.toLowerCase().replace('64', '');
  if (type.listType) return named('list', [type.listType.elemType]);
  if (type.mapType) return named('map', [type.mapType.keyType, type.mapType.valueType]);
  if (type.abstractType) return named(type.abstractType.name, type.abstractType.parameterTypes);
  if (type.wellKnown) return type.wellKnown.toLowerCase();
  if (type.typeParam) return type.typeParam;
  return type.messageType ?? ('null' in type ? 'null_type' : 'dyn');
}

/** A form in which 1, 1u and 1.0 differ, and the order of a map's entries does not matter. */
function exact(value) {
  if (Array.isArray(value)) return value.map(exact);
  if (isMap(value))
    return new Map(entriesOf(value).map(([key, item]) => [`${typeNameOf(key)} ${numberIn(key) ?? key}`, exact(item)]));
  return { type: typeNameOf(value), value };
}

/** `cel.block` is how optimizers write a series of `cel.bind`. No policy engine offers it, so it is spelled out. */
function withoutBlocks(expr) {
  const source = expr.replace(/cel\.index\((\d+)\)/g, 'index$1').replace(/cel\.iterVar\((\d+), (\d+)\)/g, 'item$1_$2');
  if (!source.startsWith('cel.block(')) return source;
  const [values, body] = parse(source).args;
  const text = ({ start, end }) => source.slice(start, end);
  return childrenOf(values).reduceRight(
    (inner, value, at) => `cel.bind(index${at}, ${text(value)}, ${inner})`,
    text(body),
  );
}

function run({ expr, typeEnv = [], bindings = {}, container, disableCheck, checkOnly, ...expected }) {
  const values = Object.fromEntries(Object.entries(bindings).map(([name, { value }]) => [name, readValue(value)]));
  const variables = Object.fromEntries(Object.keys(values).map((name) => [name, 'dyn']));
  const functions = {};
  for (const { name, ident, function: declared } of typeEnv) {
    if (ident) variables[name] = readType(ident.type);
    for (const { params = [], resultType } of declared?.overloads ?? []) {
      functions[`${name}(${params.map(readType).join(', ')}): ${readType(resultType)}`] = () => null;
    }
  }
  const environment = base.extend({ variables, libraries: [{ functions }] });
  const program = environment.compile(withoutBlocks(expr), { container, unchecked: disableCheck, strict: true });
  const evaluate = () => program.evaluate(new Activation(values, { now: Date.now, random: Math.random }, undefined));
  const { evalError, anyEvalErrors, typedResult, value = typedResult?.result ?? { boolValue: true } } = expected;
  if (typedResult) expect(formatType(program.type)).toBe(readType(typedResult.deducedType));
  if (evalError || anyEvalErrors) expect(evaluate).toThrow(EvaluationError);
  else if (!checkOnly) expect(exact(evaluate())).toEqual(exact(readValue(value)));
}

// Where the API server departs from the specification, a policy must mean the same here as there.
const AS_IN_KUBERNETES = {
  'timestamps/duration_converters/get_milliseconds': { value: { int64Value: '123321' } },
  'string_ext/value_errors/indexof_out_of_range': { evalError: undefined },
  'string_ext/value_errors/lastindexof_out_of_range': { evalError: undefined },
};

const all = tests.suites.flatMap((suite) =>
  (suite.suites ?? []).flatMap((section) =>
    section.tests.map(({ original }) => ({ ...original, title: `${suite.name}/${section.name}/${original.name}` })),
  ),
);
const applicable = all.filter((one) => !needsMessages(one));

describe('the official conformance cases', () => {
  test('are all run, but for those with protobuf messages', () => {
    expect({ all: all.length, run: applicable.length }).toEqual({ all: 2344, run: 1651 });
  });

  for (const one of applicable) test(one.title, () => run({ ...one, ...AS_IN_KUBERNETES[one.title] }));
});
