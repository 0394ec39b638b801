// CUB's device algorithms behind a C interface. Given no scratch memory, each call only reports how much it needs.
#include <cub/cub.cuh>
#include <cuda/std/functional>
#include <cuda_bf16.h>

#define SCRATCH void *scratch, size_t *bytes

#define SUM_AND_SCAN(T, name)                                             \
  extern "C" int sum_##name(SCRATCH, const T *in, T *out, int n) {        \
    return cub::DeviceReduce::Sum(scratch, *bytes, in, out, n);           \
  }                                                                       \
  extern "C" int cumsum_##name(SCRATCH, const T *in, T *out, int n) {     \
    return cub::DeviceScan::InclusiveSum(scratch, *bytes, in, out, n);    \
  }

SUM_AND_SCAN(float, float32)
SUM_AND_SCAN(double, float64)
SUM_AND_SCAN(int, int32)

// The public way to ask for "GPU to GPU" determinism allocates at each call; this is the call that it then makes.
#define GPU_TO_GPU_SUM(T, name)                                               \
  extern "C" int gpu_to_gpu_sum_##name(SCRATCH, const T *in, T *out, int n) { \
    return cub::detail::rfa::dispatch(scratch, *bytes, in, out, n, T(0));     \
  }

GPU_TO_GPU_SUM(float, float32)
GPU_TO_GPU_SUM(double, float64)

extern "C" int min_float32(SCRATCH, const float *in, float *out, int n) {
  return cub::DeviceReduce::Min(scratch, *bytes, in, out, n);
}

extern "C" int max_float32(SCRATCH, const float *in, float *out, int n) {
  return cub::DeviceReduce::Max(scratch, *bytes, in, out, n);
}

extern "C" int cummax_float32(SCRATCH, const float *in, float *out, int n) {
  return cub::DeviceScan::InclusiveScan(scratch, *bytes, in, out, cuda::maximum<>{}, n);
}

extern "C" int sum_by_key(SCRATCH, const int *keys, const float *in, int *run_keys, float *sums, int *count, int n) {
  return cub::DeviceReduce::ReduceByKey(scratch, *bytes, keys, run_keys, in, sums, count, cuda::std::plus<>{}, n);
}

extern "C" int run_length_encode(SCRATCH, const int *keys, int *run_keys, long long *lengths, int *count, int n) {
  return cub::DeviceRunLengthEncode::Encode(scratch, *bytes, keys, run_keys, lengths, count, n);
}

extern "C" int scan_by_key(SCRATCH, const int *keys, const float *in, float *out, int n) {
  return cub::DeviceScan::InclusiveSumByKey(scratch, *bytes, keys, in, out, n);
}

extern "C" int segment_sum(SCRATCH, const float *in, const int *offsets, float *out, int, int segments) {
  return cub::DeviceSegmentedReduce::Sum(scratch, *bytes, in, out, segments, offsets, offsets + 1);
}

// The hint is not in the public C++ interface; this is the call that cuda.compute's max_segment_size makes.
extern "C" int hinted_segment_sum(SCRATCH, const float *in, const int *offsets, float *out, int, int segments, int hint) {
  return cub::detail::segmented_reduce::dispatch<float, int>(
      scratch, *bytes, in, out, segments, offsets, offsets + 1, cuda::std::plus<>{}, 0.0f, hint, 0);
}

extern "C" int select_flagged(SCRATCH, const float *in, const bool *keep, float *out, int *count, int n) {
  return cub::DeviceSelect::Flagged(scratch, *bytes, in, keep, out, count, n);
}

extern "C" int bincount(SCRATCH, const int *ids, int *counts, int n, int bins) {
  return cub::DeviceHistogram::HistogramEven(scratch, *bytes, ids, counts, bins + 1, 0, bins, n);
}

extern "C" int sort_keys(SCRATCH, const unsigned *in, unsigned *out, int n) {
  return cub::DeviceRadixSort::SortKeys(scratch, *bytes, in, out, n);
}

extern "C" int sort_pairs(SCRATCH, const unsigned *in, unsigned *out, const float *values, float *sorted, int n) {
  return cub::DeviceRadixSort::SortPairs(scratch, *bytes, in, out, values, sorted, n);
}

extern "C" int copy_ranges(SCRATCH, void **sources, void **targets, const int *lengths, int n) {
  return cub::DeviceMemcpy::Batched(scratch, *bytes, sources, targets, lengths, n);
}

#define ORDER(T, name)                                                                                   \
  extern "C" int histogram_##name(SCRATCH, const T *in, int *counts, int n, int bins, int reach) {       \
    return cub::DeviceHistogram::HistogramEven(scratch, *bytes, in, counts, bins + 1, float(-reach),     \
                                               float(reach), n);                                         \
  }                                                                                                      \
  extern "C" int segment_sort_##name(SCRATCH, const T *in, const int *at, T *out, int n, int segments) { \
    return cub::DeviceSegmentedSort::SortKeys(scratch, *bytes, in, out, n, segments, at, at + 1);        \
  }                                                                                                      \
  extern "C" int merge_##name(SCRATCH, const T *a, const T *b, T *out, int n) {                          \
    return cub::DeviceMerge::MergeKeys(scratch, *bytes, a, n, b, n, out);                                \
  }

ORDER(float, float32)
ORDER(__nv_bfloat16, bfloat16)

// The same kernel as block_cases.py's, with cub::BlockReduce.
template <int width> __global__ void row_sums_kernel(const float *x, float *out) {
  __shared__ cub::BlockReduce<float, 256>::TempStorage storage;
  float total = 0;
  for (int step = 0; step < width; step += 256) total += x[size_t(blockIdx.x) * width + threadIdx.x + step];
  total = cub::BlockReduce<float, 256>(storage).Sum(total);
  if (threadIdx.x == 0) out[blockIdx.x] = total;
}

extern "C" int row_sums(SCRATCH, const float *x, float *out, int n, int width) {
  if (scratch) (width == 1024 ? row_sums_kernel<1024> : row_sums_kernel<8192>)<<<n / width, 256>>>(x, out);
  *bytes = 1;
  return cudaGetLastError();
}
