#!/usr/bin/env node
const { readFileSync } = require('node:fs');
const { CODE_CACHE, load } = require('./load.js');

load(readFileSync(CODE_CACHE));
