// For kernels that treat a subgroup as one SIMD register (docs/kernels.md), and count in 32 bits.
#define SIMD_LANE gl_SubgroupInvocationID
#define SIMD_REGISTER gl_SubgroupID

// The driver sees that these are constant for each lane only where they are computed before any loop or branch.
bool is_lane[SIMD_LANES];
void start_lanes() {
  UNROLL for (uint i = 0u; i < SIMD_LANES; ++i) is_lane[i] = SIMD_LANE == i;
}

// `first` is added to the address, so that loads that differ by a constant share all their arithmetic.
#if PAIRED_WORDS
#define NEAR(Memory, bytes, address, first, more) \
  Memory(unpackUint2x32(packUint2x32(address) + uint64_t(first) * uint64_t(bytes))).at[more]
#else
#define NEAR(Memory, bytes, address, first, more) Memory(address).at[(first) + (more)]
#endif

// Unless they are volatile, the driver compares each load with every other, which doubles its time to compile.
layout(buffer_reference, std430, buffer_reference_align = 4) volatile buffer Words32 { uint at[]; };
layout(buffer_reference, std430, buffer_reference_align = 8) volatile buffer Words64 { uvec2 at[]; };
layout(buffer_reference, std430, buffer_reference_align = 16) volatile buffer Words128 { uvec4 at[]; };
#define load8_common(address, first, more) load8(address, (first) + (more))
#define load16_common(address, first, more) load16(address, (first) + (more))
#define load32_common(address, first, more) NEAR(Words32, 4, address, first, more)
#define load64_common(address, first, more) NEAR(Words64, 8, address, first, more)
#define load128_common(address, first, more) NEAR(Words128, 16, address, first, more)

// All lanes load what each wants and keep their own. The driver makes that one vector load, or one insertion for each
// lane, where its gather has a test and a branch for each.
#define LOAD_BY_LANE(name, load, Words, Choice)                                    \
  Words name(Address address, uint first, uint more, uint stride) {                \
    Words own = load(address, first, more);                                        \
    UNROLL for (uint i = 1u; i < SIMD_LANES; ++i) {                                \
      own = mix(own, load(address, first, more + i * stride), Choice(is_lane[i])); \
    }                                                                              \
    return own;                                                                    \
  }
LOAD_BY_LANE(load8_by_lane, load8_common, uint, bool)
LOAD_BY_LANE(load16_by_lane, load16_common, uint, bool)
LOAD_BY_LANE(load32_by_lane, load32_common, uint, bool)
LOAD_BY_LANE(load64_by_lane, load64_common, uvec2, bvec2)
LOAD_BY_LANE(load128_by_lane, load128_common, uvec4, bvec4)

// Every store is a scatter, which costs no more for pairs of words. `first_pair` counts in 8 bytes.
void store_two_registers(Address address, uint first_pair, uint low, uint high) {
  uint source = 2u * SIMD_LANE % SIMD_LANES;
  uvec2 from_low = uvec2(subgroupShuffle(low, source), subgroupShuffle(low, source + 1u));
  uvec2 from_high = uvec2(subgroupShuffle(high, source), subgroupShuffle(high, source + 1u));
  store64(address, first_pair + SIMD_LANE, mix(from_low, from_high, bvec2(2u * SIMD_LANE >= SIMD_LANES)));
}
