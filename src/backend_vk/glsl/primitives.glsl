// The primitives of the kernel dialect, in GLSL.

each b32 i32 u32 i64 u64 f32 f64
#define splat_$(x) $(x)

each i32 u32 i64 u64 f32 f64
#define eq_$(a, b) ((a) == (b))

each i32 u32 i64 u64 f32 f64
#define ne_$(a, b) ((a) != (b))

each i32 u32 i64 u64 f32 f64
#define lt_$(a, b) ((a) < (b))

each i32 u32 i64 u64 f32 f64
#define le_$(a, b) ((a) <= (b))

each i32 u32 i64 u64 f32 f64
#define gt_$(a, b) ((a) > (b))

each i32 u32 i64 u64 f32 f64
#define ge_$(a, b) ((a) >= (b))

// Functions, so that both operands are computed and nothing branches.
bool and_b32(bool a, bool b) { return a && b; }

bool or_b32(bool a, bool b) { return a || b; }

#define xor_b32(a, b) ((a) != (b))

#define not_b32(a) (!(a))

each b32 i32 u32 i64 u64 f32 f64
$ select_$(bool condition, $ a, $ b) { return condition ? a : b; }

#define any_lane(condition) (condition)

each f32 f64
$ fma_$($ a, $ b, $ c) {
    precise $ sum = fma(a, b, c);
    return sum;
}

// A GPU's root may be an ulp off. What its square lacks tells whether a neighbour is nearer. It is squared in halves of
// 12 bits, which is exact with or without FMA, unless a part is flushed or overflows.
f32 sqrt_f32(f32 x) {
    precise f32 rough = sqrt(x);
    const u32 bits = bits_of_f32(rough);
    precise f32 high = f32_of_bits(bits & 0xfffff000u), low = rough - high;
    precise f32 rest = x - high * high - 2.0f * high * low - low * low;
    precise f32 above = f32_of_bits(bits + 1u), below = f32_of_bits(bits - 1u);
    precise f32 nearest = rest > rough * (above - rough) ? above : rest <= rough * (below - rough) ? below : rough;
    return and_b32(x > 1e-20f, x < 1e38f) ? nearest : rough;
}

#define sqrt_f64(x) sqrt(x)

each f32 f64
#define floor_$(x) floor(x)

#define bits_of_f32(x) floatBitsToUint(x)

#define f32_of_bits(x) uintBitsToFloat(x)

#define bits_of_f64(x) doubleBitsToUint64(x)

#define f64_of_bits(x) uint64BitsToDouble(x)

each i32 u32 i64 u64 f32 f64
#define convert_i32_$(x) i32(x)

each i32 u32 i64 u64 f32 f64
#define convert_u32_$(x) u32(x)

each u32 i64 u64 f32 f64
#define convert_i64_$(x) i64(x)

// Mesa 22 takes i64(x) < 0 to be false for every 32-bit x.
i64 convert_i64_i32(i32 x) { return packInt2x32(ivec2(x, x >> 31)); }

each i32 u32 i64 u64 f32 f64
#define convert_u64_$(x) u64(x)

each i32 u32 i64 u64 f32 f64
#define convert_f32_$(x) f32(x)

each i32 u32 i64 u64 f32 f64
#define convert_f64_$(x) f64(x)

each u32 u64
#define quotient_$(a, b) ((a) / (b))

// Vulkan lets a quotient be 2.5 ulps off. One Newton step makes it exact wherever it can be. A huge divisor is scaled
// down first, because a GPU multiplies by its reciprocal, which would be flushed to 0. A software device needs neither,
// and its fma rounds twice, so that the step would move a right quotient.
f32 div_f32(f32 dividend, f32 divisor) {
    if (DIVIDES_EXACTLY) {
        precise f32 quotient = dividend / divisor;
        return quotient;
    }
    const f32 factor = abs(divisor) > 1e36f ? 0.0625f : 1.0f;
    precise f32 a = dividend * factor, b = divisor * factor;
    precise f32 rough = a / b;
    precise f32 rest = fma(-rough, b, a);
    precise f32 refined = fma(rest, 1.0f / b, rough);
    return and_b32(rest != 0.0f, abs(refined) < highest_f32()) ? refined : rough;
}

// False, but no compiler can tell.
#define NEVER (int(step) < 0)

// Of loop indices, which are never negative.
#define over(a, b) index(uindex(a) / uindex(b))

#define modulo(a, b) index(uindex(a) % uindex(b))

// `word` has the extent in its low half, and in its high half the reciprocal that launch.c puts there.
i32 over_extent(i32 a, i64 word) {
    u32 high, low;
    umulExtended(u32(a) << 1, u32(word >> 32), high, low);
    return i32(high >> (findMSB(i32(word) - 1) + 1));
}

#define pieces(count, size) over((count) + (size) - 1, size)

each i32 f32
#define swap_$(x, distance) subgroupShuffleXor(x, distance)

#define swap_i64(x, distance) packInt2x32(subgroupShuffleXor(unpackInt2x32(x), distance))

#define swap_f64(x, distance) packDouble2x32(subgroupShuffleXor(unpackDouble2x32(x), distance))

// Numbers the invocations so that each subgroup has a run of them.
#define subgroup_thread() (gl_SubgroupID * gl_SubgroupSize + gl_SubgroupInvocationID)

f32 f32_of_f16_bits(u32 bits) { return unpackHalf2x16(bits).x; }

// A GPU is slow to convert integers. So the field stays where it is, as the fraction of a float whose exponent makes
// its last bit 1. With a constant shift that takes one logical op and one subtraction.
f32 signed_field(i32 word, i32 shift, i32 bits) {
    const i32 low = shift & 15, zero = (150 - low) << 23 | 1 << (low + bits - 1);
    precise f32 value = intBitsToFloat((word >> (shift & 16) & ((1 << bits) - 1) << low) ^ zero) - intBitsToFloat(zero);
    return value;
}

#define decode_int4_i32(word, shift) signed_field(word, shift, 4)

#define decode_int2_i32(word, shift) signed_field(word, shift, 2)

// OpSDot, whose format 0 is four signed bytes in a word.
#define dot_bytes(a, b) op_sdot(a, b, 0)
spirv_instruction(capabilities = [6018, 6019], id = 4450) i32 op_sdot(i32 a, i32 b, spirv_literal int format);

// Each code moves to the top of its byte, which gives the byte its sign.
#define dot_codes(word, shift, bytes, bits) \
    (dot_bytes(word << (8 - bits - shift) & 0x01010101 * (256 - (256 >> bits)), bytes) >> (8 - bits))

#define dot_int4_i32(word, shift, bytes) dot_codes(word, shift, bytes, 4)

#define dot_int2_i32(word, shift, bytes) dot_codes(word, shift, bytes, 2)

// exp(x) for a fold's weights, by the device's exp2. This one errs by about |x| ulps, which 16-bit weights do not show.
f32 rough_weight_of(f32 x) { return exp2(x * 1.44269504f); }

// For an x that does not overflow. It makes up for the rounding of the exponent.
f32 weight_of(f32 x) {
    const f32 bounded = x < -128.0f ? -128.0f : x;
    precise f32 exponent = bounded * 1.44269504f;
    const f32 power = exp2(exponent);
    return fma(power, fma(exponent, -0.693147181f, bounded), power);
}

// For any x.
f32 any_weight_of(f32 x) { return x > 88.7228317f ? highest_f32() : weight_of(x); }
