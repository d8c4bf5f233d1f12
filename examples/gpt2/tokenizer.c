// The files spell each byte as a printable character, so all work on words is done in that spelling.
#include "tokenizer.h"

#include "folder.h"

#define PCRE2_CODE_UNIT_WIDTH 8

#include <errno.h>
#include <pcre2.h>
#include <stdlib.h>
#include <string.h>

#define END_OF_TEXT "<|endoftext|>"

// PCRE2's \s is not quite Unicode's white space.
#define SPACE "\\p{Z}\\t-\\r\\x{85}"
static const char word_pattern[] = "'s|'t|'re|'ve|'m|'ll|'d| ?\\p{L}+| ?\\p{N}+| ?[^" SPACE "\\p{L}\\p{N}]+|"
                                   "[" SPACE "]+(?![^" SPACE "])|[" SPACE "]+";

enum { BYTES = 256, CHARACTERS = 2 * BYTES };

struct gpt2_tokenizer {
    json_t *tokens; // by spelling
    json_t *ranks;  // of the merges, by "left right"
    const char **spellings;
    size_t token_count;
    pcre2_code *words;
    unsigned character_of[BYTES];
    unsigned char byte_of[CHARACTERS];
};

// The printable bytes of Latin-1 stand for themselves, and the others take the characters from 256 on.
static void assign_characters(gpt2_tokenizer *tokenizer) {
    unsigned spare = BYTES;
    for (unsigned byte = 0; byte < BYTES; byte++) {
        bool is_printable = (byte > ' ' && byte < 0x7f) || (byte > 0xa0 && byte != 0xad);
        tokenizer->character_of[byte] = is_printable ? byte : spare++;
        tokenizer->byte_of[tokenizer->character_of[byte]] = (unsigned char)byte;
    }
}

static void read_vocabulary(gpt2_tokenizer *tokenizer, const char *folder) {
    tokenizer->tokens = read_json_object(folder, "vocab.json");
    tokenizer->token_count = json_object_size(tokenizer->tokens);
    tokenizer->spellings = allocate(tokenizer->token_count, sizeof(char *));
    const char *spelling = nullptr;
    json_t *number = nullptr;
    json_object_foreach(tokenizer->tokens, spelling, number) {
        size_t token = (size_t)json_integer_value(number);
        if (!json_is_integer(number) || token >= tokenizer->token_count || tokenizer->spellings[token])
            die("vocab.json: \"%s\" has no number of its own below %zu", spelling, tokenizer->token_count);
        tokenizer->spellings[token] = spelling;
    }
}

// A merge that was misread would only split words differently, in silence. So each must be two tokens.
static void add_merge(gpt2_tokenizer *tokenizer, const char *path, char *line, json_int_t rank) {
    for (size_t end = strlen(line); end > 0 && strchr(" \t", line[end - 1]);) line[--end] = '\0';
    const char *gap = strchr(line, ' ');
    if (!gap || !json_object_getn(tokenizer->tokens, line, (size_t)(gap - line)) ||
        !json_object_get(tokenizer->tokens, gap + 1))
        die("%s: \"%.60s\" is not two tokens of the vocabulary", path, line);
    if (json_object_set_new(tokenizer->ranks, line, json_integer(rank)) != 0) die("out of memory");
}

static void read_merges(gpt2_tokenizer *tokenizer, const char *folder) {
    file_path path = path_in(folder, "merges.txt");
    FILE *file = fopen(path.text, "r");
    if (!file) die("%s: %s", path.text, strerror(errno));
    tokenizer->ranks = json_object();
    char *line = nullptr;
    for (json_int_t rank = 0; fscanf(file, " %m[^\r\n]", &line) == 1; rank++) {
        if (rank > 0 || !strstr(line, "#version")) add_merge(tokenizer, path.text, line, rank);
        free(line);
    }
    if (json_object_size(tokenizer->ranks) == 0) die("%s has no merges", path.text);
    fclose(file);
}

gpt2_tokenizer *gpt2_tokenizer_load(const char *folder) {
    gpt2_tokenizer *tokenizer = allocate(1, sizeof *tokenizer);
    assign_characters(tokenizer);
    read_vocabulary(tokenizer, folder);
    read_merges(tokenizer, folder);
    int error = 0;
    PCRE2_SIZE position = 0;
    tokenizer->words =
        pcre2_compile((PCRE2_SPTR)word_pattern, PCRE2_ZERO_TERMINATED, PCRE2_UTF, &error, &position, nullptr);
    if (!tokenizer->words) die("PCRE2 refused the pattern for words, with error %d", error);
    return tokenizer;
}

void gpt2_tokenizer_free(gpt2_tokenizer *tokenizer) {
    json_decref(tokenizer->tokens);
    json_decref(tokenizer->ranks);
    pcre2_code_free(tokenizer->words);
    free(tokenizer->spellings);
    free(tokenizer);
}

static int32_t token_of(const gpt2_tokenizer *tokenizer, const char *spelling, size_t length) {
    const json_t *number = json_object_getn(tokenizer->tokens, spelling, length);
    if (!number) die("vocab.json lacks \"%.*s\"", (int)length, spelling);
    return (int32_t)json_integer_value(number);
}

int32_t gpt2_end_of_text(const gpt2_tokenizer *tokenizer) {
    return token_of(tokenizer, END_OF_TEXT, strlen(END_OF_TEXT));
}

// A word's pieces, each followed by a space, so that two neighbours read as they do in merges.txt.
static char *spell_pieces(const gpt2_tokenizer *tokenizer, const char *word, size_t length) {
    char *pieces = allocate(length + 1, 3), *end = pieces;
    for (size_t i = 0; i < length; i++) {
        unsigned character = tokenizer->character_of[(unsigned char)word[i]];
        if (character >= 0x80) *end++ = (char)(0xc0 | character >> 6);
        *end++ = (char)(character >= 0x80 ? 0x80 | (character & 0x3f) : character);
        *end++ = ' ';
    }
    return pieces;
}

// The space between the first two neighbours of the lowest rank, or NULL if none may merge.
static char *next_merge(const gpt2_tokenizer *tokenizer, char *pieces) {
    char *best = nullptr;
    json_int_t lowest = 0;
    for (char *left = pieces, *gap = strchr(left, ' '); gap[1]; left = gap + 1, gap = strchr(left, ' ')) {
        const json_t *rank = json_object_getn(tokenizer->ranks, left, (size_t)(strchr(gap + 1, ' ') - left));
        if (!rank || (best && json_integer_value(rank) >= lowest)) continue;
        lowest = json_integer_value(rank);
        best = gap;
    }
    return best;
}

static size_t encode_word(const gpt2_tokenizer *tokenizer, const char *word, size_t length, int32_t tokens[]) {
    char *pieces = spell_pieces(tokenizer, word, length);
    for (char *gap; (gap = next_merge(tokenizer, pieces));) memmove(gap, gap + 1, strlen(gap));
    size_t count = 0;
    for (const char *piece = pieces; *piece; piece = strchr(piece, ' ') + 1)
        tokens[count++] = token_of(tokenizer, piece, strcspn(piece, " "));
    free(pieces);
    return count;
}

// Every character starts some word, so only bad UTF-8 fails to match. The first match checks the whole text.
static size_t encode_words(const gpt2_tokenizer *tokenizer, const char *text, size_t length, int32_t tokens[]) {
    pcre2_match_data *match = pcre2_match_data_create(1, nullptr);
    size_t count = 0;
    for (size_t start = 0, end = 0; start < length; start = end) {
        uint32_t options = start ? PCRE2_NO_UTF_CHECK : 0;
        if (pcre2_match(tokenizer->words, (PCRE2_SPTR)text, length, start, options, match, nullptr) < 0)
            die("the prompt is not UTF-8");
        end = pcre2_get_ovector_pointer(match)[1];
        count += encode_word(tokenizer, text + start, end - start, tokens + count);
    }
    pcre2_match_data_free(match);
    return count;
}

size_t gpt2_encode(const gpt2_tokenizer *tokenizer, const char *text, int32_t tokens[]) {
    size_t count = 0;
    for (const char *mark; (mark = strstr(text, END_OF_TEXT)); text = mark + strlen(END_OF_TEXT)) {
        count += encode_words(tokenizer, text, (size_t)(mark - text), tokens + count);
        tokens[count++] = gpt2_end_of_text(tokenizer);
    }
    return count + encode_words(tokenizer, text, strlen(text), tokens + count);
}

void gpt2_decode(const gpt2_tokenizer *tokenizer, int32_t token, FILE *out) {
    if (token < 0 || (size_t)token >= tokenizer->token_count) die("vocab.json lacks token %d", token);
    for (const unsigned char *next = (const unsigned char *)tokenizer->spellings[token]; *next; next++) {
        unsigned character = *next;
        if (character >= 0x80) character = (character & 0x1f) << 6 | (*++next & 0x3fU);
        fputc(character < CHARACTERS ? tokenizer->byte_of[character] : '?', out);
    }
}
