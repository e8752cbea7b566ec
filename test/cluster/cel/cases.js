// Seeded expressions and objects. In a template, `a`, `b` and `c` are the fields of the object that is sent.
import fc from 'fast-check';

const one = (...values) => fc.constantFrom(...values);
const glued = (...parts) => fc.tuple(...parts).map((pieces) => pieces.join(''));
const pieces = (maxLength, ...parts) => fc.array(one(...parts), { maxLength }).map((chosen) => chosen.join(''));
const listOf = (item) => fc.array(item, { maxLength: 5 });

const small = fc.integer({ min: -2, max: 6 });
const word = pieces(5, 'a', 'b', 'Z', ' ', ',', 'é', '😀', '1', 'ab');
const fraction = fc.integer({ min: -3000, max: 3000 }).map((whole) => whole + 0.375);
const scalar = fc.oneof(small, word, fraction, fc.boolean());
const anything = fc.oneof(
  scalar,
  listOf(scalar),
  fc.dictionary(one('x', 'y', 'constructor'), scalar, { noNullPrototype: true }),
);
const sameKind = fc.oneof(listOf(small), listOf(word), listOf(fraction));
const quantity = glued(
  one('', '', '', '-', '+'),
  one('0', '1', '2', '1.5', '.5', '100', '1000', '1024', '0.001', '12345678901', '3.', '', '1.2.3'),
  one('', '', 'm', 'k', 'M', 'G', 'Ki', 'Mi', 'Gi', 'n', 'u', 'e3', 'E-2', 'K', 'mi', ' '),
);
const octet = one('0', '1', '10', '127', '169', '224', '254', '255');
const address = fc.oneof(
  glued(octet, one('.'), octet, one('.'), octet, one('.'), octet),
  one(
    '0.0.0.0',
    '169.254.1.1',
    '224.0.0.5',
    '255.255.255.255',
    '01.2.3.4',
    '1.2.3',
    '256.1.1.1',
    '::',
    '::1',
    '1:2:3:4:5:6:7:8',
    '1:0:0:4:0:0:0:8',
    '1:2:3:4:5:6:7::',
    '1:2:3:4::5:6:7:8',
  ),
  glued(
    one('', 'fe80', 'ff02', 'FF12', '2001:db8', '2001:0DB8:0', '12345'),
    one('::', '::', ':', ':::'),
    one('', '1', 'a:b', 'ffff:1.2.3.4', 'ffff:102:304', '1.2.3.4', '1%eth0', '0:1'),
  ),
);
const network = glued(address, one('/0', '/8', '/8', '/16', '/24', '/32', '/33', '/64', '/128', '/129', '/08', ''));
const version = glued(
  one('', '', '', 'v'),
  one('0', '1', '1', '10', '01'),
  one('.0.0', '.2.3', '.2.10', '.0.0', '.2', '', '.02.003', '.2.3.4'),
  one('', '', '', '-alpha', '-alpha.1', '-1', '-01', '+build', '-rc.1+b', '-'),
);
const url = glued(
  one('https://', 'https://', 'HTTP://', '', '//', 'mailto:', ':', '1a://'),
  one('', '', '', 'user@', 'u:p@', 'a@b@', 'a b@'),
  one('example.com', 'Example.COM', '[::1]', '10.0.0.1', '', 'a b', 'é.example', 'a%41', 'a\\b'),
  one('', '', ':80', ':', ':x'),
  one('', '/', '/a b/', '/a%2Fb', '/../é', '/%zz', '/a;b=(c)', '/a b!%2F'),
  one('', '', '?', '?a=1&a=2&b', '?k=a+b%20c', '?x=%zz&y=1', '?a;b=1&=2'),
  one('', '', '#part'),
);
const name = fc.oneof(
  pieces(5, 'a', 'b1', '0', '-', '.', '/', 'A', '_', 'x'.repeat(62)),
  one(
    '123e4567-e89b-12d3-a456-426614174000',
    '123E4567e89b12d3a456426614174000',
    'aGk=',
    'aGk',
    'aGVsbG8h',
    'a-_A',
    '====',
    '2024-02-29',
    '2023-02-29',
    '2024-01-02T03:04:05Z',
    '2024-01-02t03:04:05.5+01:00',
    '2024-01-02T24:04:05Z',
    'https://a.example/b',
  ),
);
const instant = glued(
  one('2024-02-29', '1969-12-31', '0001-01-01', '9999-12-31', '2023-02-29'),
  one('T00:00:00', 'T23:59:59.25', 'T12:30:00.000000001'),
  one('Z', 'Z', '+05:30', '-08:00', ''),
);
const span = one('0', '1h', '-90m', '1.5s', '123.321s', '1h30m5ms', '2562047h', '1d', '');
const pattern = one('a', '[a-z]+', '^.?$', '\\d|é', 'b*', '(a)(b)?', '(?i)z', '', '\\pL{2}');
const numeral = one(
  '0',
  '-7',
  '+7',
  '1.5',
  '1e3',
  '1e21',
  '123456789.5',
  '0.00001',
  '9223372036854775807',
  '9223372036854775808',
  '18446744073709551615',
  'NaN',
  '-Inf',
  ' 1',
  '',
  'true',
  'T',
);
const methods = (receiver, names) => names.split(' ').map((method) => `${receiver}.${method}()`);
const ordered = (make) =>
  ['compareTo', 'isLessThan', 'isGreaterThan'].map((method) => `${make}(a).${method}(${make}(b))`);

/** `wording: false` where a text that cannot be parsed is refused in other words than Go's. */
export const subjects = {
  strings: {
    inputs: [word, fc.oneof(one('a', '', ',', '😀'), word), small],
    templates: [
      'a.size()',
      'a.charAt(c)',
      'a.indexOf(b)',
      'a.lastIndexOf(b)',
      'a.indexOf(b, c)',
      'a.lastIndexOf(b, c)',
      'a.split(b)',
      'a.split(b, c)',
      "a.replace(b, '-')",
      "a.replace(b, '$&', c)",
      'a.substring(c)',
      'a.substring(1, c)',
      "a.trim() + '.'",
      'a.upperAscii() + a.lowerAscii()',
      'strings.quote(a)',
      'a < b',
      "a.split('').join(b)",
      'bytes(a) <= bytes(b)',
    ],
  },
  format: {
    inputs: [anything, fraction, small],
    templates: [
      "'%s'.format([a])",
      "'%d'.format([a])",
      "'%x %b'.format([a, c])",
      "'%f %.2f %.0f'.format([b, b, b])",
      "'%e'.format([b])",
      "'%.20e'.format([b / 100000.0])",
      "'%o%%'.format([c])",
    ],
  },
  access: {
    inputs: [anything, scalar, small],
    templates: [
      'a.x',
      'has(a.x)',
      'a.?constructor.orValue(c)',
      'a.?x.y.hasValue()',
      'a[c]',
      'a[?c].hasValue()',
      'b in a',
      'size(a)',
      'a == b',
      'a + b',
      'a < b',
      '-a',
      '!a',
      'a || true',
      'a && true',
      'a ? 1 : 2',
      'a.all(v, v != b)',
      "a.startsWith('a')",
      "a.matches('a')",
      'a.lowerAscii()',
      'int(a)',
      'string(a)',
      'a * c',
      'a - b',
      'a / c',
      'a % c',
      'a.contains(b)',
      'oldObject.all(v, v)',
      'dyn(a.?x).all(v, v)',
      'a[b]',
      'oldObject > c',
      'a.orValue(c)',
      'a.value()',
      'has(oldObject.x)',
      'oldObject.x',
    ],
  },
  conversions: {
    inputs: [numeral],
    templates: [
      'int(a)',
      'uint(a)',
      'double(a)',
      'bool(a)',
      'int(double(a))',
      'uint(double(a))',
      'int(a) + 1',
      'double(a) < 1',
      'dyn(double(a)) == int(a)',
    ],
  },
  lists: {
    inputs: [sameKind, scalar, small],
    templates: [
      ...methods('a', 'isSorted sum min max first().hasValue join'),
      'a.indexOf(b)',
      'a.lastIndexOf(b)',
      'sets.contains(a, [b])',
      'sets.intersects(a, [b, c])',
      'sets.equivalent(a, [b])',
      'a.transformMap(i, v, i != c, v)',
      'a.transformList(i, v, i * c)',
      'a.transformMapEntry(i, v, {string(v): i})',
      'a.exists(v, v / c > 1)',
      'a.existsOne(i, v, v == b)',
    ],
  },
  regex: {
    inputs: [word, pattern, small],
    templates: ['a.matches(b)', 'a.find(b)', 'a.findAll(b)', 'a.findAll(b, c)'],
  },
  time: {
    inputs: [instant, span, one('UTC', 'America/St_Johns', 'Asia/Kathmandu', '-02:30', '11:00', 'Nowhere/Land')],
    templates: [
      'timestamp(a)',
      'duration(b)',
      'int(timestamp(a))',
      'timestamp(a) + duration(b)',
      "timestamp(a) - timestamp('2000-01-01T00:00:00Z') > duration(b)",
      'duration(b) + duration(b) < duration(b)',
      ...methods('duration(b)', 'getHours getSeconds getMilliseconds'),
      ...methods('timestamp(a)', 'getFullYear getDayOfYear getDayOfWeek getHours getMilliseconds'),
      'timestamp(a).getMinutes(c)',
      'timestamp(a).getDate(c)',
    ],
  },
  quantity: {
    inputs: [quantity, quantity, small],
    templates: [
      'isQuantity(a)',
      'sign(quantity(a))',
      ...methods('quantity(a)', 'isInteger asInteger'),
      "'%.3f'.format([quantity(a).asApproximateFloat() / 1000000007.0])",
      ...ordered('quantity'),
      'quantity(a) == quantity(b)',
      'quantity(a).add(quantity(b)).isInteger()',
      'quantity(a).sub(c).asInteger()',
      'quantity(a).add(c).sub(quantity(b)).compareTo(quantity("1"))',
    ],
  },
  ip: {
    wording: false,
    inputs: [address, address],
    templates: [
      'isIP(a)',
      'ip.isCanonical(a)',
      'string(ip(a))',
      'ip(a) == ip(b)',
      ...methods('ip(a)', 'family isUnspecified isLoopback isLinkLocalMulticast isLinkLocalUnicast isGlobalUnicast'),
    ],
  },
  cidr: {
    wording: false,
    inputs: [network, network, address],
    templates: [
      'isCIDR(a)',
      'string(cidr(a))',
      'string(cidr(a).masked())',
      'string(cidr(a).ip())',
      'cidr(a).prefixLength()',
      'cidr(a) == cidr(a).masked()',
      'cidr(a).containsIP(c)',
      'cidr(a).containsIP(ip(c))',
      'cidr(a).containsCIDR(b)',
      'cidr(a).containsCIDR(cidr(a).masked())',
    ],
  },
  semver: {
    wording: false,
    inputs: [version, version],
    templates: [
      'isSemver(a)',
      'isSemver(a, true)',
      ...methods('semver(a, true)', 'major minor patch'),
      ...ordered('semver'),
      'semver(a, true) == semver(b, true)',
    ],
  },
  url: {
    inputs: [url],
    templates: ['isURL(a)', ...methods('url(a)', 'getScheme getHost getHostname getPort getEscapedPath getQuery')],
  },
  namedFormats: {
    inputs: [name, one('uuid', 'labelValue', 'other')],
    templates: [
      ...methods(
        'format',
        'dns1123Label dns1123Subdomain dns1035Label qualifiedName dns1123LabelPrefix dns1123SubdomainPrefix dns1035LabelPrefix labelValue uri uuid byte date datetime',
      ).map((format) => `${format}.validate(a).orValue([])`),
      'format.named(b).hasValue()',
    ],
  },
  authorizer: {
    inputs: [one('get', 'delete', 'create'), one('pods', 'secrets', ' '), one('default', 'other', 'Bad_Name')],
    templates: [
      "authorizer.group('').resource(b).check(a).allowed()",
      "authorizer.serviceAccount(c, 'reader').group('').resource(b).namespace('default').check(a).allowed()",
      "authorizer.serviceAccount('default', 'reader').group('').resource(b).namespace(c).name('x').check(a).reason()",
      "authorizer.serviceAccount('default', 'reader').group('').resource(b).subresource('log').namespace(c).labelSelector('a=b').fieldSelector('c=d').check(a).allowed()",
      "authorizer.serviceAccount('default', 'reader').path('/healthz').check(a).allowed()",
      'authorizer.path(b).check(a).errored()',
    ],
  },
};

/** Well-typed trees of operators, macros and optionals, over an int `a`, a list of ints `b` and a map `c`. */
export const trees = {
  inputs: [small, listOf(small), fc.dictionary(one('x', 'y'), small, { noNullPrototype: true })],
  expression: fc.letrec((tie) => {
    const [int, bool, list] = ['int', 'bool', 'list'].map(tie);
    const text = (strings, ...parts) => fc.tuple(...parts).map((values) => String.raw({ raw: strings }, ...values));
    const kind = (...choices) => fc.oneof({ maxDepth: 3, depthIdentifier: 'tree', depthSize: 'large' }, ...choices);
    return {
      int: kind(
        one('int(a)', 'int(a)', 'int(c.x)', '0', '2', '-1', '9007199254740992', '4611686018427387904'),
        text`(${int} ${one('+', '-', '*', '/', '%')} ${int})`,
        text`(${bool} ? ${int} : ${int})`,
        text`size(${list})`,
        text`${list}[?${int}].orValue(${int})`,
        text`int(c.?y.optMap(v, v * ${int}).or(c.?x).orValue(${int}))`,
      ),
      list: kind(
        one('b.map(v, int(v))', '[1, 2]'),
        text`(${list} + [${int}])`,
        text`${list}.filter(v, v < ${int})`,
        text`${list}.map(v, ${bool}, v - ${int})`,
      ),
      bool: kind(
        one('has(c.x)', 'true', 'false', '(c.y > 1)'),
        text`(${bool} ${one('&&', '||')} ${bool})`,
        text`(${int} ${one('==', '!=', '<', '>=')} ${int})`,
        text`(${int} in ${list})`,
        text`${list}.${one('all', 'exists', 'exists_one')}(v, 6 / v > 1 ${one('&&', '||')} ${bool})`,
      ),
      any: fc.oneof(bool, int, list),
    };
  }).any,
};

/** Expressions that only one of the two might accept. */
export const borderline = [
  "[1, 'a']",
  "[object.x, 'a']",
  "[dyn(1), dyn('a')]",
  "{'a': 1, 'b': 'c'}",
  '[[], [1]]',
  "[{}, {'a': 1}]",
  '[1, null]',
  "{'a': [], 'b': ['c']}",
  '[?object.?x, dyn(1)]',
  '1 == 1.0',
  '1 < 1.5',
  '1 + 1u',
  "'a' == null",
  'object.x == null',
  "true ? 1 : 'a'",
  "true ? null : 'a'",
  'true ? [] : [1]',
  "true ? object.x : 'a'",
  "1 in ['a']",
  "'a'.matches('(')",
  "'a'.find('(')",
  "duration('1d')",
  "timestamp('today')",
  "int('a')",
  "quantity('x')",
  '1 / 0',
  "has(object['a'])",
  'has(object.?a.b)',
  'object.?a.all(v, v)',
  "'a'.orValue('b')",
  "optional.of(1).orValue('a')",
  '[1].map(v, v).x',
  "'a'.all(v, v)",
  '[1].all(v, v)',
  'object.namespace',
  'object.if',
  'if',
  "'\\d'",
  "r'\\d'",
  '0x1F',
  '1.',
  '.5',
  '--1',
  '!-1',
  '-!true',
  '[1,]',
  'size(1,)',
  '1 // comment',
  '9223372036854775808',
  "quantity('1') < quantity('2')",
  "base64.decode('aa')",
  'math.abs(1)',
];
