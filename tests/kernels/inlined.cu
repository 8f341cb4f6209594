// With line information, the inlined function's name is relocated into the line table's header.

static __device__ __forceinline__ int neighbours_square(int x) { return __shfl_xor_sync(~0u, x * x, 1); }

extern "C" __global__ void inlined(int* out) {
    const int x = out[threadIdx.x];
    out[threadIdx.x] = neighbours_square(x) + 1;
}
