// CUB's device algorithms behind a C interface. Given no scratch memory, each call only reports how much it needs.
#include <cub/cub.cuh>
#include <cuda/std/functional>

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

extern "C" int cub_version() { return CUB_VERSION; }
