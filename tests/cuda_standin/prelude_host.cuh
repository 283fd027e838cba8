// Spells the kernel language (docs/kernels.md) for the host, in the place of shaders/prelude_cuda.cuh. It includes no
// header: the smallest would take longer to compile than most kernels.

typedef unsigned int uint;
typedef long long int64_t;
typedef unsigned long long uint64_t;
typedef uint64_t Address;

struct alignas(8) uvec2 {
  uint x, y;
  uvec2() = default;
  uvec2(uint x, uint y) : x(x), y(y) {}
  explicit uvec2(uint all) : x(all), y(all) {}
};

struct alignas(16) uvec4 {
  uint x, y, z, w;
  uvec4() = default;
  uvec4(uint x, uint y, uint z, uint w) : x(x), y(y), z(z), w(w) {}
  explicit uvec4(uint all) : x(all), y(all), z(all), w(all) {}
};

pumice::standin::Thread* running;

#define GLOBAL(type, address, index) (*(type*)running->access((address) + (index) * sizeof(type), sizeof(type)))

#define KERNEL_ENTRY void pumice_kernel(Address arguments, uint first_group, uvec4 launch_parameters)
#define ARGUMENT(index) GLOBAL(Address, arguments, index)
#define GROUP_INDEX (first_group + running->group)
#define PARAMETERS launch_parameters
#define THREAD_INDEX running->index

// A section of its own lets the stand-in measure shared memory, and poison it for each group.
#define SHARED __attribute__((section("shared_memory")))
#define UNROLL
#define NO_UNROLL
#define OUT(type) type&
#define INOUT(type) type&
#define OUT_ARRAY
#define INOUT_ARRAY

#define group_barrier() running->barrier()
inline uint subgroup_shuffle(uint word, uint lane) { return running->exchange(word)[lane % 32u]; }
inline uint subgroup_shuffle_xor(uint word, uint mask) { return subgroup_shuffle(word, THREAD_INDEX ^ mask); }

#define load8(address, index) uint(GLOBAL(unsigned char, address, index))
#define load16(address, index) uint(GLOBAL(unsigned short, address, index))
#define load32(address, index) GLOBAL(uint, address, index)
#define load64(address, index) GLOBAL(uvec2, address, index)
#define load128(address, index) GLOBAL(uvec4, address, index)
#define store8(address, index, word) GLOBAL(unsigned char, address, index) = (unsigned char)(word)
#define store16(address, index, word) GLOBAL(unsigned short, address, index) = (unsigned short)(word)
#define store32(address, index, word) GLOBAL(uint, address, index) = (word)
#define store64(address, index, words) GLOBAL(uvec2, address, index) = (words)
#define store128(address, index, words) GLOBAL(uvec4, address, index) = (words)

// No other thread runs between a thread's barriers.
#define atomic32(operation, type, address, index, x) operation(GLOBAL(type, address, index), type(x))
#define atomicAdd(place, x) place += x
#define atomicMin(place, x) place = min(place, x)
#define atomicMax(place, x) place = max(place, x)
#define atomicAnd(place, x) place &= x
#define atomicOr(place, x) place |= x
#define atomicXor(place, x) place ^= x

// A barrier orders all of a group's accesses.
#define group_memory_barrier group_barrier
#define load32_coherent load32
#define load64_coherent load64
#define store32_coherent store32
#define store64_coherent store64

#define unfolded(x) (x)

#define floatBitsToUint(x) __builtin_bit_cast(uint, float(x))
#define uintBitsToFloat(x) __builtin_bit_cast(float, uint(x))
#define packDouble2x32(words) __builtin_bit_cast(double, words)
#define unpackDouble2x32(x) __builtin_bit_cast(uvec2, double(x))
#define isnan(x) bool(__builtin_isnan(x))
#define isinf(x) bool(__builtin_isinf(x))
inline int bitCount(uint x) { return x == 0u ? 0 : 1 + bitCount(x & (x - 1u)); }  // The built-in would need libgcc.
inline int findMSB(uint x) { return x == 0u ? -1 : 31 - __builtin_clz(x); }

// CUDA's overloads, and no more: it has none for integers of two widths.
#define INTEGER_FUNCTIONS(T, A, B)                       \
  inline T min(A a, B b) { return T(b) < T(a) ? b : a; } \
  inline T max(A a, B b) { return T(a) < T(b) ? b : a; }
INTEGER_FUNCTIONS(int, int, int)
INTEGER_FUNCTIONS(uint, uint, uint)
INTEGER_FUNCTIONS(uint, uint, int)
INTEGER_FUNCTIONS(uint, int, uint)
INTEGER_FUNCTIONS(int64_t, int64_t, int64_t)
INTEGER_FUNCTIONS(uint64_t, uint64_t, uint64_t)
INTEGER_FUNCTIONS(uint64_t, uint64_t, int64_t)
INTEGER_FUNCTIONS(uint64_t, int64_t, uint64_t)
template <typename T>
T abs(T x) { return x < 0 ? -x : x; }

// As in CUDA, the least of a number and a NaN is the number.
#define FLOAT_FUNCTIONS(T, f)                                       \
  inline T min(T a, T b) { return __builtin_fmin##f(a, b); }        \
  inline T max(T a, T b) { return __builtin_fmax##f(a, b); }        \
  inline T abs(T x) { return __builtin_fabs##f(x); }                \
  inline T floor(T x) { return __builtin_floor##f(x); }             \
  inline T ceil(T x) { return __builtin_ceil##f(x); }               \
  inline T trunc(T x) { return __builtin_trunc##f(x); }             \
  inline T sqrt(T x) { return __builtin_sqrt##f(x); }               \
  inline T inversesqrt(T x) { return 1 / __builtin_sqrt##f(x); }    \
  inline T ldexp(T x, int n) { return __builtin_ldexp##f(x, n); }   \
  inline T fma(T a, T b, T c) { return __builtin_fma##f(a, b, c); }
FLOAT_FUNCTIONS(float, f)
FLOAT_FUNCTIONS(double, )

template <typename T>
T clamp(T x, T low, T high) { return min(max(x, low), high); }

inline void umulExtended(uint a, uint b, uint& high, uint& low) {
  high = uint(uint64_t(a) * b >> 32);
  low = a * b;
}

// For shaders/condition_cuda.cuh, which is CUDA C++.
#define __global__
#define __device__
#define __cudart_builtin__
#ifdef SETS_CONDITIONS
extern "C" void cudaGraphSetConditional(uint64_t handle, uint value) { running->set_condition(handle, value); }
#endif
