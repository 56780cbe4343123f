import { parseInterpolation } from './interpolation.js';
import { type Node, type Path, isContainer, isInterpolation, pathText } from './node.js';
import { ConfigError, type Problem, abridge } from './problem.js';
import { ValueError } from './scanner.js';

/** Hydra parses each interpolation as it loads it, so a malformed one is an error even if a later layer replaces it. */
export function refuseMalformed(layers: readonly Node[], at: Path = []): void {
  const problems: Problem[] = [];
  const path = [...at];
  const visit = (node: Node): void => {
    if (isContainer(node)) {
      node.value.forEach((child: Node, key: Path[number]) => {
        path.push(key);
        visit(child);
        path.pop();
      });
    } else if (isInterpolation(node.value)) {
      try {
        parseInterpolation(node.value);
      } catch (error) {
        if (!(error instanceof ValueError)) throw error;
        const message = `${pathText(path)}: cannot resolve ${abridge(node.value)}: ${error.message}`;
        problems.push({ origin: node.origin, message, hint: error.hint });
      }
    }
  };
  layers.forEach(visit);
  if (problems.length > 0) throw new ConfigError(problems);
}
