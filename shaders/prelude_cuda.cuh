// Spells the kernel language (docs/kernels.md) in CUDA C++, with none of CUDA's headers, which would have to be found
// at run time and take longer to compile than most kernels. NVRTC is told to make every function a device function.

typedef unsigned int uint;
typedef long long int64_t;
typedef unsigned long long uint64_t;
typedef uint64_t Address;

// These copy field by field, as all of a kernel's structs do: NVRTC can hang on one that it passes as a whole.
// Global memory is reached through CUDA's own vectors, which keeps each access in one piece.
struct alignas(8) uvec2 {
  uint x, y;
  uvec2() = default;
  uvec2(uint x, uint y) : x(x), y(y) {}
  explicit uvec2(uint all) : x(all), y(all) {}
  explicit uvec2(uint2 words) : x(words.x), y(words.y) {}
  uvec2(const uvec2& other) : x(other.x), y(other.y) {}
  void operator=(const uvec2& other) { x = other.x, y = other.y; }
  uint2 whole() const { return make_uint2(x, y); }
};

struct alignas(16) uvec4 {
  uint x, y, z, w;
  uvec4() = default;
  uvec4(uint x, uint y, uint z, uint w) : x(x), y(y), z(z), w(w) {}
  explicit uvec4(uint all) : x(all), y(all), z(all), w(all) {}
  explicit uvec4(uint4 words) : x(words.x), y(words.y), z(words.z), w(words.w) {}
  uvec4(const uvec4& other) : x(other.x), y(other.y), z(other.z), w(other.w) {}
  void operator=(const uvec4& other) { x = other.x, y = other.y, z = other.z, w = other.w; }
  uint4 whole() const { return make_uint4(x, y, z, w); }
};

// Telling the compiler that the memory is global lets it move loads past stores to shared memory.
template <typename T>
__forceinline__ T* global_memory(Address address) {
  return static_cast<T*>(__cvta_global_to_generic(address));
}

#define KERNEL_ENTRY                                   \
  extern "C" __global__ __launch_bounds__(GROUP_SIZE) \
  void pumice_kernel(const Address* __restrict__ arguments, uint first_group, uint4 launch_parameters)
#define ARGUMENT(index) arguments[index]
#define GROUP_INDEX (first_group + blockIdx.x)
#define PARAMETERS uvec4(launch_parameters)
#define THREAD_INDEX threadIdx.x

#define SHARED __shared__
#define UNROLL _Pragma("unroll")
#define NO_UNROLL _Pragma("unroll 1")
#define OUT(type) type&
#define INOUT(type) type&
#define OUT_ARRAY
#define INOUT_ARRAY

#define group_barrier() __syncthreads()
#define subgroup_shuffle_xor(word, mask) __shfl_xor_sync(0xffffffffu, word, mask)
#define subgroup_shuffle(word, lane) __shfl_sync(0xffffffffu, word, lane)

// An index counts in units of the access's own size.
#define load8(address, index) uint(global_memory<unsigned char>(address)[index])
#define load16(address, index) uint(global_memory<unsigned short>(address)[index])
#define load32(address, index) global_memory<uint>(address)[index]
#define load64(address, index) uvec2(global_memory<uint2>(address)[index])
#define load128(address, index) uvec4(global_memory<uint4>(address)[index])
#define store8(address, index, word) global_memory<unsigned char>(address)[index] = (unsigned char)(word)
#define store16(address, index, word) global_memory<unsigned short>(address)[index] = (unsigned short)(word)
#define store32(address, index, word) global_memory<uint>(address)[index] = (word)
#define store64(address, index, words) global_memory<uint2>(address)[index] = (words).whole()
#define store128(address, index, words) global_memory<uint4>(address)[index] = (words).whole()
#define atomic32(operation, type, address, index, x) operation(global_memory<type>(address) + (index), type(x))

// A barrier orders all of a group's accesses.
#define group_memory_barrier group_barrier
#define load32_coherent load32
#define load64_coherent load64
#define store32_coherent store32
#define store64_coherent store64

#define unfolded(x) (x)

// GLSL's built-ins, where CUDA has none of the name.
#define floatBitsToUint(x) __float_as_uint(x)
#define uintBitsToFloat(x) __uint_as_float(x)
#define inversesqrt(x) rsqrt(x)
#define bitCount(x) __popc(x)
#define findMSB(x) (31 - __clz(x))

template <typename T>
T clamp(T x, T low, T high) {
  return min(max(x, low), high);
}

inline double packDouble2x32(uvec2 words) { return __hiloint2double(words.y, words.x); }
inline uvec2 unpackDouble2x32(double x) { return uvec2(__double2loint(x), __double2hiint(x)); }

inline void umulExtended(uint a, uint b, uint& high, uint& low) {
  high = __umulhi(a, b);
  low = a * b;
}
