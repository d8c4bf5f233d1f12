te_embed(te_backend_vk te_vk_preamble backend_vk/glsl/preamble.glsl)
te_embed(te_backend_vk te_vk_library backend_vk/glsl/primitives.glsl backend_vk/glsl/memory.glsl
         backend_vk/glsl/sorting.glsl)
