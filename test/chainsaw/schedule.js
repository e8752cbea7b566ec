// Decides which scenario each job runs next. A job keeps its set-up for as long as it can, since another set-up means
// a new server or a new cluster, and the longest scenarios go first, so that the run does not end on one long sleep.
import { milliseconds } from './operation.js';
import { setUpOf } from './stage.js';

/** Rough costs, which only decide the order. */
const [SCENARIO_MS, OBJECT_MS, SCHEDULE_MS] = [1500, 100, 30_000];

function expectedMs({ sleeps, scripts, written, asserted, area }) {
  const inScripts = [...scripts.join('\n').matchAll(/\bsleep (\d+)/g)].map(([, seconds]) => seconds * 1000);
  const stated = sleeps.filter((duration) => /^[\d.]+(ms|s|m)$/.test(duration)).map(milliseconds);
  const sleeping = [...stated, ...inScripts].reduce((sum, each) => sum + each, 0);
  const waiting = /cleanup|deleting|^ttl$/.test(area) ? SCHEDULE_MS : 0;
  return SCENARIO_MS + OBJECT_MS * (written.length + asserted.length) + Math.max(sleeping, waiting);
}

const highest = (list, score) => list.toSorted((a, b) => score(b) - score(a))[0];

/** Gives a function that each job calls once, for an iterator over its share of the scenarios. */
export function shareOut(scenarios) {
  const groups = new Map();
  const timed = scenarios.map((scenario) => ({ scenario, ms: expectedMs(scenario) }));
  for (const entry of timed.sort((a, b) => b.ms - a.ms)) {
    const setUp = setUpOf(entry.scenario);
    const key = JSON.stringify(setUp);
    if (!groups.has(key)) groups.set(key, { cluster: setUp.thirdParty, queue: [], jobs: 0 });
    groups.get(key).queue.push(entry);
  }

  /** A group that has no job comes first, then the one with the most work for each job. */
  function choose(previous) {
    const open = [...groups.values()].filter(({ queue }) => queue.length > 0);
    const sameCluster = open.filter(({ cluster }) => previous && cluster === previous.cluster);
    const candidates = sameCluster.length > 0 ? sameCluster : open;
    const unattended = candidates.filter(({ jobs }) => jobs === 0);
    const workEach = ({ queue, jobs }) => queue.reduce((sum, { ms }) => sum + ms, 0) / (jobs + 1);
    return highest(unattended.length > 0 ? unattended : candidates, workEach);
  }

  return function* share() {
    for (let group = choose(); group; group = choose(group)) {
      group.jobs++;
      while (group.queue.length > 0) yield group.queue.shift().scenario;
    }
  };
}
