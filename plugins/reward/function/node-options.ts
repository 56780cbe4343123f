/** How modules are found and loaded, and the heap and network that they get. A debugger's port or a script to run is not the child's. */
const SHARED = new RegExp(
  '^(?:-r|-C|--(?:no-)?(?:import|require|loader|conditions|experimental-(?!test)[\\w-]+|preserve-symlinks|addons|global-search-paths|' +
    '(?:strip|transform)-types|require-module|enable-source-maps|warnings|deprecation|disable-warning|' +
    'max-old-space-size|dns-result-order|use-\\w+-ca|use-env-proxy))(?:=|$)',
);

/** Those of Node's own arguments that a reward function's process takes over. A value may be a word of its own. */
export function sharedNodeOptions(execArgv: readonly string[]): string[] {
  let isShared = false;
  return execArgv.filter((word) => (isShared = word.startsWith('-') ? SHARED.test(word.replaceAll('_', '-')) : isShared));
}
