import type { BuildOptions } from 'esbuild';

/** What esbuild needs to make an ES module that Node runs with no node_modules. */
export const NODE_BUNDLE = {
  bundle: true,
  format: 'esm',
  platform: 'node',
  // CommonJS libraries, grpc-js among them, call `require` for Node's own modules.
  banner: {
    js: "import { createRequire as makeRequire } from 'node:module'; const require = makeRequire(import.meta.url);",
  },
} satisfies BuildOptions;
