/* The fused pair loops. module.c includes this once for each precision and vector width, having defined
 * REAL, DOUBLE (0 or 1), BYTES, TARGET and NAME(), and where the instruction set has them LEAST() and GREATEST().
 *
 * A lane is a query, and points are taken one at a time. So a query's terms are added in one fixed order, and its
 * sum cannot depend on the queries beside it. Distances are direct differences, which lose nothing to cancellation.
 */

#if DOUBLE
#define WHOLE int64_t
#define FAR 1e300 /* The squared distance of a point that is left out. */
#else
#define WHOLE int32_t
#define FAR 1e30f
#endif
#define VEC NAME(vector)
#define MASK NAME(mask)
#define LANES ((int)(BYTES / sizeof(REAL)))
#define QUERIES (2 * LANES)
#define INLINE static inline TARGET __attribute__((always_inline))
#define ALL(x) ((VEC){0} + (REAL)(x))
#define PICK(mask, yes, no) ((VEC)(((mask) & (MASK)(yes)) | (~(mask) & (MASK)(no))))
#if defined(LEAST) || defined(__FP_FAST_FMA)
#define MULTIPLY_ADD(a, b, c) (DOUBLE ? __builtin_fma(a, b, c) : __builtin_fmaf(a, b, c))
#else
#define MULTIPLY_ADD(a, b, c) ((a) * (b) + (c))
#endif
#ifndef LEAST
#define LEAST(a, b) PICK((a) < (b), a, b)
#define GREATEST(a, b) PICK((a) > (b), a, b)
#endif

typedef REAL VEC __attribute__((vector_size(BYTES), aligned(sizeof(REAL)), may_alias));
typedef WHOLE MASK __attribute__((vector_size(BYTES)));

/* exp(x) for x <= 0: a power of two, made in the exponent's bits, times a Taylor series of the remainder. */
INLINE VEC NAME(exponential)(VEC x) {
    const REAL rounder = DOUBLE ? 6755399441055744.0 : 12582912.0;
    VEC lowest = ALL(DOUBLE ? -700 : -86);
    x = GREATEST(x, lowest);
    VEC shifted = x * (REAL)1.4426950408889634 + rounder;
    VEC f = x - (shifted - rounder) * (REAL)0.6931471805599453, f2 = f * f;
    VEC series = ALL(1. / 720);
    if (DOUBLE) {
        series = (REAL)(1. / 40320) + f * (REAL)(1. / 362880) + f2 * (REAL)(1. / 3628800);
        series = (REAL)(1. / 720) + f * (REAL)(1. / 5040) + f2 * series;
    }
    series = (REAL)(1. / 24) + f * (REAL)(1. / 120) + f2 * series;
    series = (REAL)0.5 + f * (REAL)(1. / 6) + f2 * series;
    series = 1 + f + f2 * series;
    return (VEC)((MASK)series + (((MASK)shifted - (MASK)ALL(rounder)) * ((WHOLE)1 << (DOUBLE ? 52 : 23))));
}

/* The kernel at a squared distance over its value at a nearer one. A freedom of 0 is the Gaussian. */
INLINE VEC NAME(profile)(VEC squared, VEC nearest, int freedom) {
    if (!freedom) return NAME(exponential)((nearest - squared) * (REAL)0.5);
    VEC ratio = (nearest + (REAL)freedom) / (squared + (REAL)freedom);
    ratio *= ratio;
    ratio *= ratio;
    if (freedom == 16) ratio *= ratio;
    return ratio;
}

/* Lays queries out a coordinate at a time. Spare lanes repeat the last query. */
INLINE void NAME(pack)(REAL *packed, const REAL *rows, const int64_t *chosen, int64_t first, int live, int64_t width) {
    for (int lane = 0; lane < QUERIES; lane++) {
        int64_t at = first + (lane < live ? lane : live - 1);
        const REAL *row = rows + (chosen ? chosen[at] : at) * width;
        for (int64_t k = 0; k < width; k++) packed[k * QUERIES + lane] = row[k];
    }
}

/* Points x queries of squared distances, four points at a time. `tile` has room for three more points. */
INLINE void NAME(distances)(VEC *tile, const VEC *packed, const REAL *points, int64_t count, int64_t width) {
    for (int64_t j = 0; j < count; j += 4) {
        const REAL *point[4];
        VEC total[8] = {{0}};
        for (int i = 0; i < 4; i++) point[i] = points + (j + i < count ? j + i : j) * width;
        for (int64_t k = 0; k < width; k++)
            for (int i = 0; i < 8; i++) {
                VEC difference = packed[2 * k + i % 2] - point[i / 2][k];
                total[i] += difference * difference;
            }
        for (int i = 0; i < 8; i++) tile[2 * j + i] = total[i];
    }
}

INLINE void NAME(lower)(VEC *nearest, const VEC *tile, int64_t count) {
    VEC least[4] = {nearest[0], nearest[1], nearest[0], nearest[1]};
    for (int64_t j = 0; j < count; j += 2) {
        const VEC *next = tile + 2 * (j + 1 < count ? j + 1 : j);
        for (int i = 0; i < 2; i++) {
            least[i] = LEAST(least[i], tile[2 * j + i]);
            least[2 + i] = LEAST(least[2 + i], next[i]);
        }
    }
    for (int i = 0; i < 2; i++) nearest[i] = LEAST(least[i], least[2 + i]);
}

/* Takes off what one query's unknown coordinates add to its distances (see unknown.py). */
INLINE void NAME(integrate)(REAL *distances, const Sums *job, int64_t query, int64_t first, int64_t count, VEC *residuals) {
    const int64_t unknown = job->unknown_count, mixed = job->mixing_width;
    const REAL *mixing = (const REAL *)job->mixing + query * unknown * mixed;
    for (int64_t j = 0; j < count; j += 4 * LANES) {
        VEC total[4] = {{0}};
        for (int64_t a = 0; a < unknown; a++) {
            const REAL *row = (const REAL *)job->point_pulls + job->unknown[query * unknown + a] * job->pulls_stride;
            const REAL own = ((const REAL *)job->query_pulls)[query * unknown + a];
            VEC part[4];
            for (int i = 0; i < 4; i++) {
                residuals[4 * a + i] = own - ((const VEC *)(row + first + j))[i];
                part[i] = residuals[4 * a + i] * mixing[a * mixed + (mixed > 1 ? a : 0)];
            }
            for (int64_t b = 0; mixed > 1 && b < a; b++)
                for (int i = 0; i < 4; i++) part[i] += residuals[4 * b + i] * mixing[a * mixed + b];
            for (int i = 0; i < 4; i++) total[i] += part[i] * part[i];
        }
        const REAL *taken = (const REAL *)total;
        for (int64_t i = 0; i < 4 * LANES && j + i < count; i++) distances[(j + i) * QUERIES] -= taken[i];
    }
}

INLINE void NAME(accumulate)(VEC *sums, const VEC *tile, const VEC *nearest, const REAL *weights, int64_t count, int freedom) {
    VEC first = {0}, second = {0};
    for (int64_t j = 0; j < count; j++) {
        first += NAME(profile)(tile[2 * j], nearest[0], freedom) * weights[j];
        second += NAME(profile)(tile[2 * j + 1], nearest[1], freedom) * weights[j];
    }
    sums[0] = first, sums[1] = second;
}

INLINE double NAME(log_total)(double total, double least, int freedom) {
    double peak = freedom ? -0.5 * freedom * log1p(least / freedom) : -0.5 * least;
    return least < FAR ? log(total) + peak : -INFINITY;
}

/* For a lone query a lane is a point. The arithmetic and its order are those of log_sums, so the sum is too. */
INLINE double NAME(lone_sum)(const Sums *job, const REAL *query, int64_t start, int64_t end, VEC *tile) {
    const REAL *columns = job->point_pulls, *weights = job->weights, *terms = (const REAL *)tile;
    REAL nearest = FAR;
    double total = 0;
    for (int64_t first = start; first < end; first += RUN) {
        int64_t count = end - first < RUN ? end - first : RUN;
        for (int64_t j = 0; j < count; j += 4 * LANES) {
            VEC squared[4] = {{0}};
            for (int64_t k = 0; k < job->width; k++)
                for (int i = 0; i < 4; i++) {
                    VEC difference = query[k] - ((const VEC *)(columns + k * job->pulls_stride + first + j))[i];
                    squared[i] += difference * difference;
                }
            for (int i = 0; i < 4; i++) tile[j / LANES + i] = squared[i];
        }
        REAL before = nearest, sum = 0;
        for (int64_t j = 0; j < count; j++) nearest = terms[j] < nearest ? terms[j] : nearest;
        for (int64_t j = 0; j * LANES < count; j++) tile[j] = NAME(profile)(tile[j], ALL(nearest), job->freedom);
        for (int64_t j = 0; j < count; j++) sum = MULTIPLY_ADD(terms[j], weights[first + j], sum);
        total = total * NAME(profile)(ALL(before), ALL(nearest), job->freedom)[0] + sum;
    }
    return NAME(log_total)(total, nearest, job->freedom);
}

/* Each sum is kept relative to its nearest point so far, so that it cannot underflow. */
static TARGET void NAME(log_sums)(const Sums *job, void *scratch) {
    if (job->lone) {
        for (int64_t s = 0; s < job->segment_count; s++)
            job->result[s] = NAME(lone_sum)(job, job->queries, s ? job->ends[s - 1] : 0, job->ends[s], scratch);
        return;
    }
    const int64_t width = job->width;
    const int freedom = job->freedom;
    VEC *packed = scratch, *tile = packed + 2 * width, *residuals = tile + 2 * (RUN + 3);
    for (int64_t q = 0; q < job->query_count; q += QUERIES) {
        int live = job->query_count - q < QUERIES ? (int)(job->query_count - q) : QUERIES;
        NAME(pack)((REAL *)packed, job->queries, NULL, q, live, width);
        for (int64_t segment = 0, start = 0; segment < job->segment_count; start = job->ends[segment++]) {
            VEC nearest[2] = {ALL(FAR), ALL(FAR)};
            double totals[QUERIES] = {0};
            for (int64_t first = start; first < job->ends[segment]; first += RUN) {
                int64_t count = job->ends[segment] - first < RUN ? job->ends[segment] - first : RUN;
                const REAL *weights = (const REAL *)job->weights + first;
                NAME(distances)(tile, packed, (const REAL *)job->points + first * width, count, width);
                for (int lane = 0; lane < live; lane++) {
                    int64_t skip = job->skip[q + lane] - first;
                    if (job->unknown_count) NAME(integrate)((REAL *)tile + lane, job, q + lane, first, count, residuals);
                    if (skip >= 0 && skip < count) ((REAL *)tile)[skip * QUERIES + lane] = FAR;
                }
                VEC before[2] = {nearest[0], nearest[1]}, kept[2], sums[2];
                NAME(lower)(nearest, tile, count);
                for (int i = 0; i < 2; i++) kept[i] = NAME(profile)(before[i], nearest[i], freedom);
                /* Three copies of the loop, so that none tests the kernel for each pair. */
                if (!freedom) NAME(accumulate)(sums, tile, nearest, weights, count, 0);
                else if (freedom == 8) NAME(accumulate)(sums, tile, nearest, weights, count, 8);
                else NAME(accumulate)(sums, tile, nearest, weights, count, 16);
                for (int lane = 0; lane < QUERIES; lane++)
                    totals[lane] = totals[lane] * ((REAL *)kept)[lane] + ((REAL *)sums)[lane];
            }
            for (int lane = 0; lane < live; lane++)
                job->result[(q + lane) * job->segment_count + segment] = NAME(log_total)(totals[lane], ((REAL *)nearest)[lane], freedom);
        }
    }
}

/* Turns distances into terms times their decay rates, in place, and gives the sums of the terms. */
INLINE void NAME(terms)(VEC *sums, VEC *tile, const VEC *nearest, const REAL *weights, int64_t count, int freedom) {
    VEC total[2] = {{0}}, rate[2] = {ALL(1), ALL(1)};
    for (int i = 0; freedom && i < 2; i++) rate[i] = (REAL)freedom / (nearest[i] + (REAL)freedom);
    for (int64_t j = 0; j < count; j++)
        for (int i = 0; i < 2; i++) {
            VEC term = NAME(profile)(tile[2 * j + i], nearest[i], freedom) * weights[j];
            total[i] += term;
            if (freedom) term *= rate[i] * ((nearest[i] + (REAL)freedom) / (tile[2 * j + i] + (REAL)freedom));
            tile[2 * j + i] = term;
        }
    sums[0] = total[0], sums[1] = total[1];
}

/* The leave-one-out loss, and the sums of g that its gradient needs (see training/gradient.py). */
static TARGET double NAME(slopes)(const Slopes *job, void *scratch) {
    const int64_t width = job->width, count = job->point_count, classes = job->segment_count;
    const REAL *weights = job->weights, *groups = job->groups, *plain = job->plain;
    VEC *packed = scratch, *tile = packed + 2 * width, *by_class = tile + 2 * (count + 3), *inward = by_class + 2 * classes;
    double loss = 0;
    memset(inward, 0, count * sizeof(VEC));
    for (int64_t q = 0; q < job->query_count; q += QUERIES) {
        int live = job->query_count - q < QUERIES ? (int)(job->query_count - q) : QUERIES;
        VEC nearest[2] = {ALL(FAR), ALL(FAR)}, own[2], outward[2] = {{0}};
        NAME(pack)((REAL *)packed, job->points, job->rows, q, live, width);
        NAME(distances)(tile, packed, job->points, count, width);
        if (groups) {
            NAME(pack)((REAL *)own, groups, job->rows, q, live, 1);
            for (int64_t j = 0; j < 2 * count; j++) tile[j] = PICK(own[j % 2] == groups[j / 2], ALL(FAR), tile[j]);
        }
        for (int lane = 0; lane < live; lane++) {
            ((REAL *)tile)[job->rows[q + lane] * QUERIES + lane] = FAR;
            if (job->copies[q + lane] > 0) ((REAL *)nearest)[lane] = 0;
        }
        NAME(lower)(nearest, tile, count);
        for (int64_t c = 0, start = 0; c < classes; start = job->ends[c++]) {
            if (job->freedom == 8) NAME(terms)(by_class + 2 * c, tile + 2 * start, nearest, weights + start, job->ends[c] - start, 8);
            else NAME(terms)(by_class + 2 * c, tile + 2 * start, nearest, weights + start, job->ends[c] - start, job->freedom ? 16 : 0);
        }
        for (int lane = 0; lane < QUERIES; lane++) {
            REAL *sums = (REAL *)by_class + lane;
            int64_t query = q + (lane < live ? lane : 0), truth = job->labels[query];
            const double *rescale = job->rescale + query * classes;
            double total = 1e-30;
            sums[truth * QUERIES] += (REAL)job->copies[query];
            for (int64_t c = 0; c < classes; c++) total += sums[c * QUERIES] * rescale[c];
            double share = sums[truth * QUERIES] * rescale[truth] / total, weight = lane < live ? job->counts[query] : 0;
            double pull = weight / ((share + job->floor) * total);
            loss -= weight * log(share + job->floor);
            for (int64_t c = 0; c < classes; c++) sums[c * QUERIES] = (REAL)(pull * (share - (c == truth)) * rescale[c]);
        }
        for (int64_t c = 0, j = 0; c < classes; c++)
            for (; j < job->ends[c]; j++) {
                for (int i = 0; i < 2; i++) outward[i] += tile[2 * j + i] *= by_class[2 * c + i];
                inward[j] += tile[2 * j] + tile[2 * j + 1];
            }
        memset(packed, 0, 2 * width * sizeof(VEC));
        for (int64_t first = 0; first < count; first += RUN)
            for (int64_t k = 0; k < width; k += 4) {
                VEC total[8] = {{0}};
                int64_t column[4], last = count - first < RUN ? count : first + RUN;
                for (int i = 0; i < 4; i++) column[i] = k + i < width ? k + i : k;
                for (int64_t j = first; j < last; j++)
                    for (int i = 0; i < 8; i++) total[i] += tile[2 * j + i % 2] * plain[j * width + column[i / 2]];
                for (int i = 0; i < 8 && k + i / 2 < width; i++) packed[2 * k + i] += total[i];
            }
        for (int lane = 0; lane < live; lane++) {
            job->outward[q + lane] = ((REAL *)outward)[lane];
            for (int64_t k = 0; k < width; k++) job->pulls[(q + lane) * width + k] = ((REAL *)packed)[k * QUERIES + lane];
        }
    }
    for (int64_t j = 0; j < count; j++) {
        job->inward[j] = 0;
        for (int lane = 0; lane < LANES; lane++) job->inward[j] += inward[j][lane];
    }
    return loss;
}

#undef WHOLE
#undef FAR
#undef REAL
#undef DOUBLE
#undef NAME
#undef MULTIPLY_ADD
#undef LEAST
#undef GREATEST
