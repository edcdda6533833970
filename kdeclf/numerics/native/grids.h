/* Choosing the cuts of one grid, and summing many grids at a row. densities/boxes/grids.py defines both. */

#define BINS 64
#define UNKNOWN (BINS - 1)
#define MOST_CUTS 8
#define BLOCK 256

typedef struct {
    const uint8_t *bins, *orders, *categorical; /* columns x rows, columns x BINS, and per column */
    const int64_t *sizes, *tried, *rows;
    const double *slopes, *luck; /* drawn rows x depth, the last being curvature; and cuts x tried columns */
    int64_t row_count, tried_count, drawn, depth, cut_count, *columns;
    uint64_t *masks;
    uint8_t *cells;
    double ridge;
} Cutting;

/* Each use gives `depth` as a constant, so that these loops unroll. */
#define INLINED static inline __attribute__((always_inline))

INLINED double merit(const double *part, const double *whole, int64_t depth, double ridge) {
    double inside = 0, outside = 0, near = part[depth - 1] + ridge, far = whole[depth - 1] - part[depth - 1] + ridge;
    for (int64_t k = 0; k < depth - 1; k++) inside += part[k] * part[k], outside += (whole[k] - part[k]) * (whole[k] - part[k]);
    return (inside * far + outside * near) / (near * far);
}

/* `sums` is zeroed, for tried columns x cells x BINS x depth. Only the smaller side of a cut is counted anew. */
INLINED void cut_grid(const Cutting *job, double *restrict sums, int32_t *restrict chosen, const int64_t depth) {
    const int64_t span = BINS * depth, per_column = span << (job->cut_count - 1);
    int32_t *restrict rows = chosen + job->drawn, *restrict places = rows + job->drawn;
    memset(job->cells, 0, job->row_count);
    for (int64_t cut = 0; cut < job->cut_count; cut++) {
        const int64_t half = (1 << cut) >> 1;
        int64_t upper = 0, count = 0;
        for (int64_t i = 0; i < job->drawn; i++) upper += (job->cells[job->rows[i]] & half) != 0;
        const int64_t side = 2 * upper < job->drawn ? half : 0;
        for (int64_t i = 0; i < job->drawn; i++) {
            const int64_t cell = job->cells[job->rows[i]];
            chosen[count] = (int32_t)i, rows[count] = (int32_t)job->rows[i], places[count] = (int32_t)((cell | half) * span);
            count += (cell & half) == side;
        }
        double best = 0;
        job->columns[cut] = 0, job->masks[cut] = 0;
        for (int64_t t = 0; t < job->tried_count; t++) {
            const int64_t column = job->tried[t], size = job->sizes[column];
            const uint8_t *bins = job->bins + column * job->row_count, *order = job->orders + column * BINS;
            double *own = sums + t * per_column, up_to[BINS] = {0}, alone[BINS] = {0}, uncut = 0;
            for (int64_t i = 0; i < count; i++) {
                double *restrict sum = own + places[i] + (bins[rows[i]] % BINS) * depth;
                for (int64_t k = 0; k < depth; k++) sum[k] += job->slopes[chosen[i] * depth + k];
            }
            for (int64_t cell = 0; cell < half; cell++)
                for (int64_t at = cell * span; at < cell * span + size * depth; at++) {
                    const double counted = own[at + half * span], rest = own[at] - counted;
                    own[at] = side ? rest : counted, own[at + half * span] = side ? counted : rest;
                }
            for (int64_t cell = 0; cell < 1 << cut; cell++) {
                double below[BINS * depth], *whole = below + (size - 1) * depth;
                for (int64_t b = 0; b < size; b++)
                    for (int64_t k = 0; k < depth; k++)
                        below[b * depth + k] = (b ? below[(b - 1) * depth + k] : 0) + own[cell * span + order[b] % BINS * depth + k];
                if (whole[depth - 1] < 1e-9) continue;
                uncut += merit(whole, whole, depth, job->ridge);
                for (int64_t b = 0; b < size - 1; b++) up_to[b] += merit(below + b * depth, whole, depth, job->ridge);
                for (int64_t b = 0; job->categorical[column] && b < size; b++) alone[b] += merit(own + cell * span + b * depth, whole, depth, job->ridge);
            }
            uint64_t mask = 0;
            for (int64_t b = 0; b < 2 * size; b++) {
                mask = b < size ? mask | (uint64_t)1 << order[b] % BINS : (uint64_t)1 << (b - size);
                const double gain = ((b < size ? up_to[b] : alone[b - size]) - uncut) * job->luck[cut * job->tried_count + t];
                if (gain > best * (1 + 1e-9) + 1e-9) best = gain, job->columns[cut] = column, job->masks[cut] = mask;
            }
        }
        const uint8_t *bins = job->bins + job->columns[cut] * job->row_count;
        const uint64_t mask = job->masks[cut];
        uint8_t bits[256];
        for (int b = 0; b < 256; b++) bits[b] = (uint8_t)((mask >> b % BINS & 1) << cut);
        for (int64_t i = 0; i < job->row_count; i++) job->cells[i] |= bits[bins[i]];
    }
}

typedef struct {
    const double *points, *edges; /* rows x columns, and columns x (UNKNOWN - 1) */
    const int64_t *columns;
    const uint64_t *masks;
    const float *counts, *values;
    double *result;
    int64_t row_count, width, grid_count, cut_count, classes;
} Product;

/* `bins` has room for columns x (BLOCK + 1): the last says whether any row of the block lacks that column. */
INLINED void sum_block(const Product *job, uint8_t *restrict bins, const int64_t start, const int64_t count) {
    const int64_t classes = job->classes;
    double *restrict result = job->result + start * classes;
    for (int64_t j = 0; j < job->width; j++) {
        uint8_t *own = bins + j * (BLOCK + 1);
        own[BLOCK] = 0;
        for (int64_t i = 0; i < count; i++) {
            const double value = job->points[(start + i) * job->width + j], *edges = job->edges + j * (UNKNOWN - 1);
            int bin = 0;
            for (int step = BINS / 2; step; step /= 2) bin += step * (bin + step < UNKNOWN && value > edges[bin + step - 1]);
            own[i] = isnan(value) ? UNKNOWN : (uint8_t)bin, own[BLOCK] |= own[i] == UNKNOWN;
        }
    }
    for (int64_t g = 0; g < job->grid_count; g++) {
        const float *counts = job->counts + (g << job->cut_count), *values = job->values + (g << job->cut_count) * classes;
        uint8_t cells[BLOCK], open[BLOCK], gaps = 0;
        memset(cells, 0, count);
        for (int64_t cut = 0; cut < job->cut_count; cut++) {
            const uint8_t *own = bins + job->columns[g * job->cut_count + cut] * (BLOCK + 1), bit = (uint8_t)(1 << cut);
            const uint64_t mask = job->masks[g * job->cut_count + cut] & INT64_MAX;
            const uint8_t below = (uint8_t)__builtin_ctzll(~mask | (uint64_t)1 << UNKNOWN);
            if (mask >> below)
                for (int64_t i = 0; i < count; i++) cells[i] |= (uint8_t)((mask >> own[i] & 1) << cut);
            else
                for (int64_t i = 0; i < count; i++) cells[i] |= own[i] < below ? bit : 0;
            if (own[BLOCK] && !gaps++) memset(open, 0, count);
            for (int64_t i = 0; own[BLOCK] && i < count; i++) open[i] |= own[i] == UNKNOWN ? bit : 0;
        }
        if (!gaps && classes == 1)
            for (int64_t i = 0; i < count; i++) result[i] += values[cells[i]];
        else
            for (int64_t i = 0; i < count; i++) {
                const int free = gaps ? open[i] : 0;
                double total = 0;
                for (int some = free; some; some = (some - 1) & free) total += counts[cells[i] | some];
                for (int some = free;; some = (some - 1) & free) {
                    const double share = free ? counts[cells[i] | some] / (total + counts[cells[i]] + 1e-30) : 1;
                    for (int64_t k = 0; k < classes; k++) result[i * classes + k] += share * values[(cells[i] | some) * classes + k];
                    if (!some) break;
                }
            }
    }
}

/* A lone row has code of its own, without the vector loops' set-up. */
static void sum_grids(const Product *job, uint8_t *restrict bins) {
    if (job->row_count == 1) sum_block(job, bins, 0, 1);
    else
        for (int64_t start = 0; start < job->row_count; start += BLOCK)
            sum_block(job, bins, start, job->row_count - start < BLOCK ? job->row_count - start : BLOCK);
}
