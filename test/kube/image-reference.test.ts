import { expect, test } from 'vitest';
import { parseImageReference } from '../../src/kube/image-reference.ts';

const digest = `sha256:${'a'.repeat(64)}`;

test.each([
  ['nginx', ['docker.io', 'nginx', 'nginx', '', '']],
  ['team/app:1.2', ['docker.io', 'team/app', 'app', '1.2', '']],
  ['localhost/app', ['localhost', 'app', 'app', '', '']],
  [`example.com:5000/a/b__c:v1@${digest}`, ['example.com:5000', 'a/b__c', 'b__c', 'v1', digest]],
  ['[::1]:5000/app', ['[::1]:5000', 'app', 'app', '', '']],
])('%s', (text, parts) => expect(Object.values(parseImageReference(text, 'docker.io'))).toEqual(parts));

test.each([
  ['', 'invalid reference format'],
  ['Nginx', 'must be lowercase'],
  ['nginx:', 'invalid reference format'],
  ['nginx@sha256:abc', 'invalid digest'],
  ['a'.repeat(256), 'more than 255'],
  ['a'.repeat(2000), 'limit of 1024'],
])('refuses bad reference %#', (text, cause) => expect(() => parseImageReference(text, 'docker.io')).toThrow(cause));
