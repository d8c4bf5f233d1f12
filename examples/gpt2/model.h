// GPT-2 with a cache of keys and values. A function that fails prints why and ends the program.
#ifndef GPT2_MODEL_H
#define GPT2_MODEL_H

#include <tensorexpr/tensorexpr.h>

// How the weight matrices are stored; with GPT2_INT8 the embedding is f16. All else, the activations and the cache
// included, is f32.
typedef enum { GPT2_F32, GPT2_F16, GPT2_INT8 } gpt2_format;

typedef struct gpt2_model gpt2_model;

// Reads config.json and model.safetensors. The matrices last until te_close, and the rest as long as the scope.
gpt2_model *gpt2_load(te_context *ctx, const char *folder, gpt2_format format);
void gpt2_free(gpt2_model *model);

// The most tokens that the model can see.
int64_t gpt2_context_length(const gpt2_model *model);

// The logits for what follows `tokens`, the first of which stands at `position`. It assigns their keys and values to
// the cache, which must hold those of all earlier positions. Inside a record, the whole step is one plan.
te_tensor *gpt2_forward(const gpt2_model *model, te_tensor *tokens, int64_t position);

#endif
