// Loads and stores at a byte address: of one element, and of four that are aligned to their joint size.

// The sum is made in 64 bits: an array subscript would wrap at 4 GiB.
#define element(base, offset, size) ((base) + u64(i64(offset) * (size)))

#define scalar_bool(word) (int(word) != 0)

#define scalar_i32(word) int(word)

#define scalar_i64(word) (word)

#define scalar_f32(word) intBitsToFloat(int(word))

#define scalar_f64(word) int64BitsToDouble(word)

i32 load_u8(u64 at) { return int(uint(Bytes1(at).bits)); }

i32 load_i8(u64 at) { return bitfieldExtract(load_u8(at), 0, 8); }

b32 load_bool(u64 at) { return load_u8(at) != 0; }

f32 load_f16(u64 at) { return unpackHalf2x16(uint(Bytes2(at).bits)).x; }

f32 load_bf16(u64 at) { return uintBitsToFloat(uint(Bytes2(at).bits) << 16); }

i32 load_i32(u64 at) { return int(Bytes4(at).bits); }

f32 load_f32(u64 at) { return uintBitsToFloat(Bytes4(at).bits); }

i64 load_i64(u64 at) { return i64(packUint2x32(Bytes8(at).bits)); }

f64 load_f64(u64 at) { return packDouble2x32(Bytes8(at).bits); }

i32x4 load4_i8(u64 at) { return (ivec4(load_i32(at)) << ivec4(24, 16, 8, 0)) >> 24; }

i32x4 load4_u8(u64 at) { return (ivec4(load_i32(at)) >> ivec4(0, 8, 16, 24)) & 255; }

b32x4 load4_bool(u64 at) { return notEqual(load4_u8(at), ivec4(0)); }

f32x4 load4_f16(u64 at) {
    uvec2 bits = Bytes8(at).bits;
    return vec4(unpackHalf2x16(bits.x), unpackHalf2x16(bits.y));
}

f32x4 load4_bf16(u64 at) {
    uvec2 bits = Bytes8(at).bits;
    return uintBitsToFloat(uvec4(bits << 16, bits & 0xffff0000u).xzyw);
}

i32x4 load4_i32(u64 at) { return ivec4(Bytes16(at).bits); }

f32x4 load4_f32(u64 at) { return uintBitsToFloat(Bytes16(at).bits); }

i64x4 load4_i64(u64 at) {
    uvec4 low = Bytes16(at).bits, high = Bytes16(at + 16).bits;
    return i64x4(packUint2x32(low.xy), packUint2x32(low.zw), packUint2x32(high.xy), packUint2x32(high.zw));
}

f64x4 load4_f64(u64 at) { return int64BitsToDouble(load4_i64(at)); }

each i8 u8
void store_$(u64 at, i32 x) { Bytes1(at).bits = uint8_t(uint(x)); }

void store_bool(u64 at, b32 x) { store_u8(at, int(x)); }

// f16 holds x exactly, so it does not matter how the device rounds.
void store_f16(u64 at, f32 x) { Bytes2(at).bits = uint16_t(packHalf2x16(vec2(x, 0.0f))); }

void store_bf16(u64 at, f32 x) { Bytes2(at).bits = uint16_t(floatBitsToUint(x) >> 16); }

void store_i32(u64 at, i32 x) { Bytes4(at).bits = uint(x); }

void store_f32(u64 at, f32 x) { Bytes4(at).bits = floatBitsToUint(x); }

void store_i64(u64 at, i64 x) { Bytes8(at).bits = unpackUint2x32(u64(x)); }

void store_f64(u64 at, f64 x) { Bytes8(at).bits = unpackDouble2x32(x); }

each i8 u8
u32 pack4_$(i32x4 x) {
    ivec4 placed = (x & 255) << ivec4(0, 8, 16, 24);
    return uint(placed.x | placed.y | placed.z | placed.w);
}

uvec2 pack4_f16(f32x4 x) { return uvec2(packHalf2x16(x.xy), packHalf2x16(x.zw)); }

uvec2 pack4_bf16(f32x4 x) { return (floatBitsToUint(x.xz) >> 16) | (floatBitsToUint(x.yw) & 0xffff0000u); }

each i8 u8
void store4_$(u64 at, i32x4 x) { Bytes4(at).bits = pack4_$(x); }

void store4_bool(u64 at, b32x4 x) { store4_u8(at, ivec4(x)); }

each f16 bf16
void store4_$(u64 at, f32x4 x) { Bytes8(at).bits = pack4_$(x); }

void store4_i32(u64 at, i32x4 x) { Bytes16(at).bits = uvec4(x); }

void store4_f32(u64 at, f32x4 x) { Bytes16(at).bits = floatBitsToUint(x); }

void store4_i64(u64 at, i64x4 x) {
    Bytes16(at).bits = uvec4(unpackInt2x32(x.x), unpackInt2x32(x.y));
    Bytes16(at + 16).bits = uvec4(unpackInt2x32(x.z), unpackInt2x32(x.w));
}

void store4_f64(u64 at, f64x4 x) { store4_i64(at, doubleBitsToInt64(x)); }

each bool i8 u8 i32 i64 f16 bf16 f32 f64
// The first `count` of four elements.
#define store_some_$(at, size, x, count) \
    if ((count) >= 4) { \
        store4_$(at, x); \
    } else { \
        store_$(at, x[0]); \
        if ((count) > 1) store_$((at) + (size), x[1]); \
        if ((count) > 2) store_$((at) + 2 * (size), x[2]); \
    }
