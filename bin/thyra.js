#!/usr/bin/env node
import { readFileSync } from 'node:fs';
import { CODE_CACHE, load } from './load.js';

load(readFileSync(CODE_CACHE));
