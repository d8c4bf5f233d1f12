#version 460
#extension GL_EXT_buffer_reference : require
#extension GL_EXT_control_flow_attributes : require
#extension GL_EXT_shader_8bit_storage : require
#extension GL_EXT_shader_16bit_storage : require
#extension GL_EXT_shader_explicit_arithmetic_types_int64 : require
#extension GL_EXT_spirv_intrinsics : require
#extension GL_KHR_shader_subgroup_shuffle : require

#define b32 bool
#define i32 int
#define u32 uint
#define i64 int64_t
#define u64 uint64_t
#define f32 float
#define f64 double
#define b32x4 bvec4
#define i32x4 ivec4
#define i64x4 i64vec4
#define f32x4 vec4
#define f64x4 dvec4
#define fn
#define rare_fn
#define let precise
#define TE_REPEAT(name, count) [[unroll]] for (int name = 0; name < count; name++)

layout(buffer_reference, buffer_reference_align = 1) buffer Bytes1 { uint8_t bits; };
layout(buffer_reference, buffer_reference_align = 2) buffer Bytes2 { uint16_t bits; };
layout(buffer_reference, buffer_reference_align = 4) buffer Bytes4 { uint bits; };
layout(buffer_reference, buffer_reference_align = 8) buffer Bytes8 { uvec2 bits; };
layout(buffer_reference, buffer_reference_align = 16) buffer Bytes16 { uvec4 bits; };
layout(buffer_reference, buffer_reference_align = 8) restrict readonly buffer Word { i64 value; };
