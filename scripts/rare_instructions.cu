// Instructions that the libraries in derive_encodings.py seldom or never use. This is compiled for
// its words and never run.

template <class T>
__device__ T sum(T a, T b) { return a + b; }
__device__ float4 sum(float4 a, float4 b) { return {a.x + b.x, a.y + b.y, a.z + b.z, a.w + b.w}; }
__device__ float2 sum(float2 a, float2 b) { return {a.x + b.x, a.y + b.y}; }

template <class T>
__device__ void sample(T* out, cudaTextureObject_t t, float4 p, int i) {
    const float2 d2 = {p.w, p.z};
    const T results[] = {
        tex1Dfetch<T>(t, i), tex1D<T>(t, p.x), tex2D<T>(t, p.x, p.y), tex3D<T>(t, p.x, p.y, p.z),
        tex1DLayered<T>(t, p.x, i), tex2DLayered<T>(t, p.x, p.y, i), texCubemap<T>(t, p.x, p.y, p.z),
        texCubemapLayered<T>(t, p.x, p.y, p.z, i), tex1DLod<T>(t, p.x, p.w),
        tex2DLod<T>(t, p.x, p.y, p.w), tex3DLod<T>(t, p.x, p.y, p.z, p.w),
        tex2DLayeredLod<T>(t, p.x, p.y, i, p.w), tex1DGrad<T>(t, p.x, p.y, p.z),
        tex2DGrad<T>(t, p.x, p.y, d2, d2), tex3DGrad<T>(t, p.x, p.y, p.z, p, p),
    };
    for (const T& result : results) out[i] = sum(out[i + 1], result), i += 32;
}

template <class T>
__device__ void read_and_write(T* out, cudaSurfaceObject_t s, int x, int y, int z) {
    out[x] = surf1Dread<T>(s, x);
    out[y] = surf2Dread<T>(s, x, y, cudaBoundaryModeClamp);
    out[z] = surf3Dread<T>(s, x, y, z, cudaBoundaryModeZero);
    out[x + y] = surf2DLayeredread<T>(s, x, y, z);
    surf1Dwrite(out[1], s, x);
    surf2Dwrite(out[2], s, x, y, cudaBoundaryModeZero);
    surf3Dwrite(out[3], s, x, y, z, cudaBoundaryModeClamp);
    surf2DLayeredwrite(out[4], s, x, y, z);
}

__device__ __forceinline__ void images(float4* out, unsigned long long handle) {
    const int i = threadIdx.x;
    sample((float*)out, handle, out[i], i);
    sample((float2*)out, handle, out[i], i);
    sample(out, handle, out[i], i);
    sample((int*)out, handle, out[i], i);
    out[i] = sum(tex2Dgather<float4>(handle, out[i].x, out[i].y, 0),
                 tex2Dgather<float4>(handle, out[i].z, out[i].w, 2));
    read_and_write((unsigned char*)out, handle, i, threadIdx.y, threadIdx.z);
    read_and_write((short*)out, handle, i, threadIdx.y, threadIdx.z);
    read_and_write((int*)out, handle, i, threadIdx.y, threadIdx.z);
    read_and_write((float2*)out, handle, i, threadIdx.y, threadIdx.z);
    read_and_write(out, handle, i, threadIdx.y, threadIdx.z);
    asm("txq.width.b32 %0, [%1];" : "=r"(*(int*)out) : "l"(handle));
    asm volatile("sured.b.add.1d.u32.trap [%0, {%1}], %1;" ::"l"(handle), "r"(i));
}

// A handle is in the constant bank, in a uniform register or in a register, by where it came from.
__global__ void by_parameter(float4* out, unsigned long long handle) { images(out, handle); }
__global__ void by_block(float4* out, const unsigned long long* h) { images(out, h[blockIdx.x]); }
__global__ void by_thread(float4* out, const unsigned long long* h) { images(out, h[threadIdx.x]); }

template <class T>
__device__ __forceinline__ void atomics(T* p, T* out) {
    const T v = out[threadIdx.x];
    out[1] = atomicMin(p + 1, v) + atomicMax(p + 2, v) + atomicAnd(p + 3, v) + atomicOr(p + 4, v) +
             atomicXor(p + 5, v) + atomicExch(p + 6, v) + atomicCAS(p + 7, v, v + 1) +
             atomicAdd(p + 8, v) + atomicAdd_block(p + 9, v) + atomicCAS_system(p, v, v + 2);
    atomicMin(p + 1, v), atomicMax(p + 2, v), atomicAnd(p + 3, v), atomicOr(p + 4, v);
    atomicXor(p + 5, v), atomicExch(p + 6, v), atomicAdd(p + 8, v), atomicAdd_system(p + 9, v);
}

__device__ __forceinline__ void every_atomic(void* p, void* out) {
    atomics((int*)p, (int*)out);
    atomics((unsigned*)p, (unsigned*)out);
    atomics((unsigned long long*)p, (unsigned long long*)out);
    *(unsigned*)out = atomicInc((unsigned*)p, 9) + atomicDec((unsigned*)p + 1, 9);
    *(float*)out += atomicAdd((float*)p, 1.5f);
    *(double*)out += atomicAdd((double*)p, 1.5);
    atomicAdd((float*)p, 2.5f), atomicAdd((double*)p, 2.5);
}

__global__ void atomic_spaces(long long* global, void* out, int which) {
    __shared__ long long shared[512];
    every_atomic(global + threadIdx.x, out);
    every_atomic(global, out);
    every_atomic(shared + threadIdx.x, out);
    every_atomic(shared + which, out);
    every_atomic(shared, out);
    every_atomic(threadIdx.x < which ? shared : global, out);
}

#define ONE(text) asm volatile(text : "+r"(a) : "r"(b), "r"(c))
// With each source in a register, in the constant bank and as an immediate.
#define EACH(text)                                           \
    ONE(text);                                               \
    asm volatile(text : "+r"(a) : "r"(parameter), "r"(c));   \
    asm volatile(text : "+r"(a) : "r"(b), "r"(parameter));   \
    asm volatile(text : "+r"(a) : "r"(0x1234), "r"(c));      \
    asm volatile(text : "+r"(a) : "r"(b), "r"(0x1234))

__global__ void integers(int* out, int parameter) {
    int a = out[threadIdx.x], b = out[threadIdx.x + 32], c = out[threadIdx.x + 64];
    EACH("dp4a.s32.u32 %0, %0, %1, %2;");
    EACH("dp2a.hi.u32.s32 %0, %0, %1, %2;");
    EACH("sad.s32 %0, %0, %1, %2;");
    EACH("vabsdiff4.u32.u32.u32.add %0, %0, %1, %2;");
    EACH("vabsdiff4.u32.u32.u32 %0, %0, %1, %2;");
    EACH("vmax2.s32.s32.s32 %0, %0, %1, %2;");
    EACH("mad24.lo.s32 %0, %0, %1, %2;");
    EACH("mad.hi.s32 %0, %0, %1, %2;");
    EACH("bfe.s32 %0, %0, %1, %2;");
    EACH("bfi.b32 %0, %0, %1, %2, 5;");
    EACH("prmt.b32.f4e %0, %0, %1, %2;");
    EACH("shf.l.wrap.b32 %0, %0, %1, %2;");
    EACH("cvt.pack.sat.u8.s32.b32 %0, %0, %1, %2;");
    EACH("fma.rn.sat.f16x2 %0, %0, %1, %2;");
    ONE("fns.b32 %0, %0, %1, %2;");
    ONE("bfind.shiftamt.s32 %0, %0;");
    ONE("cvt.sat.u8.s32 %0, %0;");
    ONE("cvt.sat.s16.s32 %0, %0;");
    ONE("match.all.sync.b32 %0, %0, %1;");
    ONE("movmatrix.sync.aligned.m8n8.trans.b16 %0, %0;");
    ONE("{ .reg .pred p; setp.lt.s32 p, %0, %1; bar.red.popc.u32 %0, 1, p; }");
    ONE("{ .reg .pred p; setp.lt.s32 p, %0, %1; bar.red.and.pred p, 2, 64, p; selp.b32 %0, %1, %2, p; }");
    ONE("bar.arrive %1, %2; bar.sync %2, 64; bar.sync 3, %1; bar.arrive 4, 64;");
    ONE("nanosleep.u32 %0; nanosleep.u32 20; pmevent 3; membar.cta; membar.gl; membar.sys;");
    ONE("{ .reg .b32 t; mov.u32 t, %%clock; add.u32 %0, %0, t; mov.u32 t, %%smid; add.u32 %0, %0, t; }");
    asm volatile("prefetch.global.L2 [%0]; prefetch.global.L1 [%0+64];" ::"l"(out + a));
#if __CUDA_ARCH__ >= 800
    ONE("redux.sync.min.s32 %0, %0, 0xffffffff; redux.sync.xor.b32 %0, %0, 0xffffffff;");
    asm volatile("discard.global.L2 [%0], 128;" ::"l"(out + b));
#endif
#if __CUDA_ARCH__ >= 890
    EACH("{ .reg .b16 t; cvt.rn.satfinite.e4m3x2.f32 t, %0, %1; cvt.rn.f16x2.e5m2x2 %0, t; }");
    EACH("{ .reg .b16 t; cvt.rn.satfinite.e5m2x2.f16x2 t, %1; cvt.rn.f16x2.e4m3x2 %0, t; }");
#endif
#if __CUDA_ARCH__ >= 900
    EACH("{ .reg .b32 t; add.s16x2 t, %0, %1; max.s16x2.relu %0, t, %2; }");
    EACH("{ .reg .b32 t; min.u32 t, %0, %1; min.u32 %0, t, %2; }");
#endif
    if (a == 77) asm volatile("brkpt;");
    if (a == 78) __trap();
    out[threadIdx.x] = a;
}

// Values that are the same across a warp are worked out on the uniform datapath.
__global__ void uniform(int* out, int parameter) {
    int a = blockIdx.x;
    const int b = blockIdx.y, c = blockIdx.z;
    for (int round = 0; round < parameter; ++round) {
        a = __brev(a) + __popc(a) + __clz(a) + __mulhi(a, b) + min(a, c) + (short)a + abs(a);
        a = __byte_perm(a, b, c) + (a << 5 >> 5) + (a > b ? c : parameter);
        asm("bfe.u32 %0, %0, %1, %2; bfe.s32 %0, %0, 3, 9;" : "+r"(a) : "r"(b), "r"(c));
        out[threadIdx.x] += a;
    }
}

__global__ void uniform_low_bits(int* out, int parameter) {
    int a = blockIdx.x;
    for (int round = 0; round < parameter; ++round) {
        asm("bfe.u32 %0, %0, 0, 7;" : "+r"(a));
        a += parameter;
        asm("szext.clamp.s32 %0, %0, 7;" : "+r"(a));
        out[a + threadIdx.x] += 1;
    }
}

__global__ void packed_bytes(int* out, const float* in) {
    asm("{ .reg .s32 t, u; cvt.rni.s32.f32 t, %1; cvt.rni.s32.f32 u, %2;"
        "cvt.pack.sat.s8.s32.b32 %0, t, u, %0; }"
        : "+r"(out[threadIdx.x])
        : "f"(in[threadIdx.x]), "f"(in[threadIdx.x + 32]));
}

#define MMA(text)                                                                  \
    asm volatile("mma" text                                                        \
                 : "+r"(d[0]), "+r"(d[1]), "+r"(d[2]), "+r"(d[3])                  \
                 : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(a[4]), "r"(a[5]), \
                   "r"(a[6]), "r"(a[7]), "r"(a[8]))
#if __CUDACC_VER_MAJOR__ >= 12
#define SPARSE ".sp::ordered_metadata"
#else
#define SPARSE ".sp"
#endif
#define D2 "{%0,%1}"
#define D4 "{%0,%1,%2,%3}"

__global__ void matrices(int* out) {
    int a[9], d[4] = {};
    for (int i = 0; i < 9; ++i) a[i] = out[threadIdx.x + 32 * i];
    MMA(".sync.aligned.m8n8k32.row.col.s32.u4.s4.s32 " D2 ", {%4}, {%5}, " D2 ";");
    MMA(".sync.aligned.m8n8k128.row.col.s32.b1.b1.s32.xor.popc " D2 ", {%4}, {%5}, " D2 ";");
    MMA(".sync.aligned.m16n8k8.row.col.f16.f16.f16.f16 " D2 ", {%4,%5}, {%6}, " D2 ";");
#if __CUDA_ARCH__ >= 800
#define A4 ", {%4,%5,%6,%7}, "
    MMA(".sync.aligned.m16n8k256.row.col.s32.b1.b1.s32.and.popc " D4 A4 "{%8,%9}, " D4 ";");
    MMA(SPARSE ".sync.aligned.m16n8k32.row.col.f16.f16.f16.f16 " D2 A4 "{%8,%9,%10,%11}, " D2 ", %12, 1;");
    MMA(SPARSE ".sync.aligned.m16n8k64.row.col.s32.u8.s8.s32 " D4 A4 "{%8,%9,%10,%11}, " D4 ", %12, 0;");
#endif
#if __CUDA_ARCH__ >= 890
    MMA(".sync.aligned.m16n8k32.row.col.f32.e4m3.e5m2.f32 " D4 A4 "{%8,%9}, " D4 ";");
    MMA(SPARSE ".sync.aligned.m16n8k64.row.col.f32.e4m3.e4m3.f32 " D4 A4 "{%8,%9,%10,%11}, " D4 ", %12, 0;");
#endif
    for (int i = 0; i < 4; ++i) out[threadIdx.x + 32 * i] = d[i];
}

#if __CUDA_ARCH__ == 900
#define WGMMA(text)                                                                      \
    asm volatile("wgmma.fence.sync.aligned; wgmma.mma_async" text                        \
                 "wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 0;"     \
                 : "+r"(d[0]), "+r"(d[1]), "+r"(d[2]), "+r"(d[3])                        \
                 : "l"(a), "l"(b), "r"(out[threadIdx.x]))
#define REGISTERS ", {%6,%6,%6,%6}, "

__global__ void warpgroups(int* out, long long a, long long b) {
    int d[4] = {};
    WGMMA(".sp.sync.aligned.m64n8k32.f32.f16.f16 " D4 ", %4, %5, %6, 1, 1, 1, 1, 0, 0;");
    WGMMA(".sp.sync.aligned.m64n8k32.f32.bf16.bf16 " D4 REGISTERS "%5, %6, 0, 1, 1, 1, 1;");
    WGMMA(".sp.sync.aligned.m64n8k64.f32.e4m3.e5m2 " D4 ", %4, %5, %6, 0, 0, 1, 1;");
    WGMMA(".sp.sync.aligned.m64n8k16.f32.tf32.tf32 " D4 ", %4, %5, %6, 0, 1, 1, 1;");
    WGMMA(".sp.sync.aligned.m64n8k64.f32.e5m2.e4m3 " D4 ", %4, %5, %6, 0, 1, 1, 1;");
    WGMMA(".sp.sync.aligned.m64n8k64.s32.s8.u8 " D4 ", %4, %5, %6, 0, 1;");
    WGMMA(".sync.aligned.m64n8k32.s32.s8.u8 " D4 REGISTERS "%5, 1;");
    WGMMA(".sync.aligned.m64n8k256.s32.b1.b1.and.popc " D4 ", %4, %5, 1;");
    for (int i = 0; i < 4; ++i) out[threadIdx.x + 128 * i] = d[i];
}
#endif

#if __CUDA_ARCH__ >= 900
#define COPY(text) asm volatile(text ::"l"(global), "r"(shared), "r"(n) : "memory")
#define COMPLETING ".mbarrier::complete_tx::bytes"

__global__ void bulk_copies(char* global, int shared, int n) {
    COPY("cp.async.bulk.shared::cluster.global" COMPLETING " [%1], [%0], %2, [%1+8];");
    COPY("cp.async.bulk.shared::cluster.shared::cta" COMPLETING " [%1], [%1+64], %2, [%1+8];");
    COPY("cp.async.bulk.global.shared::cta.bulk_group [%0], [%1], %2;");
    COPY("cp.async.bulk.prefetch.L2.global [%0], %2;");
    COPY("cp.reduce.async.bulk.global.shared::cta.bulk_group.add.u32 [%0], [%1], %2;");
    COPY("cp.async.bulk.prefetch.tensor.2d.L2.global [%0, {%2,%2}];");
    COPY("cp.reduce.async.bulk.tensor.3d.global.shared::cta.min.bulk_group [%0, {%2,%2,%2}], [%1];");
    COPY("st.async.shared::cluster" COMPLETING ".u32 [%1], %2, [%1+8];");
    COPY("red.async.relaxed.cluster.shared::cluster" COMPLETING ".add.u32 [%1], %2, [%1+8];");
    COPY("mbarrier.inval.shared.b64 [%1];");
    COPY("fence.proxy.async; fence.proxy.alias; fence.acq_rel.cluster;");
}
#endif
