// Rewrites the JSON Schema for editors after a change in src/policy: node scripts/generate-editor-schema.js
import { writeFileSync } from 'node:fs';
import { importSource } from './import-source.js';

const { editorSchema } = await importSource('src/policy/editor-schema.ts');
writeFileSync(new URL('../schemas/policy.json', import.meta.url), `${JSON.stringify(editorSchema(), null, 2)}\n`);
