#include "tokenizer.h"
#include "support/test.h"

static void write_file(const char *folder, const char *name, const char *contents) {
    FILE *file = fopen(text("%s/%s", folder, name), "w");
    EXPECT_TRUE(file && fputs(contents, file) >= 0 && fclose(file) == 0);
}

static void free_tokenizer(void *tokenizer) { gpt2_tokenizer_free(tokenizer); }

// In the files Ġ is a space, Ċ a newline, and Ã© the two bytes of é.
static gpt2_tokenizer *small_tokenizer() {
    const char *folder = temporary_folder();
    write_file(folder, "vocab.json",
               "{\"a\":0, \"b\":1, \"s\":2, \"1\":3, \"'\":4, \"Ġ\":5, \"Ċ\":6, \"Ã\":7, \"©\":8, \"<|endoftext|>\":9,"
               " \"bs\":10, \"ab\":11, \"Ġab\":12, \"aa\":13, \"'s\":14, \"Ã©\":15, \"aÃ©\":16, \"a1\":17, \"ĠĠ\":18}");
    // Editors change the ends of lines.
    write_file(folder, "merges.txt", "#version: 0.2\nb s\r\na b\rĠ ab \n\na a\n' s\nÃ ©\na Ã©\na 1\nĠ Ġ\n");
    gpt2_tokenizer *tokenizer = gpt2_tokenizer_load(folder);
    defer(free_tokenizer, tokenizer);
    return tokenizer;
}

static const struct {
    const char *text, *tokens;
} cases[] = {{"", ""},
             {"ab ab", " 11 12"},
             {"abs", " 0 10"},           // the lowest rank merges first
             {"aaa", " 13 0"},           // and of equals, the leftmost
             {"a1", " 0 3"},             // letters and digits are separate words
             {"b's", " 1 14"},           // so is a contraction
             {"aé", " 16"},              // é is a letter
             {"a   ab\n", " 0 18 12 6"}, // the last space goes with the next word
             {"a<|endoftext|>b", " 0 9 1"}};

TEST_TABLE(text_becomes_tokens_and_the_same_text_again, cases) {
    const gpt2_tokenizer *tokenizer = small_tokenizer();
    int32_t tokens[32];
    size_t count = gpt2_encode(tokenizer, cases[_i].text, tokens);
    EXPECT_TEXT(CAPTURE(for (size_t i = 0; i < count; i++) fprintf(out, " %d", tokens[i])), cases[_i].tokens);
    EXPECT_TEXT(CAPTURE(for (size_t i = 0; i < count; i++) gpt2_decode(tokenizer, tokens[i], out)), cases[_i].text);
}
