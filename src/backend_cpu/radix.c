#include "backend_cpu/radix.h"

#include "base/bits.h"

#include <string.h>

// Digits are as wide as leaves so many items to each, in the mean. Floats crowd into a few.
enum { ITEMS_PER_DIGIT = 4 };

static int bit_length(uint64_t number) { return te_floor_log2(number | 1) + 1; }

uint64_t te_differing_bits(const uint64_t *keys, int64_t count, uint64_t key) {
    uint64_t differing = 0;
#pragma omp simd reduction(| : differing)
    for (int64_t i = 0; i < count; i++) differing |= keys[i] ^ key;
    return differing;
}

static uint64_t point_mask(const te_item_form *form) {
    return (UINT64_C(1) << bit_length((uint64_t)form->last_point)) - 1;
}

static int common_bits(const te_item_form *form) { return 64 - bit_length(form->differing); }

void te_make_items(const te_item_form *form, uint64_t *items, int64_t first, int64_t count) {
    const uint64_t *keys = form->keys + first, mask = point_mask(form);
    int common = common_bits(form);
#pragma omp simd
    for (int64_t i = 0; i < count; i++) items[i] = (keys[i] << common & ~mask) | (uint64_t)(first + i);
}

// Counting fetches the target, which no processor could foresee while it is written in thousands of places.
static void deal(const uint64_t *from, uint64_t *to, int64_t count, int shift, int bits, int64_t *starts) {
    uint64_t mask = te_bits_below(bits);
    int64_t *next = starts + 1;
    memset(starts, 0, (mask + 2) * sizeof *starts);
    for (int64_t i = 0; i < count; i++) {
        __builtin_prefetch(to + i, 1, 2);
        next[from[i] >> shift & mask]++;
    }
    for (int64_t digit = 0, start = 0; digit <= (int64_t)mask; digit++) {
        int64_t size = next[digit];
        next[digit] = start;
        start += size;
    }
    for (int64_t i = 0; i < count; i++) to[next[from[i] >> shift & mask]++] = from[i];
}

void te_deal_items(const uint64_t *from, uint64_t *to, int64_t count, int64_t starts[TE_DIGITS + 1]) {
    deal(from, to, count, 64 - TE_DIGIT_BITS, TE_DIGIT_BITS, starts);
}

// Returns the shift of the digit. The counts stay out of the frames of the recursion.
[[gnu::noinline]] static int deal_by_first_difference(const uint64_t *from, uint64_t *to, int64_t count) {
    int64_t starts[TE_DIGITS + 1];
    int end = bit_length(te_differing_bits(from, count, *from));
    int bits = (int)te_min64(te_min64(bit_length((uint64_t)count / ITEMS_PER_DIGIT), TE_DIGIT_BITS), end);
    deal(from, to, count, end - bits, bits, starts);
    return end - bits;
}

// How many of the dealt items are at most `bound`, which is the last value of a digit.
static int64_t count_up_to(const uint64_t *items, int64_t count, uint64_t bound) {
    const uint64_t *at = items;
    for (; count > 1; count -= count / 2) at += at[count / 2 - 1] <= bound ? count / 2 : 0;
    return at - items + (*at <= bound);
}

// As many whole digits as make a short piece, or else one.
static int64_t first_piece(const uint64_t *items, int64_t count, int shift) {
    if (count <= TE_RANKED_PIECE) return count;
    uint64_t low = (UINT64_C(1) << shift) - 1, next = items[TE_RANKED_PIECE];
    if ((next | low) == (*items | low)) return count_up_to(items, count, next | low);
    return count_up_to(items, TE_RANKED_PIECE, (next & ~low) - 1);
}

static bool ascend(const uint64_t *items, int64_t count) {
    for (int64_t i = 1; i < count; i++)
        if (items[i - 1] > items[i]) return false;
    return true;
}

// Leaves the result in `out`, which is one of the two other arrays.
static void sort_items(const te_isa *isa, uint64_t *items, uint64_t *spare, // NOLINT(misc-no-recursion)
                       uint64_t *out, int64_t count) {
    const uint64_t *sorted = spare;
    if (ascend(items, count)) {
        sorted = items;
    } else if (count <= TE_LONGEST_RANKED) {
        isa->rank((int64_t *)spare, items, count, 1);
        for (int64_t i = 0; i < count; i++) spare[i] = items[spare[i]];
    } else {
        int shift = deal_by_first_difference(items, spare, count);
        for (int64_t at = 0, piece; at < count; at += piece) {
            piece = first_piece(spare + at, count - at, shift);
            sort_items(isa, spare + at, items + at, out + at, piece);
        }
        sorted = out;
    }
    if (sorted != out) memcpy(out, sorted, (size_t)count * sizeof *out);
}

// Sorts ascending points whose items were tied.
static void sort_tie(const te_item_form *tied, uint64_t *points, uint64_t *spare, // NOLINT(misc-no-recursion)
                     int64_t count) {
    te_item_form form = {tied->isa, tied->keys, 0, tied->last_point};
    for (int64_t i = 1; i < count; i++) form.differing |= form.keys[points[i]] ^ form.keys[*points];
    if (!form.differing) return;
    for (int64_t i = 0; i < count; i++) te_make_items(&form, points + i, (int64_t)points[i], 1);
    te_order_items(&form, points, spare, count);
}

void te_order_items(const te_item_form *form, uint64_t *items, uint64_t *spare, // NOLINT(misc-no-recursion)
                    int64_t count) {
    sort_items(form->isa, items, spare, items, count);
    uint64_t mask = point_mask(form);
    if (!(form->differing << common_bits(form) & mask)) {
#pragma omp simd
        for (int64_t i = 0; i < count; i++) items[i] &= mask;
        return;
    }
    for (int64_t i = 0, first = 0; i < count; i++) {
        bool ends_tie = i + 1 == count || (items[i] ^ items[i + 1]) > mask;
        items[i] &= mask;
        if (!ends_tie) continue;
        if (i > first) sort_tie(form, items + first, spare + first, i + 1 - first);
        first = i + 1;
    }
}

void te_sort_line(const te_isa *isa, const uint64_t *keys, uint64_t *order, uint64_t *spare, int64_t count) {
    te_item_form form = {isa, keys, te_differing_bits(keys, count, *keys), count - 1};
    te_make_items(&form, order, 0, count);
    te_order_items(&form, order, spare, count);
}
