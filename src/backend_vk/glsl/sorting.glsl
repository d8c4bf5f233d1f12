// Entries of a sort: a key that orders as an unsigned integer, and a position that breaks ties.
// A `pair` has 32 bits for each, and a `long_pair` 64.

u32 order_i32(i32 x) { return u32(x) ^ 0x80000000u; }

u64 order_i64(i64 x) { return u64(x) ^ 0x8000000000000000ul; }

// All NaNs are equal and last, and -0 equals 0.
u32 order_f32(f32 x) {
    u32 sign = 0x80000000u, magnitude = bits_of_f32(x) & ~sign;
    return magnitude > 0x7f800000u ? ~0u : bits_of_f32(x) >= sign ? sign - magnitude : sign + magnitude;
}

u64 order_f64(f64 x) {
    u64 sign = 0x8000000000000000ul, magnitude = bits_of_f64(x) & ~sign;
    return magnitude > 0x7ff0000000000000ul ? ~0ul : bits_of_f64(x) >= sign ? sign - magnitude : sign + magnitude;
}

#define pair_of(key, position) uvec2(key, position)

#define long_pair_of(key, position) u64vec2(key, position)

bool pair_precedes(uvec2 a, uvec2 b) { return packUint2x32(a.yx) < packUint2x32(b.yx); }

bool long_pair_precedes(u64vec2 a, u64vec2 b) { return or_b32(a.x < b.x, and_b32(a.x == b.x, a.y < b.y)); }

uvec2 load_pair(u64 base, i64 offset) { return Bytes8(element(base, offset, 8)).bits; }

u64vec2 load_long_pair(u64 base, i64 offset) {
    uvec4 bits = Bytes16(element(base, offset, 16)).bits;
    return u64vec2(packUint2x32(bits.xy), packUint2x32(bits.zw));
}

void store_pair(u64 base, i64 offset, uvec2 x) { Bytes8(element(base, offset, 8)).bits = x; }

void store_long_pair(u64 base, i64 offset, u64vec2 x) {
    Bytes16(element(base, offset, 16)).bits = uvec4(unpackUint2x32(x.x), unpackUint2x32(x.y));
}
