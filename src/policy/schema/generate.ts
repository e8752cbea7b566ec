import { anything, flag, list, object, text, texts } from './builder.ts';
import { labelSelector } from './kubernetes.ts';
import { resourceFields } from './mutate.ts';
import { loopFields } from './validate.ts';

const sourceFields = {
  ...resourceFields,
  data: anything('The content of the new resource.'),
  clone: object('A resource to copy.', { name: text('Its name.'), namespace: text('Its namespace.') }),
  cloneList: object('Resources to copy.', {
    kinds: texts('Their kinds, as [group/]version/Kind.'),
    namespace: text('Their namespace.'),
    selector: labelSelector,
  }),
};

export const generateForeach = object('A loop.', { ...loopFields, ...sourceFields });

export const generateExisting = flag('Whether resources that already exist are triggers too.');

export const generate = object('Creates other resources.', {
  ...sourceFields,
  foreach: list('Resources to create for each item of a list.', generateForeach),
  synchronize: flag('Whether what was created is kept equal to its source.'),
  generateExisting,
  orphanDownstreamOnPolicyDelete: flag('Whether what was created outlives the policy.'),
});
