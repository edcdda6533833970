/* Choosing the cuts of one grid, and summing many grids at a row. densities/boxes/grids.py defines both, and
 * chances.py the arithmetic between one grid and the next. */

#define BINS 64
#define UNKNOWN (BINS - 1)
#define MOST_CUTS 8
#define BLOCK 256
#define STAGGER 40 /* Doubles between the sums of two columns, or else they would compete for the same lines of the cache. */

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

/* Sets bit number `cut` in the cell of each row whose bin is in the mask. Most masks are the first few bins. */
INLINED void mark_cut(uint8_t *restrict cells, const uint8_t *restrict bins, const int64_t count, uint64_t mask, int64_t cut) {
    const uint8_t bit = (uint8_t)(1 << cut), below = (uint8_t)__builtin_ctzll(~mask | (uint64_t)1 << UNKNOWN);
    if (mask >> below)
        for (int64_t i = 0; i < count; i++) cells[i] |= (uint8_t)((mask >> bins[i] % BINS & 1) << cut);
    else
        for (int64_t i = 0; i < count; i++) cells[i] |= bins[i] < below ? bit : 0;
}

/* Adds to `merits` those of `count` ways to cut a cell. `parts` is depth x BINS, so that the ways fill the vectors. */
INLINED void add_merits(double *restrict merits, const double *restrict parts, const double *restrict whole, int64_t count,
                        const int64_t depth, double ridge) {
    for (int64_t b = 0; b < count; b++) {
        const double curvature = parts[(depth - 1) * BINS + b], near = curvature + ridge, far = whole[depth - 1] - curvature + ridge;
        double inside = 0, outside = 0;
        for (int64_t k = 0; k < depth - 1; k++) {
            const double part = parts[k * BINS + b];
            inside += part * part, outside += (whole[k] - part) * (whole[k] - part);
        }
        merits[b] += (inside * far + outside * near) / (near * far);
    }
}

typedef struct {
    int32_t drawn, row, place; /* Its position among the drawn rows and among all, and where its cell's sums begin. */
} Counted;

/* Adds the rows' slopes to the sums of `together` tried columns. One pass for several lets their additions overlap. */
INLINED void count_rows(const Cutting *job, double *sums, int64_t per_column, const int64_t *tried, const int together,
                        const Counted *counted, int64_t count, const int64_t depth) {
    const uint8_t *bins[TOGETHER];
    const double *every_slope = job->slopes;
    for (int t = 0; t < together; t++) bins[t] = job->bins + tried[t] * job->row_count;
    for (int64_t i = 0; i < count; i++) {
        const Counted own = counted[i];
        const double *slopes = every_slope + own.drawn * depth;
        Pair pairs[depth / 2];
        for (int64_t k = 0; k < depth / 2; k++) pairs[k] = ((const Pair *)slopes)[k];
        const double last = slopes[depth - 1];
        for (int t = 0; t < together; t++) {
            double *sum = sums + t * per_column + own.place + (bins[t][own.row] % BINS) * depth;
            for (int64_t k = 0; k < depth / 2; k++) ((Pair *)sum)[k] += pairs[k];
            if (depth % 2) sum[depth - 1] += last;
        }
    }
}

/* Adds one cell's merits for a column: of the first bins in order, and of each level alone. */
INLINED void judge_cell(const Cutting *job, int64_t column, const double *restrict sums, double *up_to, double *alone, const int64_t depth) {
    const int64_t size = job->sizes[column];
    const uint8_t *order = job->orders + column * BINS;
    double parts[depth * BINS], whole[depth];
    for (int64_t k = 0; k < depth; k++) whole[k] = 0;
    for (int64_t b = 0; b < size; b++)
        for (int64_t k = 0; k < depth; k++) parts[k * BINS + b] = whole[k] += sums[order[b] % BINS * depth + k];
    if (whole[depth - 1] < 1e-9) return;
    /* The last way takes every bin, and so cuts nothing. */
    add_merits(up_to, parts, whole, size, depth, job->ridge);
    if (!job->categorical[column]) return;
    for (int64_t b = 0; b < size; b++)
        for (int64_t k = 0; k < depth; k++) parts[k * BINS + b] = sums[b * depth + k];
    add_merits(alone, parts, whole, size, depth, job->ridge);
}

/* `sums` has room for tried columns x cells x BINS x depth. Only the smaller side of a cut is counted anew. */
INLINED void cut_grid(const Cutting *job, double *sums, Counted *restrict counted, const int64_t depth) {
    const int64_t span = BINS * depth, per_column = (span << (job->cut_count - 1)) + STAGGER;
    const int64_t drawn = job->drawn, row_count = job->row_count, *restrict rows = job->rows;
    uint8_t *restrict cells = job->cells;
    memset(cells, 0, row_count);
    for (int64_t cut = 0; cut < job->cut_count; cut++) {
        const int64_t half = (1 << cut) >> 1;
        int64_t upper = 0, count = 0;
        for (int64_t i = 0; i < drawn; i++) upper += (cells[rows[i]] & half) != 0;
        const int64_t side = 2 * upper < drawn ? half : 0;
        for (int64_t i = 0; i < drawn; i++) {
            const int64_t cell = cells[rows[i]];
            counted[count] = (Counted){(int32_t)i, (int32_t)rows[i], (int32_t)((cell | half) * span)};
            count += (cell & half) == side;
        }
        double best = 0;
        job->columns[cut] = 0, job->masks[cut] = 0;
        for (int64_t t = 0, ready = 0; t < job->tried_count; t++) {
            const int64_t column = job->tried[t], size = job->sizes[column];
            const uint8_t *order = job->orders + column * BINS;
            double *own = sums + t * per_column, up_to[BINS] = {0}, alone[BINS] = {0};
            if (t == ready) {
                const int64_t left = job->tried_count - t;
                ready += left >= TOGETHER ? TOGETHER : left >= 2 ? 2 : 1;
                for (int64_t next = t; next < ready; next++)
                    for (int64_t cell = half; cell < 1 << cut; cell++)
                        memset(sums + next * per_column + cell * span, 0, job->sizes[job->tried[next]] * depth * sizeof(double));
                if (ready - t == TOGETHER) count_rows(job, own, per_column, job->tried + t, TOGETHER, counted, count, depth);
                else if (ready - t == 2) count_rows(job, own, per_column, job->tried + t, 2, counted, count, depth);
                else count_rows(job, own, per_column, job->tried + t, 1, counted, count, depth);
            }
            for (int64_t cell = 0; cell < half; cell++) {
                double *restrict lower = own + cell * span, *restrict higher = lower + half * span;
                for (int64_t at = 0; at < size * depth; at++) {
                    const double found = higher[at], rest = lower[at] - found;
                    lower[at] = side ? rest : found, higher[at] = side ? found : rest;
                }
            }
            for (int64_t cell = 0; cell < 1 << cut; cell++) judge_cell(job, column, own + cell * span, up_to, alone, depth);
            const double uncut = up_to[size - 1];
            uint64_t mask = 0;
            for (int64_t b = 0; b < (job->categorical[column] ? 2 * size : size); b++) {
                mask = b < size ? mask | (uint64_t)1 << order[b] % BINS : (uint64_t)1 << (b - size);
                const double gain = ((b < size ? up_to[b] : alone[b - size]) - uncut) * job->luck[cut * job->tried_count + t];
                if (gain > best * (1 + 1e-9) + 1e-9) best = gain, job->columns[cut] = column, job->masks[cut] = mask;
            }
        }
        mark_cut(cells, job->bins + job->columns[cut] * row_count, row_count, job->masks[cut], cut);
    }
}

/* Each row's chance of each class. The classes from `first` on have slopes. */
typedef struct {
    double *chances; /* classes x rows */
    const double *observed, *weights; /* (classes - first) x rows, and per row */
    int64_t row_count, classes, first;
} Chances;

INLINED void slope_and_curvature(const Chances *job, int64_t k, int64_t row, double *slope, double *curvature) {
    const double chance = job->chances[(job->first + k) * job->row_count + row], expected = job->weights[row] * chance;
    *slope = job->observed[k * job->row_count + row] - expected, *curvature = expected - expected * chance;
}

/* `result` is drawn rows x (slopes + 1), the last being the mean curvature. */
static void drawn_slopes(const Chances *job, const int64_t *rows, int64_t drawn, double *restrict result) {
    const int64_t count = job->classes - job->first;
    for (int64_t i = 0; i < drawn; i++, result += count + 1) {
        double total = 0, curvature;
        for (int64_t k = 0; k < count; k++) slope_and_curvature(job, k, rows[i], result + k, &curvature), total += curvature;
        result[count] = total / count;
    }
}

/* `sums` is zeroed, for cells x (slopes, then curvatures, then the weight). */
static void cell_sums(const Chances *job, const uint8_t *cells, double *restrict sums) {
    const int64_t count = job->classes - job->first;
    for (int64_t row = 0; row < job->row_count; row++) {
        double *own = sums + cells[row] * (2 * count + 1), slope, curvature;
        for (int64_t k = 0; k < count; k++) slope_and_curvature(job, k, row, &slope, &curvature), own[k] += slope, own[count + k] += curvature;
        own[2 * count] += job->weights[row];
    }
}

/* `factors` is (classes - first) x cells. Afterwards each row's chances add up to one again. */
static void multiply_chances(const Chances *job, const uint8_t *restrict cells, const double *restrict factors, int64_t cell_count) {
    for (int64_t start = 0; start < job->row_count; start += BLOCK) {
        const int64_t count = job->row_count - start < BLOCK ? job->row_count - start : BLOCK;
        double totals[BLOCK] = {0};
        for (int64_t c = 0; c < job->classes; c++) {
            double *restrict own = job->chances + c * job->row_count + start;
            if (c >= job->first)
                for (int64_t i = 0; i < count; i++) own[i] *= factors[(c - job->first) * cell_count + cells[start + i]];
            for (int64_t i = 0; i < count; i++) totals[i] += own[i];
        }
        for (int64_t i = 0; i < count; i++) totals[i] = 1 / totals[i];
        for (int64_t c = 0; c < job->classes; c++)
            for (int64_t i = 0; i < count; i++) job->chances[c * job->row_count + start + i] *= totals[i];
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

/* One column of a block of rows. A mask has eight bytes, and a row's bin is one bit of one of them. */
typedef struct {
    uint8_t bins[BLOCK], bits[BLOCK], has_gaps;
} Binned;

/* Finds the bins by bisection. Every row takes its first step, then its second, so that none waits for itself. */
INLINED void bin_column(Binned *restrict column, const double *points, int64_t stride, const double *edges, const int64_t count) {
    double values[BLOCK];
    int bins[BLOCK], step = BINS / 2;
    /* The edges end in infinities, which no value exceeds. */
    while (step && edges[step - 1] == INFINITY) step /= 2;
    for (int64_t i = 0; i < count; i++) values[i] = points[i * stride], bins[i] = 0;
    for (; step > 1; step /= 2)
        for (int64_t i = 0; i < count; i++) bins[i] += step * (values[i] > edges[bins[i] + step - 1]);
    uint8_t has_gaps = 0;
    for (int64_t i = 0; i < count; i++) {
        const int last = bins[i] == UNKNOWN - 1, gap = isnan(values[i]);
        const int bin = gap ? UNKNOWN : bins[i] + (!last & (values[i] > edges[bins[i] - last]));
        column->bins[i] = (uint8_t)bin, column->bits[i] = (uint8_t)(1 << bin % 8), has_gaps |= gap;
    }
    column->has_gaps = has_gaps;
}

/* As `mark_cut`, but a mask of scattered bins is tested a byte at a time, which fills the vectors. */
INLINED void mark_binned(uint8_t *restrict cells, const Binned *restrict column, const int64_t count, uint64_t mask, int64_t cut) {
    if (count < 16 || !(mask & (mask + 1))) {
        mark_cut(cells, column->bins, count, mask, cut);
        return;
    }
    const uint8_t bit = (uint8_t)(1 << cut);
    for (uint8_t first = 0; mask; first += 8, mask >>= 8) {
        const uint8_t byte = (uint8_t)mask;
        for (int64_t i = 0; byte && i < count; i++)
            cells[i] |= ((uint8_t)(column->bins[i] & ~7) == first) & ((uint8_t)(column->bits[i] & byte) != 0) ? bit : 0;
    }
}

/* Adds the mean, by count, of the cells that a row may be in. `open` has a bit for each cut that it cannot answer. */
INLINED void add_open_cells(double *restrict result, const float *counts, const float *values, int cell, int open, int64_t classes) {
    double total = 0;
    for (int some = open; some; some = (some - 1) & open) total += counts[cell | some];
    for (int some = open;; some = (some - 1) & open) {
        const double share = counts[cell | some] / (total + counts[cell] + 1e-30);
        for (int64_t k = 0; k < classes; k++) result[k] += share * values[(cell | some) * classes + k];
        if (!some) break;
    }
}

INLINED void add_cells(double *restrict result, const float *restrict values, const uint8_t *restrict cells, const int64_t count, const int64_t classes) {
    for (int64_t i = 0; i < count; i++)
        for (int64_t k = 0; k < classes; k++) result[i * classes + k] += values[cells[i] * classes + k];
}

INLINED void sum_block(const Product *job, Binned *restrict binned, const int64_t start, const int64_t count) {
    const int64_t classes = job->classes;
    double *restrict result = job->result + start * classes;
    for (int64_t j = 0; j < job->width; j++)
        bin_column(binned + j, job->points + start * job->width + j, job->width, job->edges + j * (UNKNOWN - 1), count);
    for (int64_t g = 0; g < job->grid_count; g++) {
        const float *counts = job->counts + (g << job->cut_count), *values = job->values + (g << job->cut_count) * classes;
        uint8_t cells[BLOCK], open[BLOCK], gaps = 0;
        memset(cells, 0, count);
        for (int64_t cut = 0; cut < job->cut_count; cut++) {
            const Binned *own = binned + job->columns[g * job->cut_count + cut];
            const uint8_t bit = (uint8_t)(1 << cut);
            mark_binned(cells, own, count, job->masks[g * job->cut_count + cut] & INT64_MAX, cut);
            if (!own->has_gaps) continue;
            if (!gaps++) memset(open, 0, count);
            for (int64_t i = 0; i < count; i++) open[i] |= own->bins[i] == UNKNOWN ? bit : 0;
        }
        if (gaps)
            for (int64_t i = 0; i < count; i++) {
                if (open[i]) add_open_cells(result + i * classes, counts, values, cells[i], open[i], classes);
                else add_cells(result + i * classes, values, cells + i, 1, classes);
            }
        else if (classes == 1) add_cells(result, values, cells, count, 1);
        else if (classes == 3) add_cells(result, values, cells, count, 3);
        else if (classes == 4) add_cells(result, values, cells, count, 4);
        else add_cells(result, values, cells, count, classes);
    }
}

/* A lone row has code of its own, without the vector loops' set-up. */
static void sum_grids(const Product *job, Binned *restrict binned) {
    if (job->row_count == 1) sum_block(job, binned, 0, 1);
    else
        for (int64_t start = 0; start < job->row_count; start += BLOCK)
            sum_block(job, binned, start, job->row_count - start < BLOCK ? job->row_count - start : BLOCK);
}
