// A folder imports only from itself and from the rows above it (docs/architecture.md).
const portable = [
  ['values'],
  ['kube'],
  ['jmespath', 'cel'],
  ['policy'],
  ['runtime'],
  ['rules'],
  ['engine'],
  ['offline', 'convert', 'lint'],
  ['prove'],
];
const rows = [
  ...portable,
  ['pacing'],
  ['cluster', 'images', 'install'],
  ['io'],
  ['controllers'],
  ['server', 'preflight', 'report'],
  ['cli'],
];
const within = (folders) => `^src/(${folders.join('|')})/`;

module.exports = {
  forbidden: [
    ...rows.flatMap((row, index) =>
      row.map((folder) => ({
        name: `${folder}-imports-upwards-only`,
        severity: 'error',
        from: { path: within([folder]) },
        to: { path: '^src/', pathNot: within([folder, ...rows.slice(0, index).flat()]) },
      })),
    ),
    // The parser keeps imports of types, so a cycle through those counts too.
    { name: 'no-import-cycles', severity: 'error', from: {}, to: { circular: true } },
    {
      name: 'portable-uses-no-node-api',
      severity: 'error',
      from: { path: within(portable.flat()) },
      to: { dependencyTypes: ['core'] },
    },
  ],
  options: { parser: 'swc', doNotFollow: { path: 'node_modules|/generated/' } },
};
