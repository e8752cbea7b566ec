// The engine alone, in microseconds of CPU for one review: node bench/engine.js [classic] [cel]
// Its peer is JSON.parse of the same review, which no webhook on this runtime can avoid.
import { compile, decide, evaluate, noPorts } from '../dist/index.js';
import { creationOf, median, medianRatio, podSecurityPolicies, workloadPods } from './inputs.js';

const LARGE_BYTES = 50_000;
const ROUNDS = 41;

function enlarged(pod) {
  const containers = [...pod.spec.containers];
  const large = { ...pod, spec: { ...pod.spec, containers } };
  while (JSON.stringify(large).length < LARGE_BYTES)
    containers.push({ ...containers[0], name: `c${containers.length}` });
  return large;
}

function microsecondsEach(items, repeats, work) {
  const before = process.cpuUsage();
  for (let repeat = 0; repeat < repeats; repeat++) for (const item of items) work(item);
  const { user, system } = process.cpuUsage(before);
  return (user + system) / (items.length * repeats);
}

const pods = workloadPods(100);
const sizes = { ordinary: pods, '50 KB': pods.slice(0, 10).map(enlarged) };
for (const language of process.argv.length > 2 ? process.argv.slice(2) : ['classic', 'cel']) {
  const set = compile(podSecurityPolicies({ cel: language === 'cel' }).map((value) => ({ value })));
  const review = (admission) => decide(evaluate(set, { admission, phases: ['validate'] }, noPorts), admission);
  for (const [size, objects] of Object.entries(sizes)) {
    const texts = objects.map((pod) => JSON.stringify(creationOf(pod)));
    const admissions = texts.map((text) => JSON.parse(text));
    // The two take turns, so that a slow moment of the machine falls on both.
    const [ours, parsing] = [[], []];
    for (let round = 0; round < ROUNDS; round++) {
      ours.push(microsecondsEach(admissions, 20, review));
      parsing.push(microsecondsEach(texts, 10, (text) => JSON.parse(text)));
    }
    const denied = admissions.filter((admission) => !review(admission).allowed).length;
    console.log(
      `${language.padEnd(8)} ${size.padEnd(9)} ${median(ours).toFixed(1).padStart(7)} µs   ${medianRatio(ours, parsing).toFixed(2)}x JSON.parse   denied ${denied} of ${objects.length}`,
    );
  }
}
