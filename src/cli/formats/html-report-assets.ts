export const STYLE = `
:root { color-scheme: light dark; --line: #8884; --faint: light-dark(#57606a, #9ba4ae); }
.fail { --colour: light-dark(#c4262e, #ff7b72); }
.error { --colour: light-dark(#8133b8, #d2a8ff); }
.warn { --colour: light-dark(#946200, #e3b341); }
.pass { --colour: light-dark(#1f7a3d, #56c271); }
.skip { --colour: var(--faint); }
body { font: 15px/1.45 system-ui, sans-serif; max-width: 76rem; margin: 2rem auto; padding: 0 1rem; }
h1 { margin-bottom: 0; }
h2 { font-size: 1.1rem; margin-top: 2rem; }
small, #summary, #shown { color: var(--faint); }
small { display: block; }
#chart { display: grid; grid-template-columns: minmax(8rem, max-content) minmax(5rem, 1fr) max-content; gap: .3rem .8rem; align-items: center; max-height: 32rem; overflow: auto; }
#chart button { all: unset; cursor: pointer; overflow-wrap: anywhere; }
#chart button:is(:hover, :focus-visible) { text-decoration: underline; }
.bar { display: flex; gap: 1px; height: .9rem; }
.bar span { background: var(--colour); min-width: 2px; }
#filters { display: flex; flex-wrap: wrap; gap: .6rem 1.5rem; align-items: center; }
fieldset { border: 0; margin: 0; padding: 0; display: flex; flex-wrap: wrap; gap: .9rem; }
legend { float: left; padding: 0; }
fieldset label, td:first-child { color: var(--colour); font-weight: 600; white-space: nowrap; }
select, input, #more { font: inherit; max-width: 15rem; }
#search { width: 15rem; }
#more { margin-top: 1rem; }
table { border-collapse: collapse; width: 100%; table-layout: fixed; }
th, td { text-align: left; vertical-align: top; padding: .45rem .8rem .45rem 0; border-bottom: 1px solid var(--line); overflow-wrap: anywhere; }
th:first-child { width: 3.5rem; }
th:last-child { width: 45%; }
td:last-child { white-space: pre-wrap; }
@media (max-width: 40rem) {
  thead { display: none; }
  table, tbody, tr, td { display: block; }
  tr { padding: .5rem 0; border-bottom: 1px solid var(--line); }
  td { border: 0; padding: .1rem 0; }
}
`;

export const SCRIPT = `
const STATUSES = ['fail', 'error', 'warn', 'pass', 'skip'];
const PAGE = 200;
const byId = (id) => document.getElementById(id);
const make = (tag, properties, ...children) => {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
};
const counted = (count, one, many) => count.toLocaleString('en') + ' ' + (count === 1 ? one : many);
const results = JSON.parse(byId('data').textContent).sort((a, b) => STATUSES.indexOf(a[0]) - STATUSES.indexOf(b[0]));
const tally = (rows) => STATUSES.map((status) => rows.filter((row) => row[0] === status).length);
const problemsIn = ([fail, error, warn]) => fail + error + warn;
const totals = tally(results);
const policies = new Map();
for (const row of results) policies.get(row[1])?.push(row) ?? policies.set(row[1], [row]);

byId('summary').textContent = counted(problemsIn(totals), 'problem', 'problems') + ' in ' +
  counted(results.length, 'result', 'results') + ', from ' + counted(policies.size, 'policy', 'policies') + ' on ' +
  counted(new Set(results.map((row) => row[4])).size, 'resource', 'resources') + '.';

const bars = [...policies].map(([name, rows]) => ({ name, counts: tally(rows), size: rows.length }));
const longest = Math.max(...bars.map(({ size }) => size));
for (const { name, counts } of bars.sort((a, b) => problemsIn(b.counts) - problemsIn(a.counts))) {
  const words = counts.map((count, at) => count + ' ' + STATUSES[at]);
  const bar = make('div', { className: 'bar', role: 'img', ariaLabel: words.join(', ') });
  counts.forEach((count, at) => {
    if (count > 0) bar.appendChild(make('span', { className: STATUSES[at], title: words[at] })).style.width = (100 * count) / longest + '%';
  });
  const choose = () => {
    byId('policy').value = name;
    render(PAGE);
    byId('filters').scrollIntoView();
  };
  byId('chart').append(make('button', { onclick: choose }, name), bar, make('small', {}, counted(problemsIn(counts), 'problem', 'problems')));
}
for (const name of [...policies.keys()].sort()) byId('policy').append(make('option', { value: name }, name));
const boxes = STATUSES.map((status, at) => {
  const box = make('input', { type: 'checkbox', value: status, checked: at < 3 || problemsIn(totals) === 0 });
  byId('statuses').append(make('label', { className: status }, box, ' ' + status + ' ' + totals[at].toLocaleString('en')));
  return box;
});

function render(limit) {
  const statuses = boxes.filter((box) => box.checked).map((box) => box.value);
  const policy = byId('policy').value;
  const words = byId('search').value.toLowerCase().split(' ').filter(Boolean);
  const chosen = results.filter((row) => statuses.includes(row[0]) && (!policy || row[1] === policy) &&
    words.every((word) => row.join(' ').toLowerCase().includes(word)));
  byId('rows').replaceChildren(...chosen.slice(0, limit).map(([status, name, rule, severity, resource, place, message]) =>
    make('tr', { className: status },
      make('td', {}, status),
      make('td', {}, name, make('small', {}, [rule, severity].filter(Boolean).join(' · '))),
      make('td', {}, resource, make('small', {}, place)),
      make('td', {}, message))));
  byId('shown').textContent = chosen.length === 0 ? 'No result passes these filters.' :
    'Showing ' + Math.min(limit, chosen.length) + ' of ' + counted(chosen.length, 'result', 'results') + '.';
  byId('more').hidden = chosen.length <= limit;
  byId('more').onclick = () => render(limit + 5 * PAGE);
}
byId('filters').oninput = () => render(PAGE);
render(PAGE);
`;
