#include "backend_cpu/stage.h"

#include <string.h>

enum {
    PADDED_LANES = 256,  // rows of a multiple of so many would meet in a few sets of the cache
    WIDEST_RECORD = 16,  // that is quicker to transpose whole
    FIELDS_PER_LOAD = 4, // a transposed copy moves so many in the time of one strided element
    NARROWEST_BLOCK = 4, // of a transposed copy of parts of records
    FEWEST_RECORDS = 32,
    STRIP_BYTES_AHEAD = 4096,
    COSTLIEST_UNZIPPED = 64
};

// With room for padding. Not a multiple of the page, for the sake of cache sets.
int64_t te_stage_bytes(const te_job *job) {
    return (job->stage_points + job->stage_points / PADDED_LANES * TE_STAGE_LANES) * 8 + 5 * TE_CACHE_LINE;
}

// Whether the outer loop runs within the middle one, as if they were one.
static bool has_outers_within(const te_stage *stage) {
    return stage->outers > 1 && stage->middles > 1 && stage->place.middle == stage->place.outer * stage->outers;
}

static int64_t pitch_of(int64_t lanes) {
    int64_t pitch = te_round_up(lanes, TE_STAGE_LANES);
    return pitch % PADDED_LANES == 0 ? pitch + TE_STAGE_LANES : pitch;
}

// Where a stage holds its tile. What repeats in memory is held once.
static te_place place_in_stage(const te_stage *stage) {
    int64_t pitch = pitch_of(stage->lanes);
    if (has_outers_within(stage))
        return (te_place){.at = (intptr_t)stage->data, .outer = pitch, .middle = pitch * stage->outers, .lane = 1};
    return (te_place){.at = (intptr_t)stage->data,
                      .outer = stage->place.outer ? pitch * stage->middles : 0,
                      .middle = stage->place.middle ? pitch : 0,
                      .lane = 1};
}

// Each lane has a short run of memory to itself, which the hardware cannot foresee.
static void load_strip(te_copy_routine *copy, te_matrix dense, te_matrix memory, int64_t rows, int64_t lanes,
                       int64_t size) {
    int64_t run = rows * size, pitch = memory.column * size, asked = 0;
    for (int64_t lane = 0, count = 0; lane < lanes; lane += count) {
        count = lanes - lane < 2 * TE_STAGE_LANES ? lanes - lane : TE_STAGE_LANES;
        for (; asked < te_min64(lane + count + STRIP_BYTES_AHEAD / run, lanes); asked++) {
            const char *start = (char *)memory.data + asked * pitch;
            for (int64_t at = 0; at < run; at += TE_CACHE_LINE) __builtin_prefetch(start + at, 0, 2);
            __builtin_prefetch(start + run - 1, 0, 2);
        }
        copy(te_submatrix(dense, 0, lane, size), te_submatrix(memory, 0, lane, size), rows, count);
    }
}

bool te_unzips(const te_job *job, int64_t width, int64_t size) {
    bool is_light =
        job->kernel->kind <= TE_KERNEL_REDUCE && job->kernel->pass_count == 1 && job->code->cost <= COSTLIEST_UNZIPPED;
    return job->streams && is_light && width > TE_MAX_ARGS && width <= WIDEST_RECORD &&
           width * size <= job->machine->isa->vector_bytes;
}

static void load_stage(const te_job *job, te_matrix dense, te_matrix memory, int64_t rows, int64_t lanes,
                       int64_t size) {
    te_copy_routine *copy = te_copy_routine_for(job->machine, size);
    if (job->strip_rows && memory.row == 1) {
        load_strip(copy, dense, memory, rows, lanes, size);
        return;
    }
    int64_t done = 0;
    if (memory.row == 1 && memory.column == rows && te_unzips(job, rows, size))
        done = job->machine->isa->unzip[__builtin_ctzll((uint64_t)size)](dense, memory.data, rows, lanes);
    if (done < lanes) copy(te_submatrix(dense, 0, done, size), te_submatrix(memory, 0, done, size), rows, lanes - done);
}

static void move_stage(const te_job *job, const te_stage *stage, int size, bool is_written) {
    te_place far = stage->place;
    te_place near = place_in_stage(stage);
    int64_t planes = stage->outers;
    int64_t rows = stage->middles;
    if (rows == 1 || (planes > 1 && llabs(far.outer) < llabs(far.middle))) {
        far = (te_place){.at = far.at, .outer = far.middle, .middle = far.outer, .lane = far.lane};
        near = (te_place){.at = near.at, .outer = near.middle, .middle = near.outer};
        planes = stage->middles;
        rows = stage->outers;
    }
    if (far.outer == far.middle * rows && near.outer == near.middle * rows) {
        rows *= planes;
        planes = 1;
    }
    for (int64_t plane = 0; plane < planes; plane++) {
        te_matrix memory = {(void *)(far.at + plane * far.outer * size), far.middle, far.lane};
        te_matrix dense = {(void *)(near.at + plane * near.outer * size), near.middle, 1};
        if (is_written)
            te_copy_routine_for(job->machine, size)(memory, dense, rows, stage->lanes);
        else
            load_stage(job, dense, memory, rows, stage->lanes, size);
    }
}

// No sweep reads memory that its job has stored to, so a stage that holds the right tile need not be filled again.
static te_place enter_stage(const te_worker *worker, const te_port *port, te_place place, const te_tile *tile) {
    te_stage *stage = &worker->stages[port->stage];
    int64_t outers = place.outer ? tile->outers : 1;
    int64_t middles = place.middle ? tile->middles : 1;
    bool is_filled = port->access != TE_NONE && memcmp(&place, &stage->place, sizeof place) == 0 &&
                     stage->outers == outers && stage->middles == middles && stage->lanes == tile->lanes;
    *stage = (te_stage){stage->data, port->is_written, place, outers, middles, tile->lanes};
    if (!port->is_written && !is_filled) move_stage(worker->job, stage, port->size, false);
    return place_in_stage(stage);
}

// --- Records ---

// Fields that lie `stride` elements apart in each record, between two addresses in the first.
typedef struct {
    int64_t first, last, stride, size;
    int64_t ports;
    bool is_written;
} field_span;

static int64_t width_of(field_span fields) { return (fields.last - fields.first) / fields.size + 1; }

static bool is_field(const te_port *port, const te_place *place, field_span fields) {
    return port->stage != TE_NONE && port->access != TE_NONE && port->is_written == fields.is_written &&
           port->size == fields.size && place->lane == fields.stride && (place->at - fields.first) % fields.size == 0;
}

static bool lies_in(const te_port *port, const te_place *place, field_span fields) {
    return is_field(port, place, fields) && place->at >= fields.first && place->at <= fields.last;
}

// What port `p` and the later ones touch of its records, within so many fields.
static field_span find_fields(const te_worker *worker, const te_sweep *sweep, size_t p, int64_t widest) {
    const te_place *places = worker->places;
    const te_port *port = &sweep->ports.items[p];
    field_span fields = {.first = places[p].at,
                         .last = places[p].at,
                         .stride = places[p].lane,
                         .size = port->size,
                         .is_written = port->is_written};
    for (; p < sweep->ports.count; p++) {
        if (!is_field(&sweep->ports.items[p], &places[p], fields)) continue;
        field_span wider = fields;
        wider.first = te_min64(fields.first, places[p].at);
        wider.last = te_max64(fields.last, places[p].at);
        wider.ports++;
        if (width_of(wider) <= te_min64(widest, fields.stride)) fields = wider;
    }
    return fields;
}

// Returns false if the fields are too few for that to pay. Memory may end with the last field of the last record, so
// no more than the fields is copied of that.
static bool load_fields(const te_job *job, te_matrix dense, field_span fields, int64_t count, int64_t room) {
    int64_t most = FIELDS_PER_LOAD * fields.ports, width = width_of(fields);
    bool is_whole = fields.stride <= te_min64(most, te_min64(room, WIDEST_RECORD));
    if (!is_whole && (width < NARROWEST_BLOCK || width > most)) return false;
    te_copy_routine *copy = te_copy_routine_for(job->machine, fields.size);
    int64_t done = !is_whole ? 0 : width == fields.stride ? count : count - 1;
    if (done > 0)
        load_stage(job, dense, (te_matrix){(void *)fields.first, 1, fields.stride}, fields.stride, done, fields.size);
    dense.data = (char *)dense.data + done * fields.size;
    te_matrix rest = {(void *)(fields.first + done * fields.stride * fields.size), 1, fields.stride};
    if (done < count) copy(dense, rest, width, count - done);
    return true;
}

// Gives the fields a row each in the stage of port `p`, if it can. Stores must leave no gap.
static bool enter_records(const te_worker *worker, const te_sweep *sweep, size_t p, int64_t count) {
    const te_port *port = &sweep->ports.items[p];
    te_stage *stage = &worker->stages[port->stage];
    int64_t pitch = pitch_of(count), room = te_stage_bytes(worker->job) / (pitch * port->size);
    field_span fields = find_fields(worker, sweep, p, room);
    if (fields.ports < 2 || port->access == TE_NONE) return false;
    if (port->is_written) {
        if (fields.ports != width_of(fields)) return false;
        te_place records = {.at = fields.first, .middle = 1, .lane = fields.stride};
        *stage = (te_stage){stage->data, true, records, .outers = 1, .middles = fields.ports, .lanes = count};
    } else {
        if (!load_fields(worker->job, (te_matrix){stage->data, pitch, 1}, fields, count, room)) return false;
        *stage = (te_stage){.data = stage->data};
    }
    for (te_place *place = &worker->places[p]; p < sweep->ports.count; p++, port++, place++)
        if (lies_in(port, place, fields))
            *place = (te_place){.at = (intptr_t)stage->data + (place->at - fields.first) * pitch, .lane = 1};
    return true;
}

// --- Tiles ---

bool te_enter_stages(te_worker *worker, const te_sweep *sweep, const te_tile *tile) {
    bool has_records = tile->outers == 1 && tile->middles == 1 && tile->lanes >= FEWEST_RECORDS &&
                       tile->lanes <= TE_RECORDS_AT_ONCE && te_may_stage_records(worker->job);
    bool writes = false;
    for (size_t p = 0; p < sweep->ports.count && tile->lanes > 1; p++) {
        const te_port *port = &sweep->ports.items[p];
        te_place *place = &worker->places[p];
        if (port->stage == TE_NONE || place->lane == 1) continue;
        if (!has_records || !enter_records(worker, sweep, p, tile->lanes))
            *place = enter_stage(worker, port, *place, tile);
        writes |= port->is_written;
    }
    return writes;
}

void te_leave_stages(te_worker *worker, const te_sweep *sweep) {
    for (const te_port *port = sweep->ports.items; port < sweep->ports.items + sweep->ports.count; port++) {
        if (port->stage == TE_NONE || !worker->stages[port->stage].awaits_store) continue;
        move_stage(worker->job, &worker->stages[port->stage], port->size, true);
        worker->stages[port->stage].awaits_store = false;
    }
}
