// Stands in for NVIDIA's libraries, so that ONNX Runtime's real CUDA provider runs without a GPU. It plays an H100 whose kernels do
// nothing and whose results read as zeros. That shows where nodes are placed, and what is allocated, copied and launched: no numbers.
// Offsets and constants are those of CUDA 13's cuda_runtime_api.h. stand-in.js adds the functions that only have to succeed.
#include <fcntl.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#define GPU_BYTES 85000000000L
/** Larger copies are counted and not made, so a model of any size fits. */
#define REAL_COPY 65536
#define FIELD(type, base, offset) (*(type *)((char *)(base) + (offset)))

/** Shared by all processes, through the file that STAND_IN_COUNTS names. */
static struct { int64_t to_device, from_device, launches; } *counts;
#define COUNT(field, amount) __atomic_add_fetch(&counts->field, (amount), __ATOMIC_RELAXED)

__attribute__((constructor)) static void open_counts(void) {
  counts = mmap(0, sizeof *counts, PROT_READ | PROT_WRITE, MAP_SHARED, open(getenv("STAND_IN_COUNTS"), O_RDWR), 0);
}

int cudaGetDeviceCount(int *count) { *count = 8; return 0; }
static int device;
int cudaSetDevice(int index) { device = index; return index < 8 ? 0 : 101; }
int cudaGetDevice(int *index) { *index = device; return 0; }
int cudaDriverGetVersion(int *version) { *version = 13000; return 0; }
int cudaRuntimeGetVersion(int *version) { *version = 13000; return 0; }
const char *cudaGetErrorString(int code) { return code == 2 ? "out of memory" : "an error of the stand-in"; }
const char *cudaGetErrorName(int code) { return "cudaError"; }

int cudaGetDeviceProperties(void *properties, int index) {
  memset(properties, 0, 1008);
  strcpy(properties, "stand-in");
  FIELD(size_t, properties, 288) = GPU_BYTES;
  FIELD(size_t, properties, 296) = 48 << 10;  // shared memory of a block
  FIELD(int, properties, 308) = 32;           // warp
  FIELD(int, properties, 320) = 1024;         // threads of a block
  memcpy((char *)properties + 324, (int[]){1024, 1024, 64, 2147483647, 65535, 65535}, 24);  // largest block and grid
  FIELD(int, properties, 360) = 9;            // compute capability
  FIELD(int, properties, 384) = 132;          // multiprocessors
  FIELD(int, properties, 604) = 2048;         // threads of one
  FIELD(size_t, properties, 624) = 228 << 10; // shared memory of one
  FIELD(size_t, properties, 672) = 227 << 10; // the most that a block may ask for
  return 0;
}
int cudaDeviceGetAttribute(int *value, int attribute, int index) {
  *value = attribute == 75 ? 9 : attribute == 76 ? 0 : attribute == 16 ? 132 : attribute == 97 ? 227 << 10 : 1024;
  return 0;
}
int cudaFuncGetAttributes(void *attributes, void *kernel) {
  memset(attributes, 0, 40);
  FIELD(int, attributes, 24) = 1024;
  FIELD(int, attributes, 32) = FIELD(int, attributes, 36) = 90;
  return 0;
}
int cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(int *blocks) { *blocks = 2; return 0; }

// A block's size stands in the page before it. Pages that are never touched take none of the host's memory.
static int64_t allocated;
int cudaMalloc(char **address, size_t bytes) {
  if (allocated + (int64_t)bytes > GPU_BYTES) return 2;
  char *block = mmap(0, bytes + 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (block == MAP_FAILED) return 2;
  allocated += FIELD(size_t, block, 0) = bytes;
  *address = block + 4096;
  return 0;
}
int cudaFree(char *address) {
  if (!address) return 0;
  size_t bytes = FIELD(size_t, address, -4096);
  allocated -= bytes;
  return munmap(address - 4096, bytes + 4096);
}
int cudaMemGetInfo(size_t *unused, size_t *total) { *unused = GPU_BYTES - allocated; *total = GPU_BYTES; return 0; }
int cudaMallocHost(void **address, size_t bytes) { return posix_memalign(address, 512, bytes); }
int cudaHostAlloc(void **address, size_t bytes) { return cudaMallocHost(address, bytes); }
int cudaFreeHost(void *address) { free(address); return 0; }

// The one thing that it computes is the product by which a device is tried: 16 × 16, with neither side transposed.
static const void *product;
int cublasSgemm_v2(void *handle, int ta, int tb, int m, int n, int k, void *alpha, const float *a, int lda, const float *b, int ldb, void *beta, float *c) {
  COUNT(launches, 1);
  product = m == 16 && n == 16 && k == 16 && a == b ? c : 0;
  for (int at = 0; product && at < 256; at++) {
    c[at] = 0;
    for (int i = 0; i < 16; i++) c[at] += a[i * 16 + at % 16] * b[at / 16 * 16 + i];
  }
  return 0;
}

int cudaMemcpy(void *to, const void *from, size_t bytes, int kind) {
  if (kind == 1) COUNT(to_device, bytes);
  if (kind == 2) COUNT(from_device, bytes);
  // A size that was sent to the device must come back as it went. All else that comes back is what a kernel never wrote.
  int is_size = bytes == 8 && *(uint64_t *)from < 1 << 20;
  if (kind == 2 && !is_size && from != product) memset(to, 0, bytes);
  else if (bytes <= REAL_COPY) memmove(to, from, bytes);
  return 0;
}
int cudaMemcpyAsync(void *to, const void *from, size_t bytes, int kind) { return cudaMemcpy(to, from, bytes, kind); }

#define CREATES(name) int name(void **handle) { *handle = malloc(1); return 0; }
CREATES(cudaStreamCreate) CREATES(cudaStreamCreateWithFlags) CREATES(cudaEventCreate) CREATES(cudaEventCreateWithFlags)
CREATES(cublasCreate_v2) CREATES(cublasLtCreate) CREATES(cudnnCreate)
#define LAUNCHES(name) int name() { COUNT(launches, 1); return 0; }
LAUNCHES(cudaLaunchKernel) LAUNCHES(__cudaLaunchKernel) LAUNCHES(cudaLaunchKernelExC) LAUNCHES(cudnnReduceTensor)
LAUNCHES(cublasGemmEx) LAUNCHES(cublasGemmStridedBatchedEx) LAUNCHES(cublasGemmBatchedEx) LAUNCHES(cublasSgemmStridedBatched)
LAUNCHES(cuLaunchKernel) LAUNCHES(cudaGraphLaunch) LAUNCHES(cublasSgemmBatched) LAUNCHES(cublasLtMatmul) LAUNCHES(cublasSgeam)

int cudaStreamIsCapturing(void *stream, int *status) { *status = 0; return 0; }
int cudaLaunchHostFunc(void *stream, void (*function)(void *), void *data) { function(data); return 0; }
size_t cudnnGetVersion(void) { return 91900; }
int cudnnGetReductionWorkspaceSize(void *handle, void *reduction, void *a, void *c, size_t *bytes) { *bytes = 0; return 0; }
int cudnnGetReductionIndicesSize(void *handle, void *reduction, void *a, void *c, size_t *bytes) { *bytes = 0; return 0; }
