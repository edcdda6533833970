/* Growing one partition, and walking rows down partitions. densities/boxes/ defines both. */

static uint64_t scramble(uint64_t word) {
    word += 0x9E3779B97F4A7C15u;
    word = (word ^ (word >> 30)) * 0xBF58476D1CE4E5B9u;
    word = (word ^ (word >> 27)) * 0x94D049BB133111EBu;
    return word ^ (word >> 31);
}

static double draw(uint64_t key, int64_t number) { return (double)(scramble(key + (uint64_t)number) >> 11) * 0x1p-53; }

typedef struct {
    int32_t row, label;
    double weight;
} Member;

typedef struct {
    int64_t start, size, depth;
    uint64_t key;
} Node;

typedef struct {
    const double *by_column; /* columns x rows */
    const uint8_t *categorical;
    int64_t width, row_count, tries, attempts, deepest;
    int32_t *columns;
    int16_t *in_box, *labels;
    double *cuts, *counts;
    int64_t node_count, entry_count;
} Growth;

/* For each try, the sum over both halves of (sum over classes of count^2) / count, or 0 if a half is empty. */
static void purities(const Growth *job, const Member *members, const int64_t *ends, const double *wholes, int64_t runs,
                     const int64_t *columns, const double *cuts, double *result) {
    const double *values[TOGETHER];
    double lows[TOGETHER];
    for (int t = 0; t < TOGETHER; t++) {
        values[t] = job->by_column + columns[t] * job->row_count;
        lows[t] = job->categorical[columns[t]] ? cuts[t] : -INFINITY;
    }
    const Pair *low = (const Pair *)lows, *high = (const Pair *)cuts;
    Pair totals[TOGETHER / 2][2] = {{{0}}}, squares[TOGETHER / 2][2] = {{{0}}};
    for (int64_t run = 0, i = 0; run < runs; run++) {
        Pair first[TOGETHER / 2] = {{0}};
        for (; i < ends[run]; i++)
            for (int p = 0; p < TOGETHER / 2; p++) {
                const Pair value = {values[2 * p][members[i].row], values[2 * p + 1][members[i].row]};
                const Pair weight = {members[i].weight, members[i].weight};
                const PairMask unless_above = (PairMask)weight & (PairMask)(value <= high[p]);
                first[p] += (Pair)(unless_above & (PairMask)(value >= low[p]));
            }
        for (int p = 0; p < TOGETHER / 2; p++) {
            const Pair second = wholes[run] - first[p];
            totals[p][0] += first[p], squares[p][0] += first[p] * first[p];
            totals[p][1] += second, squares[p][1] += second * second;
        }
    }
    for (int p = 0; p < TOGETHER / 2; p++) {
        const Pair purity = squares[p][0] / totals[p][0] + squares[p][1] / totals[p][1];
        for (int j = 0; j < 2; j++) result[2 * p + j] = (totals[p][0][j] > 0) & (totals[p][1][j] > 0) ? purity[j] : 0;
    }
}

/* The column and the cut of a node's try number `t`. */
static void propose(const Growth *job, const Node *node, const Member *members, const int64_t *ends, int64_t runs, int64_t t,
                    int64_t *column, double *cut) {
    int64_t first = (int64_t)(draw(node->key, 4 * t) * node->size), run = 0;
    for (int64_t r = 0; r < runs - 1; r++) run += ends[r] <= first;
    int64_t start = ends[run - (run > 0)] * (run > 0), length = ends[run] - start;
    int64_t second = (int64_t)(draw(node->key, 4 * t + 1) * (node->size - length));
    *column = (int64_t)(draw(node->key, 4 * t + 2) * job->width);
    const double *values = job->by_column + *column * job->row_count;
    double one = values[members[first].row], other = values[members[second + length * (second >= start)].row];
    *cut = job->categorical[*column] ? one : one + (other - one) * (0.01 + 0.98 * draw(node->key, 4 * t + 3));
}

/* `members` are sorted by class. `nodes` has room for twice as many, and the other scratch arrays for as many. */
static void grow(Growth *job, Member *members, Member *spare, Node *nodes, int64_t *ends, double *wholes) {
    job->node_count = 1, job->entry_count = 0;
    for (int64_t at = 0; at < job->node_count; at++) {
        const Node node = nodes[at];
        Member *own = members + node.start;
        int64_t runs = 0, column = -1;
        double best = 0, cut = 0;
        for (int64_t i = 0; i < node.size; runs++) {
            double whole = 0;
            for (const int32_t label = own[i].label; i < node.size && own[i].label == label; i++) whole += own[i].weight;
            wholes[runs] = whole, ends[runs] = i;
        }
        for (int64_t attempt = 0; runs > 1 && node.depth < job->deepest && column < 0 && attempt < job->attempts; attempt++)
            for (int64_t done = 0; done < job->tries; done += TOGETHER) {
                const int64_t live = job->tries - done < TOGETHER ? job->tries - done : TOGETHER;
                int64_t tried[TOGETHER] = {0};
                double limits[TOGETHER] = {0}, found[TOGETHER];
                for (int64_t t = 0; t < live; t++) propose(job, &node, own, ends, runs, attempt * job->tries + done + t, tried + t, limits + t);
                purities(job, own, ends, wholes, runs, tried, limits, found);
                for (int64_t t = 0; t < live; t++)
                    if (found[t] > best) best = found[t], column = tried[t], cut = limits[t];
            }
        int64_t kept = 0, moved = 0;
        for (int64_t i = 0; column >= 0 && i < node.size; i++) {
            double value = job->by_column[column * job->row_count + own[i].row];
            int second = job->categorical[column] ? value != cut : value > cut;
            spare[moved] = own[kept] = own[i];
            moved += second, kept += !second;
        }
        if (moved) memcpy(own + kept, spare, moved * sizeof(Member));
        job->columns[at] = kept && moved ? (int32_t)column : -1, job->cuts[at] = cut, job->in_box[at] = (int16_t)runs;
        if (kept && moved) {
            nodes[job->node_count++] = (Node){node.start, kept, node.depth + 1, scramble(~node.key)};
            nodes[job->node_count++] = (Node){node.start + kept, moved, node.depth + 1, scramble(~node.key - 1)};
        } else
            for (int64_t run = 0; run < runs; run++) {
                job->labels[job->entry_count] = (int16_t)own[ends[run] - 1].label;
                job->counts[job->entry_count++] = wholes[run];
            }
    }
}

typedef struct {
    const int32_t *columns;
    const int64_t *first_half, *entries;
    const double *cuts, *shares;
    const int16_t *labels;
    const float *counts;
    const uint8_t *categorical;
    int64_t node_count, entry_count, width, classes;
} Walk;

/* Adds the counts of the box `node`, over its share, to `result`. Gives 0 if they point outside the arrays. */
static inline int add_box(const Walk *job, int64_t node, double share, double *result) {
    const int64_t start = job->entries[node], stop = job->entries[node + 1];
    if (start < 0 || stop > job->entry_count) return 0;
    for (int64_t entry = start; entry < stop; entry++) {
        if (job->labels[entry] < 0 || job->labels[entry] >= job->classes) return 0;
        result[job->labels[entry]] += job->counts[entry] / (share > 1e-250 ? share : 1e-250);
    }
    return 1;
}

/* Adds a row's boxes below `node` to `result`. Gives 0 at anything that points outside the arrays, or back up. */
static int walk(const Walk *job, const double *point, int64_t node, double share, int depth, double *result) {
    for (; depth < 100 && node >= 0 && node < job->node_count; depth++) {
        int64_t column = job->columns[node], half = job->first_half[node];
        if (column < 0) return add_box(job, node, share, result);
        if (column >= job->width || half <= node || half >= job->node_count - 1) return 0;
        if (isnan(point[column])) {
            if (!walk(job, point, half, share, depth + 1, result)) return 0;
            node = half + 1;
        } else {
            node = half + ((point[column] > job->cuts[node]) | (job->categorical[column] & (point[column] < job->cuts[node])));
            share *= job->shares[node];
        }
    }
    return 0;
}

#define WALKERS 256

/* Does what `walk` does from `root`, for each of at most WALKERS rows that uses this partition. A row's next step has
 * to wait for its last, so the rows take turns, a step each, and the processor works on many at once. */
static int walk_together(const Walk *given, const double *points, int64_t count, int64_t root, const uint8_t *used,
                         int64_t used_stride, double *result) {
    const Walk job = *given;
    int64_t nodes[WALKERS], walking[WALKERS], left = 0;
    double shares[WALKERS];
    if (root < 0 || root >= job.node_count) return 0;
    for (int64_t row = 0; row < count; row++) {
        nodes[row] = root, shares[row] = 1, walking[left] = row;
        left += used[row * used_stride] && job.columns[root] >= 0;
    }
    while (left) {
        int64_t still = 0;
        for (int64_t i = 0; i < left; i++) {
            const int64_t row = walking[i], node = nodes[row], column = job.columns[node], half = job.first_half[node];
            if (column >= job.width || half <= node || half >= job.node_count - 1) return 0;
            const double value = points[row * job.width + column], cut = job.cuts[node];
            if (isnan(value)) continue;
            const int64_t next = half + ((value > cut) | (job.categorical[column] & (value < cut)));
            nodes[row] = next, shares[row] *= job.shares[next], walking[still] = row;
            still += job.columns[next] >= 0;
        }
        left = still;
    }
    /* Each row is now in its box, or at a split on a value that it lacks. */
    for (int64_t row = 0; row < count; row++) {
        if (!used[row * used_stride]) continue;
        double *own = result + row * job.classes;
        const int in_box = job.columns[nodes[row]] < 0;
        if (!(in_box ? add_box(&job, nodes[row], shares[row], own) : walk(given, points + row * job.width, nodes[row], shares[row], 0, own))) return 0;
    }
    return 1;
}
