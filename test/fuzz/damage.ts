import fc from 'fast-check';

const pathsIn = (value) =>
  typeof value === 'object'
    ? Object.keys(value).flatMap((key) => [[key], ...pathsIn(value[key]).map((path) => [key, ...path])])
    : [];

function replaced(value, [key, ...rest], replacement) {
  if (key === undefined) return replacement;
  if (typeof value !== 'object' || value === null) return value;
  return Object.assign(Array.isArray(value) ? [...value] : { ...value }, {
    [key]: replaced(value[key], rest, replacement),
  });
}

/** A valid value with up to three of its parts replaced or left out. */
export function damaged(valid, replacement = fc.jsonValue({ maxDepth: 2 })) {
  const edit = fc.tuple(fc.constantFrom(...pathsIn(valid)), fc.option(replacement, { nil: undefined }));
  return fc
    .array(edit, { maxLength: 3 })
    .map((edits) => edits.reduce((whole, [path, part]) => replaced(whole, path, part), valid));
}
