#!/usr/bin/env node
require('./load.js').run(process.argv[2]);
