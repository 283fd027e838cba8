// Spells the kernel language (docs/kernels.md) in GLSL. The version and the flags of kernel.cc come before it.
#extension GL_EXT_buffer_reference : require
#extension GL_EXT_buffer_reference_uvec2 : require
#extension GL_EXT_control_flow_attributes : require
#extension GL_EXT_shader_8bit_storage : require
#extension GL_EXT_shader_16bit_storage : require
#extension GL_EXT_shader_explicit_arithmetic_types_int64 : require
#extension GL_KHR_shader_subgroup_basic : require
#extension GL_KHR_shader_subgroup_shuffle : require

layout(local_size_x = GROUP_SIZE) in;

// Not a 64-bit integer: some devices have addresses and no such type.
#define Address uvec2

layout(buffer_reference, std430, buffer_reference_align = 8) readonly buffer AddressTable { Address at[]; };
layout(push_constant, std430) uniform LaunchConstants {
  AddressTable arguments;  // Byte 0.
  uint first_group;        // Byte 8. A launch may be cut into several dispatches.
  uvec4 parameters;        // Byte 16.
} launch;

#define KERNEL_ENTRY void main()
#define ARGUMENT(index) launch.arguments.at[index]
#define GROUP_INDEX (launch.first_group + gl_WorkGroupID.x)
#define PARAMETERS launch.parameters
#define SUBGROUP_LANE gl_SubgroupInvocationID
#if SIMD_LANES
// The same number. For the built-in one, a CPU driver makes a division in each lane.
#define THREAD_INDEX (gl_SubgroupID * SIMD_LANES + SUBGROUP_LANE)
#else
#define THREAD_INDEX gl_LocalInvocationID.x
#endif

#define SHARED shared
#define UNROLL [[unroll]]
#define NO_UNROLL [[dont_unroll]]
#define OUT(type) out type
#define INOUT(type) inout type
#define OUT_ARRAY out
#define INOUT_ARRAY inout

#define group_barrier() barrier()
void group_memory_barrier() {
  groupMemoryBarrier();
  barrier();
}
#define subgroup_shuffle_xor(word, mask) subgroupShuffleXor(word, mask)
#define subgroup_shuffle(word, lane) subgroupShuffle(word, lane)

// An index counts in units of the access's own size. A driver may scale it to bytes in 32 bits, so a wide one is added to
// the address.
#if WIDE_OFFSETS
#define PLACE(Memory, bytes, address, index) \
  Memory(unpackUint2x32(packUint2x32(address) + uint64_t(index) * uint64_t(bytes))).at[0]
#else
#define PLACE(Memory, bytes, address, index) Memory(address).at[index]
#endif

#if ALL_COHERENT
#define GLOBAL coherent buffer
#else
#define GLOBAL buffer
#endif

layout(buffer_reference, std430, buffer_reference_align = 4) GLOBAL Memory32 { uint at[]; };
#define load32(address, index) PLACE(Memory32, 4, address, index)
#define store32(address, index, word) PLACE(Memory32, 4, address, index) = (word)

// `type` is int or uint.
layout(buffer_reference, std430, buffer_reference_align = 4) GLOBAL Memory_int { int at[]; };
#define Memory_uint Memory32
#define atomic32(operation, type, address, index, x) operation(PLACE(Memory_##type, 4, address, index), type(x))

// A word of `parts` narrow values, for a device that cannot address them. Buffers are aligned and padded to words.
// Atomics leave the other parts as they are, whoever writes them meanwhile; a bit that is to stay never changes.
#define PART_SHIFT(index, parts) (uint(index) % parts * (32u / parts))
#define PART_MASK(parts) ((1u << 32u / parts) - 1u)
#define load_part(address, index, parts) \
  ((load32(address, (index) / parts) >> PART_SHIFT(index, parts)) & PART_MASK(parts))
#define store_part(address, index, word, parts)                                                    \
  (atomicAnd(load32(address, (index) / parts), ~((~(word) & PART_MASK(parts)) << PART_SHIFT(index, parts))), \
   atomicOr(load32(address, (index) / parts), ((word) & PART_MASK(parts)) << PART_SHIFT(index, parts)))

#if DEVICE_HAS_STORAGE8
layout(buffer_reference, std430, buffer_reference_align = 1) GLOBAL Memory8 { uint8_t at[]; };
#define load8(address, index) uint(PLACE(Memory8, 1, address, index))
#define store8(address, index, word) PLACE(Memory8, 1, address, index) = uint8_t(word)
#else
#define load8(address, index) load_part(address, index, 4u)
#define store8(address, index, word) store_part(address, index, word, 4u)
#endif

#if DEVICE_HAS_STORAGE16
layout(buffer_reference, std430, buffer_reference_align = 2) GLOBAL Memory16 { uint16_t at[]; };
#define load16(address, index) uint(PLACE(Memory16, 2, address, index))
#define store16(address, index, word) PLACE(Memory16, 2, address, index) = uint16_t(word)
#else
#define load16(address, index) load_part(address, index, 2u)
#define store16(address, index, word) store_part(address, index, word, 2u)
#endif

// What these store, the rest of the group can load after a group_memory_barrier().
layout(buffer_reference, std430, buffer_reference_align = 4) coherent buffer Coherent32 { uint at[]; };
layout(buffer_reference, std430, buffer_reference_align = 8) coherent buffer Coherent64 { uvec2 at[]; };
#define load32_coherent(address, index) Coherent32(address).at[index]
#define load64_coherent(address, index) Coherent64(address).at[index]
#define store32_coherent(address, index, word) Coherent32(address).at[index] = (word)
#define store64_coherent(address, index, words) Coherent64(address).at[index] = (words)

#if PAIRED_WORDS
// A CPU driver gathers and scatters each component by itself, so half as many, twice as wide, take half the time.
layout(buffer_reference, std430, buffer_reference_align = 8) GLOBAL Memory64 { uint64_t at[]; };
layout(buffer_reference, std430, buffer_reference_align = 16) GLOBAL Memory128 { u64vec2 at[]; };
uvec4 split_pairs(u64vec2 pairs) { return uvec4(unpackUint2x32(pairs.x), unpackUint2x32(pairs.y)); }
u64vec2 join_pairs(uvec4 words) { return u64vec2(packUint2x32(words.xy), packUint2x32(words.zw)); }
#define load64(address, index) unpackUint2x32(PLACE(Memory64, 8, address, index))
#define load128(address, index) split_pairs(PLACE(Memory128, 16, address, index))
#define store64(address, index, words) PLACE(Memory64, 8, address, index) = packUint2x32(words)
#define store128(address, index, words) PLACE(Memory128, 16, address, index) = join_pairs(words)
#else
layout(buffer_reference, std430, buffer_reference_align = 8) GLOBAL Memory64 { uvec2 at[]; };
layout(buffer_reference, std430, buffer_reference_align = 16) GLOBAL Memory128 { uvec4 at[]; };
#define load64(address, index) PLACE(Memory64, 8, address, index)
#define load128(address, index) PLACE(Memory128, 16, address, index)
#define store64(address, index, words) PLACE(Memory64, 8, address, index) = (words)
#define store128(address, index, words) PLACE(Memory128, 16, address, index) = (words)
#endif

// A zero, or an operand of a product or quotient. Where the driver folds x * 0 or 0 / x to 0, it must not
// learn that the operand is constant: launches are one-dimensional, so the group's z is a zero that it cannot see.
#if DEVICE_FOLDS_ZERO
float unfolded(float x) { return uintBitsToFloat(floatBitsToUint(x) | gl_WorkGroupID.z); }
#if DEVICE_HAS_F64
double unfolded(double x) { return packDouble2x32(unpackDouble2x32(x) | gl_WorkGroupID.z); }
#endif
#else
#define unfolded(x) (x)
#endif
