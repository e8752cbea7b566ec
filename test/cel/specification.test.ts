import { tests } from '@bufbuild/cel-spec/testdata/conformance.js';
import { describe, expect, test } from 'vitest';
import {
  Activation,
  CelCompileError,
  childrenOf,
  CelEnvironment,
  formatType,
  parse,
  typeNameOf,
} from '../../src/cel/index.ts';
import { kyvernoLibraries } from '../../src/cel/libraries/bundles.ts';
import { Bytes } from '../../src/cel/values/bytes.ts';
import { entriesOf, isMap, MapBuilder } from '../../src/cel/values/maps.ts';
import { double, narrow, numberIn, Uint } from '../../src/cel/values/numbers.ts';
import { Duration, Timestamp } from '../../src/cel/values/time.ts';
import { TypeValue } from '../../src/cel/values/value.ts';
import { parseDuration } from '../../src/values/time/duration.ts';
import { EvaluationError } from '../../src/values/errors.ts';
import { parseRfc3339 } from '../../src/values/time.ts';

const base = new CelEnvironment({ libraries: kyvernoLibraries });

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

function run({ expr, typeEnv = [], bindings = {}, checkOnly, ...expected }) {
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
  const program = environment.compile(withoutBlocks(expr));
  const evaluate = () => program.evaluate(new Activation(values, { now: Date.now, random: Math.random }, undefined));
  const { evalError, anyEvalErrors, typedResult, value = typedResult?.result ?? { boolValue: true } } = expected;
  if (typedResult) expect(formatType(program.type)).toBe(readType(typedResult.deducedType));
  if (evalError || anyEvalErrors) expect(evaluate).toThrow(EvaluationError);
  else if (!checkOnly) expect(exact(evaluate())).toEqual(exact(readValue(value)));
}

const ERROR = { evalError: true };
const answer = (value) => ({ evalError: undefined, value });

// The specification describes the latest `format`, and policies get the older one that Kubernetes pins.
const FORMATTED = {
  'scientific notation formatting clause': '1.052033×10⁰³',
  'default precision for scientific notation': '2.718280×10⁰⁰',
  'NaN support for scientific notation': '   NaN',
  'positive infinity support for scientific notation': '     ∞',
  'negative infinity support for scientific notation': '    -∞',
  'NaN support for decimal': undefined,
  'positive infinity support for decimal': undefined,
  'negative infinity support for decimal': undefined,
  'positive infinity support for fixed-point': '∞',
  'negative infinity support for fixed-point': '-∞',
  'list support for string': '["abc", 3.140000, null, [9, 8, 7, 6], timestamp("2023-02-03T23:31:20Z")]',
  'map support for string': '{"key1":b"xyz", "key2":duration("7200s"), "key3":2.718280, "key4":true, "key5":null}',
  'map support (all key types)': '{1:"value1", 2:"value2", true:"NaN"}',
  'dyntype support for scientific notation': '2.718280×10⁰⁰',
  'dyntype NaN/infinity support': '["NaN", "+Inf", "-Inf"]',
  'dyntype support for lists': '[6, 4.200000, "a string"]',
  'dyntype support for maps': '{"strKey":"x", 6:duration("422s"), true:42}',
  'scientific notation formatting clause in a string variable': '1.052033×10⁰³',
};

// Where the API server departs from the specification, a policy must mean the same here as there.
const AS_IN_KUBERNETES = {
  'timestamps/duration_converters/get_milliseconds': answer({ int64Value: '123321' }),
  'string_ext/value_errors/indexof_out_of_range': { evalError: undefined },
  'string_ext/value_errors/lastindexof_out_of_range': { evalError: undefined },
  'fields/qualified_identifier_resolution/map_value_repeat_key': answer({ int64Value: '3' }),
  'fields/qualified_identifier_resolution/map_value_repeat_key_heterogeneous': answer({ int64Value: '2' }),
  'optionals/optionals/map_null_entry_no_such_key': answer({ boolValue: false }),
  'optionals/optionals/map_present_key_invalid_field': answer({ boolValue: false }),
  // A policy's expressions have no container, so `y` is never `x.y`.
  'namespace/namespace/self_eval_container_lookup': answer({ stringValue: 'false' }),
  'namespace/namespace/self_eval_container_lookup_unchecked': answer({ boolValue: false }),
  ...Object.fromEntries(
    Object.entries(FORMATTED).map(([name, text]) => [
      `string_ext/format/${name}`,
      text === undefined ? ERROR : answer({ stringValue: text }),
    ]),
  ),
};

/** These cases turn the type check off to get a value from an ill-typed expression. A policy with one does not load. */
const ILL_TYPED = [
  /^basic\/\w+\/unbound_is_runtime_error$/,
  /^comparisons\/(?:eq|ne)_literal\/(?:not_eq_list_length|(?:eq|ne|eq_list_elem)_mixed_types)$/,
  /^logic\/\w+\/(?:mixed_type|short_circuit_type_\w+)$/,
  /^parse\/receiver_function_names\//,
];

const all = tests.suites.flatMap((suite) =>
  (suite.suites ?? []).flatMap((section) =>
    section.tests.map(({ original }) => ({ ...original, title: `${suite.name}/${section.name}/${original.name}` })),
  ),
);
const applicable = all.filter((one) => !needsMessages(one));

const isIllTyped = ({ title }) => ILL_TYPED.some((pattern) => pattern.test(title));

describe('the official conformance cases', () => {
  test('are all run, but for those with protobuf messages', () => {
    const departures = applicable.filter((one) => isIllTyped(one) || one.title in AS_IN_KUBERNETES).length;
    expect({ all: all.length, run: applicable.length, departures }).toEqual({ all: 2344, run: 1651, departures: 55 });
  });

  for (const one of applicable) {
    test(one.title, () => {
      if (isIllTyped(one)) expect(() => run(one)).toThrow(CelCompileError);
      // The error that such a case expects comes when the expression is loaded, if the checker can see it.
      else if (one.disableCheck && one.evalError)
        expect(() => run({ ...one, evalError: undefined })).toThrow(EvaluationError);
      else run({ ...one, ...AS_IN_KUBERNETES[one.title] });
    });
  }
});
