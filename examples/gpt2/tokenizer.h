// GPT-2's tokenizer: byte-level BPE. A function that fails prints why and ends the program.
#ifndef GPT2_TOKENIZER_H
#define GPT2_TOKENIZER_H

#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

typedef struct gpt2_tokenizer gpt2_tokenizer;

// Reads vocab.json and merges.txt.
gpt2_tokenizer *gpt2_tokenizer_load(const char *folder);
void gpt2_tokenizer_free(gpt2_tokenizer *tokenizer);

// The token that ends a text, and starts one that has no prompt.
int32_t gpt2_end_of_text(const gpt2_tokenizer *tokenizer);

// `text` is UTF-8, and `tokens` has room for one token for each byte. Returns how many there are.
size_t gpt2_encode(const gpt2_tokenizer *tokenizer, const char *text, int32_t tokens[]);

// Writes the token's bytes, which may be part of a character.
void gpt2_decode(const gpt2_tokenizer *tokenizer, int32_t token, FILE *out);

#endif
