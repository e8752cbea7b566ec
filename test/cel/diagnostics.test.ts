import { expect, test } from 'vitest';
import { parseType } from '../../src/cel/check/type.ts';
import { CelCompileError, CelEnvironment, formatType, kubernetesLibraries, objectType } from '../../src/cel/index.ts';
import { environment } from './evaluate.ts';

function faultOf(source, within = environment, options = {}) {
  try {
    within.compile(source, options);
  } catch (error) {
    if (!(error instanceof CelCompileError)) throw error;
    return { underlined: source.slice(error.span.start, error.span.end), message: error.message, fix: error.fix };
  }
  return undefined;
}

test.each([
  ['objct.spec', 'objct', "undeclared reference to 'objct'", 'did you mean "object"?'],
  ["object.name.startWith('a')", 'startWith', "undeclared reference to 'startWith'", 'did you mean "startsWith"?'],
  ['math.celi(1.5)', 'celi', 'undeclared reference', 'did you mean "math.ceil"?'],
  ['object.a = 1', '=', "unexpected character '='", 'did you mean "=="?'],
  ['object.a and object.b', 'and', 'expected an operator', 'did you mean "&&"?'],
  ["object.a == 'x", "'x", 'the string is not closed', "end it with '"],
  ["object.a.matches('\\d')", '\\d', 'invalid escape', "write '\\\\d', or use a raw string: r'...'"],
  ['size(object.a', 'a', "expected ')' but found the end of the expression", undefined],
  ["has(object['a'])", "object['a']", 'invalid argument to has()', "test a key with 'key' in map"],
  ["1 + 'a'", '+', "found no matching overload for '_+_' applied to '(int, string)'", undefined],
  ["'a'.charAt('b')", 'charAt', "applied to 'string.(string)'", 'call it as string.charAt(int)'],
  ['object.?a.all(x, x)', 'object.?a', 'cannot be range of a comprehension', 'add .orValue([])'],
  ['[1].all(x, x)', 'x', "expected type 'bool' but found 'int'", undefined],
  ["JSONPatch{op: 'add', paht: '/a'}", 'paht', "undefined field 'paht'", 'did you mean "path"?'],
  ['JSONPatch{op: 1}', '1', "expected type of field 'op' is 'string'", undefined],
  ["[1, 'a']", "'a'", "expected type 'int' but found 'string'", expect.stringContaining('dyn()')],
  ['9223372036854775808', '9223372036854775808', 'invalid int literal', undefined],
])('%s', (source, underlined, message, fix) => {
  expect(faultOf(source)).toEqual({ underlined, message: expect.stringContaining(message), fix });
});

test('the fields of `variables` have names and types', () => {
  const fields = new Map([['names', parseType('list(string)')]]);
  const within = environment.extend({ variables: { variables: objectType('variables', fields) } });
  expect(formatType(within.compile('variables.names.map(n, n.size())').type)).toBe('list(int)');
  expect(faultOf('variables.name', within)).toMatchObject({ underlined: 'name', fix: 'did you mean "names"?' });
});

test('a result of the wrong type is refused', () => {
  expect(faultOf('object.a', environment, { expect: ['bool'] }).message).toBe('must evaluate to bool but got dyn');
});

test('a literal that cannot work is refused for Kubernetes, and left to run time for Kyverno', () => {
  const native = new CelEnvironment({ libraries: kubernetesLibraries, variables: { object: 'dyn' } });
  expect(faultOf("object.a.matches('(')", native).underlined).toBe("'('");
  expect(faultOf("duration('1d')", native).underlined).toBe("'1d'");
  expect(faultOf("object.a.matches('(')")).toBeUndefined();
});

test('a program says which variables it reads', () => {
  const within = environment.extend({ variables: { request: 'dyn' } });
  expect([...within.compile('object.a.all(request, request.b)').variables]).toEqual(['object']);
});
