// Records the kernels that a run launches as a CUDA graph, so that the same run can be made again with one call to the driver.
// A decoding step has thousands of small kernels, and launching them one by one takes longer than they run.
import type { Pointer } from './c-api.js';
import { DEVICE_TO_DEVICE, made, type Cuda } from './cuda-api.js';
import type { Recording } from './provider.js';

// CUDA's own numbers. A relaxed capture lets the pool of memory grow meanwhile.
const [RELAXED, COPY_NODE, HOST_NODE] = [2, 1, 3];
/** The struct `cudaMemcpy3DParms` as 32-bit words: their count, and which one is the copy's direction. */
const COPY = { words: 40, direction: 38 };

/** Such a node would use memory of the host that has been freed since. */
function involvesHost(cuda: Cuda, node: Pointer): boolean {
  const [type, copy] = [[0], new Int32Array(COPY.words)];
  cuda.cudaGraphNodeGetType(node, type);
  if (type[0] !== COPY_NODE) return type[0] === HOST_NODE;
  cuda.cudaGraphMemcpyNodeGetParams(node, copy);
  return copy[COPY.direction] !== DEVICE_TO_DEVICE;
}

function nodesOf(cuda: Cuda, graph: Pointer): Pointer[] {
  const count = [0];
  cuda.cudaGraphGetNodes(graph, null, count);
  const nodes = new BigUint64Array(count[0]!);
  cuda.cudaGraphGetNodes(graph, nodes, count);
  return [...nodes];
}

/** Nothing that `queue` puts on the stream runs until it is replayed. It throws if that work cannot be recorded. */
export function record(cuda: Cuda, stream: Pointer, queue: () => void): Recording {
  let graph: Pointer;
  cuda.cudaStreamBeginCapture(stream, RELAXED);
  try {
    queue();
  } finally {
    graph = made((into) => cuda.cudaStreamEndCapture(stream, into));
  }
  try {
    if (nodesOf(cuda, graph).some((node) => involvesHost(cuda, node))) throw new Error("it uses the host's memory");
    const executable = made((into) => cuda.cudaGraphInstantiate(into, graph, 0));
    return { replay: () => cuda.cudaGraphLaunch(executable, stream), release: () => cuda.cudaGraphExecDestroy(executable) };
  } finally {
    cuda.cudaGraphDestroy(graph);
  }
}
