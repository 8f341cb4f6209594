// One kernel for each kind of loop that load-ahead treats and, named leave_*, that it must not.
#include "loops.cuh"

// The order of the turns shows in the result.
#define ADD(value) sum = sum * 0.75f + (value)
#define SUMMING(...) { float sum = 0; __VA_ARGS__; out[THREAD] = sum; }
#define EACH_TURN ROLLED for (int i = 0; i < n; i++)

KERNEL(bumped_pointer) SUMMING(
  const float* p = data + THREAD;
  EACH_TURN { ADD(READ(*p)); p += 32; })

KERNEL(pointer_to_end) SUMMING(
  ROLLED for (const float *p = data + THREAD, *end = p + n; p < end; p++) ADD(READ(*p)))

KERNEL(int_index) SUMMING(EACH_TURN ADD(READ(data[i * 32 + THREAD])))

KERNEL(unsigned_index) SUMMING(
  ROLLED for (unsigned i = 0; i < (unsigned)n; i++) ADD(READ(data[i * 32u + THREAD])))

KERNEL(wide_index) SUMMING(
  ROLLED for (long long i = 0; i < wide; i++) ADD(READ(data[i * step + THREAD])))

KERNEL(int_against_wide) SUMMING(
  ROLLED for (int i = THREAD; i < wide + THREAD; i++) ADD(READ(data[i])))

KERNEL(grid_stride) SUMMING(
  ROLLED for (int i = THREAD; i < n * THREADS - THREADS / 2; i += THREADS) ADD(READ(data[i])))

KERNEL(downward) SUMMING(
  ROLLED for (int i = n - 1; i >= 0; i--) ADD(READ(data[i * 32 + THREAD])))

KERNEL(run_time_stride) SUMMING(
  ROLLED for (int i = THREAD; i < n * step; i += step) ADD(READ(data[i])))

KERNEL(unequal_exit) SUMMING(
  ROLLED for (int i = THREAD; i != THREAD + 3 * n; i += 3) ADD(READ(data[i])))

KERNEL(nested) SUMMING(
  EACH_TURN { ROLLED for (int j = 0; j < rows; j++) ADD(READ(data[i * step + j * 32 + THREAD])); })

KERNEL(unrolled) SUMMING(for (int i = 0; i < n; i++) ADD(READ(data[i * step + THREAD])))

KERNEL(unrolled_constant_stride) SUMMING(
  _Pragma("unroll 4") for (int i = 0; i < n; i++) ADD(READ(data[i * 32 + THREAD])))

KERNEL(guarded_load) SUMMING(
  EACH_TURN ADD(i + THREAD % 4 < n - rows ? READ(data[i * 32 + THREAD]) : 1.0f))

KERNEL(scan) SUMMING(
  EACH_TURN { ADD(READ(data[i * step + THREAD])); out[(i + 1) * THREADS + THREAD] = sum; })

RESTRICTED_KERNEL(gather_constant) SUMMING(
  EACH_TURN { ADD(READ(data[READ(at[i + THREAD])])); out[(i + 1) * THREADS + THREAD] = sum; })

KERNEL(gather_without_stores) SUMMING(EACH_TURN ADD(READ(data[READ(at[i + THREAD])])))

// Only the index may be scouted: for all that the code shows, `out` overlaps `at`.
KERNEL(gather_with_stores) SUMMING(
  EACH_TURN { ADD(READ(data[READ(at[i + THREAD])])); out[(i + 1) * THREADS + THREAD] = sum; })

KERNEL(divided_index) SUMMING(
  EACH_TURN ADD(READ(data[(i + THREAD) / rows * step + (i + THREAD) % rows])))

// For one thread, the branch goes the same way in every turn.
KERNEL(divided_or_shifted) SUMMING(
  EACH_TURN {
    unsigned place = i + THREAD, width = rows + (THREAD & 1), row, column;
    if (width & (width - 1)) row = place / width, column = place % width;
    else row = place >> __popc(width - 1), column = place & (width - 1);
    ADD(READ(data[row * step + column]));
  })

KERNEL(divided_by_constant) SUMMING(EACH_TURN ADD(READ(data[i / 3 * step + i % 3 + THREAD])))

KERNEL(float_division) SUMMING(EACH_TURN sum += (READ(data[i * 32 + THREAD]) - sum) / (i + 1))

KERNEL(block_barrier) SUMMING(
  __shared__ float tile[1024];
  EACH_TURN {
    tile[threadIdx.x] = READ(data[i * 32 + THREAD]);
    __syncthreads();
    ADD(tile[blockDim.x - 1 - threadIdx.x]);
    __syncthreads();
  })

KERNEL(second_exit) SUMMING(
  EACH_TURN {
    if (i * 3 > 2 * n + rows) return;
    ADD(READ(data[i * 32 + THREAD]));
    out[THREADS + THREAD] = sum;
  })

KERNEL(trap_on_counter) SUMMING(
  EACH_TURN { if (i >= wide) __trap(); ADD(READ(data[i * 32 + THREAD])); })

// These are only ever disassembled. Most hold an ordinary load beside what forbids a scout.
#define BESIDE(...) SUMMING(EACH_TURN { __VA_ARGS__; ADD(data[i * 32 + THREAD]); })
#define FLAG_LOAD(kind) \
  int flag; \
  asm volatile("ld." kind ".global.b32 %0, [%1];" : "=r"(flag) : "l"(at + i) : "memory"); \
  sum += flag

__device__ __noinline__ float called(float x, float* out) { return out[1] = x * x; }

KERNEL(leave_volatile) BESIDE(sum += ((const volatile int*)at)[i])
KERNEL(leave_relaxed) BESIDE(FLAG_LOAD("relaxed.gpu"))
KERNEL(leave_acquire) BESIDE(FLAG_LOAD("acquire.gpu"))
KERNEL(leave_atomic) BESIDE(sum += atomicAdd(out + i, 1.0f))
KERNEL(leave_reduction) BESIDE(atomicAdd(out + i, sum))
KERNEL(leave_fence) BESIDE(__threadfence())
KERNEL(leave_call) BESIDE(sum = called(sum, out))

KERNEL(leave_exit_on_data) SUMMING(
  EACH_TURN { float x = data[i * 32 + THREAD]; if (x < 0) break; ADD(x); })

KERNEL(leave_chased_pointer) SUMMING(int next = THREAD; EACH_TURN { next = at[next]; ADD(next); })

// The gather must be left. A scout of the index itself would do no harm.
KERNEL(leave_stored_index) SUMMING(
  EACH_TURN { ADD(data[at[i + THREAD]]); ((int*)at)[i + THREAD + step] = (int)sum; })

KERNEL(leave_mbarrier) BESIDE(
  __shared__ unsigned long long barrier;
  int passed;
  asm volatile("{ .reg .pred p; mbarrier.test_wait.parity.shared.b64 p, [%1], %2;"
               "selp.b32 %0, 1, 0, p; }"
               : "=r"(passed) : "r"((unsigned)__cvta_generic_to_shared(&barrier)), "r"(i & 1)
               : "memory");
  sum += passed)

#if __CUDA_ARCH__ >= 900
KERNEL(leave_cluster_barrier) BESIDE(
  asm volatile("barrier.cluster.arrive; barrier.cluster.wait;" ::: "memory"))
KERNEL(leave_grid_dependency) BESIDE(asm volatile("griddepcontrol.wait;" ::: "memory"))
#endif
