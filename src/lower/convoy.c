#include "lower/convoy.h"

#include "lower/party.h"

#include <string.h>

enum {
    LINKS_IN_THE_CACHE = 4, // memory is worth sharing if no more than so many of its size would be cached
    LARGEST_BAND = 16,      // times the usual size
    // A band is so many times as high as its margins, or at least half that.
    MARGINS_IN_A_BAND = 16,
    // And it saves so many times the bytes that it must pack or merge anew.
    PACKING_WEIGHT = 4,
    MERGING_WEIGHT = 8,
    SUMS_PADDING = 128,         // bytes of a row, at most
    MOST_SUMS_BYTES = 64 << 20, // of all bands
    // Multiplications for each byte that is saved. More would hide the traffic anyway.
    MOST_PRODUCTS = 48,
    // With no more, memory could not feed further threads, and so the fewest bands will do.
    FEW_PRODUCTS = 8,
    // Heights are rather multiples of these, for whole tiles and cache lines.
    SMALL_STEP = 12,
    LARGE_STEP = 192
};

// Where a step begins among the schedule's words, and its wave.
typedef struct {
    int step, word, wave;
} place;

typedef struct {
    te_convoys *convoys;
    const te_schedule *schedule;
    te_band_sizes sizes;
    uint64_t *offsets;
    te_party party;
} former;

static place after(const former *self, place at) {
    const te_launch *launch = &self->convoys->launches.items[at.step];
    bool starts_wave = at.step + 1 < self->schedule->steps.count && launch[1].waits;
    return (place){at.step + 1, at.word + launch->row_count * launch->kernel->word_count, at.wave + starts_wave};
}

static te_candidate candidate_at(const former *self, place at) {
    return (te_candidate){&self->convoys->launches.items[at.step], self->schedule->words.items + at.word, at.step};
}

// --- What an aligned party gains and costs ---

// The latest earlier touch of its storage at the same pace, or NULL.
static const te_touch *touch_before(const te_party *party, const te_touch *touch) {
    for (const te_touch *other = touch; other-- > party->touches;)
        if (other->storage == touch->storage && te_touch_pace(party, other) == te_touch_pace(party, touch))
            return other;
    return nullptr;
}

static bool is_first_of_member(const te_party *party, const te_touch *touch) {
    const te_touch *before = touch_before(party, touch);
    return !before || before->member != touch->member;
}

// What need not come from memory, or go there, in each unit.
static int64_t saved_bytes(const te_party *party) {
    int64_t bytes = 0;
    TE_EACH_TOUCH (touch, party)
        if (touch->stride > 0 && is_first_of_member(party, touch) && (touch->is_local || touch_before(party, touch)))
            bytes += te_touch_pace(party, touch);
    return bytes;
}

// The most that a member moves in a unit.
static int64_t unit_bytes(const te_party *party) {
    int64_t bytes[TE_MOST_MEMBERS] = {}, most = 1;
    TE_EACH_TOUCH (touch, party) {
        if (is_first_of_member(party, touch)) bytes[touch->member] += llabs(te_touch_pace(party, touch));
        most = te_max64(most, bytes[touch->member]);
    }
    return most;
}

// Each band packs a contraction's other operand again.
static int64_t packed_bytes(const te_party *party) {
    int64_t bytes = 0;
    TE_EACH_TOUCH (touch, party)
        if (touch->stride == 0 && !touch->is_store && party->members[touch->member].kernel->kind == TE_KERNEL_CONTRACT)
            bytes += touch->bytes;
    return bytes;
}

// The most that a band leaves to be merged. A contraction pads the rows of its sums, which may lie either way.
static int64_t sums_bytes(const te_member *member) {
    const te_kernel *kernel = member->kernel;
    int64_t sums = te_count_folds(kernel) * te_points(kernel->loops[TE_LOOP_PARALLEL], member->row);
    if (kernel->kind != TE_KERNEL_CONTRACT) return sums * (int64_t)sizeof(double);
    int64_t rows = te_points(kernel->loops[TE_LOOP_ROW], member->row);
    int64_t columns = te_points(kernel->loops[TE_LOOP_COLUMN], member->row);
    int64_t size = (int64_t)te_dtype_size(te_held_type(kernel, te_kernel_find(kernel, TE_INSTR_DOT)));
    return sums * (rows * columns * size + te_max64(rows, columns) * SUMS_PADDING);
}

// The fewest units that repay what each band does anew, and that keep the sums of all within bounds.
static int64_t height_for_repeats(const te_party *party, int64_t saved) {
    int64_t sums = 0;
    for (const te_member *member = party->members; member < party->members + party->member_count; member++)
        if (te_folds_bands(member->kernel, member->loop)) sums += sums_bytes(member);
    if (sums > MOST_SUMS_BYTES) return INT64_MAX;
    return te_max64((packed_bytes(party) * PACKING_WEIGHT + sums * MERGING_WEIGHT) / saved,
                    sums ? te_divide_up(party->units, MOST_SUMS_BYTES / sums) : 0);
}

// In units. What the last band has beyond the others counts too.
static int64_t widest_margins(const te_party *party) {
    int64_t most = 0;
    for (const te_member *member = party->members; member < party->members + party->member_count; member++) {
        int64_t excess = member->row[member->loop] - party->units * member->pace;
        most = te_max64(most, te_divide_up(member->before + te_max64(member->after, excess), member->pace));
    }
    return most;
}

static double products_in_a_unit(const te_party *party) {
    double products = 0;
    for (const te_member *member = party->members; member < party->members + party->member_count; member++)
        if (member->kernel->kind == TE_KERNEL_CONTRACT)
            products += (double)te_points(te_line_loops(member->kernel), member->row) *
                        (double)te_points(member->kernel->loops[TE_LOOP_REDUCED], member->row);
    return products / (double)party->units;
}

// The units in a band, or 0 if bands are not worth it.
static int64_t choose_height(const te_party *party, int64_t saved, te_band_sizes sizes) {
    int64_t each = unit_bytes(party);
    if (saved == 0 || saved * party->units < sizes.cached_bytes) return 0;
    double products = products_in_a_unit(party) / (double)saved;
    if (products > (party->units < TE_ENOUGH_BANDS ? FEW_PRODUCTS : MOST_PRODUCTS)) return 0;
    int64_t for_margins = widest_margins(party) * MARGINS_IN_A_BAND, for_repeats = height_for_repeats(party, saved);
    int64_t most = te_min64(te_max64(party->units / TE_ENOUGH_BANDS, 1), LARGEST_BAND * sizes.band_bytes / each);
    if (most < te_max64(for_margins / 2, for_repeats)) return 0;
    int64_t height = te_min64(te_max64(te_divide_up(sizes.band_bytes, each), te_max64(for_margins, for_repeats)), most);
    int64_t step = height >= 4 * LARGE_STEP ? LARGE_STEP : height >= 2 * SMALL_STEP ? SMALL_STEP : 1;
    return te_min64(te_max64(height - height % step, te_round_up(for_repeats, step)), most);
}

// --- Forming one ---

typedef struct {
    int end;        // of its steps
    int64_t height; // 0 if there is no convoy
} choice;

// Admits steps from `at` on while it can, but none from `end` on. Chooses as many of them as save the most.
static choice gather(former *self, place at, int end) {
    te_party *party = &self->party;
    party->member_count = party->touch_count = 0;
    choice best = {};
    for (int64_t most_saved = 0; at.step < end; at = after(self, at)) {
        te_candidate candidate = candidate_at(self, at);
        const te_kernel *kernel = candidate.launch->kernel;
        if (kernel->kind == TE_KERNEL_OPAQUE || kernel->guard_count > 0) break;
        if (!te_party_admit(party, candidate, self->sizes.cached_bytes / LINKS_IN_THE_CACHE)) {
            if (party->member_count == 0) break;
            if (te_party_can_follow(party, candidate)) continue;
            if (!te_party_admit(party, candidate, 1)) break;
        }
        if (!te_party_align(party, self->schedule->storages.items)) continue;
        int64_t saved = saved_bytes(party), height = choose_height(party, saved, self->sizes);
        if (height == 0 || saved * party->units <= most_saved || party->members->step == at.step) continue;
        most_saved = saved * party->units;
        best = (choice){at.step + 1, height};
    }
    return best;
}

static int last_reader(const te_party *party, int storage) {
    int member = 0;
    TE_EACH_TOUCH (touch, party)
        if (touch->storage == storage) member = touch->member;
    return member;
}

static int64_t longest_band(const te_member *member, int64_t height, int64_t band_count) {
    int64_t usual = height * member->pace, last = member->row[member->loop] - (band_count - 1) * usual;
    return member->before + te_max64(usual + member->after, last);
}

// A local takes the room of one that has been read for the last time, if it fits. Returns the bytes of all.
static int64_t place_locals(former *self, int64_t height, int64_t band_count) {
    struct room {
        int64_t offset, bytes;
        int last_reader;
    } rooms[TE_MOST_TOUCHES], *end = rooms;
    const te_party *party = &self->party;
    int64_t total = 0;
    TE_EACH_TOUCH (store, party) {
        if (!store->is_store || !store->is_local) continue;
        const te_member *writer = &party->members[store->member];
        int64_t bytes = te_round_up(longest_band(writer, height, band_count) * store->stride, TE_MEMORY_ALIGNMENT);
        struct room *room = rooms;
        while (room < end && (room->last_reader >= store->member || room->bytes < bytes)) room++;
        if (room == end) {
            *end++ = (struct room){total, bytes, 0};
            total += bytes;
        }
        room->last_reader = last_reader(party, store->storage);
        self->offsets[store->storage] = (uint64_t)(room->offset + writer->before * store->stride - store->first);
        self->convoys->storages.items[store->storage].kind = TE_STORAGE_LOCAL;
    }
    return total;
}

static bool is_touched_by_others(const te_party *party, const te_touch *touch) {
    TE_EACH_TOUCH (other, party)
        if (other->storage == touch->storage && other->member != touch->member) return true;
    return false;
}

static te_banding banding_of(const te_party *party, const te_member *member, te_convoy convoy, int64_t height) {
    te_banding banding = {convoy, member->loop, height * member->pace, member->before, member->after, 0, false, false};
    TE_EACH_TOUCH (touch, party) {
        if (&party->members[touch->member] != member) continue;
        banding.locals |= (uint64_t)touch->is_local << touch->access;
        banding.is_far |= touch->stride != 0 && !touch->is_local && !touch_before(party, touch);
        banding.keeps_stores |= touch->is_store && is_touched_by_others(party, touch);
    }
    return banding;
}

// Its steps no longer follow each other, so none may take the memory of another. Returns the place after them.
static place lengthen_lives(former *self, place first, int end) {
    place last = first;
    while (last.step + 1 < end) last = after(self, last);
    place next = after(self, last);
    const te_word *words = self->schedule->words.items;
    for (const te_word *word = words + first.word; word < words + next.word; word++) {
        if (word->kind != TE_WORD_ADDRESS) continue;
        te_storage *storage = &self->convoys->storages.items[word->source];
        if (storage->first_wave > first.wave) storage->first_wave = first.wave;
        if (storage->last_wave < last.wave) storage->last_wave = last.wave;
    }
    return next;
}

// Of the aligned party, whose steps lie from `first` up to `end`.
static void add_bandings(former *self, int first, int end, int64_t height) {
    const te_party *party = &self->party;
    te_convoys *convoys = self->convoys;
    int64_t band_count = te_divide_up(party->units, height);
    te_convoy convoy = {0, band_count, place_locals(self, height, band_count)};
    for (int i = 0; i < party->member_count; i++) convoy.launch_count += party->members[i].row_index == 0;
    for (const te_member *member = party->members; member < party->members + party->member_count; member++) {
        if (member->row_index == 0) convoys->passages.items[member->step].first_banding = (int)convoys->bandings.count;
        convoys->bandings.items[convoys->bandings.count++] = banding_of(party, member, convoy, height);
    }
    int whole = first, banded = end - convoy.launch_count;
    for (te_passage *passage = convoys->passages.items + first; passage < convoys->passages.items + end; passage++) {
        passage->turn = passage->first_banding == TE_NONE ? whole++ : banded++;
        passage->waits = true;
    }
    if (end < self->schedule->steps.count) convoys->passages.items[end].waits = true;
}

// --- Forming all ---

// Without a second such launch none could share enough memory.
static bool has_large_launches(const te_schedule *schedule, const te_kernel *const kernels[], const int64_t sizes[],
                               int64_t least_points) {
    const te_word *words = schedule->words.items;
    int count = 0;
    for (const te_step *step = schedule->steps.items; step < schedule->steps.items + schedule->steps.count; step++) {
        const te_kernel *kernel = kernels[step->kernel];
        int64_t points = 1;
        for (int loop = 0; loop < kernel->loop_count && points < least_points; loop++)
            points *= te_min64(sizes[words[loop].size], least_points);
        if (points >= least_points && ++count == 2) return true;
        words += (ptrdiff_t)step->row_count * kernel->word_count;
    }
    return false;
}

static bool start_passages(te_convoys *convoys, const te_schedule *schedule) {
    size_t steps = (size_t)schedule->steps.count, storages = (size_t)schedule->storages.count;
    if (!TE_RESERVE(convoys->passages, steps) || !TE_RESERVE(convoys->storages, storages)) return false;
    for (int i = 0; i < schedule->steps.count; i++)
        convoys->passages.items[i] = (te_passage){i, schedule->steps.items[i].waits, TE_NONE};
    memcpy(convoys->storages.items, schedule->storages.items, storages * sizeof(te_storage));
    convoys->passages.count = steps;
    return true;
}

static te_status form_all(former *self) {
    const te_schedule *schedule = self->schedule;
    te_convoys *convoys = self->convoys;
    for (place at = {.wave = 1}; at.step < schedule->steps.count;) {
        choice best = gather(self, at, (int)te_min64(at.step + TE_LONGEST_CONVOY, schedule->steps.count));
        if (best.height == 0) {
            at = after(self, at);
            continue;
        }
        if (!convoys->passages.count && !start_passages(convoys, schedule)) return TE_ERR_MEMORY;
        if (!TE_RESERVE(convoys->bandings, convoys->bandings.count + TE_MOST_MEMBERS)) return TE_ERR_MEMORY;
        gather(self, at, best.end); // which leaves the party as it was then
        add_bandings(self, at.step, best.end, best.height);
        at = lengthen_lives(self, at, best.end);
    }
    return TE_OK;
}

te_status te_convoys_form(te_convoys *convoys, const te_schedule *schedule, const te_kernel *const kernels[],
                          const int64_t sizes[], te_band_sizes bands, uint64_t offsets[]) {
    convoys->passages.count = convoys->bandings.count = 0;
    int64_t least_points = bands.cached_bytes / LINKS_IN_THE_CACHE / (int64_t)sizeof(double);
    if (bands.band_bytes == 0 || !has_large_launches(schedule, kernels, sizes, least_points)) return TE_OK;
    if (!TE_RESERVE(convoys->rows, (size_t)schedule->words.count) ||
        !TE_RESERVE(convoys->launches, (size_t)schedule->steps.count))
        return TE_ERR_MEMORY;
    memset(offsets, 0, (size_t)schedule->storages.count * sizeof *offsets);
    te_schedule_fill_rows(schedule, sizes, offsets, nullptr, convoys->rows.items);
    te_schedule_fill_launches(schedule, kernels, convoys->rows.items, convoys->launches.items);
    return form_all(&(former){.convoys = convoys, .schedule = schedule, .sizes = bands, .offsets = offsets});
}

void te_convoys_arrange(te_convoys *convoys, te_launch launches[]) {
    if (convoys->passages.count == 0) return;
    memcpy(convoys->launches.items, launches, convoys->passages.count * sizeof *launches);
    for (size_t step = 0; step < convoys->passages.count; step++) {
        te_passage passage = convoys->passages.items[step];
        te_launch *launch = &launches[passage.turn];
        *launch = convoys->launches.items[step];
        launch->waits = passage.waits;
        if (passage.first_banding != TE_NONE) launch->bandings = &convoys->bandings.items[passage.first_banding];
    }
}

void te_convoys_free(te_convoys *convoys) {
    free(convoys->passages.items);
    free(convoys->bandings.items);
    free(convoys->storages.items);
    free(convoys->rows.items);
    free(convoys->launches.items);
}
